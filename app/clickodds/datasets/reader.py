"""Read files into tables: one for all of them, one for each block, or one for each frame."""

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing

import numpy as np
import polars as pl

from clickodds.datasets.columnar import plain
from clickodds.datasets.formats import open_source
from clickodds.datasets.source import CELLS_PER_FRAME, FRAMES_PER_BLOCK, Contents, Frame, Rules, Source
from clickodds.datasets.table import Table
from clickodds.datasets.table_builder import TableBuilder
from clickodds.errors import DataError
from clickodds.schemas.report import FileReading
from clickodds.threads import ahead


def read_table(sources: Sequence[Source], rules: Rules) -> Table:
    """Several files must have the same columns, in any order."""
    for table in read_tables(list(enumerate(sources)), rules, math.inf):
        return table
    raise no_rows(sources)


def no_rows(sources: Sequence[Source]) -> DataError:
    return sources[0].error(
        f"there are no rows of data{', here or in the other files' * (len(sources) > 1)}."
    )


def read_tables(
    sources: Sequence[tuple[int, Source]], rules: Rules, first_rows: float | None = None
) -> Generator[Table, None, None]:
    """The first table is all of the files, unless it has more than `first_rows`; by default, than a sample.

    Each later one is a block: an unbroken run of one file's rows.
    """
    table, whole = TableBuilder(), first_rows != 0
    for index, source in sources:
        with open_source(source, rules) as contents, closing(_read_ahead(contents)) as frames:
            for frame in frames:
                table.add(frame, contents)
                rules.check_width(source, len(table.columns))
                rules.check_size(source, 4 * table.rows * len(table.columns))
                if whole:
                    full = table.rows > (first_rows or rules.most_rows(len(table.columns)))
                else:
                    # An empty frame stands for rows that are another holder's.
                    full = (
                        not len(frame.lines)
                        or table.rows * len(table.columns) >= FRAMES_PER_BLOCK * CELLS_PER_FRAME
                    )
                if full and table.rows:
                    table.end_file(contents, index)
                    yield table.finish()
                    table, whole = TableBuilder(), False
            table.end_file(contents, index)
        if not whole:
            if table.rows:
                yield table.finish()
            table = TableBuilder()
    if table.rows:
        yield table.finish()


def stream_tables(source: Source, rules: Rules) -> Iterator[Table]:
    with open_source(source, rules) as contents, closing(_read_ahead(contents)) as frames:
        yield from (_table(frame, contents) for frame in frames if len(frame.lines))


def table_of(data: pl.DataFrame) -> Table:
    """Read as if from a Parquet file."""
    contents = Contents(FileReading(name="The frame", format="arrow"), iter(()), "row", typed=True)
    return _table(Frame(plain(data.lazy()).collect(), np.arange(len(data))), contents)


def joined(tables: Iterable[Table]) -> Table:
    """As if their rows had been read in one go."""
    whole = TableBuilder()
    for table in tables:
        whole.extend(table)
    return whole.finish()


def _table(frame: Frame, contents: Contents) -> Table:
    table = TableBuilder()
    table.add(frame, contents)
    table.end_file(contents, 0)
    return table.finish()


def _read_ahead(contents: Contents) -> Generator[Frame, None, None]:
    return ahead(_without_empty_rows(frame, contents) for frame in contents.frames)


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
