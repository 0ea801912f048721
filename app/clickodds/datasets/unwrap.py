"""From a file as saved to plain bytes: inflated, and for text, in UTF-8."""

import gzip
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import chardet
import zstandard

from clickodds.datasets.source import Rules, Source

_BLOCK = 1 << 20
_SAMPLE = 1 << 16
# A few accented letters cannot tell apart the hundred encodings that chardet knows. Others need `encoding`.
_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "gb18030",
    "big5hkscs",
    "cp932",
    "cp949",
    "cp1251",
    "cp1252",
)


def head(source: Source, size: int = _SAMPLE) -> bytes:
    with source.path.open("rb") as file:
        return file.read(size)


def inflate(source: Source, rules: Rules, target: Path) -> tuple[Source, str | None]:
    """The source, or an inflated copy at `target`; and the name of the compression."""
    magic = head(source, 4)
    if magic.startswith(b"\x1f\x8b"):
        name, blocks = "gzip", _gunzip(source.path)
    elif magic in (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"):
        name, blocks = "zstd", _unzstd(source.path)
    else:
        return source, None
    with target.open("wb") as out:
        try:
            for block in blocks:
                out.write(block)
                rules.check_size(source, out.tell())
        except (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
            raise source.error(f"the {name} data is damaged or cut short ({error}).") from None
    return source._replace(path=target), name


def _gunzip(path: Path) -> Iterator[bytes]:
    with gzip.open(path) as file:
        yield from iter(partial(file.read, _BLOCK), b"")


def _unzstd(path: Path) -> Iterator[bytes]:
    # The stream reader takes a file that is cut short for a whole one; this interface can tell. It
    # inflates all that it is fed, by 32,000 times at worst, so it is fed little.
    decompressor = zstandard.ZstdDecompressor()
    frame = decompressor.decompressobj()
    with path.open("rb") as file:
        for data in iter(partial(file.read, 2048), b""):
            while data:
                frame = decompressor.decompressobj() if frame.eof else frame
                yield frame.decompress(data)
                data = frame.unused_data
    if not frame.eof:
        raise EOFError("it ends in the middle of a frame")


def to_utf8(source: Source, rules: Rules, target: Path) -> tuple[Source, str]:
    """The source, or a copy at `target` in UTF-8 with no BOM or lone carriage returns; and its encoding."""
    encoding = rules.options.encoding or str(
        chardet.detect(_telling_part(source), include_encodings=_ENCODINGS, compat_names=False)["encoding"]
        or "utf-8"
    )
    start = head(source)
    if (
        encoding == "utf-8"
        and not start.startswith(b"\xef\xbb\xbf")
        and (b"\n" in start or b"\r" not in start)
    ):
        return source, encoding
    with source.path.open(encoding=encoding) as text, target.open("w", encoding="utf-8") as out:
        try:
            out.write(text.read(1).removeprefix("\ufeff"))
            out.writelines(iter(partial(text.read, _BLOCK), ""))
        except UnicodeError:
            raise source.error(f"this is not {encoding} text. Give its `encoding`.") from None
    return source._replace(path=target), encoding


def _telling_part(source: Source) -> bytes:
    """The first lines that are not plain ASCII, which may lie far into the file."""
    start = head(source)
    if b"\0" in start:
        return start
    with source.path.open("rb") as file:
        for block in iter(lambda: file.read(_BLOCK) + file.readline(_BLOCK), b""):
            if not block.isascii():
                return b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    return b""
