"""Measure the live version on a new upload, for the gate."""

from dataclasses import replace

import numpy as np

from clickodds.errors import DataError
from clickodds.evaluation.metrics import Predictions
from clickodds.kernels import Floats, sum_by
from clickodds.model.binding import Binding
from clickodds.model.version import Trained, Version
from clickodds.training import fingerprints, shrinkage
from clickodds.training.assessment import predict
from clickodds.training.evidence import Comparison, Duel, Estimate, NewRows
from clickodds.training.examples import Examples
from clickodds.training.fitting import Fit
from clickodds.training.setup import Setup

_DUEL_ROWS = 200_000
_GLANCE_ROWS = 50_000
_FEWEST_ROWS = 50


def compare(live: Version, new: Trained, first: Fit, setup: Setup) -> Comparison | None:
    """None if the live version cannot score this data. `first` is the fit that left out the held-out rows."""
    dataset, rate, signature = setup.dataset, setup.fitter.options.negative_sample_rate, live.model.signature
    gone = [signature.names[i] for i in signature.used if signature.names[i] not in dataset.table.columns]
    if signature.classes != dataset.signature.classes or (gone and not setup.fitter.options.inherit):
        return None
    try:
        binding = Binding(dataset.table, signature.features, like=dataset.binding)

        def by_live(examples: Examples) -> Predictions:
            return predict(live.model, dataset.table, binding, examples, rate)

        sample = dataset.examples.sample(_GLANCE_ROWS)
        scored = by_live(sample)
        drawn = sample.class_observations(len(signature.classes))
        found = Comparison(
            None if scored.auc is None else Estimate(scored.auc, scored.auc_error(drawn)), gone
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
