"""A multipart form, with its files written straight into a folder."""

import io
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from python_multipart.multipart import MultipartParser, parse_options_header

from clickodds.errors import InvalidInput, quote
from clickodds.store.queue import Upload

_MOST_FILES = 1_000
_MOST_PARTS = 10_000
_LONGEST_FIELD = 100_000


class Form:
    """`opened` closes the file of a part that never ends, which would otherwise keep its room on the disk.

    `how` says how to send a file properly.
    """

    def __init__(self, boundary: bytes, folder: Path, opened: ExitStack, how: str) -> None:
        self.files: list[Upload] = []
        self.fields: list[tuple[str, str]] = []
        self.ended = False
        self._folder, self._opened, self._how, self._parts = folder, opened, how, 0
        self._header, self._disposition = bytearray(), b""
        self._name, self._file_name = "", ""
        self._out: BinaryIO = io.BytesIO()
        self.write = MultipartParser(
            boundary,
            {
                "on_header_field": self._add_to_header,
                "on_header_value": self._add_to_header,
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": self._add_to_part,
                "on_part_end": self._end_part,
                "on_end": lambda: setattr(self, "ended", True),
            },
        ).write

    def _add_to_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _end_header(self) -> None:
        if self._header[:19].lower() == b"content-disposition":
            self._disposition = bytes(self._header[19:])
        self._header.clear()

    def _begin_part(self) -> None:
        _, names = parse_options_header(self._disposition)
        self._disposition, self._parts = b"", self._parts + 1
        if b"name" not in names:
            raise InvalidInput.at("body", msg="The multipart form is broken: a part has no name.")
        if self._parts > _MOST_PARTS or (len(self.files) == _MOST_FILES and b"filename" in names):
            msg = f"One request takes at most {_MOST_FILES:,} files, and {_MOST_PARTS:,} fields."
            raise InvalidInput.at("body", msg=msg)
        self._name, self._file_name = (
            names.get(key, b"").decode(errors="replace") for key in (b"name", b"filename")
        )
        if b"filename" not in names:
            self._out = io.BytesIO()
        elif self._name == "file":
            self._out = self._opened.enter_context((self._folder / str(self._parts)).open("wb"))
        else:
            raise InvalidInput.at(
                "body", "file", msg=f"A file came in the field {quote(self._name)}. {self._how}"
            )

    def _add_to_part(self, data: bytes, start: int, end: int) -> None:
        self._out.write(memoryview(data)[start:end])
        if isinstance(self._out, io.BytesIO):
            if self._name == "file" and self._out.tell():
                raise InvalidInput.at("body", "file", msg=f"`file` came as text, not as a file. {self._how}")
            if self._out.tell() > _LONGEST_FIELD:
                msg = f"The field {quote(self._name)} is longer than {_LONGEST_FIELD:,} bytes."
                raise InvalidInput.at("body", msg=msg)

    def _end_part(self) -> None:
        if isinstance(self._out, io.BytesIO):
            self.fields.append((self._name, self._out.getvalue().decode(errors="replace")))
        elif self._file_name or self._out.tell():  # a browser sends an empty part if no file was chosen
            self.files.append(Upload(self._folder / str(self._parts), self._file_name[-200:] or "file"))
        self._out.close()
