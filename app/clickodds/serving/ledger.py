"""Shares each worker's totals with the others, through one file each."""

import logging
import threading
import time
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from clickodds.serving.meter import Meter
from clickodds.serving.totals import Totals
from clickodds.store import disk

logger = logging.getLogger("clickodds")

_INTERVAL = 0.5


class Ledger:
    """With no `folder`, as on a read-only file system, a worker knows only its own totals."""

    def __init__(self, meter: Meter, folder: Path | None) -> None:
        self._meter, self._folder = meter, folder
        self._own, self._file = Totals(), Path()
        self._lock, self._stopping, self._held = threading.Lock(), threading.Event(), ExitStack()
        self._thread = threading.Thread(target=self._run, name="ledger", daemon=True)

    def start(self) -> None:
        if self._folder is not None:
            with disk.locked(self._folder / "start"):
                self._take_a_file(self._folder)
        self._thread.start()

    def _take_a_file(self, folder: Path) -> None:
        """A dead worker's file is taken over, so that no counter falls. A new service starts from zero."""
        taken = set()
        for path in folder.glob("*.lock"):
            try:
                with disk.locked(path, wait=False):
                    pass
            except BlockingIOError:
                taken.add(path.stem)
        for path in () if taken else folder.glob("*.totals"):
            path.unlink()
        self._file = folder / f"{next(n for n in count() if str(n) not in taken)}.totals"
        self._held.enter_context(disk.locked(self._file.with_suffix(".lock")))
        if self._file.exists():
            self._own = Totals.decode(self._file.read_bytes())

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._write()
        self._held.close()

    def _run(self) -> None:
        pause = _INTERVAL
        while not self._stopping.wait(pause):
            started = time.thread_time()
            try:
                self._write()
            except Exception:
                logger.exception("Traffic could not be counted.")
            # However wide the model, counting takes a small share of the worker's time.
            pause = max(_INTERVAL, 50 * (time.thread_time() - started))

    def _write(self) -> None:
        with self._lock:
            if news := self._meter.drain():
                self._own.merge(news)
                self._own.drop_old_windows()
                if self._folder is not None:
                    with suppress(OSError):  # on a full disk, the others keep seeing the last totals
                        self._file.with_suffix(".new").write_bytes(self._own.encode())
                        self._file.with_suffix(".new").replace(self._file)

    def totals(self) -> Totals:
        """Of every worker. The others' are up to half a second old."""
        self._write()
        summed = Totals()
        with self._lock:
            summed.merge(self._own)
        for path in self._folder.glob("*.totals") if self._folder else ():
            if path != self._file:
                summed.merge(Totals.decode(path.read_bytes()))
        return summed
