"""A file to read, and what every format's reader is given and gives back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from clickodds.errors import DataError, TooLarge
from clickodds.kernels import Ints
from clickodds.schemas.options import ReadOptions
from clickodds.schemas.report import FileReading
from clickodds.settings import Settings

CELLS_PER_FRAME = 1_500_000
FRAMES_PER_BLOCK = 10
_USUAL_COLUMNS = 100
# The column of the labels that a JSON document lists beside its rows, until they are given a name.
LABELS_APART = "__labels__"


class Source(NamedTuple):
    path: Path
    name: str  # for messages only
    url: str | None = None  # where to fetch it from, in place of the path

    def error(self, problem: str, line: int | None = None) -> DataError:
        return DataError(f"{self.name}{'' if line is None else f', line {line}'}: {problem}")


@dataclass(frozen=True)
class Rules:
    options: ReadOptions
    settings: Settings
    known_names: Sequence[str] = ()  # a first row that holds any of these is a header
    streaming: bool = False  # nothing is held whole, so size is no limit
    scratch: Path | None = None  # where inflated copies go; default: the system's temporary folder
    turn: tuple[int, int] = (0, 1)  # of every n blocks of a file, only the kth is wanted

    def wants(self, block: int) -> bool:
        return block % self.turn[1] == self.turn[0]

    def most_rows(self, width: int) -> int:
        """That are held in memory. A longer log is sampled."""
        return self.settings.sample_rows * _USUAL_COLUMNS // max(width, _USUAL_COLUMNS)

    def check_size(self, source: Source, size: float) -> None:
        if size > self.settings.max_inflated_size and not self.streaming:
            raise TooLarge(
                f"{source.name} inflates past the limit of {self.settings.limit('max_inflated_size')}."
            )

    def check_width(self, source: Source, width: int) -> None:
        if width > self.settings.max_columns:
            raise TooLarge(
                f"{source.name} has more columns than the limit of {self.settings.limit('max_columns')}."
            )


class Frame(NamedTuple):
    """Some rows of a file, and the line or row number of each."""

    data: pl.DataFrame
    lines: Ints


@dataclass(frozen=True)
class Contents:
    reading: FileReading
    frames: Iterator[Frame]
    unit: str = "line"
    typed: bool = False  # whether the format tells text from numbers
    unnamed: frozenset[str] = frozenset()  # columns under a blank header cell


def position_name(index: int) -> str:
    return f"column_{index + 1}"
