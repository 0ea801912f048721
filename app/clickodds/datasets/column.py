"""A column as a list of values and, for each row, a code that picks one.

Logs repeat their values, so nearly all work on a column is done once for each value, not each row.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from clickodds.datasets import numbers
from clickodds.datasets.numbers import DecimalMark, Numbers
from clickodds.kernels import Floats, Ints, Mask, ShortCodes, kernel, ranges
from clickodds.spelling import spelled

# What the file said the values were. `untyped` is a CSV cell, or anything else that may spell a number.
Origin = Literal["untyped", "text", "boolean"]


@kernel
def _count(codes: ShortCodes, size: int) -> Ints:
    counts = np.zeros(size, np.int64)
    for code in codes:
        counts[code] += 1
    return counts


@dataclass(frozen=True, eq=False)
class Column:
    """`values` are text or floats, in order of first appearance; a value may be listed more than once.

    In a column of lists, `codes` has one entry for each item, and row i's are `ends[i]:ends[i + 1]`.
    """

    name: str
    values: pl.Series
    codes: ShortCodes
    ends: Ints | None = None
    amounts: Floats | None = None  # of each item of a sparse column
    origin: Origin = "untyped"
    decimal: DecimalMark | None = None

    @cached_property
    def counts(self) -> Ints:
        return _count(self.codes, len(self.values))

    @cached_property
    def numbers(self) -> Numbers:
        return numbers.parse(self.values, self.decimal)

    @cached_property
    def texts(self) -> pl.Series:
        """The values as a CSV file would hold them, unpadded; missing is the empty text."""
        if self.values.dtype == pl.Float64:
            texts = ["" if x is None or x != x else spelled(x) for x in self.values]
            return pl.Series(texts, dtype=pl.String)
        return self.values.fill_null("").str.strip_chars(" \t\n\v\f\r")

    @cached_property
    def blank(self) -> Mask:
        if self.values.dtype == pl.Float64:
            return self.numbers.missing
        return (self.texts == "").to_numpy()

    def first_row(self, values: Mask) -> int:
        """The first row that holds one of the marked values."""
        at = int(values[self.codes].argmax())
        return at if self.ends is None else int(np.searchsorted(self.ends, at, side="right")) - 1

    def item_positions(self, rows: Ints | slice) -> tuple[Ints, Ints]:
        """For a column of lists: where these rows' items are, and the `ends` of those rows taken alone."""
        assert self.ends is not None
        return ranges(self.ends[:-1][rows], self.ends[1:][rows])

    def take(self, rows: Ints) -> "Column":
        picked, ends = (rows, None) if self.ends is None else self.item_positions(rows)
        codes = self.codes[picked]
        present = _count(codes, len(self.values)) > 0
        renumbered = (np.cumsum(present) - 1).astype(np.uint32)
        amounts = None if self.amounts is None else self.amounts[picked]
        return replace(
            self, values=self.values.filter(present), codes=renumbered[codes], ends=ends, amounts=amounts
        )

    def as_lists(self, delimiter: str | None) -> "Column":
        """Each cell split into items; with no delimiter, a list of one."""
        if self.ends is not None:
            return self
        lists = self.texts.str.split(delimiter) if delimiter else self.texts.reshape((-1, 1)).arr.to_list()
        bounds = np.concatenate([[0], lists.list.len().to_numpy().cumsum(dtype=np.int64)])
        codes, ends = ranges(bounds[:-1][self.codes], bounds[1:][self.codes])
        return replace(self, values=lists.explode(), codes=codes.astype(np.uint32), ends=ends)
