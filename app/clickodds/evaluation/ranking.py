"""Metrics that depend only on the order of the scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clickodds.kernels import Floats, Ints, Mask, kernel, prefetch

_CURVE_POINTS = 200
_AHEAD = 32


@kernel
def _tallied(rising: Ints, scores: Floats, positive: Mask, weight: Floats) -> tuple[Floats, Floats, Floats]:
    distinct, sums, used = np.empty(len(rising)), np.zeros((2, len(rising))), 0
    for place in range(len(rising) - 1, -1, -1):
        row, coming = rising[place], rising[max(0, place - _AHEAD)]
        prefetch(scores, coming)
        prefetch(weight, coming)
        prefetch(positive, coming)
        used += not used or scores[row] != distinct[used - 1]
        distinct[used - 1] = scores[row]
        sums[np.int64(positive[row]), used - 1] += weight[row]
    return distinct[:used], sums[1, :used], sums[0, :used]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each distinct score from the highest down, with the weight of its positive and negative rows."""

    scores: Floats
    hits: Floats
    misses: Floats

    @classmethod
    def of(cls, scores: Floats, positive: Mask, sample_weight: Floats) -> "Ranking":
        return cls(
            *_tallied(
                np.argsort(scores),
                np.ascontiguousarray(scores),
                positive,
                np.ascontiguousarray(sample_weight),
            )
        )

    @cached_property
    def auc(self) -> float | None:
        pairs = self.hits.sum() * self.misses.sum()
        return float(self.misses @ (self.hits.cumsum() - self.hits / 2) / pairs) if pairs else None

    @property
    def average_precision(self) -> float | None:
        found = self.hits.cumsum()
        return float(self.hits @ (found / (found + self.misses.cumsum())) / found[-1]) if found[-1] else None

    def roc(self) -> list[tuple[float, float]]:
        """False and true positive rates, at points evenly spread along the curve."""
        if self.auc is None:
            return []
        false, true = (np.concatenate([[0], side.cumsum() / side.sum()]) for side in (self.misses, self.hits))
        length = false + true
        kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _CURVE_POINTS)))
        return list(zip(false[kept].round(5).tolist(), true[kept].round(5).tolist(), strict=True))
