"""Recent traffic against a version's training rows."""

import time
from datetime import UTC, datetime
from typing import Any

import numpy as np

from clickodds.kernels import Floats
from clickodds.model.profile import MISSING, UNSEEN, Bins
from clickodds.model.version import Version
from clickodds.schemas.drift import ColumnDrift, Drift, ScoreDrift
from clickodds.serving.totals import Totals

_DRIFTED = 0.25


def drift(version: Version, totals: Totals, window_seconds: int) -> Drift:
    """Over the present window and the one before it."""
    signature, profile = version.model.signature, version.record.profile
    since = (int(time.time()) // window_seconds - 1) * window_seconds
    sizes = [3, profile.score.size, *(profile.features[i].size for i in signature.used)]
    windows = totals.under("window", version.name, version.identity)
    sums = sum((values for (start,), values in windows if int(start) >= since), np.zeros(sum(sizes)))
    (sampled, weight, score_sum), scores, *columns = np.split(sums, np.cumsum(sizes[:-1]))

    def column(feature: int, counts: Floats) -> ColumnDrift:
        bins = profile.features[feature]
        return ColumnDrift(
            name=signature.features[feature].name,
            type=signature.features[feature].type,
            missing_rate=counts[MISSING] / counts.sum() if weight else None,
            training_missing_rate=bins.shares[MISSING] if bins.shares else None,
            unseen_rate=counts[UNSEEN] / counts.sum() if weight else None,
            expected_unseen_rate=bins.shares[UNSEEN] if bins.shares else None,
            **_shift(bins, counts, sampled, version.record.observations),
        )

    return Drift(
        model=version.name,
        version=version.number,
        since=datetime.fromtimestamp(since, UTC),
        rows=int(sampled),
        score=ScoreDrift(
            mean=score_sum / weight if weight else None,
            training_mean=profile.mean_score,
            **_shift(profile.score, scores, sampled, version.record.observations),
        ),
        columns=list(map(column, signature.used, columns)),
    )


def _shift(bins: Bins, counts: Floats, sampled: float, trained: float) -> dict[str, Any]:
    if not sampled or not bins.shares:
        return {"psi": None, "drifted": False}
    psi = bins.psi(counts)
    return {"psi": psi, "drifted": bool(psi > _DRIFTED + bins.chance(sampled, trained))}
