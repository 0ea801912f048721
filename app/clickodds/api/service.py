"""The parts that routes work with, built once for each worker."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from clickodds.errors import Conflict
from clickodds.jobs.supervisor import Supervisor
from clickodds.serving.catalog import Catalog
from clickodds.settings import Settings
from clickodds.store.state import State
from clickodds.store.token import admin_token


@dataclass(frozen=True)
class Service:
    settings: Settings
    catalog: Catalog
    admin_token: str
    writable: State | None  # None when serving one artifact

    @property
    def state(self) -> State:
        if self.writable is None:
            raise Conflict(
                "This service serves one artifact, read-only. Start it without --artifact to train."
            )
        return self.writable


@contextmanager
def running(settings: Settings) -> Iterator[Service]:
    with ExitStack() as stack:
        state = None if settings.artifact else State.open(settings)
        catalog = Catalog(settings, state.registry if state else None)
        if state is not None:
            stack.callback(state.close)
            for background in (catalog, Supervisor(settings, state.queue)):
                background.start()
                stack.callback(background.stop)
        yield Service(settings, catalog, _token(settings), state)


def _token(settings: Settings) -> str:
    try:
        return admin_token(settings)
    except OSError:
        if settings.artifact is None:
            raise
        # A read-only file system can still score. Nobody knows this token, so the admin routes are shut.
        return secrets.token_hex()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


CurrentService = Annotated[Service, Depends(_service)]
