"""Choose C by validation log loss, each fit starting from the one before."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from clickodds.kernels import Floats
from clickodds.schemas.options import LogRange, TrainOptions
from clickodds.schemas.report import PathPoint
from clickodds.solvers.objective import Problem
from clickodds.training.examples import Examples, Part
from clickodds.training.fitter import Fitter, stacked

# With too few rows to validate on, scikit-learn's default stands.
_FALLBACK = 1.0
_DEFAULT_GRID = np.logspace(-5, 6, 23)
_FOLDS = 5
_ROWS_FOR_ONE_SPLIT = 5_000
_PATIENCE = 2
# The last step is taken, though too small to need checking, so fits on the way are closer than this.
_TOL_FACTOR = 10


def subproblem(problem: Problem, examples: Examples, part: Part) -> Problem:
    taken = problem.take(part.positions)
    return replace(taken, sample_weight=taken.sample_weight * (part.counts / examples.counts[part.positions]))


def choose_c(
    fitter: Fitter, problem: Problem, examples: Examples, on_step: Callable[[float], None]
) -> tuple[float, list[PathPoint]]:
    options = fitter.options
    grid = _grid(options)
    if options.validation_split is None and examples.counts.sum() < _ROWS_FOR_ONE_SPLIT:
        splits = examples.folds(_FOLDS, options.random_state)
    else:
        splits = list(
            filter(None, [examples.split(options.validation_split or 1 / _FOLDS, options.random_state)])
        )
    if not splits:
        return float(grid[np.abs(np.log(grid / _FALLBACK)).argmin()]), []
    walks = [
        _walk(fitter, subproblem(problem, examples, kept), subproblem(problem, examples, out), grid)
        for kept, out in splits
    ]
    points: list[PathPoint] = []
    for C, results in zip(grid, zip(*walks, strict=True), strict=True):
        losses, accuracies, weights = zip(*results, strict=True)
        points.append(
            PathPoint(
                C=C,
                log_loss=np.average(losses, weights=weights),
                accuracy=np.average(accuracies, weights=weights),
            )
        )
        on_step(len(points) / len(grid))
        best = min(points, key=lambda point: point.log_loss)
        # Weak penalties are the slowest to fit, so our own grid is left once they clearly overfit.
        if (
            options.C is None
            and len(points) > _PATIENCE
            and all(point.log_loss > 1.005 * best.log_loss for point in points[-_PATIENCE:])
        ):
            break
    return best.C, points


def _grid(options: TrainOptions) -> Floats:
    if isinstance(options.C, LogRange):
        return np.unique(np.geomspace(options.C.min, options.C.max, options.C.count))
    return _DEFAULT_GRID if options.C is None else np.unique(options.C)


def _walk(
    fitter: Fitter, training: Problem, validation: Problem, grid: Floats
) -> Iterator[tuple[float, float, float]]:
    options, solutions, weights = fitter.options, None, None
    for C in grid:
        problem = fitter.penalised(training, 1 / C)
        if options.C is None or options.solver == "auto" or fitter.descends:
            solutions = fitter.for_tuning(
                problem, solutions, 0.01 if options.C is None else _TOL_FACTOR * options.tol
            )
            weights = stacked(solutions)
        else:
            weights = fitter.solve(
                problem, None if options.solver == "liblinear" else weights, lambda *_: None
            ).weights
        predictions = fitter.predictions(validation, weights)
        yield predictions.log_loss, predictions.accuracy, validation.total_weight
