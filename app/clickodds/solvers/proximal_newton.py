"""For a lasso term: minimise a quadratic model of the loss by coordinate descent, step, and repeat.

Weights that the lasso removes come out as exact zeros. A narrow problem works on its Hessian;
a wide one, on the columns of its design matrix.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from clickodds.kernels import Codes, Floats, Ints, Matrix, Out, inline, simd_kernel
from clickodds.solvers import hessian
from clickodds.solvers.objective import Control, Point, Problem, Solution
from clickodds.solvers.stepping import Gauge, line_search

_NARROW = 1200
_SAMPLED_ITERATIONS = 12
_SWEEPS = 2_000


@inline
def _minimiser(weight: float, slope: float, curvature: float, lasso: float) -> float:
    if curvature < 1e-290:
        return 0.0 if lasso > 0 else weight
    free = weight - slope / curvature
    return math.copysign(max(abs(free) - lasso / curvature, 0.0), free)


@simd_kernel
def _descend_on_hessian(
    matrix: Matrix, lasso: Floats, precision: float, slopes: Out[Floats], weights: Out[Floats]
) -> None:
    """Sweep until one gains a share `precision` of what the first did."""
    first = -1.0
    for _ in range(_SWEEPS):
        gain = 0.0
        for i in range(len(weights)):
            change = _minimiser(weights[i], slopes[i], matrix[i, i], lasso[i]) - weights[i]
            if change:
                weights[i] += change
                gain += matrix[i, i] * change * change
                for j in range(len(weights)):
                    slopes[j] += change * matrix[i, j]
        first = max(first, gain)
        if gain <= precision * first:
            return


@simd_kernel
def _descend_on_columns(
    indptr: Ints,
    rows: Codes,
    values: Floats,
    sample_weight: Floats,
    probabilities: Matrix,
    gradient: Matrix,
    diagonal: Matrix,
    ridge: Floats,
    lasso: Floats,
    start: Matrix,
    active: Ints,
    precision: float,
) -> Matrix:
    """The same, with a row's Hessian applied as p_k (move_k - sum_l p_l move_l) to its change in logits."""
    weights, moves, mixed = start.copy(), np.zeros(probabilities.shape), np.zeros(len(sample_weight))
    first, stride = -1.0, 1
    for sweep in range(_SWEEPS // 20):
        gain = 0.0
        for turn in range(len(active)):
            k, i = divmod(active[turn * stride % len(active)], len(ridge))
            slope = gradient[k, i] + ridge[i] * (weights[k, i] - start[k, i])
            for at in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                row = rows[at]
                slope += (
                    values[at] * sample_weight[row] * probabilities[k, row] * (moves[k, row] - mixed[row])
                )
            curvature = diagonal[k, i] + ridge[i]
            change = _minimiser(weights[k, i], slope, curvature, lasso[i]) - weights[k, i]
            if change:
                weights[k, i] += change
                gain += curvature * change * change
                for at in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                    moves[k, rows[at]] += change * values[at]
                    mixed[rows[at]] += change * values[at] * probabilities[k, rows[at]]
        first = max(first, gain)
        if gain <= precision * first:
            break
        # A new order each sweep: a fixed one crawls on correlated columns.
        stride = 1 + (sweep + 1) * 2654435761 % len(active)
        while math.gcd(stride, len(active)) > 1:
            stride += 1
    return weights


def solve(problem: Problem, start: Matrix, control: Control) -> Solution:
    gauge, point = Gauge(problem, every_row=start.size > _NARROW), problem.at(start)
    lasso = np.zeros(problem.design.width) if problem.lasso is None else problem.lasso
    propose = (
        partial(_narrow_target, problem, lasso) if start.size <= _NARROW else _wide_targets(problem, lasso)
    )
    for iteration in range(1, control.max_iter + 1):
        target = propose(point, iteration)
        step = target - point.weights
        gain = float(((np.abs(point.weights) - np.abs(target)) * lasso - point.gradient * step).sum())
        size = gauge.size(step)
        # The model is minimised only roughly, so a step understates the distance that remains.
        if gauge.settled(size, abs(gain), 0.1 * control.tol):
            return Solution(target if size < 1 else point.weights, True, iteration)
        moved = line_search(problem, point, step, gain, gauge.first_try(size, point.weights))
        if moved is None:
            return Solution(point.weights, False, iteration)
        point = moved
        control.observe(iteration, point.value, point.weights)
    return Solution(point.weights, False, control.max_iter)


def _narrow_target(problem: Problem, lasso: Floats, point: Point, iteration: int) -> Matrix:
    design = problem.design
    # A sample would miss rare sparse columns; and if it has not done the job soon, it is a poor one.
    sampled = design.width == design.first_sparse and iteration <= _SAMPLED_ITERATIONS
    part, probabilities = hessian.sample(
        problem, point, max(8_000, 200 * design.width) if sampled else design.rows
    )
    matrix = hessian.block(part, probabilities, None, range(problem.outputs))
    matrix[np.diag_indices_from(matrix)] += np.tile(problem.ridge, problem.outputs)
    target, lassos = point.weights.copy(), np.tile(lasso, problem.outputs)
    _descend_on_hessian(matrix, lassos, 1e-10, point.gradient.ravel().copy(), target.ravel())
    return target


def _wide_targets(problem: Problem, lasso: Floats) -> Callable[[Point, int], Matrix]:
    design = problem.design
    bias = sparse.csc_array(np.full((design.rows, 1), design.bias))
    matrix = sparse.hstack([bias, sparse.csc_array(design.to_scipy())], format="csc")
    columns = (matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)

    def propose(point: Point, iteration: int) -> Matrix:
        active = np.flatnonzero((point.weights != 0) | (np.abs(point.gradient) >= lasso))
        model = (problem.sample_weight, point.probabilities, point.gradient, problem.diagonal(point))
        precision = max(0.3**iteration, 1e-3)
        return _descend_on_columns(*columns, *model, problem.ridge, lasso, point.weights, active, precision)

    return propose
