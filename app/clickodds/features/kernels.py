"""The encoder's inner loops. `encode` is the one definition of what a term does with a cell.

Weight 0 is the intercept, so index 0 also serves to say that a term selects nothing. A keyed term
owns a power-of-two run of `slots`: an open-addressed table of the indexes of its weights.
"""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from clickodds.kernels import (
    CodeMatrix,
    Codes,
    Ints,
    KeyMatrix,
    Keys,
    Matrix,
    Out,
    Strided,
    borrowing,
    kernel,
    prefetch,
)

# In the order of `terms.Kind`.
LINEAR, LOG, MISSING, STEPS, HOUR, WEEKDAY, VALUE, LEVEL, CROSS, ITEMS, SKIPPED = range(11)

TERM = np.dtype(
    [
        (name, np.int64)
        for name in ("kind", "feature", "start", "size", "slot", "bits", "grain", "first", "second")
    ]
    + [(name, np.float64) for name in ("fill", "low", "high", "center", "scale")]
)
Terms = Annotated[NDArray[np.void], TERM, 1]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_NAN = np.float64(np.nan).view(np.uint64)
_CHUNK = 128
# A larger vocabulary is not in cache, so the rows' slots and then their keys are asked for all at once.
_CACHED_LEVELS = 10_000


@borrowing
def _as_float(bits: np.uint64) -> float:
    return float(np.uint64(bits).view(np.float64))


@borrowing
def _home(term: Any, key: np.uint64) -> np.uint64:
    """Where in the term's run the search for `key` starts."""
    return (key * _GOLDEN) >> np.uint64(64 - term.bits)


@borrowing
def _probe(term: Any, keys: Keys, slots: Codes, key: np.uint64) -> np.uint64:
    """The slot that holds `key`, or else the empty slot where it would go."""
    mask, at = np.uint64((1 << term.bits) - 1), _home(term, key)
    while True:
        slot = np.uint64(term.slot) + at
        if slots[slot] == 0 or keys[slots[slot]] == key:
            return slot
        at = (at + np.uint64(1)) & mask


@kernel
def index_keys(terms: Terms, t: int, keys: Keys, slots: Out[Codes]) -> None:
    """Enter the keys of one term into its run of `slots`, which starts empty."""
    term = terms[t]
    for index in range(term.start, term.start + term.size):
        slots[_probe(term, keys, slots, keys[index])] = index


@kernel
def find_keys(terms: Terms, t: int, keys: Keys, slots: Codes, wanted: Keys) -> Codes:
    found = np.empty(len(wanted), np.uint32)
    for i in range(len(wanted)):
        found[i] = slots[_probe(terms[t], keys, slots, wanted[i])]
    return found


