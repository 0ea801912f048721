"""`solver=auto`: prepare the problem, find a good start, and choose the algorithm."""

from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
from threadpoolctl import ThreadpoolController

from clickodds import memory
from clickodds.kernels import Floats, Matrix
from clickodds.solvers import proximal_newton, quasi_newton
from clickodds.solvers.objective import Control, Problem, Solution

_THINNING = 24
_ROWS_PER_WEIGHT = 100
_BLAS = ThreadpoolController()


def own_threads() -> AbstractContextManager[object]:
    """Our own threads share out the rows. Idle BLAS threads would spin on the same cores."""
    limit: AbstractContextManager[object] = _BLAS.limit(limits=1)
    return limit


def solve(problem: Problem, start: Matrix | Solution | None, control: Control) -> Solution:
    """Stops when the next step would move no logit by `control.tol`.

    A `start` that is a solution must be of the same rows, under any penalty.
    """
    memory.keep_freed()
    center = _offsets(problem)
    if center.any():
        problem = replace(problem, design=replace(problem.design, dense=problem.design.dense - center))
        problem = replace(problem, elsewhere=problem.elsewhere and problem.elsewhere.centred(center))
    with own_threads():
        if isinstance(start, quasi_newton.Resumable) and problem.lasso is None:
            solution: Solution = quasi_newton.solve(problem, start, control)
        else:
            weights = start.weights if isinstance(start, Solution) else start
            weights = _first_guess(problem) if weights is None else _shifted(weights, center)
            solution = (quasi_newton.solve if problem.lasso is None else proximal_newton.solve)(
                problem, weights, control
            )
    return replace(solution, weights=_shifted(solution.weights, -center))


def _offsets(problem: Problem) -> Floats:
    """The means of columns, such as timestamps, that lie so far from zero as to mimic the intercept."""
    design = problem.design
    if not design.bias or problem.ridge[0] or problem.mean is not None:
        return np.zeros(design.dense.shape[1])
    probe = design.dense[:: max(1, design.rows // 500)]
    mean = probe.mean(axis=0)
    return np.where(np.abs(mean) > (30 if problem.lasso is None else 1) * probe.std(axis=0), mean, 0.0)


def _shifted(weights: Matrix, center: Floats) -> Matrix:
    shifted = weights.copy()
    shifted[:, 0] += weights[:, 1 : 1 + len(center)] @ center
    return shifted


def _first_guess(problem: Problem) -> Matrix:
    """With many rows for each weight, the solution on a few of them is already close."""
    design = problem.design
    count = design.rows // _THINNING
    if count < max(2_000, _ROWS_PER_WEIGHT * design.width):
        return problem.base_rate()
    part = problem.take(np.arange(count) * _THINNING + np.random.default_rng(0).integers(0, _THINNING, count))
    part.sample_weight[:] *= _THINNING
    guess = solve(part, None, Control(tol=0.1, max_iter=12))
    return guess.weights if guess.converged else problem.base_rate()
