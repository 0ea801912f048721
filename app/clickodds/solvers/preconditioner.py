"""An approximate inverse Hessian: a full block for the busiest weights, a diagonal for the rest.

The block is what copes with badly scaled or correlated columns and with overlapping curves. The
diagonal is what lets rare ids converge as soon as common ones.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from clickodds.kernels import Floats, Ints, Matrix
from clickodds.solvers import hessian
from clickodds.solvers.objective import Point, Problem

_LARGEST_BLOCK = 1200
_SMALLEST_BLOCK = 300
# Up to this size, the block spans all classes; above it, each class has its own.
_LARGEST_JOINT_BLOCK = 240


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
        solved: Floats = lapack.dpotrs(self.lower, vector * self.scale, lower=True)[0]
        return solved * self.scale

    def inverse_diagonal(self) -> Floats:
        inverse, _ = lapack.dtrtri(self.lower, lower=True)
        diagonal: Floats = np.einsum("ij,ij->j", inverse, inverse) * self.scale**2
        return diagonal


@dataclass(frozen=True, eq=False)
class Preconditioner:
    columns: Ints
    factors: list[_Factor]
    reciprocal: Matrix | None  # of the diagonal, if some weights are outside the block
    exact: bool
    cost: float  # of building it, in passes over the rows

    @classmethod
    def at(cls, problem: Problem, point: Point, effort: int = 1) -> "Preconditioner":
        """The sample of rows grows in proportion to `effort`."""
        design, outputs = problem.design, problem.outputs
        sampled = design.first_sparse + min(design.width - design.first_sparse, 300)
        part, probabilities = hessian.sample(problem, point, effort * max(8_000, 100 * sampled))
        # On sparse columns a sample is not to be trusted: it misses the rare ones.
        diagonal = (
            problem.diagonal(point)
            if design.width > design.first_sparse or (effort > 1 and part is not problem)
            else None
        )
        columns = _busiest(problem, diagonal, part.design.rows)
        joint = outputs * len(columns) <= _LARGEST_JOINT_BLOCK or outputs == 1
        factors = []
        for group in [list(range(outputs))] if joint else [[k] for k in range(outputs)]:
            matrix = hessian.block(part, probabilities, columns, group)
            floor = matrix.diagonal() if diagonal is None else 0.5 * diagonal[group][:, columns].ravel()
            np.fill_diagonal(
                matrix, np.maximum(matrix.diagonal(), floor) + np.tile(problem.ridge[columns], len(group))
            )
            factors.append(_Factor.of(matrix))
        reciprocal = None
        if diagonal is not None and len(columns) < design.width:
            total = diagonal + problem.ridge
            reciprocal = 1 / np.where(total > 1e-290, total, 1.0)
        per_row = design.entries / design.rows
        grams = outputs * (outputs + 1) / 2 if joint else outputs
        work = (
            grams * part.design.entries * per_row / 8 + sum(len(factor.scale) ** 3 for factor in factors) / 50
        )
        cost = work / (design.entries * outputs + 50_000)
        return cls(columns, factors, reciprocal, part is problem and joint and reciprocal is None, cost)

    def apply(self, vector: Matrix) -> Matrix:
        result = np.empty_like(vector) if self.reciprocal is None else vector * self.reciprocal
        pieces = vector[:, self.columns].reshape(len(self.factors), -1)
        solved = [factor.solve(piece) for factor, piece in zip(self.factors, pieces, strict=True)]
        result[:, self.columns] = np.reshape(solved, (len(vector), -1))
        if len(result) > 1:
            # Adding the same to every class changes no probability, and only raises the ridge term.
            result -= result.mean(axis=0)
        return result

    def variances(self, outputs: int) -> Matrix:
        """The diagonal of this inverse: each weight's posterior variance."""
        result = np.empty((outputs, len(self.columns))) if self.reciprocal is None else self.reciprocal.copy()
        result[:, self.columns] = np.reshape(
            [factor.inverse_diagonal() for factor in self.factors], (outputs, -1)
        )
        return result


def _busiest(problem: Problem, diagonal: Matrix | None, sampled_rows: int) -> Ints:
    """The block's columns: the dense ones, runs of steps, then those with most curvature over their ridge."""
    design = problem.design
    affordable = int(np.cbrt(400 * design.entries))
    room = max(_SMALLEST_BLOCK, min(_LARGEST_BLOCK, affordable, sampled_rows // 2)) - design.first_sparse
    if diagonal is None or design.width - design.first_sparse <= room:
        return np.arange(design.width)
    merit = (diagonal / (diagonal.max() * 1e-12 + 1e-290 + problem.ridge)).sum(axis=0)
    merit[: design.first_sparse] = -1.0
    columns = [np.arange(design.first_sparse)]
    for run in sorted(design.steps, key=lambda run: -merit[run].sum()):
        if run.stop - run.start <= room:
            columns.append(np.arange(run.start, run.stop))
            room -= run.stop - run.start
        merit[run] = -1.0
    if room > 0:
        best = np.argpartition(merit, -room)[-room:]
        columns.append(best[merit[best] > 0])
    return np.sort(np.concatenate(columns))
