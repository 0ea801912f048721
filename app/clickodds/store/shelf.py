"""Folders that rows of the database refer to. One that no row refers to is removed, even after a crash."""

import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy.exc import SQLAlchemyError

from clickodds.store import disk


class Shelf:
    """Only folders marked as changing are ever removed, so a lost or restored database costs no artifact."""

    def __init__(self, home: Path, name: str, wanted: Callable[[str], bool]) -> None:
        self._folder, self._marks = disk.folder(home, name), disk.folder(home, f"changing/{name}")
        self._wanted = wanted

    def get(self, key: str) -> Path:
        return self._folder / key

    @contextmanager
    def new(self) -> Iterator[Path]:
        """An empty folder, whose name is its key. To keep it: fill it, call `secure`, and commit a row."""
        with self.changing(key := uuid.uuid4().hex):
            (self._folder / key).mkdir()
            yield self._folder / key

    def secure(self, folder: Path) -> None:
        disk.sync(*folder.iterdir(), folder, self._folder)

    @contextmanager
    def changing(self, key: str, wait: bool = True) -> Iterator[None]:
        """Around whatever adds or removes the row that refers to `key`."""
        with disk.locked(self._marks / key, wait):
            try:
                yield
            finally:
                # If the database cannot say, the mark stays for a later sweep.
                with suppress(SQLAlchemyError):
                    if not self._wanted(key):
                        shutil.rmtree(self._folder / key, ignore_errors=True)
                    (self._marks / key).unlink()

    def settle(self, key: str) -> None:
        """Remove the folder if it is not wanted, unless a living process is changing it."""
        with suppress(BlockingIOError), self.changing(key, wait=False):
            pass

    def sweep(self, unmarked: bool = False) -> None:
        """Finish what dead processes left."""
        for path in [*self._marks.iterdir(), *(self._folder.iterdir() if unmarked else ())]:
            self.settle(path.name)
