"""Recognising the rows that a version learned from.

A row's fingerprint is a 32-bit hash of the features in use. The label is left out, so which rows count as
new does not depend on it. A version keeps its lowest fingerprints, in order: on a large log those are a
random sample of the rows, and only rows in their range can be told to be new.
"""

import numpy as np

from clickodds.features.cells import level_keys
from clickodds.kernels import Codes, Keys, Mask, Out, ShortCodes, kernel
from clickodds.model.binding import Binding
from clickodds.schemas.signature import Signature
from clickodds.threads import core_count, in_parallel

MOST = 1_000_000


@kernel
def mixed(values: Keys, salt: int) -> Keys:
    """SplitMix64's finaliser."""
    out = np.empty(len(values), np.uint64)
    for i in range(len(values)):
        x = values[i] + np.uint64(salt)
        x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        out[i] = x ^ (x >> np.uint64(31))
    return out


@kernel
def _add(hashes: Keys, codes: ShortCodes, sums: Out[Codes]) -> None:
    for i in range(len(sums)):
        sums[i] += np.uint32(hashes[codes[i]])


def _number_bits(numbers: Keys) -> Keys:
    """In single precision, which a file of any format gives alike."""
    with np.errstate(over="ignore"):
        short = numbers.view(np.float64).astype(np.float32) + np.float32(0)
    return np.where(np.isnan(short), 1, short.view(np.uint32)).astype(np.uint64)


def of_rows(binding: Binding, signature: Signature, rows: int) -> Codes:
    """For every row of the table. A sum over the values, so the order of the columns does not matter."""
    used = [
        (feature, bound)
        for feature, bound in zip(signature.features, binding.bound, strict=True)
        if bound is not None and not feature.unused
    ]

    def summed(turn: int) -> Codes:
        sums = np.zeros(rows, np.uint32)
        for feature, bound in used[turn :: core_count()]:
            column, salt = bound.column, int(level_keys([feature.name])[0] >> np.uint64(1))
            hashes = mixed(_number_bits(bound.cells) if feature.type == "number" else bound.cells, salt)
            if column.ends is None:
                _add(hashes, column.codes, sums)
                continue
            items = hashes[column.codes]
            if column.amounts is not None:
                items = mixed(items + _number_bits(column.amounts.view(np.uint64)), 0)
            sums += np.diff(np.append(np.uint64(0), items.cumsum())[column.ends]).astype(np.uint32)
        return sums

    total: Codes = np.sum(in_parallel(summed, range(core_count())), axis=0, dtype=np.uint32)
    return total


def kept(*fingerprints: Codes) -> Codes:
    ordered = np.sort(np.concatenate(fingerprints))
    distinct: Codes = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    return distinct[:MOST].copy()


def are_new(fingerprints: Codes, known: Codes) -> Mask:
    """True only for rows that the version with these `known` fingerprints surely never saw."""
    if not len(known):
        return np.zeros(len(fingerprints), np.bool_)
    absent: Mask = known.take(np.searchsorted(known, fingerprints), mode="clip") != fingerprints
    return absent if len(known) < MOST else absent & (fingerprints < known[-1])
