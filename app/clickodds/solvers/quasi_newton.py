"""L-BFGS on top of the block preconditioner. Where the block is exact and cheap, this is Newton's method."""

from collections import deque

import numpy as np
from scipy.linalg.blas import daxpy

from clickodds.kernels import Matrix
from clickodds.solvers.objective import Control, Problem, Solution
from clickodds.solvers.preconditioner import Preconditioner
from clickodds.solvers.stepping import Gauge, line_search

_MEMORY = 5
# A typical change in the logits after which the Hessian is out of date.
_STALE = 0.25
_PATIENCE = 20
# Below this tolerance, there will be iterations enough to pay for a large block.
_TIGHT = 0.003

_Pair = tuple[Matrix, Matrix, float]


def solve(problem: Problem, start: Matrix, control: Control) -> Solution:
    gauge, point = Gauge(problem), problem.at(start)
    large = control.tol < _TIGHT
    # Far from the optimum, any Hessian is soon out of date.
    inverse = Preconditioner.at(problem, point, large=large and bool(start[:, 1:].any()))
    built_at, age, effort = start, 0, 1
    pairs: deque[_Pair] = deque(maxlen=_MEMORY if start.size > 100_000 else 4 * _MEMORY)
    for iteration in range(1, control.max_iter + 1):
        step = _direction(point.gradient, pairs, inverse)
        gain, size = -float(np.vdot(point.gradient, step)), gauge.size(step)
        if gauge.settled(size, abs(gain), control.tol):
            return Solution(
                point.weights + step if size < 1 else point.weights, True, iteration, inverse.variances
            )
        moved = line_search(problem, point, step, gain, size) if gain > 0 else None
        if moved is None and not age:
            return Solution(point.weights, False, iteration, inverse.variances)
        if moved is not None:
            shift, change = moved.weights - point.weights, moved.gradient - point.gradient
            if (curvature := float(np.vdot(shift, change))) > 0:
                pairs.append((shift, change, curvature))
            point, age = moved, age + 1
            control.observe(iteration, point.value, point.weights)
        slow = age >= effort * max(_PATIENCE, 4 * inverse.cost)
        due = age >= min(inverse.cost, 4) and gauge.drift(point.weights - built_at) > _STALE
        if moved is None or slow or due or (inverse.exact and inverse.cost < 1):
            effort *= 3 if slow and not inverse.exact else 1
            inverse, built_at, age = Preconditioner.at(problem, point, effort, large), point.weights, 0
            if not slow or inverse.exact:
                pairs.clear()
    return Solution(point.weights, False, control.max_iter, inverse.variances)


def _direction(gradient: Matrix, pairs: deque[_Pair], inverse: Preconditioner) -> Matrix:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    vector, shares = -gradient, []
    for shift, change, curvature in reversed(pairs):
        shares.append(float(np.vdot(shift, vector)) / curvature)
        daxpy(change.ravel(), vector.ravel(), a=-shares[-1])
    vector = inverse.apply(vector)
    for (shift, change, curvature), share in zip(pairs, reversed(shares), strict=True):
        daxpy(shift.ravel(), vector.ravel(), a=share - float(np.vdot(change, vector)) / curvature)
    return vector
