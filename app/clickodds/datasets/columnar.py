"""Parquet and Arrow."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from clickodds import frames
from clickodds.datasets.header import INDEX_NAME
from clickodds.datasets.source import CELLS_PER_FRAME, FRAMES_PER_BLOCK, Contents, Frame, Rules, Source
from clickodds.datasets.unwrap import head
from clickodds.schemas.report import FileReading
from clickodds.threads import spans

_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def read(source: Source, rules: Rules, format: str) -> Contents:
    try:
        if format == "parquet":
            scan = pl.scan_parquet(source.path, glob=False)
        elif head(source, 6) == b"ARROW1":
            scan = pl.scan_ipc(source.path, glob=False)
        else:
            scan = pl.read_ipc_stream(source.path).lazy()
        indexed, scan = any(map(INDEX_NAME.fullmatch, scan.collect_schema())), plain(scan)
        schema = scan.collect_schema()
        rules.check_width(source, len(schema))
        rules.check_size(source, 4 * len(schema) * (rows := scan.select(pl.len()).collect().item()))
    except _FAILURES as error:
        raise _unreadable(source, format, error) from None
    reading = FileReading(name=source.name, format=format, index_column=indexed)
    return Contents(reading, _frames(source, rules, scan, format, len(schema), rows), "row", typed=True)


def plain(scan: pl.LazyFrame) -> pl.LazyFrame:
    """Flat and simply typed, without pandas' row names."""
    return frames.plain(scan.drop([name for name in scan.collect_schema() if INDEX_NAME.fullmatch(name)]))


def _frames(
    source: Source, rules: Rules, scan: pl.LazyFrame, format: str, width: int, rows: int
) -> Iterator[Frame]:
    size, height = 0.0, max(1_000, CELLS_PER_FRAME // max(1, width))
    try:
        for i, block in enumerate(
            spans(rows, height * FRAMES_PER_BLOCK if rules.turn[1] > 1 else max(1, rows))
        ):
            if not rules.wants(i):
                yield Frame(scan.clear().collect(), np.arange(0))
                continue
            row = block.start + 1
            for data in scan[block].collect_batches(chunk_size=height):
                size += data.estimated_size()
                rules.check_size(source, size)
                yield Frame(data, np.arange(row, row + len(data)))
                row += len(data)
    except _FAILURES as error:
        raise _unreadable(source, format, error) from None


def _unreadable(source: Source, format: str, error: BaseException) -> Exception:
    cause = str(error).partition("\n")[0].replace(str(source.path), source.name)
    return source.error(f"this {format} file cannot be read; it may be cut short or damaged ({cause[:200]}).")
