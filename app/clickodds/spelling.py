"""Values as text."""

import re
import struct

_SINGLE_LENGTH = 14
_LARGEST_SINGLE = 1e21
_TEXT_OR_NAN = re.compile(rb'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)|NaN', re.DOTALL)


def spelled(value: object) -> str:
    """A value as a CSV file holds it: True is "true", and 7.0 is "7"."""
    if isinstance(value, bool):
        return str(value).lower()
    # From 1e21 a spreadsheet writes an exponent.
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return str(int(value))
    text = str(value)
    if isinstance(value, float) and len(text) > _SINGLE_LENGTH:
        return _single(value) or text
    return text


def _single(value: float) -> str | None:
    """The short spelling of a single-precision number that was widened: 0.1 for 0.10000000149011612."""
    if not abs(value) < _LARGEST_SINGLE or struct.unpack("f", bits := struct.pack("f", value))[0] != value:
        return None
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return str(next(number for number in rounded if struct.pack("f", number) == bits))


def nan_as_null(document: bytes) -> bytes:
    """JSON with each bare NaN, which Python writes for a missing number, as null."""
    return (
        _TEXT_OR_NAN.sub(lambda found: found[1] or b"null", document)
        if b"N" in document and b"NaN" in document
        else document
    )
