"""What the checks look at."""

from dataclasses import dataclass

from clickodds.model.version import Trained, Version
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.report import Report
from clickodds.training.evidence import Comparison, Estimate, Evidence

# A model this sure, mostly from one column, is too good to be true of clicks.
_SUSPECT_AUC = 0.95
_SUSPECT_IMPORTANCE = 0.5


def suspects(report: Report) -> list[str]:
    """Columns that nearly give the label away."""
    sure = report.evaluated_on == "held_out" and (report.metrics.auc or 0) >= _SUSPECT_AUC
    return [name for name, share in report.importance.items() if sure and share > _SUSPECT_IMPORTANCE]


def separates(version: Trained) -> bool:
    """Whether it ranks the rows of its report better than luck would."""
    report = version.record.report
    return report is not None and Estimate(report.metrics.auc or 0, version.record.auc_error).exceeds(0.5)


def beats_chance(version: Trained) -> bool:
    report = version.record.report
    return report is not None and report.evaluated_on == "held_out" and separates(version)


@dataclass(frozen=True)
class Case:
    new: Trained
    options: TrainOptions
    live: Version | None
    evidence: Evidence | None

    @property
    def reports(self) -> tuple[Report, Report] | None:
        """The new version's and the live one's."""
        now, then = self.new.record.report, self.live and self.live.record.report
        return (now, then) if now and then else None

    @property
    def mended_leaks(self) -> list[str]:
        """No honest model can match one that leaned on these."""
        if not self.reports:
            return []
        (now, then), used = self.reports, self.new.model.signature.used_names
        # Shuffled labels end a leak too, but leave nothing else.
        ended = [
            name
            for name in then.leaks
            if name not in used or (name not in now.leaks and beats_chance(self.new))
        ]
        return list(
            dict.fromkeys([*ended, *(name for name in suspects(then) if name in self.options.ignore)])
        )

    @property
    def comparison(self) -> Comparison | None:
        return self.evidence.comparison if self.evidence and not self.mended_leaks else None
