"""Passes over the rows of a design matrix. Every solver's loss and gradient come from `_evaluate`.

Rows go through in chunks that stay in cache between computing their logits and adding their gradient.
"""

import math

import numpy as np

from clickodds.kernels import Codes, Floats, Ints, Matrix, Out, inline, prefetch, simd_kernel

_CHUNK = 256
# More weights than this do not stay in a core's own cache.
_WIDE = 200_000
# A row's last entries are those of the largest vocabularies, and the least likely to be there.
_RAREST = 12


@inline
def _ask_for(indptr: Ints, indices: Codes, rows: Ints, first: Floats, second: Floats) -> None:
    """Prefetch what these rows select from two vectors, so that many loads wait on memory at once."""
    if len(first) <= _WIDE:
        return
    for row in rows:
        for at in range(np.uint64(max(indptr[row], indptr[row + 1] - _RAREST)), np.uint64(indptr[row + 1])):
            prefetch(first, indices[at])
            prefetch(second, indices[at])


@inline
def _logits(
    bias: float,
    dense: Matrix,
    indptr: Ints,
    indices: Codes,
    amounts: Floats,
    weights: Floats,
    rows: Ints,
    out: Floats,
) -> None:
    for i in range(len(rows)):
        row, total = np.uint64(rows[i]), bias * weights[0]
        for j in range(dense.shape[1]):
            total += dense[row, j] * weights[j + 1]
        out[i] = total
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for i in range(len(rows) if len(indices) else 0):
        at, end, total = np.uint64(indptr[rows[i]]), np.uint64(indptr[rows[i] + 1]), 0.0
        if len(amounts):
            for entry in range(at, end):
                total += weights[indices[entry]] * amounts[entry]
        else:
            # Unrolled by hand, or the compiler uses vector gathers, which are slower than plain loads.
            while at + four <= end:
                total += (
                    weights[indices[at]]
                    + weights[indices[at + one]]
                    + weights[indices[at + two]]
                    + weights[indices[at + three]]
                )
                at += four
            total += weights[indices[at]] if at < end else 0.0
            total += weights[indices[at + one]] if at + one < end else 0.0
            total += weights[indices[at + two]] if at + two < end else 0.0
        out[i] += total


@inline
def _scatter(
    bias: float,
    dense: Matrix,
    indptr: Ints,
    indices: Codes,
    amounts: Floats,
    factors: Floats,
    rows: Ints,
    squared: bool,
    out: Floats,
) -> None:
    """Add each row, or its square, times its factor."""
    whole, total = len(rows) - len(rows) % 4, 0.0
    for i in range(0, 0 if squared else whole, 4):
        a, b, c, d = (
            np.uint64(rows[i]),
            np.uint64(rows[i + 1]),
            np.uint64(rows[i + 2]),
            np.uint64(rows[i + 3]),
        )
        fa, fb, fc, fd = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for j in range(dense.shape[1]):
            out[j + 1] += fa * dense[a, j] + fb * dense[b, j] + fc * dense[c, j] + fd * dense[d, j]
    for i in range(0 if squared else whole, len(rows)):
        row, factor = np.uint64(rows[i]), factors[i]
        for j in range(dense.shape[1]):
            out[j + 1] += factor * dense[row, j] * (dense[row, j] if squared else 1.0)
    for i in range(len(rows)):
        total += factors[i]
    out[0] += total * bias
    ahead = np.uint64(indptr[rows[-1] + 1] - indptr[rows[0]])
    for i in range(len(rows) if len(indices) else 0):
        factor, first, end = factors[i], np.uint64(indptr[rows[i]]), np.uint64(indptr[rows[i] + 1])
        for at in range(first, end, np.uint64(16)):
            prefetch(indices, at + ahead)  # the next chunk's, if rows come in order
        if len(amounts):
            for at in range(first, end):
                out[indices[at]] += factor * amounts[at] * (amounts[at] if squared else 1.0)
        else:
            for at in range(first, end):
                out[indices[at]] += factor


@inline
def _exp(x: float) -> float:
    """exp(x) for x <= 0, to 1e-14, in arithmetic that vectorises; libm's is a call for each value."""
    x = max(x, -708.0)
    whole = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - whole * 0.6931471805599453
    series = 1.0
    for n in range(11, 0, -1):
        series = 1.0 + series * r * (1.0 / n)
    return series * float(np.int64((np.int64(whole) + 1023) << 52).view(np.float64))


