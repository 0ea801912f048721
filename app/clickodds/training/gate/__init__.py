"""Whether a new version may replace the live one."""

from collections.abc import Callable

from clickodds.errors import listing
from clickodds.model.version import Trained, Version
from clickodds.schemas.jobs import ReasonCode, Verdict
from clickodds.schemas.options import TrainOptions
from clickodds.training.evidence import Evidence
from clickodds.training.gate import inputs, quality, rates
from clickodds.training.gate.case import Case

_OVERRIDE = "To use it anyway, promote this version, or send it with promote=always."


def judge(new: Trained, options: TrainOptions, live: Version | None, evidence: Evidence | None) -> Verdict:
    """An uploaded artifact comes with no `evidence`, since it comes with no rows."""
    report = new.record.report
    if report and report.convergence.converged is False:
        return _held(
            "not_converged",
            f"solver={report.convergence.solver} had not converged after "
            f"{report.convergence.iterations:,} iterations. "
            "Raise max_iter, or use solver=auto or preprocess=standardize. To use it anyway, "
            "promote this version.",
        )
    if options.promote == "never":
        return _held("not_requested", "promote=never was given. To make it live, promote this version.")
    if options.promote == "always":
        return Verdict(promoted=True, reason_code="forced", reason="promote=always was given.")
    # With inherit=false, a model of other columns or classes is meant to be a different one.
    comparable = options.inherit or (evidence is not None and evidence.comparison is not None)
    case = Case(new, options, live if comparable else None, evidence)
    for code, check in _CHECKS.items():
        if objection := check(case):
            return _held(code, f"{objection} {_OVERRIDE}")
    remarks = (
        _summary(case, live is not None),
        inputs.client_trouble(case),
        inputs.changed_columns(case),
        rates.reversal(case),
    )
    return Verdict(promoted=True, reason_code="passed", reason=" ".join(filter(None, remarks)))


def _held(code: ReasonCode, reason: str) -> Verdict:
    return Verdict(promoted=False, reason_code=code, reason=reason)


# The most specific cause comes first.
_CHECKS: dict[ReasonCode, Callable[[Case], str | None]] = {
    "new_leak": inputs.new_leak,
    "breaks_clients": inputs.breaks_clients,
    "click_rate_shift": rates.click_rate_shift,
    "swapped_labels": rates.swapped_labels,
    "lost_signal": quality.lost_signal,
    "worse_than_base_rate": quality.worse_than_base_rate,
    "badly_calibrated": quality.badly_calibrated,
    "worse_than_live": quality.worse_than_live,
    "too_little_data": quality.too_little_data,
}


def _summary(case: Case, replaces: bool) -> str:
    if compared := quality.against_live(case):
        return compared
    report, comparison = case.new.record.report, case.comparison
    if report is None or case.evidence is None:
        figures, why = "It was uploaded as an artifact.", "it came with no rows"
    else:
        figures = quality.against_base_rate(report, case.evidence)
        if case.mended_leaks:
            why = f"that leans on {listing(case.mended_leaks)}, a suspected leak"
        elif comparison is None:
            why = "that takes other columns or classes"
        elif comparison.gone:
            why = f"the data lacks {listing(comparison.gone)}"
        elif report.evaluated_on == "training":
            why = "no rows were held out"
        else:
            why = "too few held-out rows are new to that version"
    unmatched = (
        f" It was not compared with the live version on the same rows, as {why}. The other checks passed."
    )
    return figures + unmatched * replaces
