"""What a training run found."""

import math
from typing import Literal

from pydantic import Field

from clickodds.schemas.base import Label, Schema
from clickodds.schemas.options import Engine
from clickodds.schemas.signature import FeatureType


class FileReading(Schema):
    """How one file was read. Each guess has an option of the same name."""

    name: str
    format: str
    compression: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    digest: str | None = Field(None, description="XXH3-128 of its bytes, once inflated.")
    index_column: bool = Field(False, description="Whether a leading column of row names was left out.")


class ColumnSummary(Schema):
    name: str
    type: FeatureType
    unused: str | None = Field(description="Why it contributes nothing, if so.")
    missing: int
    distinct: int


class Inspection(Schema):
    """What was inferred from the data, before any fitting."""

    files: list[FileReading]
    rows: int = Field(description="Rows with a label.")
    sampled_rows: int | None = Field(
        None, description="Of a large log: the rows that all but the weights come from."
    )
    blank_labels: int = Field(description="Rows left out because their label is blank.")
    label: str
    classes: list[Label]
    positive: Label | None = Field(description="The class that counts as a click, if there are two.")
    click_rate: float | None
    columns: list[ColumnSummary]
    warnings: list[str]


class ReliabilityBin(Schema):
    predicted: float
    observed: float
    weight: float = Field(gt=0)


class Metrics(Schema):
    """With three or more classes, AUC is the mean of each class against the rest."""

    weight: float = Field(description="Rows measured, or the sum of their weights or impressions.")
    log_loss: float
    normalized_entropy: float | None = Field(description="Log loss over that of these rows' own click rate.")
    accuracy: float
    auc: float | None
    pr_auc: float | None = Field(description="Average precision.")
    predicted_over_observed: float | None = Field(description="Predicted clicks over observed clicks.")
    confusion_matrix: list[list[float]] = Field(
        min_length=2, description="Rows are true classes; columns, predicted."
    )
    reliability: list[ReliabilityBin] = Field(
        min_length=1, description="Up to ten bins of equal weight, by probability."
    )

    def miscalibration(self, observations: float) -> float:
        """The mean gap between predicted and observed, less noise, as a share of the rate.

        The rate is that of all classes but the commonest. Noise is Bernstein's bound: two standard errors,
        and 4/3 of a row, without which one click in a bin of a few rows would count as proof.
        """
        gaps = 0.0
        for part in self.reliability:
            spread = max(part.predicted * (1 - part.predicted), part.observed * (1 - part.observed))
            rows = observations * part.weight / self.weight
            noise = 2 * math.sqrt(max(spread, 0) / rows) + 4 / (3 * rows)
            gaps += part.weight * max(0.0, abs(part.predicted - part.observed) - noise)
        rarer = self.weight - max(map(sum, self.confusion_matrix))
        return gaps / rarer if rarer > 1e-9 * self.weight else 0.0


class Convergence(Schema):
    solver: str
    converged: bool | None = Field(description="Null for a run whose length the options fixed.")
    iterations: int


class PathPoint(Schema):
    """Validation results for one value of C."""

    C: float
    log_loss: float
    accuracy: float


class Epoch(Schema):
    epoch: int
    loss: float
    accuracy: float
    auc: float | None
    val_loss: float | None = None
    val_accuracy: float | None = None
    val_auc: float | None = None


class Deviance(Schema):
    residual: float
    null: float
    residual_degrees_of_freedom: float
    aic: float


class Report(Inspection):
    engine: Engine
    evaluated_on: Literal["held_out", "training"] = Field(description="The rows that `metrics` describe.")
    metrics: Metrics
    slices: dict[str, dict[str, Metrics]]
    importance: dict[str, float] = Field(description="Each column's share of the variation in the logit.")
    leaks: list[str] = Field(description="Columns that alone give the label away.")
    convergence: Convergence
    C: float | None = Field(description="Null without a penalty, or where each column has its own strength.")
    crosses: list[str]
    path: list[PathPoint]
    history: list[Epoch]
    deviance: Deviance | None
    weights: int = Field(description="Number of weights in the model.")
    seconds: float


class Score(Metrics):
    """A stored version's metrics on labelled data."""

    model: str
    version: int
    classes: list[Label]
    rows: int
    blank_labels: int


class Scatter(Schema):
    """A sample of the rows of a model with one or two numeric features."""

    features: list[str]
    points: list[list[float]]
    labels: list[int]
    held_out: list[bool]


class Charts(Schema):
    """What the plots need beyond the report."""

    roc: list[list[tuple[float, float]]] = Field(description="False and true positive rates, per curve.")
    scatter: Scatter | None