@borrowing
def _rank(term: Any, index: int) -> int:
    rank = int(index - term.start + 1) if index else 0
    return rank if term.grain == 1 else int(rank // term.grain)


@kernel
def encode(
    terms: Terms,
    keys: Keys,
    slots: Codes,
    cells: Strided[KeyMatrix],
    chosen: Out[CodeMatrix],
    values: Out[Matrix],
) -> None:
    """For each term and row, set the index of the weight it selects, or the value of a dense term.

    The last row of `values` is spare, to work in.
    """
    spare = np.uint64(len(values) - 1)
    for t in range(len(terms)):
        term, kind, feature = terms[t], terms[t].kind, np.uint64(terms[t].feature)
        if kind == SKIPPED:
            continue
        # A column that is the same in every row, such as a request's context, is encoded once.
        rows = len(cells) if kind == CROSS else 1
        for row in range(rows, len(cells)):
            if cells[row, feature] != cells[0, feature]:
                rows = len(cells)
                break
        if kind <= LOG or kind == STEPS:
            line, fill = np.uint64(t) if kind <= LOG else spare, term.fill
            for row in range(rows):
                number = _as_float(cells[row, feature])
                values[line, row] = fill if math.isnan(number) else number
        if kind <= LOG:
            low, high, center, scale = term.low, term.high, term.center, term.scale
            for row in range(rows):
                values[t, row] = min(max(values[t, row], low), high)
            for row in range(rows if kind == LOG else 0):
                values[t, row] = math.copysign(math.log(1.0 + abs(values[t, row])), values[t, row])
            for row in range(rows):
                values[t, row] = (values[t, row] - center) / scale
            for row in range(rows, len(cells)):
                values[t, row] = values[t, 0]
            continue
        if kind == LEVEL:
            uncached = rows if term.size > _CACHED_LEVELS else 0
            for row in range(uncached):
                prefetch(slots, np.uint64(term.slot) + _home(term, cells[row, feature]))
            for row in range(uncached):
                prefetch(keys, slots[np.uint64(term.slot) + _home(term, cells[row, feature])])
            for row in range(rows):
                chosen[t, row] = slots[_probe(term, keys, slots, cells[row, feature])]
        elif kind == STEPS:
            # There are few edges, and comparing rows with all of them vectorises, as a search would not.
            for row in range(rows):
                chosen[t, row] = 0
            for index in range(term.start, term.start + term.size):
                edge = _as_float(keys[np.uint64(index)])
                for row in range(rows):
                    chosen[t, row] = np.uint32(index) if edge <= values[spare, row] else chosen[t, row]
        elif kind == VALUE:
            for row in range(rows):
                number = _as_float(cells[row, feature]) + 0.0  # -0.0 becomes 0.0
                key = _NAN if math.isnan(number) else np.float64(number).view(np.uint64)
                chosen[t, row] = slots[_probe(term, keys, slots, key)]
        elif kind == CROSS:
            for row in range(rows):
                first = _rank(terms[term.first], chosen[term.first, row])
                second = _rank(terms[term.second], chosen[term.second, row])
                chosen[t, row] = slots[_probe(term, keys, slots, np.uint64(first << 32 | second))]
        elif kind == MISSING:
            for row in range(rows):
                chosen[t, row] = term.start * math.isnan(_as_float(cells[row, feature]))
        elif kind == ITEMS:
            chosen[t, 0], rows = 0, 1
        else:
            period, shift = (3600.0, 0) if kind == HOUR else (86400.0, 3)  # 1970 began on a Thursday
            for row in range(rows):
                seconds = _as_float(cells[row, feature])
                known = not math.isnan(seconds)
                chosen[t, row] = (
                    term.start + (math.floor(seconds / period) + shift) % term.size if known else 0
                )
        for row in range(rows, len(cells)):
            chosen[t, row] = chosen[t, 0]


@kernel
def score(
    terms: Terms,
    keys: Keys,
    slots: Codes,
    weights: Matrix,
    cells: Strided[KeyMatrix],
    items: KeyMatrix,
    groups: Ints,
    group_count: int,
) -> Matrix:
    """Logits, as outputs x rows. Given each term's group, the groups' shares: (outputs * groups) x rows."""
    sums = np.zeros((len(weights) * max(1, group_count), len(cells)))
    chosen = np.empty((len(terms), min(len(cells), _CHUNK)), np.uint32)
    values = np.empty((len(terms) + 1, chosen.shape[1]))
    for start in range(0, len(cells), _CHUNK):
        chunk = cells[start : start + _CHUNK]
        encode(terms, keys, slots, chunk, chosen, values)
        for output in range(len(weights)):
            for t in range(len(terms)):
                term, group = terms[t], output * group_count + groups[t] if group_count else output
                line, weight = np.uint64(group), weights[output, np.uint64(term.start * (term.kind <= LOG))]
                if term.kind <= LOG:
                    for row in range(len(chunk)):
                        sums[line, np.uint64(start + row)] += weight * values[t, row]
                elif term.kind != ITEMS:
                    for row in range(len(chunk)):
                        sums[line, np.uint64(start + row)] += weights[output, chosen[t, row]] * (
                            chosen[t, row] != 0
                        )
                else:
                    for row in range(len(chunk)):
                        span = np.int64(chunk[row, term.feature])
                        for item in range(span >> 32, span & 0xFFFFFFFF):
                            index = slots[_probe(term, keys, slots, items[item, 0])]
                            sums[line, start + row] += (
                                weights[output, index] * _as_float(items[item, 1]) if index else 0.0
                            )
    if not group_count:
        for output in range(len(weights)):
            for row in range(len(cells)):
                sums[output, row] += weights[output, 0]
    return sums
