"""Tell a file's format from its content, never from its name, and hand it to that format's reader."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from clickodds import memory, objects
from clickodds.checksum import checksum
from clickodds.datasets import columnar, delimited, libsvm, records, workbook
from clickodds.datasets.source import Contents, Rules, Source
from clickodds.datasets.unwrap import head, inflate, to_utf8

_MAGIC = {b"PAR1\x15": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow", b"PK\x03\x04": "xlsx"}
_JSON = re.compile(rb'\s*(?:(?://|#|```).*\n\s*)?(\{\s*["}]|\[\s*[\[\]{"\d-]|\[\s*(null|true|false))')


@contextmanager
def open_source(source: Source, rules: Rules) -> Iterator[Contents]:
    memory.keep_freed()
    with TemporaryDirectory(prefix="clickodds-", dir=rules.scratch) as scratch:
        if source.url is not None:
            objects.download(source.url, Path(scratch, "fetched"))
            source = Source(Path(scratch, "fetched"), source.name)
        source, compression = inflate(source, rules, Path(scratch, "inflated"))
        start, encoding = head(source), None
        digest = None if rules.streaming else checksum(source.path)
        format: str | None = rules.options.format
        format = format or next((name for magic, name in _MAGIC.items() if start.startswith(magic)), None)
        if start.startswith(b"\xd0\xcf\x11\xe0"):
            raise source.error(
                "this is an old or password-protected Excel workbook. Save it as plain xlsx or CSV."
            )
        if format == "xlsx":
            contents = workbook.read(source, rules)
        elif format in ("parquet", "arrow"):
            contents = columnar.read(source, rules, format)
        else:
            source, encoding = to_utf8(source, rules, Path(scratch, "utf-8"))
            contents = _read_text(source, rules, format)
        if contents.reading.format not in ("csv", "parquet", "arrow") and not rules.wants(0):
            contents = replace(contents, frames=iter(()))  # the others are read whole, by one holder
        found = {"compression": compression, "encoding": encoding, "digest": digest}
        yield replace(contents, reading=contents.reading.model_copy(update=found))


def _read_text(source: Source, rules: Rules, format: str | None) -> Contents:
    start = head(source)
    guess = format is None and rules.options.separator is None
    if format == "json" or (guess and _JSON.match(start)):
        return records.read(source, rules)
    if format == "libsvm" or (guess and libsvm.looks_like(start)):
        return libsvm.read(source)
    return delimited.read(source, rules)
