"""Run one claimed job to its end."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from clickodds.datasets.source import Source
from clickodds.errors import ClickoddsError, Outage
from clickodds.jobs.inputs import with_sources
from clickodds.jobs.publishing import publish
from clickodds.model.version import Trained
from clickodds.schemas.base import DEFAULT_MODEL
from clickodds.schemas.jobs import Verdict
from clickodds.schemas.models import Published
from clickodds.schemas.option_text import validated
from clickodds.schemas.options import TrainOptions
from clickodds.settings import Settings
from clickodds.store.queue import Claim
from clickodds.store.state import State
from clickodds.store.trouble import trouble
from clickodds.training.monitor import Monitor
from clickodds.training.pipeline import train

logger = logging.getLogger("clickodds")

_HEARTBEAT = 0.25
_LOG_LINES = 2_000


class _Progress:
    def __init__(self) -> None:
        self.stage, self.share = "reading", 0.0
        self.log: deque[str] = deque(maxlen=_LOG_LINES)
        self.news = threading.Event()

    def advance(self, stage: str, share: float) -> None:
        before, self.stage, self.share = self.stage, stage, max(self.share, round(share, 3))
        if stage != before:
            self.news.set()


def run(claim: Claim, state: State, settings: Settings, abandon: Callable[[], None]) -> None:
    """`abandon` is called if the job is cancelled. A compiled solver cannot be interrupted, so it exits."""
    progress, fitted = _Progress(), threading.Event()

    def beat() -> None:
        while not fitted.is_set():
            try:
                if (
                    not state.queue.renew(claim, progress.stage, progress.share, list(progress.log))
                    and progress.stage != "saving"
                ):
                    abandon()
            except SQLAlchemyError:
                logger.warning("A job's lease could not be renewed.", extra={"job": claim.id})
            progress.news.wait(_HEARTBEAT)
            progress.news.clear()

    heart, started = threading.Thread(target=beat, daemon=True), time.monotonic()
    heart.start()
    about, error = {"job": claim.id, "model": claim.options.get("model", DEFAULT_MODEL)}, None
    logger.info("A job started.", extra=about)
    try:
        about |= _train(claim, state, settings, progress).model_dump(exclude={"reason"})
    except MemoryError:
        error = "The trainer ran out of memory. Send less data, or give it more memory."
    except Exception as failure:
        if isinstance(known := trouble(failure) or failure, Outage):
            raise  # the job is put back, and runs again
        if isinstance(known, ClickoddsError):
            error = str(known)
        else:
            logger.exception("A job met a bug.", extra=about)
            error = (
                f"Training failed unexpectedly ({type(failure).__name__}). "
                "The service's log has the traceback."
            )
    finally:
        fitted.set()
        progress.news.set()
        heart.join()
    if error is not None:
        state.queue.fail(claim, error, list(progress.log))
    # The error itself may quote the data, so it stays on the job.
    about["seconds"] = round(time.monotonic() - started, 3)
    if error is None:
        logger.info("A job succeeded.", extra=about)
    else:
        logger.warning("A job failed.", extra=about)


def _train(claim: Claim, state: State, settings: Settings, progress: _Progress) -> Published:
    options, shelf = validated(TrainOptions, claim.options), state.queue.shelf
    uploads = [
        Source(shelf.path(claim.id) / stored, name, shelf.url(claim.id, stored))
        for stored, name in claim.files
    ]
    sources = with_sources(uploads, options, settings)
    monitor = Monitor(progress.advance, progress.log.append)

    def succeed(connection: Connection, number: int, trained: Trained, verdict: Verdict) -> None:
        monitor.advance("saving")  # from here, a job that is no longer held may just have succeeded
        state.queue.succeed(connection, claim, number, verdict, trained.record.report, list(progress.log))

    with state.scratch.new() as folder:
        make = partial(train, sources, options, settings=settings, monitor=monitor, scratch=folder)
        _, published = publish(state.registry, options, make, also=succeed)
    shelf.settle(claim.id)
    return published
