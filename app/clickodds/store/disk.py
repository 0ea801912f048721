"""The state folder, and writes that survive a crash."""

import os
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

_ABANDONED_AFTER = 3_600


def folder(home: Path, name: str = "") -> Path:
    """A folder of the state folder, which only its owner may enter."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / name).mkdir(mode=0o700, exist_ok=True)
    return home / name


def sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sweep(parent: Path, wanted: Collection[str]) -> None:
    """Remove the folders that a crash left behind: not wanted, and not written to for an hour."""
    for child in parent.iterdir():
        with suppress(OSError):
            if (
                child.name not in wanted
                and time.time() - max(path.stat().st_mtime for path in (child, *child.iterdir()))
                > _ABANDONED_AFTER
            ):
                shutil.rmtree(child)
