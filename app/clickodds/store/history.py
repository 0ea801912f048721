"""What has happened to a model. Its standing promotions are the stack that rollbacks unwind."""

import time

import sqlalchemy as sa

from clickodds.schemas.models import Action, Event
from clickodds.store.database import events


def record(connection: sa.Connection, name: str, action: Action, number: int, reason: str) -> None:
    values = {"model": name, "action": action, "version": number, "reason": reason}
    connection.execute(events.insert().values(**values, at=time.time(), standing=action == "promoted"))


def recent(connection: sa.Connection, name: str, limit: int, offset: int) -> list[Event]:
    query = sa.select(events).where(events.c.model == name).order_by(events.c.id.desc())
    return [
        Event.model_validate(row, from_attributes=True)
        for row in connection.execute(query.limit(limit).offset(offset))
    ]


def stack(connection: sa.Connection, name: str) -> list[int]:
    """The live version, then the one that a rollback gives, and the others that have been live."""
    standing = sa.select(events.c.version).where(events.c.model == name, events.c.standing)
    return list(dict.fromkeys(connection.scalars(standing.order_by(events.c.id.desc()))))


def unwind(connection: sa.Connection, name: str, number: int) -> None:
    """Undo the promotions since this version's last."""
    standing = (events.c.model == name, events.c.standing)
    last = connection.scalar(sa.select(sa.func.max(events.c.id)).where(*standing, events.c.version == number))
    connection.execute(events.update().where(*standing, events.c.id > last).values(standing=False))


def forget(connection: sa.Connection, name: str, number: int) -> None:
    connection.execute(
        events.update().where(events.c.model == name, events.c.version == number).values(standing=False)
    )
