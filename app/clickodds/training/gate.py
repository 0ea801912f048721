"""Whether a new version may replace the live one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from clickodds.errors import listing
from clickodds.model.version import Trained, Version
from clickodds.schemas.jobs import ReasonCode, Verdict
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.report import Report
from clickodds.training.evidence import Comparison, Estimate, Evidence

# Of the log loss. On a large log, a smaller difference is beyond noise and still does not matter.
_NEGLIGIBLE = 1e-3
_WILD_RATIO = 3.0
_BADLY_CALIBRATED = 0.2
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
    case = _Case(new, options, live if comparable else None, evidence)
    for code, check in _CHECKS.items():
        if objection := check(case):
            return _held(code, f"{objection} {_OVERRIDE}")
    return Verdict(promoted=True, reason_code="passed", reason=_summary(case, live is not None))


def _held(code: ReasonCode, reason: str) -> Verdict:
    return Verdict(promoted=False, reason_code=code, reason=reason)


@dataclass(frozen=True)
class _Case:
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
    def dropped_leaks(self) -> list[str]:
        """No honest model can match one that leaned on these."""
        signature = self.new.model.signature
        used = {signature.names[i] for i in signature.used}
        return [name for name in self.reports[1].leaks if name not in used] if self.reports else []

    @property
    def comparison(self) -> Comparison | None:
        return self.evidence.comparison if self.evidence and not self.dropped_leaks else None


def _new_leak(case: _Case) -> str | None:
    report, known = case.new.record.report, case.reports[1].leaks if case.reports else None
    if report and case.live:
        # A converted model has no report, so nothing is known of the columns that it has.
        known = case.live.model.signature.names if known is None else known
        if leaks := [name for name in report.leaks if name not in known]:
            return (
                f"{listing(leaks)} alone gives the label away (AUC {report.metrics.auc or 1:.3f}), "
                "as it did not in the live version. Put it in `ignore`."
            )
    return None


def _breaks_clients(case: _Case) -> str | None:
    if case.live is None or not case.options.inherit:
        return None
    before, after = case.live.model.signature, case.new.model.signature
    pairs = list(zip(before.features, after.features, strict=False))
    # Training keeps these by inheritance. An uploaded artifact may not.
    if case.evidence is None:
        if after.names[: len(before.names)] != before.names:
            return f"It takes {listing(after.names)}, but the live version takes {listing(before.names)}."
        if retyped := [
            now.name for was, now in pairs if now.type != was.type and not (now.unused or was.unused)
        ]:
            return f"It reads {listing(retyped)} as another type than the live version does."
        if after.classes != before.classes:
            return (
                f"Its classes are {listing(after.classes)}, "
                f"but the live version's are {listing(before.classes)}."
            )
    lost = [was.name for was, now in pairs if now.unused and not was.unused]
    needed = [now.name for was, now in pairs if was.optional and not now.optional]
    needed += [
        now.name for now in after.features[len(pairs) :] if not now.unused and (lost or not now.optional)
    ]
    instead = f" It no longer uses {listing(lost)}: if that was renamed, change it back." if lost else ""
    return (
        f"It needs {listing(needed)}, which clients of the live version do not send.{instead}"
        if needed
        else None
    )


def _wildly_unlike(rate: float, usual: float, observations: float) -> bool:
    odds, usual_odds = rate * (1 - usual), usual * (1 - rate)
    shift = Estimate(abs(rate - usual), math.sqrt(usual * (1 - usual) / observations))
    return max(odds, usual_odds) > _WILD_RATIO * min(odds, usual_odds) and shift.exceeds(0)


def _click_rate_shift(case: _Case) -> str | None:
    if case.live is None:
        return None
    advice = "Check the click feed, and negative_sample_rate."
    if case.reports:
        now, then = (report.click_rate for report in case.reports)
        observations = 1 / (1 / case.new.record.observations + 1 / case.live.record.observations)
        if now is not None and then is not None and _wildly_unlike(now, then, observations):
            return f"Its click rate is {now:.3%}, against {then:.3%} for the live version. {advice}"
    # In a long window, one stalled day hardly moves the rate of the whole.
    rows = case.comparison and case.comparison.new_rows
    calibrated = case.live.model.link == "logistic" and "class_weight" not in case.live.record.options
    if rows and calibrated and case.reports and _wildly_unlike(*rows):
        usual = case.reports[1].click_rate or 0
        if _wildly_unlike(rows.click_rate, usual, rows.observations):
            return (
                f"The rows that are new since the live version have a click rate of {rows.click_rate:.3%}, "
                f"where it expects {rows.predicted:.3%}. {advice}"
            )
    return None


def _against_base_rate(report: Report, evidence: Evidence) -> str:
    loss, rows = report.metrics.log_loss, "held-out" if report.evaluated_on == "held_out" else "training"
    base = loss - evidence.over_base_rate.value
    return f"Its {rows} log loss is {loss:.4f}, against {base:.4f} for predicting the base rate."


def _worse_than_base_rate(case: _Case) -> str | None:
    report, evidence = case.new.record.report, case.evidence
    # Class weights shift the probabilities on purpose.
    if not report or not evidence or case.options.class_weight is not None:
        return None
    if evidence.over_base_rate.exceeds(_NEGLIGIBLE * report.metrics.log_loss):
        return f"{_against_base_rate(report, evidence)} That is worse beyond noise."
    return None


def _lost_signal(case: _Case) -> str | None:
    """On shuffled labels the live version does even worse than the new one, so a duel would pass them."""
    if not case.live or not case.reports or not case.comparison or not case.comparison.auc:
        return None
    (now, then), live_now = case.reports, case.comparison.auc
    if now.metrics.auc is None or then.metrics.auc is None:
        return None
    edge, error = then.metrics.auc - 0.5, case.live.record.auc_error

    def fell(auc: Estimate) -> bool:
        # An AUC measured on training rows flatters, so then only a fall to chance counts.
        honest = then.evaluated_on == "held_out"
        far = auc.value - 0.5 < edge / 2 if honest else not auc.exceeds(0.5)
        return far and Estimate(0.5 + edge - auc.value, math.hypot(error, auc.error)).exceeds(0)

    if now.evaluated_on == "held_out":
        weak = now.metrics.auc - 0.5 < edge / 2
        lost = weak and (fell(live_now) or fell(Estimate(now.metrics.auc, case.new.record.auc_error)))
    else:
        gain, usual = (1 - (report.metrics.normalized_entropy or 1) for report in case.reports)
        lost = (now.metrics.auc - 0.5 < edge / 2 or gain < usual / 2) and fell(live_now)
    if not lost:
        return None
    return (
        f"Its AUC is {now.metrics.auc:.3f}. The live version's was {then.metrics.auc:.3f} on its own data, "
        f"and is {live_now.value:.3f} on this. Check that the labels belong to their rows, "
        "and that no column is missing."
    )


def _badly_calibrated(case: _Case) -> str | None:
    report, evidence, duel = case.new.record.report, case.evidence, case.comparison and case.comparison.duel
    if not report or not evidence or not case.live:
        return None
    usual = case.reports[1].metrics.miscalibration(math.inf) if case.reports else 0.0
    if evidence.miscalibration <= max(_BADLY_CALIBRATED, 1.5 * (duel.live_miscalibration if duel else usual)):
        return None
    worst = max(
        report.metrics.reliability, key=lambda part: abs(part.predicted - part.observed) * part.weight
    )
    return (
        f"It is badly calibrated: its probabilities are off by {evidence.miscalibration:.0%} of the rate. "
        f"Where it predicts {worst.predicted:.2%}, {worst.observed:.2%} is observed."
    )


def _against_live(case: _Case) -> str | None:
    duel = case.comparison and case.comparison.duel
    if not duel:
        return None
    return (
        f"On {duel.rows:,} held-out rows that the live version never saw, its log loss is "
        f"{duel.live_loss + duel.excess.value:.4f}, against the live version's {duel.live_loss:.4f}."
    )


def _worse_than_live(case: _Case) -> str | None:
    duel = case.comparison and case.comparison.duel
    if duel and duel.excess.exceeds(duel.handicap + _NEGLIGIBLE * duel.live_loss):
        return f"{_against_live(case)} That is worse beyond noise (standard error {duel.excess.error:.2g})."
    return None


# The most specific cause comes first.
_CHECKS: dict[ReasonCode, Callable[[_Case], str | None]] = {
    "new_leak": _new_leak,
    "breaks_clients": _breaks_clients,
    "click_rate_shift": _click_rate_shift,
    "lost_signal": _lost_signal,
    "worse_than_base_rate": _worse_than_base_rate,
    "badly_calibrated": _badly_calibrated,
    "worse_than_live": _worse_than_live,
}


def _summary(case: _Case, replaces: bool) -> str:
    if compared := _against_live(case):
        return compared
    report, comparison = case.new.record.report, case.comparison
    if report is None or case.evidence is None:
        figures, why = "It was uploaded as an artifact.", "it came with no rows"
    else:
        figures = _against_base_rate(report, case.evidence)
        if case.dropped_leaks:
            why = f"that leans on {listing(case.dropped_leaks)}, a suspected leak"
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
