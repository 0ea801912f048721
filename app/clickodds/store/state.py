from dataclasses import dataclass

import sqlalchemy as sa

from clickodds.settings import Settings
from clickodds.store import database
from clickodds.store.queue import Queue
from clickodds.store.registry import Registry


@dataclass(frozen=True)
class State:
    """The open state folder."""

    engine: sa.Engine
    registry: Registry
    queue: Queue

    @classmethod
    def open(cls, settings: Settings) -> "State":
        engine = database.connect(settings.home)
        return cls(engine, Registry(engine, settings.home), Queue(engine, settings))

    def close(self) -> None:
        self.engine.dispose()
