"""Gathers a column from a file's frames, keeping each repeated value once."""

from typing import Any, cast

import numpy as np
import polars as pl

from clickodds.datasets.column import Column, Origin
from clickodds.datasets.numbers import DecimalMark
from clickodds.errors import DataError
from clickodds.kernels import Codes, Floats, Ints, Keys, Out, ShortCodes, kernel

_ROWS_TO_JUDGE = 5_000


@kernel
def _intern(hashes: Keys, slots: Out[Codes], known: Out[Keys], count: int) -> tuple[Codes, Codes]:
    """Each hash's code, and the positions that brought new ones. `slots` holds codes plus one."""
    codes, firsts, before = np.empty(len(hashes), np.uint32), np.empty(len(hashes), np.uint32), count
    mask = np.uint64(len(slots) - 1)
    for i in range(len(hashes)):
        at = (hashes[i] >> np.uint64(20)) & mask
        while slots[at] and known[np.uint64(slots[at] - 1)] != hashes[i]:
            at = (at + np.uint64(1)) & mask
        if not slots[at]:
            known[count], firsts[count - before] = hashes[i], i
            count += 1
            slots[at] = count
        codes[i] = slots[at] - 1
    return codes, firsts[: count - before]


class ColumnBuilder:
    """Values are told apart by Polars' 64-bit hash, which is never stored."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.rows = 0
        self._values: list[pl.Series] = []
        self._codes: list[ShortCodes] = []
        self._lengths: list[Ints | int] = []  # items in each row, or a number of rows that are not lists
        self._amounts: list[Floats] = []
        self._origins: set[Origin] = set()
        self._count = 0
        self._repeats = True
        self._slots: Codes = np.zeros(1, np.uint32)
        self._known: Keys = np.empty(0, np.uint64)

    def add(self, series: pl.Series, typed: bool) -> None:
        self.rows += len(series)
        if isinstance(series.dtype, pl.List):
            lengths = series.list.len().fill_null(0)
            self._lengths.append(lengths.to_numpy().astype(np.int64))
            series = series.filter(lengths > 0).explode()
            if series.dtype == pl.Struct:
                self._amounts.append(series.struct["amount"].to_numpy())
                series = series.struct["index"]
        else:
            self._lengths.append(len(series))
        if series.null_count() < len(series):
            self._origins.add(
                "boolean"
                if series.dtype == pl.Boolean
                else "text"
                if typed and series.dtype == pl.String
                else "untyped"
            )
        self._add_values(series if series.dtype == pl.Float64 else series.cast(pl.String))

    def extend(self, column: Column) -> None:
        """With the rows of a finished column."""
        firsts = pl.Series(column.codes).unique(maintain_order=True).to_numpy()
        self._repeats = True
        self._add_values(column.values.gather(firsts))
        renumbered: Any = np.empty(len(column.values), self._codes[-1].dtype)
        renumbered[firsts] = self._codes[-1]
        self._codes[-1] = renumbered[column.codes]
        self._lengths.append(len(column.codes) if column.ends is None else np.diff(column.ends))
        self.rows += len(column.codes) if column.ends is None else len(column.ends) - 1
        if column.amounts is not None:
            self._amounts.append(column.amounts)
        if column.values.null_count() < len(column.values):
            self._origins.add(column.origin)

    def pad(self, rows: int) -> None:
        """Fill with missing values up to `rows`."""
        if rows > self.rows:
            self.add(pl.Series(dtype=pl.String).extend_constant(None, rows - self.rows), typed=False)

    def _add_values(self, series: pl.Series) -> None:
        if self._repeats:
            self._reserve(self._count + len(series))
            codes, firsts = _intern(series.hash().to_numpy(), self._slots, self._known, self._count)
            # Measurements hardly ever repeat, and looking for repeats would cost more than it saves.
            self._repeats = (
                self._count > 0 or len(series) < _ROWS_TO_JUDGE or len(firsts) < 0.95 * len(series)
            )
            series = series.gather(firsts)
        else:
            codes = np.arange(self._count, self._count + len(series), dtype=np.uint32)
        self._values.append(series)
        self._count += len(series)
        self._codes.append(codes.astype(np.uint16) if self._count <= 1 << 16 else codes)

    def _reserve(self, count: int) -> None:
        if count > len(self._known):
            old, size = self._known[: self._count], 1 << (count * 3 // 2).bit_length()
            self._slots, self._known = np.zeros(2 * size, np.uint32), np.empty(size, np.uint64)
            _intern(old, self._slots, self._known, 0)

    def finish(self, decimal: DecimalMark | None) -> Column:
        dtypes = {values.dtype for values in self._values if values.null_count() < len(values)}
        values = pl.concat(
            [values.cast(pl.Float64 if dtypes == {pl.Float64} else pl.String) for values in self._values],
            rechunk=True,
        )
        ends = None
        if not all(isinstance(lengths, int) for lengths in self._lengths):
            lengths = [np.ones(part, np.int64) if isinstance(part, int) else part for part in self._lengths]
            ends = np.concatenate([[0], *lengths]).cumsum()
        amounts = np.concatenate(self._amounts) if self._amounts else None
        codes = cast(ShortCodes, np.concatenate(self._codes))
        if amounts is not None and len(amounts) != len(codes):
            raise DataError("LIBSVM files cannot share a job with files of other formats.")
        origin = self._origins.pop() if len(self._origins) == 1 else "untyped"
        self._codes.clear()
        self._values.clear()
        return Column(self.name, values, codes, ends, amounts, origin, decimal)
