"""Keeps one trainer process alive for a state folder, however many workers share it."""

import logging
import subprocess
import sys
import threading
import uuid
from contextlib import suppress

from clickodds.settings import Settings
from clickodds.store import disk
from clickodds.store.queue import Queue

logger = logging.getLogger("clickodds")

_TICK = 0.1
_PAUSE_AFTER_CRASH = 1.0


class Supervisor:
    def __init__(self, settings: Settings, queue: Queue) -> None:
        self._settings, self._queue = settings, queue
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="supervisor", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """A running job goes back in the queue."""
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        pause = _TICK
        while not self._stopping.wait(pause):
            pause = _PAUSE_AFTER_CRASH
            try:
                with disk.locked(self._settings.home / "trainer.lock", wait=False):
                    pause = _PAUSE_AFTER_CRASH if self._run_trainer() else 0
            except BlockingIOError:
                continue
            except Exception:
                logger.exception("The trainer could not be run.")

    def _run_trainer(self) -> bool:
        """Returns whether it crashed."""
        owner, record = uuid.uuid4().hex, self._settings.home / "trainer.owner"
        # We hold the lock, so the last trainer here is dead, and its job need not wait for its lease to end.
        with suppress(OSError):
            self._queue.release(record.read_text(), crashed=True)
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
        self._queue.release(owner, crashed)
        return crashed
