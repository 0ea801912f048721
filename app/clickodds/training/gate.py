"""Whether a new version may replace the live one."""

from dataclasses import dataclass

from clickodds.errors import listing
from clickodds.model.version import Trained, Version
from clickodds.schemas.jobs import ReasonCode, Verdict
from clickodds.schemas.options import TrainOptions

# Standard errors by which a model must be worse before that is believed.
_BEYOND_NOISE = 2.5
_OVERRIDE = "To use it anyway, promote this version, or train with promote=always."


@dataclass(frozen=True)
class Excess:
    """How much higher the log loss is than the base rate's, on the same rows."""

    mean: float
    error: float


def judge(new: Trained, excess: Excess, options: TrainOptions, live: Version | None) -> Verdict:
    """`live` is the version whose clients must keep working."""
    report = new.record.report
    if report.convergence.converged is False:
        return _held(
            "not_converged",
            f"solver={options.solver} had not converged after {report.convergence.iterations:,} iterations. "
            "Raise max_iter, or use solver=auto or preprocess=standardize. To use it anyway, "
            "promote this version.",
        )
    if options.promote == "never":
        return _held("not_requested", "promote=never was given. To make it live, promote this version.")
    if options.promote == "always":
        return Verdict(promoted=True, reason_code="forced", reason="promote=always was given.")
    loss, rows = report.metrics.log_loss, "held-out" if report.evaluated_on == "held_out" else "training"
    figures = (
        f"Its {rows} log loss is {loss:.4f}, against {loss - excess.mean:.4f} for predicting the base rate."
    )
    # Class weights shift the probabilities on purpose.
    if options.class_weight is None and excess.mean > _BEYOND_NOISE * excess.error + 1e-3 * loss:
        return _held("worse_than_base_rate", f"{figures} That is worse beyond noise. {_OVERRIDE}")
    if live is not None:
        if leaks := [name for name in report.leaks if name not in live.record.report.leaks]:
            return _held(
                "new_leak",
                f"{listing(leaks)} alone gives the label away, as it did not in the live version. "
                f"Put it in `ignore`. {_OVERRIDE}",
            )
        if needed := _newly_needed(new, live):
            return _held(
                "breaks_clients",
                f"It needs {listing(needed)}, which clients of the live version do not send. {_OVERRIDE}",
            )
    return Verdict(promoted=True, reason_code="passed", reason=figures)


def _newly_needed(new: Trained, live: Version) -> list[str]:
    """New columns that a request must hold, or that take the place of a column that is gone."""
    before, after = live.model.signature.features, new.model.signature.features
    lost = any(now.unused and not was.unused for was, now in zip(before, after, strict=False))
    return [
        feature.name
        for feature in after[len(before) :]
        if not feature.unused and (lost or not feature.optional)
    ]


def _held(code: ReasonCode, reason: str) -> Verdict:
    return Verdict(promoted=False, reason_code=code, reason=reason)
