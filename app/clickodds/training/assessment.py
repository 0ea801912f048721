"""What the report says of a fitted model. Held-out rows are scored through it, as requests will be."""

from dataclasses import dataclass, replace

import numpy as np

from clickodds.datasets.table import Table
from clickodds.errors import DataError, quote
from clickodds.evaluation.metrics import Predictions
from clickodds.evaluation.ranking import Ranking
from clickodds.features.cells import text_keys
from clickodds.features.terms import KEYED
from clickodds.kernels import Matrix
from clickodds.model.binding import Binding, as_texts, score_rows
from clickodds.model.model import Model
from clickodds.schemas.report import Charts, Metrics, Scatter
from clickodds.training.dataset import Dataset
from clickodds.training.evidence import Estimate, Evidence
from clickodds.training.examples import Examples
from clickodds.training.fitting import Fit
from clickodds.training.setup import Setup

_MOST_SLICES = 20
_SAMPLE_CELLS = 1_000_000
_SAMPLE_ROWS = 10_000
_SCATTER_POINTS = 1_500
_LEAK_AUC = 0.995


@dataclass(frozen=True)
class Assessment:
    metrics: Metrics
    slices: dict[str, dict[str, Metrics]]
    importance: dict[str, float]
    leaks: list[str]
    evidence: Evidence
    auc_error: float
    charts: Charts
    warnings: list[str]


def assess(fit: Fit, setup: Setup) -> Assessment:
    """On the held-out examples, if there are any."""
    dataset, options, training = setup.dataset, setup.fitter.options, setup.first(setup.training)
    held_out = setup.held_out
    judged = held_out or training
    model, rate = fit.model, options.negative_sample_rate
    if held_out:
        predictions = predict(model, dataset.table, dataset.binding, held_out, rate)
    else:
        # These rows are encoded already.
        rows = replace(setup.problem(setup.training), sample_weight=training.true_weight(rate))
        predictions = setup.fitter.predictions(rows, setup.design.from_lookup(model.weights))
    totals = np.bincount(training.labels, training.true_weight(options.negative_sample_rate))
    importance, leaks = _importance_and_leaks(model, dataset, training, held_out)
    warnings = [
        f"Column {quote(name)} alone gives the label away. If it is not known until after the click, "
        "put it in `ignore`."
        for name in leaks
    ]
    if options.test_size and not held_out:
        warnings.append(
            "There is too little data to hold any out, so the metrics describe the training rows."
        )
    metrics = predictions.metrics()
    excess = predictions.excess_loss(-np.log(totals / totals.sum())[judged.labels], judged.counts)
    return Assessment(
        metrics,
        _by_slice(dataset.table, options.slices, judged, predictions),
        importance,
        leaks,
        Evidence(Estimate(*excess), metrics.miscalibration(judged.observations(rate))),
        predictions.auc_error(judged.class_observations(predictions.classes)),
        Charts(
            roc=[ranking.roc() for ranking in predictions.rankings],
            scatter=_scatter(dataset, setup.examples, setup.training),
        ),
        warnings,
    )


def predict(
    model: Model, table: Table, binding: Binding, examples: Examples, negative_sample_rate: float | None
) -> Predictions:
    log_probabilities = score_rows(model, table, binding, examples.rows, log=True)
    return Predictions(log_probabilities, examples.labels, examples.true_weight(negative_sample_rate))


def _by_slice(
    table: Table, names: list[str], examples: Examples, predictions: Predictions
) -> dict[str, dict[str, Metrics]]:
    """For the heaviest levels of each named column."""
    result = {}
    for name in filter(table.columns.__contains__, names):
        column = table.columns[name]
        if column.ends is not None:
            raise DataError(f"Column {quote(name)}, which `slices` names, holds lists.")
        _, firsts, level = np.unique(
            text_keys(*as_texts(column.texts)), return_index=True, return_inverse=True
        )
        level = level[column.codes[examples.rows]]
        weights = np.bincount(level, predictions.sample_weight)
        result[name] = {
            column.texts[int(firsts[i])]: predictions.take(np.flatnonzero(level == i)).metrics()
            for i in np.argsort(-weights, kind="stable")[:_MOST_SLICES]
            if weights[i]
        }
    return result


def _contributions(model: Model, dataset: Dataset, examples: Examples) -> tuple[Examples, Matrix]:
    size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // (len(model.contributors) * len(model.weights)))
    sample = examples.sample(max(size, 20 * len(model.signature.classes)))
    return sample, model.contributions(dataset.binding.batch(sample.rows))


def _importance_and_leaks(
    model: Model, dataset: Dataset, training: Examples, held_out: Examples
) -> tuple[dict[str, float], list[str]]:
    """A leak is a column whose own contribution all but separates the classes, on every set of rows."""
    telling = len(np.unique(held_out.labels)) > 1
    samples = [
        _contributions(model, dataset, examples)
        for examples in ((training, held_out) if telling else (training,))
    ]
    sample, shares = samples[-1]
    centred = shares - np.average(shares, axis=2, weights=sample.sample_weight, keepdims=True)
    spread = np.sqrt(np.average(centred**2, axis=2, weights=sample.sample_weight).sum(axis=0))
    importance = {
        model.contributors[i]: round(spread[i] / (spread.sum() or 1.0), 6)
        for i in np.argsort(-spread, kind="stable")
    }
    # On the rows it was fitted to, a column with few rows for each level separates anything.
    rarest = np.bincount(training.labels, training.counts).min()
    memorises = {
        term.feature for term in model.encoder.terms if term.kind in KEYED and term.size > max(4, rarest)
    }
    leaks = [
        feature.name
        for i, feature in enumerate(model.signature.features)
        if spread[i] and feature.type != "sparse" and (telling or i not in memorises)
        if all(_separates(sample, shares[:, i]) for sample, shares in samples)
    ]
    return importance, leaks


def _separates(sample: Examples, shares: Matrix) -> bool:
    if len(shares) > 1:
        shares = shares - shares.mean(axis=1, keepdims=True)
        shares = shares - np.logaddexp.reduce(shares)
    classes = range(len(shares)) if len(shares) > 1 else [1]
    aucs = (
        Ranking.of(share, sample.labels == k, sample.sample_weight).auc
        for k, share in zip(classes, shares, strict=True)
    )
    return all(auc is None or auc >= _LEAK_AUC for auc in aucs)


def _scatter(dataset: Dataset, examples: Examples, training: int) -> Scatter | None:
    """Of a model whose only features in use are one or two numbers."""
    used = dataset.signature.used
    if len(used) not in (1, 2) or any(dataset.signature.features[i].type != "number" for i in used):
        return None
    picked = np.sort(np.random.default_rng(0).permutation(len(examples))[:_SCATTER_POINTS])
    points = dataset.binding.batch(examples.rows[picked]).cells.view(np.float64)[:, used]
    whole = (np.abs(points) < 1e100).all(axis=1)
    return Scatter(
        features=dataset.signature.used_names,
        points=points[whole].tolist(),
        labels=examples.labels[picked][whole].tolist(),
        held_out=(picked >= training)[whole].tolist(),
    )
