"""Metrics that depend only on the order of the scores."""

from dataclasses import dataclass

import numpy as np

from clickodds.kernels import Floats, Mask

_CURVE_POINTS = 200


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each distinct score from the highest down, with the weight of its positive and negative rows."""

    scores: Floats
    hits: Floats
    misses: Floats

    @classmethod
    def of(cls, scores: Floats, positive: Mask, sample_weight: Floats) -> "Ranking":
        order = np.argsort(-scores)
        scores, weight, positive = scores[order], sample_weight[order], positive[order]
        starts = np.flatnonzero(np.concatenate([[True], scores[1:] != scores[:-1]]))
        return cls(
            scores[starts],
            np.add.reduceat(weight * positive, starts),
            np.add.reduceat(weight * ~positive, starts),
        )

    @property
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
