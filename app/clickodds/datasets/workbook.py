"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError

from clickodds.datasets.header import Layout, find_layout
from clickodds.datasets.numbers import decimal_mark
from clickodds.datasets.source import CELLS_PER_FRAME, Contents, Frame, Rules, Source
from clickodds.errors import quote, suggestion
from clickodds.schemas.report import FileReading
from clickodds.spelling import spelled
from clickodds.threads import spans

_SAMPLE_ROWS = 300
_BYTES_PER_CELL = 100
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s(?:[^>]*\s)?r=["\']([A-Za-z]{1,3})(\d{1,9})["\'][^>/]*>')


def read(source: Source, rules: Rules) -> Contents:
    options = rules.options
    try:
        _check_size(source, rules)
        with source.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if options.sheet is not None and options.sheet not in book.sheet_names:
                raise source.error(
                    f"there is no sheet {quote(options.sheet)}. {suggestion(options.sheet, book.sheet_names)}"
                )
            sheets = (
                book.get_sheet_by_name(name, load_merged_cells=False)
                for name in book.sheet_names
                if options.sheet in (None, name)
            )
            sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
            cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except (CalamineError, zipfile.BadZipFile, ValueError) as error:
        raise source.error(
            f"this is not a readable xlsx workbook ({error}). If it is a zip archive, unpack it."
        ) from None
    above, left = options.skip_rows or 0, (sheet.start or (0, 0))[1]
    typed = [cell for row in cells[: above + _SAMPLE_ROWS] for cell in row if isinstance(cell, str)]
    rows = [[_text(cell) for cell in row[left:]] for row in cells[above:]]
    layout = find_layout(source, rows[:_SAMPLE_ROWS], rules)
    reading = FileReading(
        name=source.name,
        format="xlsx",
        header=layout.header,
        skip_rows=above + layout.skipped,
        decimal=options.decimal or ("." if decimal_mark(typed) == "." else None),
        sheet=sheet.name,
        index_column=layout.index_columns > 0,
    )
    start = layout.skipped + layout.header
    return Contents(reading, _frames(rows[start:], layout, above + start + 1), "row", unnamed=layout.unnamed)


def _check_size(source: Source, rules: Rules) -> None:
    """A sheet is held whole, as a rectangle: one far-off cell can make a tiny file huge."""
    with zipfile.ZipFile(source.path) as archive:
        rules.check_size(source, 4 * sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            width = height = 0
            with archive.open(name) as member:
                text = b""
                while block := member.read(1 << 20):
                    text = text[-1000:] + block
                    if cells := _FILLED_CELL.findall(text):
                        letters, rows = map(set, zip(*cells, strict=True))
                        width, height = (
                            max(width, *map(_column_number, letters)),
                            max(height, *map(int, rows)),
                        )
            rules.check_size(source, _BYTES_PER_CELL * width * height)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * int(26**i) for i, letter in enumerate(reversed(letters.upper())))


def _text(cell: object) -> str:
    return cell.value if isinstance(cell, CellError) else spelled(cell)


def _frames(rows: list[list[str]], layout: Layout, first: int) -> Iterator[Frame]:
    for span in spans(len(rows), max(1, CELLS_PER_FRAME // len(layout.names))):
        data = pl.DataFrame(rows[span], schema=dict.fromkeys(layout.names, pl.String), orient="row")
        yield Frame(
            data.drop(layout.names[: layout.index_columns]), np.arange(first + span.start, first + span.stop)
        )