@inline
def _log1p(x: float) -> float:
    """log(1 + x) for x in [0, 1], likewise: the series of 2 atanh(x / (2 + x))."""
    s = x / (2.0 + x)
    series = 0.0
    for n in range(29, 0, -2):
        series = series * s * s + 1.0 / n
    return 2.0 * s * series


@inline
def _binary(z: Floats, labels: Floats, sample_weight: Floats, probabilities: Floats, count: int) -> float:
    """Returns the summed loss, and replaces each logit by the loss's derivative."""
    loss = 0.0
    for i in range(count):
        small = _exp(-abs(z[i]))
        sign = 1.0 - 2.0 * labels[i]
        against = sign * z[i]
        loss += sample_weight[i] * (max(against, 0.0) + _log1p(small))
        inverse = 1.0 / (1.0 + small)
        probabilities[i] = inverse if z[i] > 0 else small * inverse
        z[i] = sample_weight[i] * sign * (inverse if against > 0 else small * inverse)
    return loss


@inline
def _multinomial(
    z: Matrix, labels: Floats, sample_weight: Floats, probabilities: Matrix, count: int
) -> float:
    top, total, loss = z[0].copy(), np.zeros(z.shape[1]), 0.0
    for k in range(1, len(z)):
        for i in range(count):
            top[i] = max(top[i], z[k, i])
    for k in range(len(z)):
        for i in range(count):
            probabilities[k, i] = _exp(z[k, i] - top[i])
            total[i] += probabilities[k, i]
    for i in range(count):
        loss += sample_weight[i] * (math.log(total[i]) + top[i] - z[int(labels[i]), i])
    for k in range(len(z)):
        for i in range(count):
            probabilities[k, i] /= total[i]
            z[k, i] = sample_weight[i] * (probabilities[k, i] - (labels[i] == k))
    return loss


@inline
def _evaluate(
    bias: float,
    dense: Matrix,
    indptr: Ints,
    indices: Codes,
    amounts: Floats,
    labels: Codes,
    sample_weight: Floats,
    weights: Matrix,
    rows: Ints,
    scratch: Matrix,
    gradient: Matrix,
) -> float:
    """Add one chunk's gradient and return its loss. The first rows of `scratch` get its probabilities."""
    outputs = len(weights)
    z, label, weight = scratch[outputs : 2 * outputs], scratch[-2], scratch[-1]
    for i in range(len(rows)):
        label[i], weight[i] = labels[np.uint64(rows[i])], sample_weight[np.uint64(rows[i])]
    for k in range(outputs):
        _ask_for(indptr, indices, rows, weights[k], gradient[k])
        _logits(bias, dense, indptr, indices, amounts, weights[k], rows, z[k])
    if outputs == 1:
        loss = _binary(z[0], label, weight, scratch[0], len(rows))
    else:
        loss = _multinomial(z, label, weight, scratch, len(rows))
    for k in range(outputs):
        _scatter(bias, dense, indptr, indices, amounts, z[k], rows, False, gradient[k])
    return loss


