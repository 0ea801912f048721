"""Dates and times, as seconds since 1970. One with a zone is taken in UTC; one without, as written."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import product

_EPOCH = datetime(1970, 1, 1)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_DATES = (
    *(order.replace("/", mark) for order in ("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y") for mark in "/-."),
    *("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%Y年%m月%d日"),
    *(
        date.replace("%b", month)
        for date in ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y")
        for month in ("%b", "%B")
    ),
    *("%b %d %Y", "%a, %d %b %Y", "%d/%b/%Y", "%A, %B %d, %Y"),
)
_CLOCKS = (
    *("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", ", %H:%M:%S", ", %I:%M:%S %p"),
    *(" %H:%M:%S %z", ":%H:%M:%S %z", " %H:%M:%S GMT"),
)
_DATE_LIKE = re.compile(
    r"\d{1,4}[-/.年]\d\d?[-/.月]\d|\d\d?[-/ ][A-Za-z]{3,9}[-/ ]\d\d|[A-Za-z]{3,9} \d\d?,? \d{4}"
)


def to_seconds(text: str, time_format: str | None) -> float:
    """Read ISO 8601, or else `time_format`. Raises ValueError if the text is neither."""
    text = text.strip()
    try:
        if not _ISO.match(text):
            raise ValueError("It is not an ISO 8601 date.")
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        if time_format is None:
            raise
        moment = _parse(text, time_format)
    return (moment - (_EPOCH.replace(tzinfo=UTC) if moment.tzinfo else _EPOCH)).total_seconds()


def _parse(text: str, time_format: str) -> datetime:
    # Spreadsheets drop the seconds, or the whole clock, where they are zero.
    for candidate in _spellings(time_format):
        try:
            moment = datetime.strptime(text, candidate)
        except (ValueError, re.error):
            continue
        # strptime lets fields drop their leading zeros, which would make a date of nearly any number.
        if not text.isdigit() or text == moment.strftime(candidate):
            return moment
    raise ValueError(f"It does not match {time_format}.")


@lru_cache(maxsize=256)
def _spellings(time_format: str) -> tuple[str, ...]:
    date = next((date for date in _DATES if time_format.startswith(date)), None)
    return (time_format, *(date + clock for clock in _CLOCKS)) if date else (time_format,)


def fits(text: str, time_format: str | None) -> bool:
    try:
        to_seconds(text, time_format)
    except ValueError:
        return False
    return True


def candidate_formats(texts: Sequence[str]) -> list[str | None]:
    """The usual spellings under which the first date-like text is a date. None stands for ISO 8601."""
    text = next((text.strip() for text in texts if _DATE_LIKE.search(text)), None)
    if text is None:
        return []
    if fits(text, None):
        return [None]
    found: list[str | None] = []
    for date, clock in product(_DATES, _CLOCKS):
        try:
            datetime.strptime(text, date + clock)
        except ValueError:
            continue
        found.append(date + clock)
    return found
