"""Scoring requests and replies. `serving.validation` checks the values against the model's features."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from clickodds.schemas.base import Label, ModelName, Schema, VersionNumber


class ScoringRequest(Schema):
    """Rows to score, as `instances` or as `columns`."""

    instances: list[Any] | None = Field(
        None,
        description="One vector or one object for each row.",
        json_schema_extra={"items": {"type": ["array", "object"]}},
    )
    columns: dict[str, Any] | None = Field(
        None,
        description="One list of values for each feature.",
        json_schema_extra={"additionalProperties": {"type": "array"}},
    )
    context: dict[str, Any] | None = Field(None, description="Values that every row shares.")

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        if (self.instances is None) == (self.columns is None):
            raise ValueError('Send the rows as either "instances" or "columns".')
        return self


class RankRequest(ScoringRequest):
    """Candidates to order for one context."""

    top_k: int | None = Field(None, ge=1, strict=True, description="How many to return. Default: all.")
    bids: (
        Annotated[
            list[Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)]], Field(fail_fast=True)
        ]
        | None
    ) = Field(None, description="One multiplier for each candidate.")


class ScoringQuery(Schema):
    model: ModelName | None = Field(None, description="Default: `default`, or until that exists the demo.")
    version: VersionNumber | None = Field(None, description="Default: the live version.")


class PredictQuery(ScoringQuery):
    threshold: float | None = Field(
        None, ge=0, le=1, description="A probability at or above it is positive. Default: 0.5."
    )


class Reply(Schema):
    model: str
    version: int


class Predictions(Reply):
    predictions: list[Label]


class Probabilities(Reply):
    classes: list[Label]
    probabilities: list[list[float]]


class LogProbabilities(Reply):
    classes: list[Label]
    log_probabilities: list[list[float]]


class Explanation(Schema):
    class_: Label = Field(alias="class", description="The positive class; of three or more, the likeliest.")
    probability: float
    logit: float
    intercept: float
    contributions: dict[str, float] = Field(description="With the intercept, they sum to the logit.")


class Explanations(Reply):
    explanations: list[Explanation]


class Ranking(Reply):
    indices: list[int] = Field(description="Positions of the candidates in the request, best first.")
    probabilities: list[float]
    scores: list[float]


class ErrorReply(Schema):
    detail: str
