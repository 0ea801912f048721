"""A service's background work: keeping a trainer process alive, and tidying the state folder."""

import logging
import subprocess
import sys
import threading
import uuid
from contextlib import suppress
from itertools import count
from pathlib import Path

from clickodds.settings import Settings
from clickodds.store import disk
from clickodds.store.state import State
from clickodds.store.trouble import log_failure

logger = logging.getLogger("clickodds")

_TICK = 0.1
_PAUSE_AFTER_CRASH = 1.0
_TIDY_EVERY = 10


class Supervisor:
    """The workers of a service share one trainer. A `separate` supervisor has its own."""

    def __init__(self, settings: Settings, state: State, separate: bool = False) -> None:
        self._settings, self._state, self._separate = settings, state, separate
        self._stopping = threading.Event()
        chores = [self._tidy, self._keep_trainer] if settings.trainer or separate else [self._tidy]
        self._threads = [threading.Thread(target=chore, name="supervisor", daemon=True) for chore in chores]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """A running job goes back in the queue."""
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _tidy(self) -> None:
        pause = _TICK
        while not self._stopping.wait(pause):
            pause = _TIDY_EVERY
            try:
                self._state.tidy()
            except Exception as error:
                log_failure("The state folder could not be tidied.", error)

    def _keep_trainer(self) -> None:
        pause = _TICK
        while not self._stopping.wait(pause):
            pause = _PAUSE_AFTER_CRASH
            try:
                for place in count(1) if self._separate else [0]:
                    lock = disk.folder(self._settings.home, "trainers") / f"{place}.lock"
                    with suppress(BlockingIOError), disk.locked(lock, wait=False):
                        pause = _PAUSE_AFTER_CRASH if self._run_trainer(lock.with_suffix(".owner")) else 0
                        break
            except Exception as error:
                log_failure("The trainer could not be run.", error)

    def _run_trainer(self, record: Path) -> bool:
        """Returns whether it crashed."""
        owner, queue = uuid.uuid4().hex, self._state.queue
        # We hold the lock, so the last trainer here is dead, and its job need not wait for its lease to end.
        with suppress(OSError):
            queue.release(record.read_text(), crashed=True)
        with suppress(OSError):
            record.write_text(owner)
        # Its own process group keeps Ctrl-C from it. It exits when its input closes, as when we are killed.
        command = [sys.executable, "-P", "-m", "clickodds.jobs.trainer", owner]
        with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0, bufsize=0) as trainer:
            assert trainer.stdin is not None
            trainer.stdin.write(
                self._settings.model_dump_json(exclude={"token", "scoring_token"}).encode() + b"\n"
            )
            while trainer.poll() is None and not self._stopping.wait(_TICK):
                pass
            crashed = bool(trainer.returncode) and not self._stopping.is_set()
            trainer.kill()
        if crashed:
            logger.error("The trainer died, and will be started again.", extra={"code": trainer.returncode})
        queue.release(owner, crashed)
        self._state.tidy()
        return crashed
