"""Weighted classification metrics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clickodds.evaluation.ranking import Ranking
from clickodds.kernels import Codes, Floats, Ints, Matrix
from clickodds.schemas.report import Metrics, ReliabilityBin

_BINS = 10


@dataclass(frozen=True, eq=False)
class Predictions:
    """Log probabilities (rows x classes), which stay exact where probabilities would round to 0 or 1."""

    log_probabilities: Matrix
    labels: Codes
    sample_weight: Floats

    def take(self, rows: Ints) -> "Predictions":
        return Predictions(self.log_probabilities[rows], self.labels[rows], self.sample_weight[rows])

    @property
    def classes(self) -> int:
        return int(self.log_probabilities.shape[1])

    @cached_property
    def losses(self) -> Floats:
        return -self.log_probabilities[np.arange(len(self.labels)), self.labels]

    @cached_property
    def predicted(self) -> Ints:
        if self.classes == 2:
            return (self.log_probabilities[:, 1] >= self.log_probabilities[:, 0]).astype(np.int64)
        return np.asarray(self.log_probabilities.argmax(axis=1))

    @cached_property
    def rankings(self) -> list[Ranking]:
        """Of the positive class; or of each class against the rest."""
        if self.classes == 2:
            logits = self.log_probabilities[:, 1] - self.log_probabilities[:, 0]
            return [Ranking.of(logits, self.labels == 1, self.sample_weight)]
        return [
            Ranking.of(self.log_probabilities[:, k], self.labels == k, self.sample_weight)
            for k in range(self.classes)
        ]

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.sample_weight))

    @cached_property
    def log_loss(self) -> float:
        return self.mean(self.losses)

    @property
    def accuracy(self) -> float:
        return self.mean((self.predicted == self.labels).astype(np.float64))

    @property
    def auc(self) -> float | None:
        return mean_of_known([ranking.auc for ranking in self.rankings])

    def auc_error(self, observations: Floats) -> float:
        """The standard error of `auc` (Hanley and McNeil), given how many rows each class is worth."""
        errors: list[float | None] = []
        for ranking, hits in zip(self.rankings, observations[-len(self.rankings) :], strict=True):
            if (a := ranking.auc) is not None:
                # Kept from the ends, where the formula would claim certainty from a handful of rows.
                a, misses = min(max(a, 0.5), 0.9), max(1.0, observations.sum() - hits)
                spread = (hits - 1) * (a / (2 - a) - a * a) + (misses - 1) * (2 * a * a / (1 + a) - a * a)
                errors.append(float(np.sqrt((a * (1 - a) + spread) / (hits * misses))))
        return mean_of_known(errors) or 0.0

    def metrics(self) -> Metrics:
        totals = np.bincount(self.labels, self.sample_weight, self.classes)
        shares = totals[totals > 0] / totals.sum()
        entropy = -float(shares @ np.log(shares))
        cells = self.labels.astype(np.int64) * self.classes + self.predicted
        clicks = float(np.exp(self.log_probabilities[:, 1]) @ self.sample_weight)
        return Metrics(
            weight=totals.sum(),
            log_loss=self.log_loss,
            normalized_entropy=self.log_loss / entropy if entropy else None,
            accuracy=self.accuracy,
            auc=self.auc,
            pr_auc=mean_of_known([ranking.average_precision for ranking in self.rankings]),
            predicted_over_observed=clicks / totals[1] if self.classes == 2 and totals[1] else None,
            confusion_matrix=np.bincount(cells, self.sample_weight, self.classes**2)
            .reshape(self.classes, -1)
            .tolist(),
            reliability=self._reliability(),
        )

    def _reliability(self) -> list[ReliabilityBin]:
        """Of the positive class; with three or more classes, of the predicted one."""
        if self.classes == 2:
            ranking = self.rankings[0]
            probabilities = 1 / (1 + np.exp(-ranking.scores.clip(-700)))
        else:
            ranking = Ranking.of(
                self.log_probabilities.max(axis=1), self.predicted == self.labels, self.sample_weight
            )
            probabilities = np.exp(ranking.scores)
        weight = ranking.hits + ranking.misses
        bins = ((weight.cumsum() - weight / 2) * (_BINS / weight.sum())).astype(np.int64)
        sums = [np.bincount(bins, values)[::-1] for values in (weight, probabilities * weight, ranking.hits)]
        return [
            ReliabilityBin(predicted=predicted / total, observed=hits / total, weight=total)
            for total, predicted, hits in zip(*sums, strict=True)
            if total
        ]

    def excess_loss(self, other_losses: Floats, counts: Floats) -> tuple[float, float]:
        """How much higher the log loss is than another model's on the same rows, and the standard error.

        Row i stands for `counts[i]` independent observations.
        """
        differences = self.losses - other_losses
        excess = self.mean(differences)
        spread = (self.sample_weight * (differences - excess)) ** 2 / counts
        return excess, float(np.sqrt(spread.sum()) / self.sample_weight.sum())


def mean_of_known(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
