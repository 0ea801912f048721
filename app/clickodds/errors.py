"""Errors whose text is meant for the user: what is wrong, where, and what to do."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import TypedDict


class ClickoddsError(Exception):
    """Base of every error that is shown to the user as it stands."""


class DataError(ClickoddsError):
    """The data cannot be read, or cannot be learned from."""


class NoRows(DataError):
    """No row has both a label and any weight."""


class ArtifactError(ClickoddsError):
    """A stored model is damaged, or comes from a later release."""


class ConversionError(ClickoddsError):
    """A scikit-learn model has a part that cannot be converted."""


class NotFound(ClickoddsError):
    """No such model, version, job or plot."""


class Conflict(ClickoddsError):
    """The action makes no sense in the present state."""


class Unauthorized(ClickoddsError):
    """The token is missing or wrong."""


class TooLarge(ClickoddsError):
    """The input is past a size limit."""


class Busy(ClickoddsError):
    """The job queue is full."""


class Unavailable(ClickoddsError):
    """The service cannot do this now, through no fault of the request."""


class DiskFull(Unavailable):
    """The state folder has no room."""


class Outage(Unavailable):
    """The database or the storage is out of reach. A job waits for it."""


class Fault(TypedDict):
    loc: Sequence[str | int]
    msg: str
    type: str


class InvalidInput(ClickoddsError):
    """A request or an option is wrong, at the places that `faults` give."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__(faults)
        self.faults = faults

    @classmethod
    def at(cls, *loc: str | int, msg: str, type: str = "value_error") -> "InvalidInput":
        return cls([Fault(loc=loc, msg=msg, type=type)])

    def __str__(self) -> str:
        return " ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in self.faults)


@contextmanager
def needs_extra(name: str) -> Iterator[None]:
    """Around the import of an optional dependency."""
    try:
        yield
    except ImportError as error:
        raise Unavailable(f"This needs {error.name}. In a clone, run: pip install '.[{name}]'") from None


def quote(value: object) -> str:
    """A user's value as it appears in a message: quoted, and cut short."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def listing(values: Iterable[object], limit: int = 12) -> str:
    items = list(values)
    shown = ", ".join(map(quote, items[:limit]))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name[:100].casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggestion(name: str, known: Sequence[str]) -> str:
    """A sentence that points from an unknown name to the known ones."""
    match = nearest(name, known)
    if match is not None:
        return f"Did you mean {quote(match)}?"
    return f"The known names are {listing(known)}." if known else "There are none yet."
