"""Measure the live version on a new upload, for the gate."""

from dataclasses import replace

import numpy as np

from clickodds.datasets.table import Table
from clickodds.errors import DataError
from clickodds.evaluation.metrics import Predictions
from clickodds.kernels import Floats, sum_by
from clickodds.model.binding import Binding
from clickodds.model.model import Model
from clickodds.model.profile import Sample, tally
from clickodds.model.version import Trained, Version
from clickodds.training import fingerprints, shrinkage
from clickodds.training.assessment import predict
from clickodds.training.dataset import Dataset
from clickodds.training.evidence import Comparison, Duel, Estimate, Lull, NewRows
from clickodds.training.examples import Examples
from clickodds.training.fitting import Fit
from clickodds.training.setup import Setup
from clickodds.training.usual import odds_ratio

_DUEL_ROWS = 200_000
_GLANCE_ROWS = 50_000
_FEWEST_ROWS = 50
_SPREAD_ROWS = 5_000
# A population stability index four times the one that counts as drift.
_CHANGED = 1.0
_STRETCHES = 20
_CLICKS_IN_A_STRETCH = 20
# Shares of the expected clicks: that a quiet stretch has at most, and that a lull must lose to matter.
_QUIET = 0.2
_TELLING_LULL = 0.08


def compare(live: Version, new: Trained, first: Fit, setup: Setup) -> Comparison | None:
    """None if the live version cannot score this data. `first` is the fit that left out the held-out rows."""
    dataset, rate, signature = setup.dataset, setup.fitter.options.negative_sample_rate, live.model.signature
    gone = [name for name in signature.used_names if name not in dataset.table.columns]
    if signature.classes != dataset.signature.classes or (gone and not setup.fitter.options.inherit):
        return None
    try:
        binding = Binding(dataset.table, signature.features, like=dataset.binding)

        def by_live(examples: Examples) -> Predictions:
            return predict(live.model, dataset.table, binding, examples, rate)

        sample = dataset.examples.sample(_GLANCE_ROWS)
        scored = by_live(sample)
        drawn = sample.class_observations(len(signature.classes))
        known = set(signature.used_names)
        added = [name for name in dataset.signature.used_names if name not in known]
        found = Comparison(
            None if scored.auc is None else Estimate(scored.auc, scored.auc_error(drawn)),
            gone,
            [name for name in _changed(live, binding, dataset.examples, rate) if name not in gone],
            added,
            _shift_without(added, new.model, dataset, sample, rate) if added else 1.0,
            _lull(scored, sample, drawn[1], dataset.table) if scored.classes == 2 and not gone else None,
        )
        if gone:
            return found
        fresh = fingerprints.are_new(
            fingerprints.of_rows(binding, signature, dataset.table.rows), live.fingerprints
        )

        def unseen(examples: Examples, size: int) -> Examples | None:
            rows = examples.at(np.flatnonzero(fresh[examples.rows])).sample(size, by_class=False)
            return rows if rows.counts.sum() >= _FEWEST_ROWS else None

        if rows := unseen(dataset.examples, _GLANCE_ROWS):
            found = replace(found, new_rows=_new_rows(by_live(rows), rows, rate))
        if held_out := unseen(setup.held_out, _DUEL_ROWS):
            challenger = predict(first.model, dataset.table, dataset.binding, held_out, rate)
            found = replace(found, duel=_duel(challenger, by_live(held_out), held_out, new, live, setup))
    except DataError:
        return None
    return found


def _changed(live: Version, binding: Binding, examples: Examples, rate: float | None) -> list[str]:
    model, profile, rows = live.model, live.record.profile, examples.sample(_SPREAD_ROWS, by_class=False)
    batch = binding.batch(rows.rows)
    _, *columns = tally(
        model, profile, Sample.of(model, batch, np.zeros((len(rows), 2)), rows.true_weight(rate))
    )
    return [
        model.signature.features[i].name
        for i, counts in zip(model.signature.used, columns, strict=True)
        if (bins := profile.features[i]).shares
        and bins.psi(counts) > _CHANGED + bins.chance(len(rows), live.record.observations)
    ]


