"""Rows from one or more files, which remember where each came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clickodds.datasets.column import Column
from clickodds.errors import DataError, quote, suggestion
from clickodds.kernels import Ints, Keys, Mask
from clickodds.schemas.report import FileReading
from clickodds.threads import in_parallel


class Extent(NamedTuple):
    reading: FileReading
    unit: str  # what `Table.lines` counts in this file
    end: int  # one past its last row
    number: int  # among the files of the run


@dataclass(frozen=True, eq=False)
class Table:
    columns: Mapping[str, Column]
    lines: Ints
    files: Sequence[Extent]

    @property
    def rows(self) -> int:
        return len(self.lines)

    @property
    def row_files(self) -> Ints:
        return np.repeat(
            [file.number for file in self.files], np.diff([0, *(file.end for file in self.files)])
        )

    @property
    def row_keys(self) -> Keys:
        """Each row's file and line, which are the same wherever it is held."""
        return (self.row_files << 40 | self.lines).astype(np.uint64)

    @property
    def named(self) -> bool:
        """False if columns are known only by their position."""
        return any(file.reading.header is not False for file in self.files)

    def column(self, name: str, role: str) -> Column:
        if name not in self.columns:
            raise DataError(
                f"There is no column {quote(name)}, which `{role}` names. "
                f"{suggestion(name, list(self.columns))}"
            )
        return self.columns[name]

    def place(self, row: int) -> str:
        file = next(file for file in self.files if row < file.end)
        return f"{file.reading.name}, {file.unit} {self.lines[row]}"

    def error(self, column: Column, values: Mask, problem: str) -> DataError:
        """An error at the first row that holds one of the marked values."""
        value = column.texts[int(column.codes[values[column.codes].argmax()])]
        place = f"{self.place(column.first_row(values))}, column {quote(column.name)}"
        return DataError(f"{place}: {quote(value) if value else 'a blank cell'} {problem}")

    def take(self, rows: Ints) -> "Table":
        """`rows` must be in order."""
        columns = in_parallel(lambda column: column.take(rows), self.columns.values())
        files = [file._replace(end=int(np.searchsorted(rows, file.end))) for file in self.files]
        return Table({column.name: column for column in columns}, self.lines[rows], files)

    def renamed(self, names: Sequence[str]) -> "Table":
        pairs = zip(names, self.columns.values(), strict=True)
        return replace(self, columns={name: replace(column, name=name) for name, column in pairs})
