"""CSV, TSV and their kin, with every cell as text.

Polars reads each stretch of the file in which a line is a whole row. It pads short rows silently
and knows no line numbers, so any other stretch goes through the `csv` module.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import polars as pl

from clickodds.datasets.header import Layout, find_layout, usual_width
from clickodds.datasets.numbers import decimal_mark
from clickodds.datasets.source import FRAMES_PER_BLOCK, Contents, Frame, Rules, Source
from clickodds.schemas.report import FileReading

if TYPE_CHECKING:
    from _csv import Reader

_STRETCH = 8 << 20
_LONGEST_LINE = 16 << 20
_SAMPLE_ROWS = 300
_SAMPLE_BYTES = 1 << 20
# On a tie the earlier wins: decimal commas can be as regular as the separator itself.
_SEPARATORS = "\t;,|"

csv.field_size_limit(_LONGEST_LINE)


def read(source: Source, rules: Rules) -> Contents:
    options = rules.options
    with source.path.open("rb") as file:
        above = sum(map(len, islice(lines(source, file), options.skip_rows or 0)))
        sample = _whole_lines(source, file, _SAMPLE_BYTES).split(b"\n")[:_SAMPLE_ROWS]
    if any(b"\0" in line for line in sample[:5]):
        raise source.error(
            "it holds NUL bytes, so it is not text. Nor is it Parquet, Arrow or xlsx, "
            "plain or in gzip or zstd."
        )
    texts = [line.decode(errors="replace") + "\n" for line in sample]
    separator = options.separator or _find_separator(texts)
    records = _loose_records(texts, separator)
    layout = find_layout(source, [row for row, _ in records], rules)
    skipped, start = (
        [0, *(end for _, end in records)][layout.skipped + header] for header in (0, layout.header)
    )
    reading = FileReading(
        name=source.name,
        format="csv",
        separator=separator,
        header=layout.header,
        skip_rows=(options.skip_rows or 0) + skipped,
        decimal=options.decimal or decimal_mark(cell for row, end in records if end > start for cell in row),
        index_column=layout.index_columns > 0,
    )
    for number, line in enumerate(sample[:start], 1):
        _decode(source, line, number)
    offset = above + sum(len(line) + 1 for line in sample[:start])
    frames = _frames(source, rules, layout, separator, offset, (options.skip_rows or 0) + start + 1)
    return Contents(reading, frames, unnamed=layout.unnamed)


def lines(source: Source, file: BinaryIO) -> Iterator[bytes]:
    while line := file.readline(_LONGEST_LINE + 1):
        if len(line) > _LONGEST_LINE:
            raise source.error(f"a line is longer than the limit of {_LONGEST_LINE >> 20} MiB.")
        yield line


def _whole_lines(source: Source, file: BinaryIO, size: int) -> bytes:
    return file.read(size) + next(lines(source, file), b"")


def _decode(source: Source, line: bytes, number: int) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        raise source.error(
            "this line is not UTF-8, as the rest is. Give the file's `encoding`.", number
        ) from None


def _reader(texts: Iterable[str], separator: str, strict: bool = False) -> "Reader":
    if separator == " ":
        texts = (text.strip() + "\n" for text in texts)
    return csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=strict)


def _loose_records(texts: list[str], separator: str) -> list[tuple[list[str], int]]:
    """The rows of a sample, each with the number of lines up to its end."""
    reader = _reader((text.rstrip("\r\n").replace("\r", " ") + "\n" for text in texts), separator)
    return [(row, reader.line_num) for row in reader]


def _find_separator(texts: list[str]) -> str:
    def regularity(separator: str) -> float:
        width, share = usual_width([row for row, _ in _loose_records(texts, separator)])
        return share if width > 1 else 0.0

    best = max(_SEPARATORS, key=regularity)
    return best if regularity(best) else " " if regularity(" ") == 1 else ","


def _frames(
    source: Source, rules: Rules, layout: Layout, separator: str, offset: int, line: int
) -> Iterator[Frame]:
    # Even a file with no rows shows its columns.
    nothing = Frame(
        pl.DataFrame(schema=dict.fromkeys(layout.names[layout.index_columns :], pl.String)), np.arange(0)
    )
    yield nothing
    with source.path.open("rb") as file:
        file.seek(offset)
        for i, stretch in enumerate(iter(lambda: _whole_lines(source, file, _STRETCH), b"")):
            # Past a quote, only parsing tells where the next row starts.
            if not (wanted := rules.wants(i // FRAMES_PER_BLOCK)) and b'"' not in stretch:
                line += int(np.count_nonzero(np.frombuffer(stretch, np.uint8) == ord("\n")))
                yield nothing
                continue
            data = _regular(stretch, layout.names, separator)
            if data is not None:
                numbers, line = np.arange(line, line + len(data)), line + len(data)
            else:
                (data, numbers), line = _irregular(source, stretch, file, layout.names, separator, line)
            yield Frame(data.drop(layout.names[: layout.index_columns]), numbers) if wanted else nothing


def _regular(stretch: bytes, names: list[str], separator: str) -> pl.DataFrame | None:
    quoted = b'"' in stretch
    padded_quote = (
        quoted and b' "' in stretch and re.search(rb'(?m)(^|%b) +"' % re.escape(separator.encode()), stretch)
    )
    if padded_quote or separator == " ":
        return None
    try:
        schema = dict.fromkeys(names, pl.String)
        data = pl.read_csv(
            stretch, has_header=False, schema=schema, separator=separator, quote_char='"' if quoted else None
        )
    except pl.exceptions.PolarsError:
        return None
    raw = np.frombuffer(stretch, np.uint8)
    if quoted and np.count_nonzero(raw[:-1] == ord("\n")) + 1 != len(data):
        return None
    if data[names[-1]].has_nulls():
        inside = (
            data.select(pl.sum_horizontal(pl.all().str.count_matches(separator, literal=True).sum())).item()
            if quoted
            else 0
        )
        if np.count_nonzero(raw == ord(separator)) - inside != len(data) * (len(names) - 1):
            return None
    return data


def _irregular(
    source: Source, stretch: bytes, file: BinaryIO, names: list[str], separator: str, line: int
) -> tuple[Frame, int]:
    """Read the stretch, and on into `file` if it ends inside quotes. Also returns the next line's number."""
    rows, numbers, end, record = [], [], line + stretch.count(b"\n", 0, -1) + 1, []

    def texts(first: int) -> Iterator[str]:
        for number, raw in enumerate(chain(io.BytesIO(stretch), lines(source, file)), first):
            record.append(_decode(source, raw, number))
            yield record[-1]

    reader = _reader(texts(line), separator)
    while line < end:
        try:
            row = next(reader)
            if len(record) > 1:
                # Leniently read, a quote that never closes would swallow the rows after it.
                next(_reader(record, separator, strict=True))
        except csv.Error as error:
            raise source.error(
                f"this row has a broken quote or line end ({str(error).split(' - ')[0]}).", line
            ) from None
        if any(map(str.strip, row)):
            if len(row) < len(names) or any(map(str.strip, row[len(names) :])):
                raise source.error(
                    f"expected {len(names)} fields separated by {separator!r}, found {len(row)}. "
                    "Mend the row, or give `separator` or `skip_rows`.",
                    line,
                )
            rows.append(row[: len(names)])
            numbers.append(line)
        line += len(record)
        record.clear()
    data = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    return Frame(data, np.array(numbers, np.int64)), line
