from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from clickodds.schemas.base import Label, Schema, VersionNumber
from clickodds.schemas.jobs import ReasonCode, Verdict
from clickodds.schemas.report import Report
from clickodds.schemas.signature import Feature

PlotKind = Literal["data", "path", "history", "roc", "calibration", "coefficients"]
Action = Literal["trained", "uploaded", "promoted", "rolled_back", "deleted"]
PlotTheme = Literal["light", "dark"]
PlotFormat = Literal["svg", "png"]


class VersionSummary(Schema):
    version: int
    created_at: datetime | None
    reason: str | None = Field(description="What the gate said when it was trained.")
    reason_code: ReasonCode | None


class ModelInfo(Schema):
    name: str
    live_version: int | None
    previous_version: int | None = Field(description="The one that a rollback would make live.")
    versions: list[VersionSummary] = Field(description="Newest first.")


class ModelList(Schema):
    models: list[ModelInfo]


class Event(Schema):
    at: datetime
    action: Action
    version: int = Field(description="For a rollback, the version that is live again.")
    reason: str


class History(Schema):
    model: str
    events: list[Event] = Field(description="Newest first.")


class Published(Verdict):
    model: str
    version: int


class VersionInfo(Schema):
    model: str
    version: int
    artifact: str = Field(description="Its folder, which `clickodds serve --artifact` takes.")
    label: str
    classes: list[Label]
    features: list[Feature] = Field(description="In vector order.")
    examples: dict[str, list[float | str]] = Field(description="Typical values of the features.")
    options: dict[str, Any] = Field(description="The options that were given or inherited.")
    plots: list[PlotKind] = Field(description="The plots that it has.")
    report: Report | None = Field(description="Null for a model converted from scikit-learn.")


class Promotion(Schema):
    version: VersionNumber


class Coefficient(Schema):
    """One weight, in the units of the user's own column."""

    feature: str | None = Field(description="Null for the intercept.")
    term: str = Field(description="What it multiplies: the number itself (linear), a level, a step, ...")
    level: str | None = None
    class_: Label = Field(serialization_alias="class")
    coefficient: float
    odds_ratio: float | None = Field(description="Null where it overflows.")
    standard_error: float | None = None
    z: float | None = None
    p_value: float | None = None
    confidence_interval: tuple[float, float] | None = Field(None, description="Wald, 95%.")


class CoefficientPage(Schema):
    model: str
    version: int
    intercepts: list[Coefficient] = Field(description="One for two classes, else one per class.")
    reference_levels: dict[str, str] = Field(
        description="Unpenalised fits: the level that others are against."
    )
    total: int
    offset: int
    coefficients: list[Coefficient]


class Health(Schema):
    status: str
