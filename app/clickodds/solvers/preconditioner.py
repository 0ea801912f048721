"""An approximate inverse Hessian: a full block for the busiest weights, a diagonal for the rest.

The block is what copes with badly scaled or correlated columns and with overlapping curves. The
diagonal is what lets rare ids converge as soon as common ones. Rare ids of one column can also move
together, against the intercept or another column, which no diagonal sees; so they are pooled by how
rare they are, and each pool joins the block as if it were one more level.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from clickodds.kernels import Codes, Floats, Ints, Matrix, Out, kernel
from clickodds.solvers import hessian
from clickodds.solvers.objective import Point, Problem

_USUAL_BLOCK = 800
_LARGE_BLOCK = 2200
_SMALLEST_BLOCK = 300
# Up to this size, the block spans all classes; above it, each class has its own.
_LARGEST_JOINT_BLOCK = 240
_BANDS = 4
_MOST_POOLS = 200


@dataclass(frozen=True, eq=False)
class _Factor:
    """A Cholesky factor of a matrix scaled to a unit diagonal."""

    lower: Matrix
    scale: Floats

    @classmethod
    def of(cls, matrix: Matrix) -> "_Factor":
        diagonal = matrix.diagonal()
        scale = 1 / np.sqrt(np.where(diagonal > 1e-290, diagonal, 1.0))
        matrix *= scale
        matrix *= scale[:, None]
        # Columns that depend on each other exactly leave it singular; the least damping that works is used.
        for damping in (1e-12, 1e-9, 1e-6, 1e-3, len(matrix)):
            np.fill_diagonal(matrix, 1 + damping)
            lower, failed = lapack.dpotrf(matrix.T, lower=True, clean=True)
            if not failed:
                break
        return cls(lower, scale)

    def solve(self, vector: Floats) -> Floats:
        solved: Floats = blas.dtrsv(
            self.lower, blas.dtrsv(self.lower, vector * self.scale, lower=1), lower=1, trans=1
        )
        return solved * self.scale

    def inverse_diagonal(self) -> Floats:
        inverse, _ = lapack.dtrtri(self.lower, lower=True)
        diagonal: Floats = np.einsum("ij,ij->j", inverse, inverse) * self.scale**2
        return diagonal


@kernel
def _gather(vector: Matrix, place: Codes, size: int) -> Matrix:
    sums = np.zeros((len(vector), size))
    for k in range(len(vector)):
        for i in range(len(place)):
            sums[k, place[i]] += vector[k, i]
    return sums


@kernel
def _spread(vector: Matrix, reciprocal: Matrix, place: Codes, shifts: Matrix, out: Out[Matrix]) -> None:
    for k in range(len(vector)):
        for i in range(len(place)):
            out[k, i] = vector[k, i] * reciprocal[k, i] + shifts[k, place[i]]


@dataclass(frozen=True, eq=False)
class Preconditioner:
    """Weight i is row `place[i]` of the block: alone if that is below `len(columns)`, else in a pool."""

    columns: Ints
    place: Codes
    factors: list[_Factor]
    reciprocal: Matrix | None  # of the diagonal, if there are pools
    pooled: Matrix  # of each row of the block, the reciprocal of its weights' summed diagonal
    exact: bool
    cost: float  # of building it, in passes over the rows

    @classmethod
    def at(cls, problem: Problem, point: Point, effort: int = 1, large: bool = False) -> "Preconditioner":
        """The sample of rows grows in proportion to `effort`."""
        design, outputs = problem.design, problem.outputs
        sampled = design.first_sparse + min(design.width - design.first_sparse, 300)
        part, probabilities = hessian.sample(problem, point, effort * max(8_000, 100 * sampled))
        # On sparse columns a sample is not to be trusted: it misses the rare ones.
        checked = design.width > design.first_sparse or (effort > 1 and part is not problem)
        diagonal = problem.diagonal(point) if checked else problem.zeros()
        columns, place = _arrange(
            problem, diagonal, min(part.design.rows // 2, _LARGE_BLOCK if large else _USUAL_BLOCK)
        )
        size = int(place.max()) + 1
        floor, ridge = _gather(diagonal, place, size), _gather(problem.ridge[None], place, size)[0]

        joint = outputs * size <= _LARGEST_JOINT_BLOCK or outputs == 1
        factors = []
        for group in [list(range(outputs))] if joint else [[k] for k in range(outputs)]:
            matrix = hessian.block(part, probabilities, place, group)
            np.fill_diagonal(
                matrix, np.maximum(matrix.diagonal(), 0.5 * floor[group].ravel()) + np.tile(ridge, len(group))
            )
            factors.append(_Factor.of(matrix))
        reciprocal = _reciprocal(diagonal + problem.ridge) if size > len(columns) else None

        grams = outputs * (outputs + 1) / 2 if joint else outputs
        work = grams * part.design.entries * design.entries / design.rows / 8
        work += sum(len(factor.scale) ** 3 for factor in factors) / 50
        exact = part is problem and joint and reciprocal is None
        return cls(
            columns,
            place,
            factors,
            reciprocal,
            _reciprocal(floor + ridge),
            exact,
            work / (design.entries * outputs + 50_000),
        )

    def apply(self, vector: Matrix) -> Matrix:
        sums = vector if self.reciprocal is None else _gather(vector, self.place, self.pooled.shape[1])
        pieces = zip(self.factors, sums.reshape(len(self.factors), -1), strict=True)
        result = solved = np.reshape([factor.solve(piece) for factor, piece in pieces], sums.shape)
        if self.reciprocal is not None:
            # The block moves each pool as a whole, and the diagonal only moves weights within it.
            result = np.empty_like(vector)
            _spread(vector, self.reciprocal, self.place, solved - sums * self.pooled, result)
            result[:, self.columns] = solved[:, : len(self.columns)]
        if len(result) > 1:
            # Adding the same to every class changes no probability, and only raises the ridge term.
            result -= result.mean(axis=0)
        return result

    def variances(self) -> Matrix:
        """The diagonal of this inverse: each weight's posterior variance."""
        block = np.reshape([factor.inverse_diagonal() for factor in self.factors], self.pooled.shape)
        if self.reciprocal is None:
            return block
        result = self.reciprocal + (block - self.pooled)[:, self.place]
        result[:, self.columns] = block[:, : len(self.columns)]
        return result


def _reciprocal(values: Matrix) -> Matrix:
    return np.reciprocal(values, out=np.ones_like(values), where=values > 1e-290)


def _arrange(problem: Problem, diagonal: Matrix, most: int) -> tuple[Ints, Codes]:
    """The block has the dense columns, steps, those with most curvature over their ridge, and pools."""
    design = problem.design
    affordable = int(np.cbrt(400 * design.entries))
    room = max(_SMALLEST_BLOCK, min(most, affordable)) - design.first_sparse
    if design.width - design.first_sparse <= max(room, 0):
        return np.arange(design.width), np.arange(design.width, dtype=np.uint32)
    merit = diagonal.sum(axis=0) / (diagonal.max() * 1e-12 + 1e-290 + problem.ridge)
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
