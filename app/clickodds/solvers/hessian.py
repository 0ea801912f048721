"""Blocks of the loss's Hessian, exact or estimated from a sample of the rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from clickodds.kernels import Codes, Floats, Ints, Matrix, Out, kernel, simd_kernel
from clickodds.solvers.design import Design
from clickodds.solvers.objective import Point, Problem
from clickodds.threads import in_parallel, spans

_DENSE_CHUNK = 2048


@kernel
def _systematic_sample(sample_weight: Floats, probabilities: Matrix, size: int) -> tuple[Ints, Floats]:
    """About `size` rows, in proportion to their curvature, with the weights that make sums unbiased."""
    curvature = np.zeros(len(sample_weight))
    for k in range(len(probabilities)):
        for row in range(len(curvature)):
            curvature[row] += sample_weight[row] * probabilities[k, row] * (1.0 - probabilities[k, row])
    gap = curvature.sum() / size
    rows, scales, used = np.empty(size + 2, np.int64), np.empty(size + 2), 0
    passed, stratum, due = 0.0, 0, 0.5 * gap
    for row in range(len(curvature) if gap > 0 else 0):
        scale = 1.0
        if curvature[row] < gap:
            passed, scale = passed + curvature[row], 0.0
            while due < passed:
                # Each stratum is hit at another point, so rows that repeat with a period are not all missed.
                stratum, scale = stratum + 1, scale + gap / curvature[row]
                due = gap * (stratum + (stratum * 0.6180339887498949) % 1.0)
        if scale and used < len(rows):
            rows[used], scales[used] = row, sample_weight[row] * scale
            used += 1
    return rows[:used], scales[:used]


@simd_kernel
def _sparse_products(
    bias: float,
    dense: Matrix,
    indptr: Ints,
    indices: Codes,
    amounts: Floats,
    factors: Floats,
    place: Codes,
    out: Out[Matrix],
) -> None:
    """Add the products that involve a sparse column, each pair to one side of the diagonal only."""
    places, values, totals = np.empty(len(out) + 1, np.uint32), np.empty(len(out)), np.zeros(len(out))
    last_row = np.full(len(out), -1)
    for row in range(len(dense)):
        count = 0
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            line = place[indices[at]]
            places[count] = line
            count += last_row[line] != row
            last_row[line] = row
            totals[line] += amounts[at] if len(amounts) else 1.0
        for a in range(count):
            values[a], totals[places[a]] = totals[places[a]], 0.0
        for a in range(count):
            line, factor = places[a], factors[row] * values[a]
            out[line, 0] += factor * bias
            for j in range(dense.shape[1]):
                out[line, j + 1] += factor * dense[row, j]
            for b in range(a):
                out[line, places[b]] += factor * values[b]
            out[line, line] += 0.5 * factor * values[a]


def sample(problem: Problem, point: Point, size: int) -> tuple[Problem, Matrix]:
    """Rows that stand for the whole problem's curvature, and their probabilities."""
    if problem.elsewhere:
        problem = replace(problem, elsewhere=None)
        point = problem.at(point.weights)
    if size >= problem.design.rows:
        return problem, point.probabilities
    rows, scales = _systematic_sample(problem.sample_weight, point.probabilities, size)
    if not len(rows):
        return problem, point.probabilities
    part = problem.take(rows)
    part.sample_weight[:] = scales
    return part, point.probabilities[:, rows]


def block(problem: Problem, probabilities: Matrix, place: Codes | None, outputs: Sequence[int]) -> Matrix:
    """The Hessian for each of `outputs` in turn, with column i counted as column `place[i]`.

    Dense columns keep their places, and a run of steps stays in order unless it all shares one.
    """
    place = np.arange(problem.design.width, dtype=np.uint32) if place is None else place
    size = int(place.max()) + 1
    hessian = np.empty((len(outputs), size, len(outputs), size))
    for (i, first), (j, second) in combinations_with_replacement(enumerate(outputs), 2):
        factors = problem.sample_weight * probabilities[first] * ((first == second) - probabilities[second])
        hessian[i, :, j] = hessian[j, :, i] = _gram(problem, factors, place, size)
    return hessian.reshape(len(outputs) * size, -1)


def _gram(problem: Problem, factors: Floats, place: Codes, size: int) -> Matrix:
    design = problem.design
    gram, *others = in_parallel(
        lambda rows: _half_gram(design.take(rows).expanded(), factors[rows], place, size), problem.blocks
    )
    for other in others:
        gram += other
    gram = gram + gram.T
    runs = [slice(place[run.start], place[run.stop - 1] + 1) for run in design.steps]
    for side in (gram, gram.T):
        for run in runs:
            side[run] = side[run][::-1].cumsum(axis=0)[::-1]
    return gram


def _half_gram(design: Design, factors: Floats, place: Codes, size: int) -> Matrix:
    """A matrix that, added to its transpose, is X' diag(factors) X. The factors share one sign."""
    half, dense = np.zeros((size, size)), slice(1, design.first_sparse)
    half[0, 0] = 0.5 * design.bias * factors.sum()
    half[dense, 0] = design.bias * (factors @ design.dense)
    roots, sign = np.sqrt(np.abs(factors))[:, None], 0.5 if factors.sum() >= 0 else -0.5
    for rows in spans(design.rows if design.first_sparse > 1 else 0, _DENSE_CHUNK):
        scaled = design.dense[rows] * roots[rows]
        half[dense, dense] += sign * (scaled.T @ scaled)
    if size > design.first_sparse:
        _sparse_products(*design.arrays, factors, place, half)
    return half
