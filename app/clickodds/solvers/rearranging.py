"""Kernels that make one sparse matrix from another."""

import numpy as np

from clickodds.kernels import Codes, Floats, Ints, Matrix, Out, ScipyIndexes, kernel


@kernel
def take_rows(indptr: Ints, indices: Codes, amounts: Floats, rows: Ints) -> tuple[Ints, Codes, Floats]:
    ends = np.zeros(len(rows) + 1, np.int64)
    for i in range(len(rows) if len(indices) else 0):
        ends[i + 1] = ends[i] + indptr[rows[i] + 1] - indptr[rows[i]]
    new_indices, new_amounts = np.empty(ends[-1], np.uint32), np.empty(ends[-1] if len(amounts) else 0)
    for i in range(len(rows) if len(indices) else 0):
        source, target = indptr[rows[i]], ends[i]
        for j in range(ends[i + 1] - target):
            new_indices[np.uint64(target + j)] = indices[np.uint64(source + j)]
        for j in range(ends[i + 1] - target if len(amounts) else 0):
            new_amounts[target + j] = amounts[source + j]
    return ends, new_indices, new_amounts


@kernel
def expand(
    indptr: Ints,
    indices: Codes,
    amounts: Floats,
    extra_indptr: ScipyIndexes,
    extra_indices: ScipyIndexes,
    extra_values: Floats,
    dense: Out[Matrix],
) -> tuple[Ints, Codes, Floats]:
    """To each entry in column c, add row c of the extra matrix, whose sparse entries are all 1."""
    ends, room = np.zeros(len(indptr), np.int64), 0
    for at in range(np.uint64(indptr[0]), np.uint64(indptr[-1])):
        room += 1 + extra_indptr[indices[at] + 1] - extra_indptr[indices[at]]
    new_indices, new_amounts, used = np.empty(room, np.uint32), np.empty(room if len(amounts) else 0), 0
    for row in range(len(dense)):
        for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            first, amount = used, amounts[at] if len(amounts) else 1.0
            for extra in range(
                np.uint64(extra_indptr[indices[at]]), np.uint64(extra_indptr[indices[at] + 1])
            ):
                if extra_indices[extra] <= dense.shape[1]:
                    dense[row, np.uint64(extra_indices[extra] - 1)] += amount * extra_values[extra]
                else:
                    new_indices[np.uint64(used)] = extra_indices[extra]
                    used += 1
            new_indices[np.uint64(used)] = indices[at]
            used += 1
            for new in range(first, used if len(amounts) else 0):
                new_amounts[new] = amount
        ends[row + 1] = used
    return ends, new_indices[:used], new_amounts[:used]
