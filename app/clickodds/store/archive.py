"""An artifact as one zip file, to download and upload."""

import io
import lzma
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from clickodds.errors import ArtifactError, TooLarge
from clickodds.model.version import Version
from clickodds.settings import Settings
from clickodds.store import artifact

_BLOCK = 1 << 20
_LARGEST_MANIFEST = 100_000_000
_UNREADABLE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.written: list[bytes] = []

    def write(self, data: Any) -> int:
        self.written.append(bytes(data))
        return len(self.written[-1])


def zipped(folder: Path) -> Iterator[bytes]:
    """A part at a time. The files are opened first, so deleting the version meanwhile does no harm."""
    pipe = _Pipe()
    with ExitStack() as stack:
        files: dict[str, BinaryIO] = {
            name: stack.enter_context((folder / name).open("rb")) for name in artifact.FILES
        }
        archive = stack.enter_context(zipfile.ZipFile(pipe, "w"))
        for name, file in files.items():
            with archive.open(name, "w", force_zip64=True) as member:
                while block := file.read(_BLOCK):
                    member.write(block)
                    yield b"".join(pipe.written)
                    pipe.written.clear()
    yield b"".join(pipe.written)


def open_artifact(path: Path, settings: Settings, scratch: Path | None = None) -> Version:
    """A folder, or a zip file. That is unpacked only while it loads: mapped arrays outlive their files."""
    if path.is_dir():
        return artifact.load(path)
    with TemporaryDirectory(dir=scratch) as folder:
        return _unzip(path, Path(folder), settings)


def _unzip(path: Path, folder: Path, settings: Settings) -> Version:
    """Only an artifact's own files are taken, from whichever folder of the zip file holds them."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [
                one for one in archive.infolist() if PurePosixPath(one.filename).name in artifact.FILES
            ]
            named = {PurePosixPath(one.filename).name: one for one in members}
            if len(named) < len(members):
                raise ValueError("it holds several artifacts")
            if sum(one.file_size for one in members) > settings.max_inflated_size:
                raise TooLarge(
                    f"The artifact inflates past the limit of {settings.limit('max_inflated_size')}."
                )
            for name, member in named.items():
                if not name.endswith(".npy") and member.file_size > _LARGEST_MANIFEST:
                    raise TooLarge(f"{name} is larger than the limit of {_LARGEST_MANIFEST // 10**6} MB.")
                with archive.open(member) as source, (folder / name).open("wb") as target:
                    shutil.copyfileobj(source, target, _BLOCK)
    except _UNREADABLE as error:
        raise ArtifactError(
            f"This is not an artifact's zip file: {error}. Download one from a service, or write one with "
            "`clickodds export`. A pickle is never loaded: convert it with `clickodds.from_sklearn`."
        ) from None
    return artifact.load(folder, called="The artifact")
