"""Where a table starts in its first rows, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from clickodds.datasets.numbers import GAP
from clickodds.datasets.source import Rules, Source, position_name
from clickodds.errors import quote

Rows = Sequence[Sequence[str]]

INDEX_NAME = re.compile(r"(Unnamed: 0(\.\d+)?|__index_level_\d+__)?")
# A number or a date, in any of their spellings.
_FIGURE = re.compile(r"[-+−($€£¥ ]*\.?\d[\d.,:/'’\s+TZ-]*([eE][+-]?\d+)?[\s%)€]*")
_GAP = re.compile(GAP)
_MOST_TITLE_ROWS = 30


@dataclass(frozen=True)
class Layout:
    skipped: int  # rows above the header, or above the first row of data
    header: bool
    names: list[str]  # one for each field of a row, index columns included
    index_columns: int
    unnamed: frozenset[str]


def usual_width(rows: Rows) -> tuple[int, float]:
    """The commonest number of fields, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if _filled(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(1, widths.total())


def find_layout(source: Source, rows: Rows, rules: Rules) -> Layout:
    rows, options = [[cell.strip() for cell in row] for row in rows], rules.options
    occupied = [i for i, row in enumerate(rows) if _filled(row)]
    if not occupied:
        raise source.error("the file is empty.")
    width, _ = usual_width(rows)
    rules.check_width(source, width)
    first = occupied[0]
    if options.skip_rows is None and options.header is not False:
        start = next((i for i in occupied[:_MOST_TITLE_ROWS] if not _is_title(rows[i:], width, rules)), first)
        # Rows are passed over only for a header's sake: a short first row of data must not vanish.
        first = start if options.header or _is_header(rows[start:], rules) else first
    header = _is_header(rows[first:], rules) if options.header is None else options.header
    if not header:
        return Layout(first, False, [position_name(i) for i in range(width)], 0, frozenset())
    body = [row for row in rows[first + 1 :] if len(row) == width and _filled(row)]
    cells = list(rows[first])
    while len(cells) > width and not cells[-1]:
        cells.pop()
    if len(cells) == width - 1 and body and any(row[-1] for row in body) and _all_distinct(body, 0):
        cells.insert(0, "")  # R's write.table gives its row names no header cell
    index = 0
    while (
        index < min(len(cells) - 1, width)
        and INDEX_NAME.fullmatch(cells[index])
        and _all_distinct(body, index)
    ):
        index += 1
    names = [cell or position_name(i) for i, cell in enumerate(cells[index:])]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise source.error(
            f"the header names column {quote(repeated[0])} twice. Rename one, or if it is data, "
            "give header=false."
        )
    unnamed = frozenset(name for name, cell in zip(names, cells[index:], strict=True) if not cell)
    return Layout(first, True, [f"__index_level_{i}__" for i in range(index)] + names, index, unnamed)


def _filled(row: Sequence[str]) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def _all_distinct(rows: Rows, column: int) -> bool:
    return len({row[column] for row in rows}) == len(rows) and all(row[column] for row in rows)


def _is_title(rows: Rows, width: int, rules: Rules) -> bool:
    """Whether the first row is too short or too empty to be the header, with a better one below."""
    row, below = rows[0], [row for row in rows[1:] if any(row)]
    if not below or sum(cell in rules.known_names for cell in row) > 1:
        return False
    if (
        len(row) < width - 1
        or row[0].startswith("sep=")
        or (_filled(row) == 1 < width and row[0] and len(row) == width)
    ):
        return True
    fuller = next(
        (
            i
            for i, other in enumerate(below[:_MOST_TITLE_ROWS])
            if _filled(other) > _filled(row) or len(other) == width != len(row)
        ),
        None,
    )
    return fuller is not None and len(below) > fuller + 1 and _is_header(below[fuller:], rules)


def _is_header(rows: Rows, rules: Rules) -> bool:
    first, body = rows[0], [row for row in rows[1:] if any(row)]
    # Matched from the right, since a header may lack a cell for the row names.
    columns = [
        (cell, [row[-i] for row in body if len(row) >= i and not _GAP.match(row[-i])])
        for i, cell in enumerate(reversed(first), 1)
        if not _GAP.match(cell)
    ]
    # A name that recurs below it is a value: "click" may be the label's name, or one of its classes.
    if any(
        cell in rules.known_names and cell not in below and not _FIGURE.fullmatch(cell)
        for cell, below in columns
    ):
        return True
    numeric = [
        cell
        for cell, below in columns
        if below and sum(bool(_FIGURE.fullmatch(value)) for value in below) >= 0.9 * len(below)
    ]
    fresh = [cell not in below for cell, below in columns]
    if [cell for cell, _ in reversed(columns)] == [str(i) for i in range(max(len(columns), 2))]:
        return fresh[0]  # pandas numbers the columns of a frame that has no names
    words = sum(not _FIGURE.fullmatch(cell) for cell in numeric)
    if numeric:
        # One word among figures is a stray value, unless it heads the label beside numbered columns.
        return words == len(numeric) or (words > 0 and all(fresh))
    return all(fresh) and not (all if body else any)(_FIGURE.fullmatch(cell) for cell, _ in columns)
