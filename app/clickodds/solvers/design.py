"""The design matrix: dense numbers beside sparse indicators."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from clickodds.kernels import Codes, Floats, Ints, Matrix
from clickodds.solvers import kernels, rearranging


@dataclass(frozen=True, eq=False)
class Implied:
    """Entries that are not stored, because another entry of the row settles them.

    An entry in column c brings row c of `entries` (a CSR array, width x width) with it. That fills
    `dense_width` further dense columns, and may add sparse entries.
    """

    entries: Any
    dense_width: int

    @cached_property
    def compact(self) -> tuple[Ints, Any]:
        """The columns that imply any, and their rows."""
        columns = np.flatnonzero(np.diff(self.entries.indptr))
        return columns, self.entries[columns]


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
    implied: Implied | None = None
    groups: tuple[int, ...] = ()  # where each input column's run of levels starts; it only speeds up solving

    @classmethod
    def from_dense(cls, dense: Matrix) -> "Design":
        return cls(dense, np.zeros(len(dense) + 1, np.int64), np.empty(0, np.uint32), 1 + dense.shape[1])

    @property
    def rows(self) -> int:
        return len(self.dense)

    @property
    def first_sparse(self) -> int:
        return 1 + int(self.dense.shape[1]) + (self.implied.dense_width if self.implied else 0)

    @property
    def entries(self) -> int:
        return self.rows + self.dense.size + int(self.indptr[-1] - self.indptr[0])

    @property
    def arrays(self) -> tuple[float, Matrix, Ints, Codes, Floats]:
        """The leading arguments of the kernels."""
        return self.bias, self.dense, self.indptr, self.indices, self.amounts

    def take(self, rows: slice | Ints) -> "Design":
        """A view for a slice, and a copy otherwise."""
        if isinstance(rows, slice):
            return replace(self, dense=self.dense[rows], indptr=self.indptr[rows.start : rows.stop + 1])
        indptr, indices, amounts = rearranging.take_rows(self.indptr, self.indices, self.amounts, rows)
        return replace(
            self, dense=self.dense.take(rows, axis=0), indptr=indptr, indices=indices, amounts=amounts
        )

    def narrowed(self) -> tuple[Ints, "Design"]:
        """The columns that these rows' logits depend on, and the matrix of those alone."""
        leading = max(self.first_sparse, *(run.stop for run in self.steps), 0)
        columns = np.union1d(np.arange(leading), self.indices.astype(np.int64))
        return columns, replace(
            self,
            indices=np.searchsorted(columns, self.indices).astype(np.uint32),
            width=len(columns),
            implied=self.implied and replace(self.implied, entries=self.implied.entries[columns][:, columns]),
            groups=(),
        )

    def to_lookup(self, weights: Matrix) -> Matrix:
        lookup = weights.copy()
        for run in self.steps:
            lookup[:, run] = lookup[:, run].cumsum(axis=1)
        return lookup

    def from_lookup(self, lookup: Matrix) -> Matrix:
        weights = lookup.copy()
        for run in self.steps:
            weights[:, run] = np.diff(lookup[:, run], axis=1, prepend=0.0)
        return weights

    def for_kernels(self, weights: Matrix) -> Matrix:
        """What each stored entry adds to the logit."""
        lookup = self.to_lookup(weights) if self.steps or self.implied else weights
        if self.implied:
            columns, entries = self.implied.compact
            for row in lookup:
                row[columns] += entries @ row
        return lookup

    def fold(self, sums: Matrix, squared: bool = False) -> Matrix:
        """In place, turn the kernels' sums over stored entries, or over their squares, into sums over all."""
        if self.implied:
            columns, entries = self.implied.compact
            for row in sums:
                np.add.at(
                    row,
                    entries.indices,
                    entries.data ** (1 + squared) * row[columns].repeat(np.diff(entries.indptr)),
                )
        for run in self.steps:
            sums[:, run] = sums[:, run][:, ::-1].cumsum(axis=1)[:, ::-1]
        return sums

    def logits(self, weights: Matrix) -> Matrix:
        """outputs x rows."""
        return kernels.logits(*self.arrays, self.for_kernels(weights))

    def expanded(self) -> "Design":
        """The same matrix with its implied entries stored."""
        return self if self.implied is None else self._with(self.implied.entries, implied=None)

    def written_out(self) -> "Design":
        """The same matrix with every entry stored."""
        if not self.steps:
            return self.expanded()
        return self.expanded()._with(self.earlier_steps, steps=())

    @property
    def earlier_steps(self) -> Any:
        """A CSR array whose row for a step marks the earlier ones of its run."""
        pairs = [run.start + np.array(np.tril_indices(run.stop - run.start, -1)) for run in self.steps]
        places = np.concatenate([np.empty((2, 0), np.int64), *pairs], axis=1)
        return sparse.csr_array((np.ones(places.shape[1]), tuple(places)), shape=(self.width, self.width))

    def _with(self, extra: Any, **changes: Any) -> "Design":
        dense = np.zeros((self.rows, self.first_sparse - 1))
        dense[:, : self.dense.shape[1]] = self.dense
        indptr, indices, amounts = rearranging.expand(
            self.indptr,
            self.indices,
            self.amounts,
            extra.indptr.astype(np.int32, copy=False),
            extra.indices.astype(np.int32, copy=False),
            extra.data,
            dense,
        )
        return replace(self, dense=dense, indptr=indptr, indices=indices, amounts=amounts, **changes)

    def to_scipy(self) -> Any:
        """Every column but the intercept's: an array if all are dense, else a CSR array."""
        if self.width == self.first_sparse:
            return self.dense
        flat = self.written_out()
        used = slice(flat.indptr[0], flat.indptr[-1])
        amounts = flat.amounts[used] if len(flat.amounts) else np.ones(used.stop - used.start)
        columns = (flat.indices[used] - self.first_sparse).astype(np.int32)
        shape = (self.rows, self.width - self.first_sparse)
        right = sparse.csr_array((amounts, columns, (flat.indptr - used.start).astype(np.int32)), shape=shape)
        matrix = sparse.hstack([sparse.csr_array(flat.dense), right], format="csr")
        matrix.sum_duplicates()
        return matrix
