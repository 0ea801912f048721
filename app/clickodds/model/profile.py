"""How a model's inputs and scores are spread over bins. Training rows and live traffic are binned alike."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field

from clickodds.features.cells import MISSING_LEVEL, Batch, level_keys
from clickodds.kernels import Floats, Ints, KeyMatrix, Keys, Matrix, ranges
from clickodds.model.model import Model
from clickodds.schemas.base import Schema

MISSING, UNSEEN, OTHER = range(3)

_LEAST_SHARE = 1e-4


class Bins(Schema):
    """MISSING, UNSEEN, OTHER; then one for the numbers from each edge up, or one for each level's key."""

    model_config = ConfigDict(allow_inf_nan=False)

    edges: list[float] = []
    keys: list[Annotated[int, Field(ge=0, lt=2**64)]] = []  # in order
    shares: list[Annotated[float, Field(ge=0)]] = []  # that traffic like the training rows would give

    @property
    def size(self) -> int:
        return OTHER + 1 + len(self.edges) + len(self.keys)

    def psi(self, counts: Floats) -> float:
        """The population stability index of other rows, with these `counts` in the bins."""
        theirs, ours = (np.maximum(shares, _LEAST_SHARE) for shares in (counts / counts.sum(), self.shares))
        return float((theirs - ours) @ np.log(theirs / ours))

    def chance(self, rows: float, trained: float) -> float:
        """What chance may add to it: a third of this on average, and more where a bin is empty."""
        return 3 * self.size * (1 / rows + 1 / trained)

    def of_numbers(self, numbers: Floats) -> Ints:
        return np.where(np.isnan(numbers), MISSING, OTHER + np.searchsorted(self.edges, numbers, "right"))

    def of_levels(self, keys: Keys) -> Ints:
        listed = np.array([*self.keys, MISSING_LEVEL], np.uint64)
        place = np.searchsorted(listed[:-1], keys)
        return np.where(keys == MISSING_LEVEL, MISSING, OTHER + (place + 1) * (listed[place] == keys))


class Profile(Schema):
    features: list[Bins]
    score: Bins = Bins()
    mean_score: float | None = None


class Sample(NamedTuple):
    """Some scored rows, each standing for `weight` rows."""

    cells: KeyMatrix
    scores: Floats  # the positive class's probability; with three or more classes, the likeliest's
    weight: Floats
    items: dict[
        int, tuple[Keys, Floats]
    ]  # of each list feature, with their weights; an empty list is missing

    @classmethod
    def of(cls, model: Model, batch: Batch, probabilities: Matrix, weight: Floats) -> "Sample":
        """It keeps no reference to the arrays given."""
        items = {}
        for feature in model.list_features:
            spans = batch.cells[:, feature].astype(np.int64)
            positions, ends = ranges(spans >> 32, spans & 0xFFFFFFFF)
            empty = weight[np.diff(ends) == 0]
            items[feature] = (
                np.append(batch.items[positions, 0], np.full(len(empty), MISSING_LEVEL)),
                np.append(weight.repeat(np.diff(ends)), empty),
            )
        scores = probabilities[:, 1].copy() if model.link == "logistic" else probabilities.max(axis=1)
        return cls(batch.cells.copy(), scores, weight, items)

    @classmethod
    def join(cls, samples: Sequence["Sample"]) -> "Sample":
        cells, scores, weight, items = zip(*samples, strict=True)
        lists = {
            feature: tuple(map(np.concatenate, zip(*(part[feature] for part in items), strict=True)))
            for feature in items[0]
        }
        return cls(np.concatenate(cells), np.concatenate(scores), np.concatenate(weight), lists)  # type: ignore[arg-type]

    def values(self, feature: int) -> tuple[Keys, Floats]:
        return self.items.get(feature) or (np.ascontiguousarray(self.cells[:, feature]), self.weight)


def bin_values(model: Model, feature: int, bins: Bins, cells: Keys) -> Ints:
    numeric = model.signature.features[feature].type in ("number", "time")
    chosen = bins.of_numbers(cells.view(np.float64)) if numeric else bins.of_levels(cells)
    if (t := model.encoder.vocabularies.get(feature)) is not None:
        unseen = (model.encoder.find(t, cells) == 0) & (chosen != MISSING)
        if (reference := model.encoder.terms[t].reference) is not None:
            unseen &= cells != level_keys([reference])[0]
        chosen[unseen] = UNSEEN
    return chosen


def tally(model: Model, profile: Profile, sample: Sample) -> list[Floats]:
    """The weight in each bin: of the score, and then of each feature in use."""
    counts = [np.bincount(profile.score.of_numbers(sample.scores), sample.weight, profile.score.size)]
    for feature in model.signature.used:
        (cells, weight), bins = sample.values(feature), profile.features[feature]
        counts.append(np.bincount(bin_values(model, feature, bins, cells), weight, bins.size))
    return [part.astype(np.float64, copy=False) for part in counts]
