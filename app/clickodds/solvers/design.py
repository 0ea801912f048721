"""The design matrix: dense numbers beside sparse indicators."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from clickodds.kernels import Codes, Floats, Ints, Matrix
from clickodds.solvers import kernels


@dataclass(frozen=True, eq=False)
class Design:
    """Column 0 is the intercept's, and holds `bias`. The `dense` columns follow, then the sparse ones.

    The sparse part is compressed by rows, with no `amounts` if they are all 1. In a run of `steps`, a
    row's one entry stands for that column and every earlier one in the run. So the kernels work on
    looked-up weights, which are the running sums of the weights that are penalised.
    """

    dense: Matrix
    indptr: Ints
    indices: Codes
    width: int
    amounts: Floats = field(default_factory=lambda: np.empty(0))
    steps: tuple[slice, ...] = ()
    bias: float = 1.0

    @classmethod
    def from_dense(cls, dense: Matrix) -> "Design":
        return cls(dense, np.zeros(len(dense) + 1, np.int64), np.empty(0, np.uint32), 1 + dense.shape[1])

    @property
    def rows(self) -> int:
        return len(self.dense)

    @property
    def first_sparse(self) -> int:
        return 1 + int(self.dense.shape[1])

    @property
    def entries(self) -> int:
        return self.rows * self.first_sparse + int(self.indptr[-1] - self.indptr[0])

    @property
    def arrays(self) -> tuple[float, Matrix, Ints, Codes, Floats]:
        """The leading arguments of the kernels."""
        return self.bias, self.dense, self.indptr, self.indices, self.amounts

    def take(self, rows: slice | Ints) -> "Design":
        """A view for a slice, and a copy otherwise."""
        if isinstance(rows, slice):
            return replace(self, dense=self.dense[rows], indptr=self.indptr[rows.start : rows.stop + 1])
        indptr, indices, amounts = kernels.take_rows(self.indptr, self.indices, self.amounts, rows)
        return replace(
            self, dense=self.dense.take(rows, axis=0), indptr=indptr, indices=indices, amounts=amounts
        )

    def to_lookup(self, weights: Matrix) -> Matrix:
        lookup = weights.copy() if self.steps else weights
        for run in self.steps:
            lookup[:, run] = lookup[:, run].cumsum(axis=1)
        return lookup

    def from_lookup(self, lookup: Matrix) -> Matrix:
        weights = lookup.copy()
        for run in self.steps:
            weights[:, run] = np.diff(lookup[:, run], axis=1, prepend=0.0)
        return weights

    def fold(self, sums: Matrix) -> Matrix:
        """In place, turn sums over looked-up weights into sums over the weights behind them."""
        for run in self.steps:
            sums[:, run] = sums[:, run][:, ::-1].cumsum(axis=1)[:, ::-1]
        return sums

    def logits(self, weights: Matrix) -> Matrix:
        """outputs x rows."""
        return kernels.logits(*self.arrays, self.to_lookup(weights))

    def without_steps(self) -> "Design":
        """The same matrix with every entry written out."""
        if not self.steps:
            return self
        first = np.arange(self.width)
        for run in self.steps:
            first[run] = run.start
        indptr, indices, amounts = kernels.spell_out(self.indptr, self.indices, self.amounts, first)
        return replace(self, indptr=indptr, indices=indices, amounts=amounts, steps=())

    def to_scipy(self) -> Any:
        """Every column but the intercept's: an array if all are dense, else a CSR array."""
        from scipy import sparse

        if self.width == self.first_sparse:
            return self.dense
        flat = self.without_steps()
        used = slice(flat.indptr[0], flat.indptr[-1])
        amounts = flat.amounts[used] if len(flat.amounts) else np.ones(used.stop - used.start)
        columns = (flat.indices[used] - self.first_sparse).astype(np.int32)
        shape = (self.rows, self.width - self.first_sparse)
        right = sparse.csr_array((amounts, columns, (flat.indptr - used.start).astype(np.int32)), shape=shape)
        matrix = sparse.hstack([sparse.csr_array(self.dense), right], format="csr")
        matrix.sum_duplicates()
        return matrix