@inline
def _chunks(rows: int, turn: int, turns: int) -> list[int]:
    """Threads take stripes in turn: later rows hold rarer ids, and cost more."""
    return [start for start in range(0, rows, _CHUNK) if start // (8 * _CHUNK) % turns == turn]


@simd_kernel
def loss_and_gradient(
    bias: float,
    dense: Matrix,
    indptr: Ints,
    indices: Codes,
    amounts: Floats,
    labels: Codes,
    sample_weight: Floats,
    weights: Matrix,
    turn: int,
    turns: int,
    probabilities: Out[Matrix],
    gradient: Out[Matrix],
) -> float:
    """Adds up one thread's `turn` of the chunks, whose probabilities are written too."""
    scratch, loss = np.empty((2 * len(weights) + 2, _CHUNK)), 0.0
    for start in _chunks(len(dense), turn, turns):
        rows = np.arange(start, min(start + _CHUNK, len(dense)))
        loss += _evaluate(
            bias, dense, indptr, indices, amounts, labels, sample_weight, weights, rows, scratch, gradient
        )
        for k in range(len(weights)):
            for i in range(len(rows)):
                probabilities[k, np.uint64(start + i)] = scratch[k, i]
    return loss


@simd_kernel
def count_entries(indices: Codes, counts: Out[Codes]) -> None:
    for index in indices:
        counts[index] += 1


@simd_kernel
def add_ridge(ridge: Floats, distances: Matrix, gradient: Out[Matrix]) -> float:
    """Add the ridge term's gradient, and return its value."""
    value = 0.0
    for k in range(len(gradient)):
        for i in range(len(ridge)):
            gradient[k, i] += ridge[i] * distances[k, i]
            value += ridge[i] * distances[k, i] * distances[k, i]
    return 0.5 * value


@simd_kernel
def logits(
    bias: float, dense: Matrix, indptr: Ints, indices: Codes, amounts: Floats, weights: Matrix
) -> Matrix:
    out = np.empty((len(weights), len(dense)))
    for start in range(0, len(dense), _CHUNK):
        rows = np.arange(start, min(start + _CHUNK, len(dense)))
        for k in range(len(weights)):
            _logits(bias, dense, indptr, indices, amounts, weights[k], rows, out[k, start:])
    return out


@simd_kernel
def hessian_diagonal(
    bias: float,
    dense: Matrix,
    indptr: Ints,
    indices: Codes,
    amounts: Floats,
    sample_weight: Floats,
    probabilities: Matrix,
    turn: int,
    turns: int,
    out: Out[Matrix],
) -> None:
    factors = np.empty(_CHUNK)
    for start in _chunks(len(dense), turn, turns):
        rows = np.arange(start, min(start + _CHUNK, len(dense)))
        for k in range(len(out)):
            for i in range(len(rows)):
                p = probabilities[k, np.uint64(start + i)]
                factors[i] = sample_weight[np.uint64(start + i)] * p * (1.0 - p)
            _ask_for(indptr, indices, rows, out[k], out[k])
            _scatter(bias, dense, indptr, indices, amounts, factors, rows, True, out[k])


@simd_kernel
def descend(
    bias: float,
    dense: Matrix,
    indptr: Ints,
    indices: Codes,
    amounts: Floats,
    labels: Codes,
    sample_weight: Floats,
    ridge: Floats,
    lasso: Floats,
    order: Ints,
    batch_size: int,
    epochs: int,
    learning_rate: float,
    tol: float,
    steps_taken: int,
    weights: Out[Matrix],
    first_moment: Out[Matrix],
    second_moment: Out[Matrix],
) -> int:
    """Step through `order` a batch at a time, `epochs` times over: by Adam if there are moments.

    The sample weights have mean 1 and the penalties are per row. Returns the epochs completed before
    a step whose gradient was everywhere below `tol`.
    """
    gradient, scratch = np.zeros(weights.shape), np.empty((2 * len(weights) + 2, _CHUNK))
    adam, decayed_first, decayed_second = len(first_moment) > 0, 0.9**steps_taken, 0.999**steps_taken
    for epoch in range(epochs):
        for batch in range(0, len(order), batch_size):
            end = min(batch + batch_size, len(order))
            for start in range(batch, end, _CHUNK):
                rows = order[start : min(start + _CHUNK, end)]
                _evaluate(
                    bias,
                    dense,
                    indptr,
                    indices,
                    amounts,
                    labels,
                    sample_weight,
                    weights,
                    rows,
                    scratch,
                    gradient,
                )
            decayed_first, decayed_second = 0.9 * decayed_first, 0.999 * decayed_second
            corrected = learning_rate * math.sqrt(1.0 - decayed_second) / (1.0 - decayed_first)
            unsettled = 0
            for k in range(len(weights)):
                for j in range(weights.shape[1]):
                    slope, rate = gradient[k, j] / (end - batch) + ridge[j] * weights[k, j], learning_rate
                    if adam:
                        first_moment[k, j] += 0.1 * (slope - first_moment[k, j])
                        second_moment[k, j] += 0.001 * (slope * slope - second_moment[k, j])
                        slope, rate = first_moment[k, j], corrected / (math.sqrt(second_moment[k, j]) + 1e-7)
                    moved = weights[k, j] - rate * slope
                    moved = math.copysign(max(abs(moved) - rate * lasso[j], 0.0), moved)
                    unsettled += not abs(moved - weights[k, j]) < tol * rate
                    weights[k, j], gradient[k, j] = moved, 0.0
            if not unsettled:
                return epoch
    return epochs
