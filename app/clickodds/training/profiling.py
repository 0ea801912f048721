"""The profile of the training rows, which live traffic is compared with."""

import numpy as np

from clickodds.features.cells import MISSING_LEVEL
from clickodds.features.encoder import Encoder
from clickodds.kernels import Floats, Keys, Mask, sum_by
from clickodds.model.model import Model
from clickodds.model.profile import MISSING, UNSEEN, Bins, Profile, Sample, bin_values
from clickodds.threads import in_parallel
from clickodds.training.dataset import Dataset
from clickodds.training.number_terms import Distribution

_ROWS = 10_000
_CELLS = 2_000_000
_NUMBER_BINS = 10
_MOST_LEVELS = 20
_LEAST_SHARE = 0.01


def profile(
    model: Model,
    dataset: Dataset,
    negative_sample_rate: float | None,
    earlier: Encoder | None,
    singletons: Mask | None,
) -> Profile:
    """`earlier` is the encoder of the version being updated, whose levels are known already.

    If the dataset is a sample, `singletons` marks the weights that just one row of the whole log selects.
    """
    features, size = model.signature.features, min(_ROWS, _CELLS // len(model.signature.features))
    examples = dataset.examples.sample(size, by_class=False)
    batch = dataset.binding.batch(examples.rows)
    sample = Sample.of(model, batch, model.probabilities(batch), examples.true_weight(negative_sample_rate))
    everything = dataset.examples
    impressions = (
        sum_by(everything.rows, everything.counts, dataset.table.rows) if everything.counted else None
    )

    def seen_once(feature: int, cells: Keys) -> Mask:
        """Their share is that of the levels that fresh traffic will bring (Good and Turing's estimate)."""
        t, bound = model.encoder.vocabularies.get(feature), dataset.binding.bound[feature]
        if t is None or bound is None:
            return np.zeros(len(cells), np.bool_)
        column, span = bound.column, model.encoder.spans[t]
        plain = impressions is None or column.ends is not None
        counts = column.counts if plain else np.bincount(column.codes, impressions, len(bound.cells))
        once = np.bincount(model.encoder.find(t, bound.cells), counts, span.stop) == 1
        found = model.encoder.find(t, cells)
        new: Mask = once[found] & (found >= span.start + (earlier.terms[t].size if earlier else 0))
        return new if singletons is None else new & singletons[found]

    def describe(feature: int) -> Bins:
        if features[feature].unused:
            return Bins()
        cells, weight = sample.values(feature)
        if features[feature].type == "number":
            bins = _quantiles(cells.view(np.float64), weight)
        else:
            # The last hour's times are never spread like a whole log's, so only their gaps are compared.
            bins = Bins() if features[feature].type == "time" else _commonest(cells, weight)
        chosen = bin_values(model, feature, bins, cells)
        chosen[seen_once(feature, cells) & (chosen != MISSING)] = UNSEEN
        return _with_shares(bins, sum_by(chosen, weight, bins.size))

    score = _quantiles(sample.scores, sample.weight)
    return Profile(
        features=in_parallel(describe, range(len(features))),
        score=_with_shares(score, sum_by(score.of_numbers(sample.scores), sample.weight, score.size)),
        mean_score=float(np.average(sample.scores, weights=sample.weight)),
    )


def _quantiles(numbers: Floats, weight: Floats) -> Bins:
    known = ~np.isnan(numbers)
    if not known.any():
        return Bins()
    seen = Distribution(numbers[known], weight[known]).summarised()
    return Bins(edges=seen.edges_after(seen.rank(np.arange(1, _NUMBER_BINS) / _NUMBER_BINS)).tolist())


def _commonest(keys: Keys, weight: Floats) -> Bins:
    levels, level = np.unique(keys, return_inverse=True)
    shares = sum_by(level, weight) / weight.sum() * (levels != MISSING_LEVEL)
    top = np.argsort(-shares, kind="stable")[:_MOST_LEVELS]
    return Bins(keys=np.sort(levels[top[shares[top] >= _LEAST_SHARE]]).tolist())


def _with_shares(bins: Bins, counts: Floats) -> Bins:
    return bins.model_copy(update={"shares": (counts / counts.sum()).round(6).tolist()})
