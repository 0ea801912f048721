"""A careful hand-written service: async routes, pydantic both ways, the model loaded once."""

from typing import Annotated

from fastapi import FastAPI
from pydantic import BaseModel, Field

from models import Models

app, models = FastAPI(), Models()


class Vectors(BaseModel):
    instances: list[Annotated[list[float], Field(min_length=20, max_length=20)]]


class Rows(BaseModel):
    instances: list[dict[str, str | float | None]]


class Reply(BaseModel):
    probabilities: list[list[float]]


@app.post("/dense")
async def dense(body: Vectors) -> Reply:
    return Reply(probabilities=models.dense(body.instances))


@app.post("/named")
async def named(body: Rows) -> Reply:
    return Reply(probabilities=models.named(body.instances))
