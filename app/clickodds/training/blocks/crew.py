"""The holders of a log, and calling them all."""

from collections.abc import Callable
from typing import Protocol, TypeVar, TypeVarTuple

from clickodds.training.blocks.holder import Holder

A = TypeVarTuple("A")
R = TypeVar("R")


class Crew(Protocol):
    def each(self, method: Callable[[Holder, *A], R], /, *arguments: *A) -> list[R]:
        """What every holder gives."""


class OneHolder:
    def __init__(self, holder: Holder) -> None:
        self._holder = holder

    def each(self, method: Callable[[Holder, *A], R], /, *arguments: *A) -> list[R]:
        return [method(self._holder, *arguments)]
