"""Checks of how well a new version predicts."""

import math

from clickodds.schemas.report import Report
from clickodds.training.evidence import Estimate, Evidence
from clickodds.training.gate.case import Case

# Of the log loss. On a large log, a smaller difference is beyond noise and still does not matter.
_NEGLIGIBLE = 1e-3
_BADLY_CALIBRATED = 0.2
_SMALL_SHARE = 0.1
# Rows of the rarest class with which the other checks can tell a poor model.
_ENOUGH_CLICKS = 1_000


def against_base_rate(report: Report, evidence: Evidence) -> str:
    loss, rows = report.metrics.log_loss, "held-out" if report.evaluated_on == "held_out" else "training"
    base = loss - evidence.over_base_rate.value
    return f"Its {rows} log loss is {loss:.4f}, against {base:.4f} for predicting the base rate."


def worse_than_base_rate(case: Case) -> str | None:
    report, evidence = case.new.record.report, case.evidence
    # Class weights shift the probabilities on purpose.
    if not report or not evidence or case.options.class_weight is not None:
        return None
    if evidence.over_base_rate.exceeds(_NEGLIGIBLE * report.metrics.log_loss):
        return f"{against_base_rate(report, evidence)} That is worse beyond noise."
    return None


def lost_signal(case: Case) -> str | None:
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


def badly_calibrated(case: Case) -> str | None:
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


def against_live(case: Case) -> str | None:
    duel = case.comparison and case.comparison.duel
    if not duel:
        return None
    return (
        f"On {duel.rows:,} held-out rows that the live version never saw, its log loss is "
        f"{duel.live_loss + duel.excess.value:.4f}, against the live version's {duel.live_loss:.4f}."
    )


def worse_than_live(case: Case) -> str | None:
    duel = case.comparison and case.comparison.duel
    if duel and duel.excess.exceeds(duel.handicap + _NEGLIGIBLE * duel.live_loss):
        return f"{against_live(case)} That is worse beyond noise (standard error {duel.excess.error:.2g})."
    return None


def too_little_data(case: Case) -> str | None:
    """A file that was cut short leaves too few rows to prove that its model is worse."""
    if not case.live or not case.reports or case.options.mode == "update" or case.mended_leaks:
        return None
    now, then, duel = case.new.record, case.live.record, case.comparison and case.comparison.duel
    few = now.observations * min(now.class_shares, default=1) < _ENOUGH_CLICKS
    better = duel and Estimate(-duel.excess.value, duel.excess.error).exceeds(0)
    if not few or better or now.observations >= _SMALL_SHARE * then.observations:
        return None
    return (
        f"Its data is worth {now.observations:,.0f} rows, "
        f"against {then.observations:,.0f} for the live version, "
        "and it is not shown to be better. Check that the file is whole."
    )