def _shift_without(
    names: list[str], model: Model, dataset: Dataset, rows: Examples, rate: float | None
) -> float:
    def mean(binding: Binding) -> Floats:
        scored = predict(model, dataset.table, binding, rows, rate)
        means: Floats = np.average(np.exp(scored.log_probabilities), axis=0, weights=scored.sample_weight)
        return means

    sent = [
        feature.model_copy(update={"unused": "unsent"}) if feature.name in names else feature
        for feature in dataset.binding.features
    ]
    return max(
        map(odds_ratio, mean(dataset.binding), mean(Binding(dataset.table, sent, like=dataset.binding)))
    )


def _lull(live: Predictions, rows: Examples, clicks_drawn: float, table: Table) -> Lull | None:
    """Logs are mostly in order of time, so a feed that stalled for a while leaves a run of rows unclicked."""
    weight = live.sample_weight
    expected, clicks = weight * np.exp(live.log_probabilities[:, 1]), weight * (live.labels == 1)
    count = min(_STRETCHES, int(clicks_drawn * min(2, expected.sum() / clicks.sum()) / _CLICKS_IN_A_STRETCH))
    if count < 2:
        return None
    stretch = ((expected.cumsum() - expected) * (count / expected.sum())).astype(np.int64)
    quiet = (sum_by(stretch, clicks) < _QUIET * sum_by(stretch, expected))[stretch]
    if not clicks[~quiet].any() or expected[quiet].sum() < _TELLING_LULL * expected.sum():
        return None
    # In a file sorted by label, or if the live version learned from the same lull, the whole fits better.
    rest, whole = (abs(np.log(clicks[part].sum() / expected[part].sum())) for part in (~quiet, slice(None)))
    if rest >= whole:
        return None
    total = weight[quiet].sum()
    return Lull(
        table.place(rows.rows[quiet.argmax()]),
        total / weight.sum(),
        clicks[quiet].sum() / total,
        expected[quiet].sum() / total,
    )


def _new_rows(live: Predictions, rows: Examples, rate: float | None) -> NewRows:
    clicks: Floats = np.exp(live.log_probabilities[:, 1])
    return NewRows(live.mean((live.labels == 1) * 1.0), live.mean(clicks), rows.observations(rate))


def _duel(
    ours: Predictions, theirs: Predictions, rows: Examples, new: Trained, live: Version, setup: Setup
) -> Duel:
    options = setup.fitter.options
    observations = rows.observations(options.negative_sample_rate)
    miscalibration = theirs.metrics().miscalibration(observations)
    if options.class_weight is not None and "class_weight" in live.record.options:
        # Both were fitted to the weighted loss, so that is the one to compare.
        weight = (
            ours.sample_weight
            * setup.fitter.class_weights(sum_by(rows.labels, rows.sample_weight, ours.classes))[rows.labels]
        )
        ours, theirs = (replace(side, sample_weight=weight) for side in (ours, theirs))
    return Duel(
        round(rows.counts.sum()),
        theirs.log_loss,
        Estimate(*ours.excess_loss(theirs.losses, rows.counts)),
        0.0 if options.mode == "update" else _gain_from_refit(new, setup),
        miscalibration,
    )


def _gain_from_refit(new: Trained, setup: Setup) -> float:
    """How much lower the loss should be once the held-out rows are learned from too.

    A weight that the data determines to a share s lowers the loss by s^2 / 2n for each e-fold of the n rows.
    """
    curvature, ridge = (
        new.curvature[1:],
        shrinkage.per_weight(setup.encoder.terms, np.array(new.record.strengths)),
    )
    shares = np.divide(curvature, curvature + ridge, out=np.zeros(len(ridge)), where=curvature > 0)
    rows, trained = setup.examples.counts.sum(), setup.first(setup.training).counts.sum()
    if setup.whole is not None:
        rows, trained = setup.whole.all.impressions, setup.whole.training.impressions
    return float(len(new.model.weights) * (shares @ shares) / (2 * rows) * np.log(rows / trained))
