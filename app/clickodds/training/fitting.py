"""The final fits: one on the training rows, to be evaluated, and one on all rows, to be published."""

import math
from dataclasses import dataclass

import numpy as np

from clickodds.kernels import Floats, Matrix
from clickodds.model.model import Model
from clickodds.model.version import Version
from clickodds.schemas.report import Deviance, Epoch
from clickodds.solvers import inference
from clickodds.solvers.objective import Problem, Solution
from clickodds.training import path, shrinkage, transfer
from clickodds.training.history import History
from clickodds.training.monitor import Monitor
from clickodds.training.setup import Setup
from clickodds.training.tuning import Tuning

_WIDEST_FOR_INFERENCE = 1_000


@dataclass(frozen=True, eq=False)
class Fit:
    problem: Problem
    solution: Solution
    model: Model
    epochs: list[Epoch]  # of the fit on the training rows
    complete: bool  # whether it learned from every example


def fit(
    setup: Setup, tuning: Tuning, live: Version | None, monitor: Monitor, earlier: Fit | None = None
) -> Fit:
    """On the training rows; or, given that `earlier` fit, on all."""
    fitter, options, encoder = setup.fitter, setup.fitter.options, setup.encoder
    count = len(setup.examples) if earlier else setup.training
    offset = math.log(options.negative_sample_rate or 1.0)
    problem = fitter.penalised(setup.problem(count), shrinkage.per_weight(encoder.terms, tuning.strengths))
    if live and options.mode == "update":
        problem = transfer.with_prior(problem, live, encoder, options.decay, offset)

    measured: tuple[Problem, ...] = (problem,) if fitter.descends and not earlier else ()
    if measured and (split := setup.first(count).split(options.validation_split or 0, options.random_state)):
        measured = tuple(path.subproblem(problem, setup.first(count), part) for part in split)
        problem = measured[0]
    history = History(fitter, monitor, "refitting" if earlier else "fitting", measured)
    complete = count == len(setup.examples) and len(measured) < 2
    solution = fitter.solve(
        problem, _start(setup, problem, tuning, live, earlier, offset), history, not complete
    )
    if options.verbose:
        monitor.log(f"solver={options.solver} stopped after {solution.iterations} iterations")

    weights = problem.design.to_lookup(solution.weights)
    weights[:, 0] += offset
    model = Model(setup.dataset.signature, encoder, weights, fitter.link)
    return Fit(problem, solution, model, earlier.epochs if earlier else history.epochs, complete)


def _start(
    setup: Setup, problem: Problem, tuning: Tuning, live: Version | None, earlier: Fit | None, offset: float
) -> Matrix | None:
    """Only our own solver takes a head start unasked: the others' results depend on where they start."""
    options = setup.fitter.options
    if options.solver == "auto":
        for known in (earlier.solution.weights if earlier else None, tuning.weights, problem.mean):
            if known is not None:
                return known
    if not (options.warm_start and live and live.model.link == setup.fitter.link):
        return None
    weights = problem.design.from_lookup(transfer.starting_weights(live.model, setup.encoder))
    weights[:, 0] = (weights[:, 0] - offset) * problem.design.bias
    if setup.fitter.link == "softmax" and problem.lasso is None:
        weights -= weights.mean(axis=0)
    return weights


def curvature(setup: Setup, final: Fit, live: Version | None) -> Floats:
    """The Hessian diagonal of all the data learned from, averaged over outputs."""
    options, weights = setup.fitter.options, final.solution.weights
    parts = setup.fitter.parts(final.problem)
    total: Floats = np.vstack([part.diagonal(part.at(weights[rows])) for part, rows in parts]).mean(axis=0)
    if live and options.mode == "update":
        total += options.decay * transfer.padded(live.curvature[None], live.model.encoder, setup.encoder)[0]
    return total


def statistics(setup: Setup, final: Fit) -> tuple[Floats, Deviance | None]:
    """Standard errors and deviances, where classical theory gives them."""
    options, problem, encoder = setup.fitter.options, final.problem, setup.encoder
    classical = options.penalty == "none" and options.class_weight is None and final.solution.converged
    if not classical or problem.elsewhere or problem.outputs > 1 or encoder.width > _WIDEST_FOR_INFERENCE:
        return np.empty(0), None
    dense = encoder.table[: encoder.dense_width]
    errors, rank = inference.standard_errors(problem, final.solution.weights, dense["center"], dense["scale"])
    residual, null = (
        2 * problem.at(weights).value for weights in (final.solution.weights, problem.base_rate())
    )
    return errors, Deviance(
        residual=residual,
        null=null,
        residual_degrees_of_freedom=problem.total_weight - rank,
        aic=residual + 2 * rank,
    )
