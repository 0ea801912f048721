"""The inverse of a `Curvature` plus a ridge."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from clickodds.kernels import Codes, Floats, Matrix, Out, kernel
from clickodds.solvers.curvature import Curvature, pooled_sums
from clickodds.solvers.objective import Problem
from clickodds.solvers.offsetting import Offsetting


@dataclass(frozen=True, eq=False)
class _Factor:
    """A Cholesky factor of a matrix scaled to a unit diagonal."""

    lower: Matrix
    scale: Floats

    @classmethod
    def of(cls, block: Matrix, ridge: Floats) -> "_Factor":
        diagonal = block.diagonal() + ridge
        scale = 1 / np.sqrt(np.where(diagonal > 1e-290, diagonal, 1.0))
        matrix = block * scale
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
def _spread(vector: Matrix, reciprocal: Matrix, place: Codes, shifts: Matrix, out: Out[Matrix]) -> None:
    for k in range(len(vector)):
        for i in range(len(place)):
            out[k, i] = vector[k, i] * reciprocal[k, i] + shifts[k, place[i]]


@dataclass(frozen=True, eq=False)
class Preconditioner:
    curvature: Curvature
    factors: list[_Factor]
    reciprocal: Matrix | None  # of the diagonal, if there are pools
    pooled: Matrix  # of each row of the block, the reciprocal of its weights' summed diagonal
    offsetting: list[Offsetting]  # for each output, if some of an integer's values are pooled

    @classmethod
    def of(cls, curvature: Curvature, problem: Problem) -> "Preconditioner":
        design, ridge = problem.design, problem.ridge
        place, diagonal = curvature.place, curvature.diagonal + ridge
        size = int(place.max()) + 1
        pooled_ridge = pooled_sums(ridge[None], place, size)[0]
        factors = [_Factor.of(block, np.resize(pooled_ridge, len(block))) for block in curvature.blocks]
        reciprocal = _reciprocal(diagonal) if size > len(curvature.columns) else None
        pooled = design.implied and place[design.implied.compact[0]].max(initial=0) >= len(curvature.columns)
        offsetting = (
            [Offsetting.of(design, row, ridge, curvature.columns) for row in curvature.diagonal]
            if pooled
            else []
        )
        return cls(
            curvature, factors, reciprocal, _reciprocal(pooled_sums(diagonal, place, size)), offsetting
        )

    def apply(self, vector: Matrix) -> Matrix:
        place, columns = self.curvature.place, self.curvature.columns
        sums = vector if self.reciprocal is None else pooled_sums(vector, place, self.pooled.shape[1])
        pieces = zip(self.factors, sums.reshape(len(self.factors), -1), strict=True)
        result = solved = np.reshape([factor.solve(piece) for factor, piece in pieces], sums.shape)
        if self.reciprocal is not None:
            # The block moves each pool as a whole, and the diagonal only moves weights within it.
            result = np.empty_like(vector)
            _spread(vector, self.reciprocal, place, solved - sums * self.pooled, result)
            result[:, columns] = solved[:, : len(columns)]
        for k, moves in enumerate(self.offsetting):
            moves.add(vector[k], result[k])
        if len(result) > 1:
            # Adding the same to every class changes no probability, and only raises the ridge term.
            result -= result.mean(axis=0)
        return result

    def variances(self) -> Matrix:
        """The diagonal of this inverse: each weight's posterior variance."""
        place, columns = self.curvature.place, self.curvature.columns
        block = np.reshape([factor.inverse_diagonal() for factor in self.factors], self.pooled.shape)
        if self.reciprocal is None:
            return block
        result = self.reciprocal + (block - self.pooled)[:, place]
        result[:, columns] = block[:, : len(columns)]
        return result


def _reciprocal(values: Matrix) -> Matrix:
    return np.reciprocal(values, out=np.ones_like(values), where=values > 1e-290)
