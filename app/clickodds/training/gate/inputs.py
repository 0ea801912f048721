"""Checks of the columns that a new version leans on."""

import math

from clickodds.errors import listing
from clickodds.training.evidence import Estimate
from clickodds.training.gate.case import Case, beats_chance, separates, suspects

# The factor by which leaving out the new columns may move the mean odds of a class.
_TOLERABLE_SHIFT = 1.25


def new_leak(case: Case) -> str | None:
    report, known = case.new.record.report, case.reports[1].leaks if case.reports else None
    if report and case.live and separates(case.new):
        # A converted model has no report, so nothing is known of the columns that it has.
        known = case.live.model.signature.names if known is None else known
        sudden = [name for name in suspects(report) if _leapt(case)]
        if leaks := [name for name in dict.fromkeys([*report.leaks, *sudden]) if name not in known]:
            return (
                f"{listing(leaks)} alone gives the label away (AUC {report.metrics.auc or 1:.3f}), "
                "as it did not in the live version. Put it in `ignore`."
            )
    return None


def _leapt(case: Case) -> bool:
    """Whether three quarters of the ranking errors of a sound live version are gone overnight."""
    if not case.live or not case.reports or not beats_chance(case.live):
        return False
    now, then = (1 - (report.metrics.auc or 0) for report in case.reports)
    error = math.hypot(case.new.record.auc_error, case.live.record.auc_error)
    return now < then / 4 and Estimate(then - now, error).exceeds(0)


def breaks_clients(case: Case) -> str | None:
    return client_trouble(case) if case.options.inherit else None


def client_trouble(case: Case) -> str | None:
    if case.live is None:
        return None
    before, after = case.live.model.signature, case.new.model.signature
    pairs = list(zip(before.features, after.features, strict=False))
    # Training keeps these by inheritance. An uploaded artifact, or a fresh start, may not.
    if case.evidence is None or not case.options.inherit:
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
    if needed:
        return f"It needs {listing(needed)}, which clients of the live version do not send.{instead}"
    found = case.evidence and case.evidence.comparison
    if found and found.shift_without_added > _TOLERABLE_SHIFT:
        return (
            f"It leans on {listing(found.added)}, which clients of the live version do not send. "
            f"Their odds would be off by a factor of {found.shift_without_added:.3g}."
        )
    return None


def changed_columns(case: Case) -> str | None:
    """No objection: if the clients changed too, it is the live version that is wrong."""
    if not case.comparison or not case.comparison.changed:
        return None
    return (
        f"The values of {listing(case.comparison.changed)} are quite unlike those that the live "
        "version learned from. "
        "Check that clients send them as this data has them."
    )
