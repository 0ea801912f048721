from datetime import datetime

from pydantic import Field

from clickodds.schemas.base import Schema
from clickodds.schemas.signature import FeatureType


class Shift(Schema):
    psi: float | None = Field(
        description="Population stability index. Null with no traffic, or for a converted model."
    )
    drifted: bool = Field(description="Whether `psi` is above 0.25 by more than a small sample explains.")


class ScoreDrift(Shift):
    """Of the positive class's probability; with three or more classes, of the likeliest's."""

    mean: float | None
    training_mean: float | None


class ColumnDrift(Shift):
    name: str
    type: FeatureType
    missing_rate: float | None
    training_missing_rate: float | None
    unseen_rate: float | None = Field(description="Share of the values that training never saw.")
    expected_unseen_rate: float | None = Field(description="Share of the values that training saw only once.")


class Drift(Schema):
    model: str
    version: int
    since: datetime = Field(description="Earlier traffic is left out.")
    rows: int = Field(description="Rows sampled from the traffic.")
    score: ScoreDrift
    columns: list[ColumnDrift] = Field(description="Those in use, in vector order.")
