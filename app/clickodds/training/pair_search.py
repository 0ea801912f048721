"""Which pairs of columns explain what a fitted model still gets wrong.

A cross would give each combination of levels the weight G / (H + ridge), from the summed residuals
G and curvatures H of its rows. Each row is validated against the weight that the other rows give
its combination, so a pair is credited only for what it predicts on rows it did not learn from.
"""

import numpy as np
from numpy.typing import NDArray

from clickodds.kernels import CodeMatrix, Codes, Floats, Out, simd_kernel
from clickodds.threads import core_count, in_parallel

_RIDGES = (40.0, 4.0)
# Row visits allowed for screening all pairs.
_BUDGET = 100_000_000
_SHORTLIST = 24
_MOST_PAIRS = 8
_SIGNIFICANT = 3.5
# Of the log loss; a smaller gain is not worth a lookup on every request.
_WORTHWHILE = 0.002


@simd_kernel
def _validate(
    first: Codes,
    second: Codes,
    size: int,
    residuals: Floats,
    curvatures: Floats,
    counts: Floats,
    ridge: float,
    moves: Out[Floats],
) -> tuple[float, float]:
    """The fall in the summed loss, and its variance. `moves` gets each row's change of logit.

    Row i is `counts[i]` impressions, each with this residual and curvature. Combinations are hashed
    into 2 ** `size` cells.
    """
    sums, cells = np.zeros((1 << size, 2)), np.empty(len(moves), np.uint32)
    for row in range(len(moves)):
        mixed = np.uint64(first[row]) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(second[row]) * np.uint64(
            0xC2B2AE3D27D4EB4F
        )
        cells[row] = mixed >> np.uint64(64 - size)
    for row in range(len(moves)):
        sums[cells[row], 0] += counts[row] * residuals[row]
        sums[cells[row], 1] += counts[row] * curvatures[row]
    gain, variance = 0.0, 0.0
    for row in range(len(moves)):
        move = (sums[cells[row], 0] - residuals[row]) / (sums[cells[row], 1] - curvatures[row] + ridge)
        gain += counts[row] * move * (residuals[row] - 0.5 * curvatures[row] * move)
        # Twice over: any two rows of a cell are credited for each other.
        variance += 2 * counts[row] * move * move * curvatures[row]
        moves[row] = move
    return gain, variance


def search(
    ranks: CodeMatrix, candidates: NDArray[np.int64], residuals: Floats, curvatures: Floats, counts: Floats
) -> list[tuple[int, int]]:
    """Screen every candidate pair of rows of `ranks`, then take the best one at a time."""
    levels, residuals = ranks.max(axis=1).astype(np.int64) + 1, residuals.copy()

    def validate(pair: NDArray[np.int64], ridge: float, moves: Floats) -> tuple[float, float]:
        size = int(min(4 * levels[pair[0]] * levels[pair[1]], 2 * len(moves))).bit_length()
        return _validate(ranks[pair[0]], ranks[pair[1]], size, residuals, curvatures, counts, ridge, moves)

    def screen(pairs: NDArray[np.int64]) -> list[float]:
        moves = np.empty(min(len(residuals), _BUDGET // len(candidates)))
        return [validate(pair, _RIDGES[0], moves)[0] for pair in pairs]

    gains = np.concatenate(in_parallel(screen, np.array_split(candidates, 4 * core_count())))
    shortlist = [candidates[i] for i in np.argsort(-gains)[:_SHORTLIST]]
    least, moves = _WORTHWHILE * float(curvatures @ counts), np.empty(len(residuals))
    chosen: list[tuple[int, int]] = []
    while shortlist and len(chosen) < _MOST_PAIRS:
        trials = [
            (*validate(pair, ridge, moves), i, ridge) for i, pair in enumerate(shortlist) for ridge in _RIDGES
        ]
        passing = [
            (gain, i, ridge)
            for gain, variance, i, ridge in trials
            if gain > max(least, _SIGNIFICANT * variance**0.5)
        ]
        if not passing:
            break
        _, best, ridge = max(passing)
        validate(shortlist[best], ridge, moves)
        residuals -= curvatures * moves
        chosen.append((int(shortlist[best][0]), int(shortlist[best][1])))
        shortlist = [shortlist[i] for i in sorted({i for _, i, _ in passing} - {best})]
    return chosen
