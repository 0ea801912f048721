"""The loss's Hessian, roughly: a full block for the busiest weights, a diagonal for the rest.

The block is what copes with badly scaled or correlated columns and with overlapping curves. The
diagonal is what lets rare ids converge as soon as common ones. Rare ids of one column can also move
together, against the intercept or another column, which no diagonal sees; so they are pooled by how
rare they are, and each pool joins the block as if it were one more level.
"""

from dataclasses import dataclass

import numpy as np

from clickodds.kernels import Codes, Floats, Ints, Matrix, kernel
from clickodds.solvers import hessian
from clickodds.solvers.design import Design
from clickodds.solvers.objective import Point, Problem

_USUAL_BLOCK = 700
_LARGE_BLOCK = 2200
_SMALLEST_BLOCK = 300
# Up to this size, the block spans all classes; above it, each class has its own.
_LARGEST_JOINT_BLOCK = 240
_BANDS = 4
_MOST_POOLS = 200
# Only a weight whose curvature is this many times its ridge earns a place in the large block.
_SLOWING = 25


@kernel
def pooled_sums(vector: Matrix, place: Codes, size: int) -> Matrix:
    sums = np.zeros((len(vector), size))
    for k in range(len(vector)):
        # Neighbours mostly share a pool, and a sum in a register does not wait on the last store.
        last, total = np.uint32(0), 0.0
        for i in range(len(place)):
            if place[i] != last:
                sums[k, last] += total
                last, total = place[i], 0.0
            total += vector[k, i]
        sums[k, last] += total
    return sums


@dataclass(frozen=True, eq=False)
class Curvature:
    """Weight i is row `place[i]` of the block: alone if it is one of `columns`, else in a pool."""

    weights: Matrix  # at which it was measured
    columns: Ints
    place: Codes
    blocks: list[Matrix]  # one for all outputs, or one for each
    diagonal: Matrix
    exact: bool
    cost: float  # of measuring and factoring it, in passes over the rows

    @classmethod
    def at(cls, problem: Problem, point: Point, effort: int = 1, large: bool = False) -> "Curvature":
        """The sample of rows grows in proportion to `effort`."""
        design, outputs = problem.design, problem.outputs
        sampled = design.first_sparse + min(design.width - design.first_sparse, 300)
        part, probabilities = hessian.sample(problem, point, effort * max(8_000, 100 * sampled))
        # On sparse columns a sample is not to be trusted: it misses the rare ones.
        checked = design.width > design.first_sparse or (effort > 1 and part is not problem)
        diagonal = problem.diagonal(point) if checked else problem.zeros()
        merit = diagonal.sum(axis=0) / (diagonal.max() * 1e-12 + 1e-290 + problem.ridge)
        wanted = min(_LARGE_BLOCK, int(np.count_nonzero(merit > _SLOWING))) if large else 0
        columns, place = _arrange(design, merit, min(part.design.rows // 2, max(_USUAL_BLOCK, wanted)))
        size = int(place.max()) + 1

        joint, floor, blocks = (
            outputs * size <= _LARGEST_JOINT_BLOCK or outputs == 1,
            0.5 * pooled_sums(diagonal, place, size),
            [],
        )
        for group in [list(range(outputs))] if joint else [[k] for k in range(outputs)]:
            blocks.append(hessian.block(part, probabilities, place, group))
            np.fill_diagonal(blocks[-1], np.maximum(blocks[-1].diagonal(), floor[group].ravel()))

        grams = outputs * (outputs + 1) / 2 if joint else outputs
        work = (
            grams * part.design.entries * design.entries / design.rows / 8
            + sum(len(block) ** 3 for block in blocks) / 50
        )
        exact = part is problem and joint and size == len(columns)
        return cls(
            point.weights, columns, place, blocks, diagonal, exact, work / (design.entries * outputs + 50_000)
        )


def _arrange(design: Design, merit: Floats, most: int) -> tuple[Ints, Codes]:
    """The block has the dense columns, steps, those of most `merit` (curvature over ridge), and pools."""
    affordable = int(np.cbrt(400 * design.entries))
    room = max(_SMALLEST_BLOCK, min(most, affordable)) - design.first_sparse
    if design.width - design.first_sparse <= max(room, 0):
        return np.arange(design.width), np.arange(design.width, dtype=np.uint32)
    merit[: design.first_sparse] = -1.0
    chosen = [np.arange(design.first_sparse)]
    for run in sorted(design.steps, key=lambda run: -merit[run].sum()):
        if run.stop - run.start <= room:
            chosen.append(np.arange(run.start, run.stop))
            room -= run.stop - run.start
        merit[run] = -1.0
    least = float(np.partition(merit, -room - 1)[-room - 1]) if 0 < room < len(merit) else float(merit.max())
    columns = np.sort(np.concatenate([*chosen, np.flatnonzero(merit > max(least, 0))]))

    starts = np.array(
        [0, *design.groups[:: max(1, -(-len(design.groups) * _BANDS // _MOST_POOLS))], design.width]
    )
    pool = np.repeat(np.arange(0, _BANDS * (len(starts) - 1), _BANDS, dtype=np.uint32), np.diff(starts))
    for band in range(1, _BANDS):
        pool += merit < least / 6**band
    counts = np.bincount(pool) - np.bincount(pool[columns], minlength=int(pool.max()) + 1)
    place = (len(columns) + np.cumsum(counts > 0) - 1).astype(np.uint32)[pool]
    place[columns] = np.arange(len(columns))
    return columns, place
