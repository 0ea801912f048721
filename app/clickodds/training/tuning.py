"""Settle the model's penalties and crosses on the training rows, before the final fit."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from clickodds.kernels import Floats, Matrix
from clickodds.schemas.report import PathPoint
from clickodds.training import crosses, path, shrinkage, transfer
from clickodds.training.fitter import stacked
from clickodds.training.monitor import Monitor
from clickodds.training.setup import Setup

_ROUNDS = 6
_ROUNDS_AFTER_CROSSES = 3


@dataclass(frozen=True, eq=False)
class Tuning:
    strengths: Floats  # of each term: 1 / C
    C: float | None = None
    path: list[PathPoint] = field(default_factory=list)
    weights: Matrix | None = None  # a good start
    warnings: list[str] = field(default_factory=list)


def tune(setup: Setup, monitor: Monitor) -> tuple[Setup, Tuning]:
    options, count = setup.fitter.options, len(setup.encoder.terms)
    if options.penalty == "none" or not count:
        return setup, Tuning(np.zeros(count))
    progress = partial(monitor.advance, "tuning")
    if by_term := options.learns_curves and options.C is None and not options.l1_share:
        tuning = _by_term(setup, Tuning(np.full(count, np.nan)), _ROUNDS, progress)
    else:
        tuning = _one_for_all(setup, progress)
    searching = by_term and options.solver == "auto" if options.crosses is None else "auto" in options.crosses
    if searching and setup.fitter.link == "logistic":
        return _with_found_crosses(setup, tuning)
    return setup, tuning


def _by_term(setup: Setup, guess: Tuning, rounds: int, progress: Callable[[float], None]) -> Tuning:
    strengths, weights = shrinkage.tune(setup, guess.strengths, guess.weights, rounds, progress)
    return Tuning(strengths, weights=weights)


def _one_for_all(setup: Setup, progress: Callable[[float], None]) -> Tuning:
    C, count = setup.fitter.options.C, len(setup.encoder.terms)
    if isinstance(C, float):
        return Tuning(np.full(count, 1 / C), C)
    C, points = path.choose_c(
        setup.fitter, setup.problem(setup.training), setup.first(setup.training), progress
    )
    warnings = [] if points else [f"There are too few rows to choose C, so it is {C:g}."]
    return Tuning(np.full(count, 1 / C), C, points, warnings=warnings)


def _with_found_crosses(setup: Setup, tuning: Tuning) -> tuple[Setup, Tuning]:
    old, problem, weights = setup.encoder, setup.problem(setup.training), tuning.weights
    if weights is None:
        penalised = setup.fitter.penalised(problem, shrinkage.per_weight(old.terms, tuning.strengths))
        weights = stacked(setup.fitter.for_tuning(penalised, None, 0.05))
    binding, training = setup.dataset.binding, setup.first(setup.training)
    pairs = crosses.find_pairs(old, binding, training, problem, weights, tuning.strengths)
    if not pairs:
        return setup, replace(tuning, weights=weights)

    setup = setup.with_encoder(crosses.crossed(old, binding, setup.examples.rows, pairs))
    strengths = np.full(len(setup.encoder.terms), 1 / (tuning.C or np.nan))
    for before, after in transfer.counterparts(old, setup.encoder):
        strengths[after] = tuning.strengths[before]
    tuning = replace(tuning, strengths=strengths, weights=transfer.padded(weights, old, setup.encoder))
    return setup, tuning if tuning.C else _by_term(setup, tuning, _ROUNDS_AFTER_CROSSES, lambda share: None)
