"""Read files into a table: whole, or a part at a time."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

import numpy as np
import polars as pl

from clickodds.datasets.builder import ColumnBuilder
from clickodds.datasets.columnar import plain
from clickodds.datasets.formats import open_source
from clickodds.datasets.source import Contents, Frame, Rules, Source
from clickodds.datasets.table import Extent, Table
from clickodds.errors import listing
from clickodds.kernels import Ints
from clickodds.schemas.report import FileReading
from clickodds.threads import ahead, in_parallel


def read_table(sources: Sequence[Source], rules: Rules) -> Table:
    """Several files must have the same columns, in any order."""
    table = _TableBuilder()
    for source in sources:
        with open_source(source, rules) as contents:
            before = table.rows
            with closing(_read_ahead(contents)) as frames:
                for frame in frames:
                    table.add(_aligned(source, contents, frame, table), contents)
                    rules.check_width(source, len(table.columns))
                    rules.check_size(source, 4 * table.rows * len(table.columns))
            if table.rows == before and len(sources) == 1:
                raise source.error("there are no rows of data.")
            table.end_file(contents)
    if not table.rows:
        raise sources[0].error("there are no rows of data, here or in the other files.")
    return table.finish()


def stream_tables(source: Source, rules: Rules) -> Iterator[Table]:
    with open_source(source, rules) as contents, closing(_read_ahead(contents)) as frames:
        for frame in frames:
            table = _TableBuilder()
            table.add(frame, contents)
            table.end_file(contents)
            if table.rows:
                yield table.finish()


def table_of(data: pl.DataFrame) -> Table:
    """Read as if from a Parquet file."""
    table, contents = (
        _TableBuilder(),
        Contents(FileReading(name="The frame", format="arrow"), iter(()), "row", True),
    )
    table.add(Frame(plain(data.lazy()).collect(), np.arange(len(data))), contents)
    table.end_file(contents)
    return table.finish()


def _read_ahead(contents: Contents) -> Generator[Frame, None, None]:
    return ahead(_without_empty_rows(frame, contents) for frame in contents.frames)


class _TableBuilder:
    def __init__(self) -> None:
        self.columns: dict[str, ColumnBuilder] = {}
        self.files: list[Extent] = []
        self.unnamed: set[str] = set()
        self.rows = 0
        self._lines: list[Ints] = []

    def add(self, frame: Frame, contents: Contents) -> None:
        if not len(frame.lines):
            return
        for name in frame.data.columns:
            if name not in self.columns:
                self.columns[name] = ColumnBuilder(name)
                self.columns[name].pad(self.rows)
        series = frame.data.get_columns()

        def add_columns(group: list[pl.Series]) -> None:
            for one in group:
                self.columns[one.name].add(one, contents.typed)

        in_parallel(add_columns, [series[i::8] for i in range(8)] if frame.data.height > 2_000 else [series])
        self.rows += len(frame.lines)
        self._lines.append(frame.lines)
        for column in self.columns.values():
            column.pad(self.rows)

    def end_file(self, contents: Contents) -> None:
        self.files.append(Extent(contents.reading, contents.unit, self.rows))
        self.unnamed |= contents.unnamed

    def finish(self) -> Table:
        marks = {file.reading.decimal for file in self.files} - {None}
        decimal = marks.pop() if len(marks) == 1 else None
        columns = in_parallel(lambda builder: builder.finish(decimal), self.columns.values())
        # A separator at the end of each line makes a column with no name and no values.
        kept = {
            column.name: column
            for column in columns
            if column.name not in self.unnamed or not column.blank.all()
        }
        return Table(kept, np.concatenate(self._lines), self.files)


def _aligned(source: Source, contents: Contents, frame: Frame, table: _TableBuilder) -> Frame:
    """A later file's frame, under the first file's column names."""
    expected, found = [name for name in table.columns if name not in table.unnamed], frame.data.columns
    if not table.files or not expected or (contents.reading.format == "json" and contents.reading.header):
        return frame
    if contents.reading.header is False and len(found) == len(expected):
        return frame._replace(data=frame.data.rename(dict(zip(found, expected, strict=True))))
    if different := sorted((set(expected) ^ set(found)) - contents.unnamed):
        first = table.files[0].reading.name
        raise source.error(
            f"its columns are not those of {first}: only one of the two has {listing(different)}."
        )
    return frame


def _without_empty_rows(frame: Frame, contents: Contents) -> Frame:
    if contents.reading.format not in ("csv", "xlsx"):
        return frame
    if not (first := frame.data.to_series(0)).has_nulls() and str(first.min()) >= "!":
        return frame
    empty = np.arange(len(frame.lines))
    for series in frame.data.iter_columns():
        cells = series if len(empty) == len(series) else series.gather(empty)
        empty = empty[(cells.str.strip_chars() == "").fill_null(True).to_numpy()]
        if not len(empty):
            return frame
    kept = np.ones(len(frame.lines), np.bool_)
    kept[empty] = False
    return Frame(frame.data.filter(pl.Series(kept)), frame.lines[kept])
