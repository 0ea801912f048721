"""Run one claimed job to its end."""

import logging
import threading
from collections import deque
from collections.abc import Callable

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from clickodds.datasets.source import Source
from clickodds.errors import ClickoddsError
from clickodds.schemas.option_text import validated
from clickodds.schemas.options import TrainOptions
from clickodds.settings import Settings
from clickodds.store.queue import Claim
from clickodds.store.state import State
from clickodds.training.monitor import Monitor
from clickodds.training.pipeline import train

logger = logging.getLogger("clickodds")

_HEARTBEAT = 0.25
_LOG_LINES = 2_000


class _Progress:
    def __init__(self) -> None:
        self.stage, self.share = "reading", 0.0
        self.log: deque[str] = deque(maxlen=_LOG_LINES)

    def advance(self, stage: str, share: float) -> None:
        self.stage, self.share = stage, max(self.share, round(share, 3))


def run(claim: Claim, state: State, settings: Settings, abandon: Callable[[], None]) -> None:
    """`abandon` is called if the job is cancelled. A compiled solver cannot be interrupted, so it exits."""
    progress, fitted = _Progress(), threading.Event()

    def beat() -> None:
        while not fitted.wait(_HEARTBEAT):
            try:
                if (
                    not state.queue.renew(claim, progress.stage, progress.share, list(progress.log))
                    and progress.stage != "saving"
                ):
                    abandon()
            except SQLAlchemyError:
                logger.exception("The lease of job %s could not be renewed.", claim.id)

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    error = None
    try:
        _train(claim, state, settings, progress)
    except ClickoddsError as refusal:
        error = str(refusal)
    except MemoryError:
        error = "The trainer ran out of memory. Send less data, or give it more memory."
    except OSError as failure:
        error = f"The state folder could not be read or written: {failure.strerror or failure}."
    except Exception as bug:
        logger.exception("Job %s failed.", claim.id)
        error = f"Training failed unexpectedly ({type(bug).__name__}). The service's log has the traceback."
    fitted.set()
    heart.join()
    if error is not None:
        state.queue.fail(claim, error, list(progress.log))


def _train(claim: Claim, state: State, settings: Settings, progress: _Progress) -> None:
    options = validated(TrainOptions, claim.options)
    live = state.registry.live(options.model) if options.inherit else None
    sources, monitor = [Source(*file) for file in claim.files], Monitor(progress.advance, progress.log.append)
    trained, verdict = train(sources, options, live, settings, monitor, claim.folder)

    def succeed(connection: Connection, number: int) -> None:
        state.queue.succeed(connection, claim, number, verdict, trained.record.report, list(progress.log))

    state.registry.publish(options.model, trained, verdict, succeed)
    state.queue.discard_files(claim.id)
