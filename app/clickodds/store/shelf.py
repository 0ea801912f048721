"""Folders that rows of the database refer to. One that no row refers to is removed, even after a crash."""

import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy.exc import SQLAlchemyError

from clickodds import objects
from clickodds.errors import NotFound, Outage
from clickodds.settings import Settings
from clickodds.store import disk

_LIST_EVERY = 3_600
_ABANDONED_AFTER = 86_400


class Shelf:
    """In the state folder.

    A sweep looks only at folders marked as changing, unless told otherwise. So a lost or restored database
    costs no artifact.
    """

    def __init__(self, home: Path, name: str, wanted: Callable[[str], bool]) -> None:
        self._folder, self._marks = disk.folder(home, name), disk.folder(home, f"changing/{name}")
        self._wanted = wanted

    def path(self, key: str) -> Path:
        """Where the folder is, or where its copy would be."""
        return self._folder / key

    def get(self, key: str) -> Path:
        return self.path(key)

    def url(self, key: str, file: str) -> str | None:
        """Where other machines find that file."""
        return None

    def forget(self, key: str) -> bool:
        """Drop this machine's copy, if it is only a copy."""
        return False

    @contextmanager
    def new(self) -> Iterator[Path]:
        """An empty folder, whose name is its key. To keep it: fill it, `secure` it, and commit a row."""
        with self.changing(key := uuid.uuid4().hex):
            (self._folder / key).mkdir()
            yield self._folder / key

    def secure(self, folder: Path, files: Iterable[Path]) -> None:
        disk.sync(*files, folder, self._folder)

    @contextmanager
    def changing(self, key: str, wait: bool = True) -> Iterator[None]:
        """Around whatever adds or removes the row that refers to `key`."""
        with disk.locked(self._marks / key, wait):
            try:
                yield
            finally:
                # In an outage, the mark stays for a later sweep.
                with suppress(SQLAlchemyError, Outage):
                    if not self._wanted(key):
                        self._remove(key)
                    (self._marks / key).unlink()

    def _remove(self, key: str) -> None:
        shutil.rmtree(self._folder / key, ignore_errors=True)

    def settle(self, key: str) -> None:
        """Remove the folder if it is not wanted, unless a living process is changing it."""
        with suppress(BlockingIOError), self.changing(key, wait=False):
            pass

    def sweep(self, unmarked: bool = False) -> None:
        """Finish what dead processes left."""
        for path in [*self._marks.iterdir(), *(self._folder.iterdir() if unmarked else ())]:
            self.settle(path.name)


class RemoteShelf(Shelf):
    """In object storage, with copies in the state folder's cache."""

    def __init__(self, home: Path, url: str, name: str, wanted: Callable[[str], bool]) -> None:
        super().__init__(disk.folder(home, "cache"), name, wanted)
        self._url, self._listed = f"{url.rstrip('/')}/{name}", time.monotonic()

    def url(self, key: str, file: str) -> str:
        return f"{self._url}/{key}/{file}"

    def get(self, key: str) -> Path:
        """The folder is missing if the storage has nothing under that key."""
        if not (folder := self._folder / key).exists():
            with disk.locked(self._marks.with_suffix(".fetching")):
                if not folder.exists():
                    self._fetch(key, folder)
        return folder

    def _fetch(self, key: str, folder: Path) -> None:
        shutil.rmtree(part := self._marks.with_suffix(".part"), ignore_errors=True)
        part.mkdir()
        with suppress(NotFound):
            for entry in objects.under(f"{self._url}/{key}"):
                objects.download(entry.url, part / entry.url.rpartition("/")[2])
            if any(part.iterdir()):
                part.rename(folder)

    def forget(self, key: str) -> bool:
        shutil.rmtree(self._folder / key, ignore_errors=True)
        return True

    def secure(self, folder: Path, files: Iterable[Path]) -> None:
        for file in files:
            objects.upload(file, self.url(folder.name, file.name))

    def _remove(self, key: str) -> None:
        self.forget(key)
        objects.remove(f"{self._url}/{key}")

    def sweep(self, unmarked: bool = False) -> None:
        super().sweep()
        for copy in self._folder.iterdir():
            if not (self._marks / copy.name).exists() and not self._wanted(copy.name):
                self.forget(copy.name)
        # A machine that is lost for good takes its marks with it.
        if unmarked and time.monotonic() - self._listed > _LIST_EVERY:
            self._listed = time.monotonic()
            for entry in objects.under(self._url):
                if time.time() - entry.modified > _ABANDONED_AFTER:
                    self.settle(entry.url.rsplit("/", 2)[1])


def open_shelf(settings: Settings, name: str, wanted: Callable[[str], bool]) -> Shelf:
    if settings.storage_url is None:
        return Shelf(settings.home, name, wanted)
    return RemoteShelf(settings.home, settings.storage_url, name, wanted)
