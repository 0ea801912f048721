"""Encode rows into the design matrix that the solvers take."""

from collections import defaultdict
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy import sparse

from clickodds.features.cells import Batch
from clickodds.features.encoder import Encoder
from clickodds.features.terms import DENSE, KEYED
from clickodds.kernels import CodeMatrix, Codes, Floats, Ints, Matrix, Out, kernel
from clickodds.model.binding import Binding
from clickodds.solvers.design import Design, Implied
from clickodds.threads import in_parallel


@kernel
def _pack(
    chosen: CodeMatrix,
    terms: Ints,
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
        for t in terms:
            index = chosen[np.uint64(t), row]
            indices[used] = index
            used += np.uint64(index != 0)
        for item in range(item_ends[row], item_ends[row + 1]):
            indices[used] = items[item]
            if len(amounts) and items[item]:
                amounts[used] = item_amounts[item]
            used += np.uint64(items[item] != 0)
        lengths[row] = used - first
    return int(np.int64(used))


class Rows(NamedTuple):
    """The arrays of a `Design`."""

    dense: Matrix
    indptr: Ints
    indices: Codes
    amounts: Floats


def encode_rows(encoder: Encoder, binding: Binding, rows: Ints) -> Rows:
    """Every value in `rows` must be in the encoder's vocabularies."""
    stored = sorted(set(range(len(encoder.terms))).difference(*_implied_terms(encoder).values()))
    needed = {*stored, *(parent for term in encoder.terms if term.kind == "cross" for parent in term.parents)}
    lists = [t for t in stored if encoder.terms[t].kind == "items"]
    width = sum(encoder.terms[t].kind in DENSE for t in stored)
    # The solver prefetches the weights of a row's last entries, so the largest terms go there.
    by_size = sorted(stored[width : len(stored) - len(lists)], key=lambda t: encoder.terms[t].size)
    scalars = np.array(by_size, np.int64)
    columns = [bound.column for bound in binding.bound if bound is not None]
    valued = any(column.amounts is not None and (column.amounts != 1).any() for column in columns)

    # Each span packs its rows in place, in room enough for all; any gaps are closed afterwards.
    spans = binding.spans(len(rows), len(encoder.terms))
    rooms = [
        1
        + len(rows[span]) * len(scalars)
        + sum(int((c.ends[rows[span] + 1] - c.ends[rows[span]]).sum()) for c in columns if c.ends is not None)
        for span in spans
    ]
    starts = list(accumulate(rooms, initial=0))
    dense, indptr = np.empty((len(rows), width)), np.zeros(len(rows) + 1, np.int64)
    indices, amounts = np.empty(starts[-1], np.uint32), np.ones(starts[-1] if valued else 0)

    def encode(i: int) -> int:
        batch, room = binding.batch(rows[spans[i]]), slice(starts[i], starts[i + 1])
        values, chosen = encoder.encode(batch, needed)
        dense[spans[i]] = values[:width].T
        return _pack(
            chosen,
            scalars,
            *_items(encoder, lists, batch),
            indptr[1:][spans[i]],
            indices[room],
            amounts[room],
        )

    used = 0
    for start, length in zip(starts, in_parallel(encode, range(len(spans))), strict=False):
        for array in (indices, amounts):
            array[used : used + length] = array[start : start + length]
        used += length
    return Rows(dense, indptr.cumsum(), indices[:used], amounts[:used])


def tabulate(encoder: Encoder, binding: Binding, rows: Ints, fit_intercept: bool = True) -> Design:
    (dense, indptr, indices, amounts), implied = encode_rows(encoder, binding, rows), _implied_terms(encoder)
    runs, width = list(zip(encoder.terms, encoder.spans, strict=True)), dense.shape[1]
    return Design(
        dense,
        indptr,
        indices,
        encoder.width,
        amounts,
        steps=tuple(span for term, span in runs if term.kind == "steps" and term.size),
        bias=float(fit_intercept),
        implied=Implied(
            _implied_entries(encoder, implied, len(binding.features)), encoder.dense_width - width
        )
        if implied
        else None,
        groups=tuple(span.start for term, span in runs if term.kind in KEYED),
    )


def _implied_terms(encoder: Encoder) -> dict[int, list[int]]:
    """An integer's `value` term settles its column's other terms, so it alone is stored for each row."""
    settled = defaultdict(list)
    for t, term in enumerate(encoder.terms):
        if term.kind in (*DENSE, "steps"):
            settled[term.feature].append(t)
    return {v: settled[term.feature] for v, term in enumerate(encoder.terms) if term.kind == "value"}


def _implied_entries(encoder: Encoder, implied: dict[int, list[int]], features: int) -> sparse.csr_array:
    owners, columns, amounts = [], [], []
    for v, terms in implied.items():
        keys = encoder.keys[encoder.spans[v]]
        values, chosen = encoder.encode(Batch(np.broadcast_to(keys[:, None], (len(keys), features))), terms)
        for t in terms:
            is_dense = t < encoder.dense_width
            kept = np.arange(len(keys)) if is_dense else np.flatnonzero(chosen[t])
            owners.append(encoder.spans[v].start + kept)
            columns.append(np.full(len(keys), encoder.spans[t].start) if is_dense else chosen[t][kept])
            amounts.append(values[t].copy() if is_dense else np.ones(len(kept)))
    places = tuple(np.concatenate(side).astype(np.int32) for side in (owners, columns))
    return sparse.csr_array((np.concatenate(amounts), places), shape=(encoder.width, encoder.width))


def _items(encoder: Encoder, lists: list[int], batch: Batch) -> tuple[Ints, Codes, Floats]:
    """The list terms' weights and amounts in row order, and where each row's end."""
    rows, found, amounts = [np.empty(0, np.int64)], [np.empty(0, np.uint32)], [np.empty(0)]
    for t in lists:
        cells = batch.cells[:, encoder.terms[t].feature].astype(np.int64)
        starts, ends = cells >> 32, cells & 0xFFFFFFFF
        items = batch.items[starts[0] : ends[-1]]
        rows.append(np.repeat(np.arange(len(cells)), ends - starts))
        found.append(encoder.find(t, items[:, 0].copy()))
        amounts.append(items[:, 1].view(np.float64))
    owners = np.concatenate(rows)
    order = np.argsort(owners, kind="stable")
    ends = np.bincount(owners + 1, minlength=len(batch.cells) + 1).cumsum()
    return ends, np.concatenate(found)[order], np.concatenate(amounts)[order]
