"""L-BFGS on top of the block preconditioner. Where the block is exact and cheap, this is Newton's method."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import daxpy

from clickodds.kernels import Matrix
from clickodds.solvers.curvature import Curvature
from clickodds.solvers.objective import Control, Point, Problem, Solution
from clickodds.solvers.preconditioner import Preconditioner
from clickodds.solvers.stepping import Gauge, line_search

# A typical change in the logits after which the Hessian is out of date.
_STALE = 0.5
# And one after which the optimum is near.
_NEAR = 0.2
_PATIENCE = 20
# A Hessian with pools is too rough to be worth measuring after fewer steps than this.
_RIPE = 3
# Below this tolerance, there will be iterations enough to pay for a large block.
_TIGHT = 0.003

_Pair = tuple[Matrix, Matrix, float]


@dataclass(frozen=True, eq=False)
class Resumable(Solution):
    """With what it takes to solve the same rows under another ridge, at no cost in passes to begin."""

    problem: Problem
    point: Point
    inverse: Preconditioner
    gauge: Gauge


def solve(problem: Problem, start: Matrix | Resumable, control: Control) -> Resumable:
    tight, large = control.tol < _TIGHT, False
    if isinstance(start, Resumable):
        gauge, point, curvature = (
            start.gauge,
            problem.repenalised(start.point, start.problem),
            start.inverse.curvature,
        )
    else:
        gauge, point = Gauge(problem), problem.at(start)
        large = tight and bool(start[:, 1:].any())
        curvature = Curvature.at(problem, point, large=large)
    inverse, age, effort = Preconditioner.of(curvature, problem), 0, 1
    fresh = not isinstance(start, Resumable)
    doubt = 0.0  # the error of an interpolated point's gradient, in logits
    pairs: deque[_Pair] = deque(maxlen=2 if point.weights.size > 100_000 else 20)

    def result(weights: Matrix, converged: bool) -> Resumable:
        return Resumable(weights, converged, iteration, problem, point, inverse, gauge)

    for iteration in range(1, control.max_iter + 1):
        step = _direction(point.gradient, pairs, inverse)
        gain, size = -float(np.vdot(point.gradient, step)), gauge.size(step)
        settled = gauge.settled(size, abs(gain), control.tol)
        if settled and doubt <= control.tol:
            return result(point.weights + step if size < 1 else point.weights, True)
        # With exact line searches, a short memory does as well as conjugate gradients.
        interpolate = inverse.reciprocal is not None and size < 1
        length, onward = gauge.first_try(size, point.weights), gain > 0 and not settled
        moved = line_search(problem, point, step, gain, length, interpolate) if onward else None
        if moved is None and point.slack:
            point, doubt = problem.at(point.weights), 0.0
            continue
        if moved is None and fresh:
            break
        if moved is not None:
            shift, change = moved.weights - point.weights, moved.gradient - point.gradient
            if (bend := float(np.vdot(shift, change))) > 0:
                pairs.append((shift, change, bend))
            point, age, doubt = moved, age + 1, size**2 if moved.slack else 0.0
            control.observe(iteration, point.value, point.weights)
        slow = age >= effort * max(_PATIENCE, 4 * curvature.cost)
        ripe = age >= (min(curvature.cost, 2) if inverse.reciprocal is None else _RIPE)
        due = ripe and gauge.drift(point.weights, curvature.weights) > _STALE
        # The large block waits until the optimum is near, since until then any Hessian is soon out of date.
        near = tight and not large and inverse.reciprocal is not None and gauge.drift(step) < _NEAR
        large |= near
        if fresh := moved is None or slow or due or near or (curvature.exact and curvature.cost < 1):
            effort *= 3 if slow and not curvature.exact else 1
            curvature, age = Curvature.at(problem, point, effort, large), 0
            inverse = Preconditioner.of(curvature, problem)
            if not slow or curvature.exact:
                pairs.clear()
    return result(point.weights, False)


def _direction(gradient: Matrix, pairs: deque[_Pair], inverse: Preconditioner) -> Matrix:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    vector, shares = -gradient, []
    for shift, change, bend in reversed(pairs):
        shares.append(float(np.vdot(shift, vector)) / bend)
        daxpy(change.ravel(), vector.ravel(), a=-shares[-1])
    vector = inverse.apply(vector)
    for (shift, change, bend), share in zip(pairs, reversed(shares), strict=True):
        daxpy(shift.ravel(), vector.ravel(), a=share - float(np.vdot(change, vector)) / bend)
    return vector
