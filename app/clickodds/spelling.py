"""Values as text."""

import re

_TEXT_OR_NAN = re.compile(rb'("[^"\\]*+(?:\\.[^"\\]*+)*+"?)|NaN', re.DOTALL)


def spelled(value: object) -> str:
    """A value as a CSV file holds it: True is "true", and 7.0 is "7"."""
    if isinstance(value, bool):
        return str(value).lower()
    # From 1e21 a spreadsheet writes an exponent.
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return str(int(value))
    return str(value)


def nan_as_null(document: bytes) -> bytes:
    """JSON with each bare NaN, which Python writes for a missing number, as null."""
    return (
        _TEXT_OR_NAN.sub(lambda found: found[1] or b"null", document)
        if b"N" in document and b"NaN" in document
        else document
    )
