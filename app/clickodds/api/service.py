"""The parts that routes work with, built once for each worker."""

import logging
import multiprocessing
import os
import secrets
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import contextmanager_in_threadpool
from starlette.types import Scope

from clickodds.errors import Conflict
from clickodds.jobs.supervisor import Supervisor
from clickodds.serving.catalog import Catalog
from clickodds.serving.ledger import Ledger
from clickodds.serving.meter import Meter
from clickodds.settings import Settings
from clickodds.store import disk
from clickodds.store.state import State
from clickodds.store.token import admin_token

NOTED = "clickodds.noted"

_logger = logging.getLogger("clickodds")


@dataclass(frozen=True)
class Service:
    settings: Settings
    catalog: Catalog
    meter: Meter
    ledger: Ledger
    admin_token: str
    writable: State | None  # None when serving one artifact

    @property
    def state(self) -> State:
        if self.writable is None:
            raise Conflict(
                "This service serves one artifact, read-only. Start it without --artifact to train."
            )
        return self.writable

    def note(
        self, scope: Scope, route: str, model: str, status: int, seconds: float, log: bool = False
    ) -> None:
        """Count a request. `route` is a template: a path or a query could hold anything."""
        self.meter.answered(route, model, status, seconds)
        scope[NOTED] = True
        if log or self.settings.access_log:
            about = {
                "method": scope["method"],
                "route": route,
                "status": status,
                "seconds": round(seconds, 6),
            }
            _logger.info("A request was answered.", extra=about | ({"model": model} if model else {}))

    def reception(self, for_job: bool = False) -> AbstractAsyncContextManager[Path]:
        """A folder to receive uploads in. It is removed afterwards, unless a job has taken it."""
        if self.writable is None:
            return contextmanager_in_threadpool(_temporary())
        return contextmanager_in_threadpool(
            (self.writable.queue.shelf if for_job else self.writable.scratch).new()
        )


@contextmanager
def _temporary() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def running(settings: Settings) -> Iterator[Service]:
    with ExitStack() as stack:
        state = None if settings.artifact else State.open(settings)
        meter = Meter(settings.drift_window_seconds)
        catalog = Catalog(settings, state.registry if state else None, meter)
        ledger = _started_ledger(settings, meter, catalog)
        stack.callback(ledger.stop)
        if state is not None:
            stack.callback(state.close)
            for background in (catalog, Supervisor(settings, state)):
                background.start()
                stack.callback(background.stop)
        _stop_with_parent()
        yield Service(settings, catalog, meter, ledger, _token(settings), state)


def _started_ledger(settings: Settings, meter: Meter, catalog: Catalog) -> Ledger:
    name = f"traffic/{catalog.fixed.version.identity}" if settings.artifact else "traffic"
    try:
        (ledger := Ledger(meter, disk.folder(settings.home, name))).start()
    except OSError:
        if settings.artifact is None:
            raise
        (ledger := Ledger(meter, None)).start()
    return ledger


def _token(settings: Settings) -> str:
    try:
        return admin_token(settings)
    except OSError:
        if settings.artifact is None:
            raise
        # A read-only file system can still score. Nobody knows this token, so the admin routes are shut.
        return secrets.token_hex()


def _stop_with_parent() -> None:
    """uvicorn's workers would outlive a parent that is killed, and keep its port."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, name="parent", daemon=True).start()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


CurrentService = Annotated[Service, Depends(_service)]
