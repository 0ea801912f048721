import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from clickodds.errors import Conflict


@contextmanager
def writing(path: Path | None) -> Iterator[BinaryIO]:
    """A file appears only when it is whole, so a failure leaves the earlier one as it was."""
    if path is None:
        yield sys.stdout.buffer
    elif not path.parent.is_dir():
        raise Conflict(f"There is no folder {path.parent} to write into.")
    elif path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
    else:
        with TemporaryDirectory(prefix=".clickodds-", dir=path.resolve().parent) as scratch:
            with Path(scratch, "output").open("wb") as file:
                yield file
            Path(scratch, "output").replace(path.resolve())
