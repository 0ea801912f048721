"""Checks of the labels: how often each class comes, and where."""

from clickodds.errors import quote
from clickodds.model.version import Record
from clickodds.training.evidence import Estimate
from clickodds.training.gate.case import Case, beats_chance
from clickodds.training.usual import WILD_RATIO, odds_ratio

_ADVICE = "Check the click feed, and negative_sample_rate."
# With more than two classes, one that is expected in fewer rows may come and go.
_FEWEST_ROWS = 30


def _wildly_unlike(rate: float, usual: float, observations: float) -> bool:
    spread = max(rate * (1 - rate), usual * (1 - usual))
    shift = Estimate(abs(rate - usual), (spread / observations) ** 0.5)
    return odds_ratio(rate, usual) > WILD_RATIO and shift.exceeds(0)


def _departure(rate: float, k: int, live: Record, observations: float) -> str | None:
    """What class `k`'s rate is wildly unlike. A return towards the usual rate is welcome."""
    last, usual = live.class_shares[k], live.usual_shares[k]
    if _wildly_unlike(rate, last, observations) and odds_ratio(rate, usual) >= min(
        WILD_RATIO, odds_ratio(last, usual)
    ):
        return f"{last:.3%} for the live version"
    if _wildly_unlike(rate, usual, observations) and odds_ratio(rate, usual) > odds_ratio(last, usual):
        return f"{usual:.3%} over the last few live versions"
    return None


def click_rate_shift(case: Case) -> str | None:
    if case.live is None or not case.new.record.class_shares or not case.live.record.class_shares:
        return None
    classes, now, then = case.new.model.signature.classes, case.new.record, case.live.record
    if classes != case.live.model.signature.classes:
        return None
    observations = 1 / (1 / now.observations + 1 / then.observations)
    if len(classes) > 2:
        for k, (share, last) in enumerate(zip(now.class_shares, then.class_shares, strict=True)):
            telling = max(share, last) * observations >= _FEWEST_ROWS
            if telling and (before := _departure(share, k, then, observations)):
                return (
                    f"The class {quote(classes[k])} is {share:.3%} of its rows, against {before}. "
                    "Check the labels."
                )
        return None
    if before := _departure(now.class_shares[1], 1, then, observations):
        return f"Its click rate is {now.class_shares[1]:.3%}, against {before}. {_ADVICE}"
    # In a long window, one stalled day hardly moves the rate of the whole.
    if case.comparison is None or "class_weight" in then.options:
        return None
    rows, lull = case.comparison.new_rows, case.comparison.lull
    if rows and _wildly_unlike(*rows) and _departure(rows.click_rate, 1, then, rows.observations):
        return (
            f"The rows that are new since the live version have a click rate of {rows.click_rate:.3%}, "
            f"where it expects {rows.predicted:.3%}. {_ADVICE}"
        )
    if lull:
        return (
            f"From {lull.place}, {lull.share:.0%} of the rows have a click rate of {lull.click_rate:.3%}, "
            f"where the live version expects {lull.predicted:.3%}. Check the click feed, "
            "or leave those rows out."
        )
    return None


def reversal(case: Case) -> str | None:
    """What swapped labels look like."""
    auc = case.comparison and case.comparison.auc
    if not auc or not case.live or not case.reports or not beats_chance(case.live):
        return None
    before = case.reports[1].metrics.auc or 0.5
    if not Estimate(0.5 - auc.value, auc.error).exceeds((before - 0.5) / 2):
        return None
    return (
        f"The live version's AUC was {before:.3f} on its own data, and is {auc.value:.3f} on this. "
        "Check that the labels are not swapped."
    )


def swapped_labels(case: Case) -> str | None:
    """Down-sampling can even out the classes, and then the click rate shows no swap."""
    return reversal(case) if case.options.negative_sample_rate not in (None, 1) else None
