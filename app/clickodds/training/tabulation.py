"""Encode rows into the design matrix that the solvers take."""

import numpy as np

from clickodds.features.cells import Batch
from clickodds.features.encoder import Encoder
from clickodds.kernels import CodeMatrix, Codes, Floats, Ints, Out, in_parallel, kernel
from clickodds.model.binding import Binding
from clickodds.solvers.design import Design


@kernel
def _pack(
    chosen: CodeMatrix,
    item_ends: Ints,
    items: Codes,
    item_amounts: Floats,
    lengths: Out[Ints],
    indices: Out[Codes],
    amounts: Out[Floats],
) -> int:
    """Turn terms x rows into rows of indices, less the zeros, with each row's items after its terms."""
    used = np.uint64(0)
    for row in range(len(lengths)):
        first = used
        for t in range(len(chosen)):
            indices[used] = chosen[t, row]
            used += np.uint64(chosen[t, row] != 0)
        for item in range(item_ends[row], item_ends[row + 1]):
            indices[used] = items[item]
            if len(amounts) and items[item]:
                amounts[used] = item_amounts[item]
            used += np.uint64(items[item] != 0)
        lengths[row] = used - first
    return int(np.int64(used))


def tabulate(encoder: Encoder, binding: Binding, rows: Ints, fit_intercept: bool = True) -> Design:
    dense, indptr = np.empty((len(rows), encoder.dense_width)), np.zeros(len(rows) + 1, np.int64)
    lists = [t for t, term in enumerate(encoder.terms) if term.kind == "items"]
    scalars = slice(encoder.dense_width, len(encoder.terms) - len(lists))
    valued = any(
        bound is not None and bound.column.amounts is not None and (bound.column.amounts != 1).any()
        for bound in binding.bound
    )

    def encode(span: slice) -> tuple[Codes, Floats]:
        batch = binding.batch(rows[span])
        values, chosen = encoder.encode(batch)
        dense[span] = values.T
        indices = np.empty(chosen[scalars].size + len(batch.items) + 1, np.uint32)
        amounts = np.ones(len(indices) if valued else 0)
        used = _pack(chosen[scalars], *_items(encoder, lists, batch), indptr[1:][span], indices, amounts)
        return indices[:used], amounts[:used]

    indices, amounts = zip(*in_parallel(encode, binding.spans(len(rows), len(encoder.terms))), strict=True)
    steps = tuple(
        span
        for term, span in zip(encoder.terms, encoder.spans, strict=True)
        if term.kind == "steps" and term.size
    )
    return Design(
        dense,
        indptr.cumsum(),
        np.concatenate(indices),
        encoder.width,
        np.concatenate(amounts),
        steps,
        float(fit_intercept),
    )


def _items(encoder: Encoder, lists: list[int], batch: Batch) -> tuple[Ints, Codes, Floats]:
    """The list terms' weights and amounts in row order, and where each row's end."""
    rows, found = [np.empty(0, np.int64)], [np.empty(0, np.uint32)]
    amounts = [np.empty(0)]
    for t in lists:
        cells = batch.cells[:, encoder.terms[t].feature].astype(np.int64)
        starts, ends = cells >> 32, cells & 0xFFFFFFFF
        items = batch.items[starts[0] : ends[-1]]
        rows.append(np.repeat(np.arange(len(cells)), ends - starts))
        found.append(encoder.find(t, items[:, 0].copy()))
        amounts.append(items[:, 1].view(np.float64))
    owners = np.concatenate(rows)
    order = np.argsort(owners, kind="stable")
    return (
        np.bincount(owners + 1, minlength=len(batch.cells) + 1).cumsum(),
        np.concatenate(found)[order],
        np.concatenate(amounts)[order],
    )
