"""A model together with the record of how it was trained."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat

from clickodds.kernels import Codes, Floats
from clickodds.model.model import Model
from clickodds.model.profile import Profile
from clickodds.schemas.base import Schema
from clickodds.schemas.models import PlotKind
from clickodds.schemas.report import Charts, Report

Share = Annotated[float, Field(ge=0, le=1)]


class Record(Schema):
    """A model converted from scikit-learn has only a `profile`, with no shares in it."""

    model_config = ConfigDict(allow_inf_nan=False)

    profile: Profile
    options: dict[str, Any] = {}  # given or inherited; never tuned values
    strengths: list[NonNegativeFloat] = []  # each term's ridge, as tuned
    digests: list[str] = []  # of the files that the weights have learned from
    observations: PositiveFloat = 1.0  # how many independent, equal rows the data was worth
    class_shares: list[Share] = []
    usual_shares: list[Share] = []  # the same, over this version and those that were live before it
    auc_error: NonNegativeFloat = 0.0  # the standard error of the report's AUC
    report: Report | None = None
    charts: Charts | None = None

    @property
    def plots(self) -> list[PlotKind]:
        report, charts = self.report, self.charts
        if report is None or charts is None:
            return ["coefficients"]
        material: dict[PlotKind, object] = {
            "data": charts.scatter and charts.scatter.points,
            "path": report.path,
            "history": report.history,
            "roc": any(charts.roc),
            "calibration": True,
            "coefficients": self.strengths,
        }
        return [kind for kind, present in material.items() if present]


@dataclass(frozen=True, eq=False)
class Trained:
    model: Model
    record: Record
    curvature: Floats  # per weight: the Hessian diagonal of all the data learned from, which updates build on
    standard_errors: Floats  # per weight, in the user's units; empty unless the fit was unpenalised
    fingerprints: Codes  # of the rows learned from: see `training.fingerprints`


@dataclass(frozen=True, eq=False)
class Version(Trained):
    name: str
    number: int
    folder: Path
    identity: str  # the checksum of its manifest
