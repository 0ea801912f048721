"""The holders of a log, and calling them all."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from clickodds.training.blocks.holder import Holder

P = ParamSpec("P")
R = TypeVar("R")


class Crew(Protocol):
    def each(
        self, method: Callable[Concatenate[Holder, P], R], /, *arguments: P.args, **options: P.kwargs
    ) -> list[R]:
        """What every holder gives."""


class OneHolder:
    def __init__(self, holder: Holder) -> None:
        self._holder = holder

    def each(
        self, method: Callable[Concatenate[Holder, P], R], /, *arguments: P.args, **options: P.kwargs
    ) -> list[R]:
        return [method(self._holder, *arguments, **options)]
