from dataclasses import dataclass

import sqlalchemy as sa

from clickodds.errors import Conflict, quote
from clickodds.settings import Settings
from clickodds.store import database
from clickodds.store.queue import Queue
from clickodds.store.registry import Registry
from clickodds.store.shelf import Shelf


@dataclass(frozen=True)
class State:
    """The open state folder."""

    engine: sa.Engine
    registry: Registry
    queue: Queue
    scratch: Shelf  # for work in progress, which is never kept

    @classmethod
    def open(cls, settings: Settings) -> "State":
        engine = database.connect(settings)
        return cls(
            engine,
            Registry(engine, settings),
            Queue(engine, settings),
            Shelf(settings.home, "scratch", lambda key: False),
        )

    def delete(self, name: str, number: int | None = None) -> None:
        """A version, or with no `number` the whole model."""
        if number is None and any(model == name for model, _ in self.queue.unfinished()):
            raise Conflict(f"Model {quote(name)} has jobs that would bring it back. Cancel them, or wait.")
        self.registry.delete(name, number)
        if number is None:
            self.queue.forget_keys(name)

    def tidy(self) -> None:
        """Apply the retention settings, and remove what dead processes left."""
        self.scratch.sweep()
        self.registry.prune()
        self.registry.shelf.sweep()
        self.queue.prune()
        self.queue.shelf.sweep(unmarked=True)

    def close(self) -> None:
        self.engine.dispose()
