"""Rows as the encoder takes them: one 64-bit cell for each value.

A number or a time is its float64 bits (NaN if missing). A category is the key of its level: the
64-bit FNV-1a hash of its UTF-8 text, less outer ASCII white space and the ".0" of a whole number.
Missing is the key of the empty text. A list is a span of `items`: start << 32 | end.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clickodds.kernels import Bytes, Ints, KeyMatrix, Keys, Out, borrowing, kernel

_FNV_BASIS = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)
_ONE = np.float64(1.0).view(np.uint64)

MISSING_LEVEL = _FNV_BASIS
MISSING_NUMBER = np.float64(np.nan).view(np.uint64)
NO_ITEMS = np.empty((0, 2), np.uint64)


class Batch(NamedTuple):
    cells: KeyMatrix  # rows x features
    items: KeyMatrix = NO_ITEMS  # of list cells: a level's key, and its amount as float64 bits


@borrowing
def _is_blank(byte: int) -> bool:
    return byte == 32 or 9 <= byte <= 13


@borrowing
def _text_key(data: Bytes, start: int, end: int) -> np.uint64:
    while start < end and _is_blank(data[start]):
        start += 1
    while start < end and _is_blank(data[end - 1]):
        end -= 1
    if end - start > 2 and data[end - 2] == ord(".") and data[end - 1] == ord("0"):
        first = start + (data[start] == ord("-"))
        whole = first < end - 2 and (data[first] != ord("0") or first == end - 3)
        for at in range(first, end - 2):
            whole &= ord("0") <= data[at] <= ord("9")
        end -= 2 * whole
    key = _FNV_BASIS
    for at in range(start, end):
        key = (key ^ data[np.uint64(at)]) * _FNV_PRIME
    return key


@borrowing
def _integer_key(magnitude: np.uint64, negative: bool) -> np.uint64:
    """The key of an integer's decimal text."""
    ten = np.uint64(10)
    key = (_FNV_BASIS ^ np.uint64(ord("-"))) * _FNV_PRIME if negative else _FNV_BASIS
    unit = np.uint64(1)
    while magnitude // ten >= unit:
        unit *= ten
    while unit:
        key = (key ^ (magnitude // unit + np.uint64(ord("0")))) * _FNV_PRIME
        magnitude %= unit
        unit //= ten
    return key


@kernel
def text_keys(data: Bytes, offsets: Ints) -> Keys:
    """The key of each text `data[offsets[i]:offsets[i + 1]]`."""
    keys = np.empty(len(offsets) - 1, np.uint64)
    for i in range(len(keys)):
        keys[i] = _text_key(data, offsets[i], offsets[i + 1])
    return keys


def encoded(texts: Sequence[str]) -> tuple[Bytes, Ints]:
    parts = [text.encode() for text in texts]
    return np.frombuffer(b"".join(parts), np.uint8), np.cumsum([0, *map(len, parts)])


def level_keys(levels: Sequence[str]) -> Keys:
    return text_keys(*encoded(levels))


# Validated rows reach compiled code as MessagePack, which one library call writes from Python
# objects. The bytes below are its type marks: https://github.com/msgpack/msgpack/blob/master/spec.md
_NIL, _TRUE, _FLOAT = 0xC0, 0xC3, 0xCB


@borrowing
def _big_endian(data: Bytes, at: int, size: int) -> np.uint64:
    value = np.uint64(0)
    for i in range(size):
        value = value << np.uint64(8) | data[np.uint64(at + i)]
    return value


@borrowing
def _container(data: Bytes, at: int) -> tuple[int, bool, int]:
    """The length of the array or map at `at`, whether it is a map, and where its content starts."""
    mark = np.int64(data[at])
    if mark < 0xA0:
        return int(mark & 15), bool(mark < 0x90), at + 1
    size = 4 if mark & 1 else 2
    return int(np.int64(_big_endian(data, at + 1, size))), bool(mark >= 0xDE), at + 1 + size


@borrowing
def _text(data: Bytes, at: int) -> tuple[int, int]:
    mark = np.int64(data[np.uint64(at)])
    if mark < 0xC0:
        return at + 1, at + 1 + int(mark & 31)
    size = 1 << int(mark - 0xD9)
    return at + 1 + size, at + 1 + size + int(np.int64(_big_endian(data, at + 1, size)))


@borrowing
def _scalar(data: Bytes, at: int) -> tuple[np.uint64, int]:
    """The cell of the float, text or integer at `at`, and where the next value starts."""
    mark = np.int64(data[np.uint64(at)])
    if mark == _FLOAT:
        return _big_endian(data, at + 1, 8), at + 9
    if 0xA0 <= mark < 0xC0 or 0xD9 <= mark <= 0xDB:
        start, end = _text(data, at)
        return _text_key(data, start, end), end
    if mark < 0x80 or mark >= 0xE0:
        return _integer_key(np.uint64(mark if mark < 0x80 else 256 - mark), bool(mark >= 0xE0)), at + 1
    size = 1 << int(mark & 3)
    bits = _big_endian(data, at + 1, size)
    negative = mark >= 0xD0 and data[at + 1] >= 0x80
    if negative:
        bits = (np.uint64(0) - bits) & (~np.uint64(0) >> np.uint64(64 - 8 * size))
    return _integer_key(bits, bool(negative)), at + 1 + size


@borrowing
def _items(data: Bytes, at: int, items: KeyMatrix, used: int) -> tuple[int, int]:
    """Append a list of levels, or a map from level to amount. Returns the new `at` and `used`."""
    count, is_map, at = _container(data, at)
    for _ in range(count):
        items[used, 0], at = _scalar(data, at)
        items[used, 1] = _ONE
        if is_map:
            items[used, 1], at = _scalar(data, at)
        used += 1
    return at, used


@kernel
def unpack(
    data: Bytes,
    by_column: bool,
    targets: Ints,
    forms: KeyMatrix,
    cells: Out[KeyMatrix],
    items: Out[KeyMatrix],
    used: int,
) -> int:
    """Write packed rows, or packed columns, into `cells`. Returns how many `items` are now in use.

    The nth value of a row is feature `targets[n]`; one past the end of `targets` is not read.
    `forms[feature]` is null's cell, 1 if it takes lists, then false's and true's. A column may be nil.
    The caller has checked types and lengths: floats for numbers, text or integers for levels.
    """
    outer, _, at = _container(data, 0)
    for i in range(outer):
        if data[at] == _NIL:
            at += 1
            continue
        inner, is_map, at = _container(data, at)
        for j in range(inner):
            if is_map:
                _, at = _text(data, at)
            row, position = (j, i) if by_column else (i, j)
            feature = targets[position] if position < len(targets) else -1
            mark = data[np.uint64(at)]
            if _NIL <= mark <= _TRUE:
                cell, at = forms[feature, mark - _NIL], at + 1
            elif feature >= 0 and forms[feature, 1]:
                first = used
                at, used = _items(data, at, items, used)
                cell = np.uint64(first << 32 | used)
            else:
                cell, at = _scalar(data, at)
            if feature >= 0:
                cells[row, feature] = cell
    return used
