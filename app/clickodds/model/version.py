"""A model together with the record of how it was trained."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from clickodds.kernels import Floats
from clickodds.model.model import Model
from clickodds.schemas.base import Schema
from clickodds.schemas.models import PlotKind
from clickodds.schemas.report import Charts, Report


class Record(Schema):
    model_config = ConfigDict(allow_inf_nan=False)

    options: dict[str, Any]  # given or inherited; never tuned values
    strengths: list[float]  # each term's ridge, as tuned
    digests: list[str]  # of the files that the weights have learned from
    report: Report
    charts: Charts

    @property
    def plots(self) -> list[PlotKind]:
        material: dict[PlotKind, object] = {
            "data": self.charts.scatter and self.charts.scatter.points,
            "path": self.report.path,
            "history": self.report.history,
            "roc": any(self.charts.roc),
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


@dataclass(frozen=True, eq=False)
class Version(Trained):
    name: str
    number: int
    folder: Path
