"""Gathers a table from the frames of files, or from other tables."""

from collections.abc import Collection

import numpy as np
import polars as pl

from clickodds.datasets.column_builder import ColumnBuilder
from clickodds.datasets.source import Contents, Frame
from clickodds.datasets.table import Extent, Table
from clickodds.errors import DataError, listing
from clickodds.kernels import Ints
from clickodds.schemas.report import FileReading
from clickodds.threads import in_parallel


class TableBuilder:
    def __init__(self) -> None:
        self.columns: dict[str, ColumnBuilder] = {}
        self.rows = 0
        self._files: list[Extent] = []
        self._unnamed: set[str] = set()
        self._lines: list[Ints] = []

    def add(self, frame: Frame, contents: Contents) -> None:
        names = self._aligned(frame.data.columns, contents.reading, contents.unnamed)
        if not len(frame.lines):
            return
        pairs = list(zip(map(self._column, names), frame.data.get_columns(), strict=True))

        def add_columns(group: list[tuple[ColumnBuilder, pl.Series]]) -> None:
            for column, series in group:
                column.add(series, contents.typed)

        in_parallel(add_columns, [pairs[i::8] for i in range(8)] if frame.data.height > 2_000 else [pairs])
        self._end_rows(frame.lines)

    def extend(self, table: Table) -> None:
        """With the next rows of the last file, or with those of later ones."""
        continues = bool(self._files) and self._files[-1].number == table.files[0].number
        names = self._aligned(list(table.columns), table.files[0].reading, table.columns if continues else ())
        pairs = zip(map(self._column, names), table.columns.values(), strict=True)
        in_parallel(lambda pair: pair[0].extend(pair[1]), pairs)
        self._files[len(self._files) - continues :] = [
            one._replace(end=self.rows + one.end) for one in table.files
        ]
        self._end_rows(table.lines)

    def _column(self, name: str) -> ColumnBuilder:
        if name not in self.columns:
            self.columns[name] = ColumnBuilder(name)
            self.columns[name].pad(self.rows)
        return self.columns[name]

    def _end_rows(self, lines: Ints) -> None:
        self.rows += len(lines)
        self._lines.append(lines)
        for column in self.columns.values():
            column.pad(self.rows)

    def _aligned(self, found: list[str], reading: FileReading, excused: Collection[str]) -> list[str]:
        """A later file's columns, under the first file's names."""
        expected = [name for name in self.columns if name not in self._unnamed]
        if not self._files or not expected or (reading.format == "json" and reading.header):
            return found
        if reading.header is False and len(found) == len(expected):
            return expected
        if different := sorted((set(expected) ^ set(found)) - set(excused)):
            raise DataError(
                f"{reading.name}: its columns are not those of {self._files[0].reading.name}: "
                f"only one of the two has {listing(different)}."
            )
        return found

    def end_file(self, contents: Contents, index: int) -> None:
        self._files.append(Extent(contents.reading, contents.unit, self.rows, index))
        self._unnamed |= contents.unnamed

    def finish(self) -> Table:
        marks = {file.reading.decimal for file in self._files} - {None}
        decimal = marks.pop() if len(marks) == 1 else None
        columns = in_parallel(lambda builder: builder.finish(decimal), self.columns.values())
        # A separator at the end of each line makes a column with no name and no values.
        kept = {
            column.name: column
            for column in columns
            if column.name not in self._unnamed or not column.blank.all()
        }
        return Table(kept, np.concatenate(self._lines), self._files)
