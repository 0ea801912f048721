"""Compiled decoders for well-formed bodies. Each takes only what `validation` takes, with the same values.

Any body they decline goes to `validation`, which accepts it or says what is wrong with it.
"""

import re
import threading
from collections.abc import Callable, Sequence
from functools import partial
from types import GenericAlias
from typing import Annotated, Any

import msgspec
import numpy as np
import simdjson
from msgspec.structs import astuple

from clickodds.kernels import Matrix
from clickodds.schemas.signature import Feature, Signature
from clickodds.serving.validation import column_reader

DECLINED = (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError, RuntimeError)

_SCALAR = str | int | float | bool | None
_TYPES: dict[str, Any] = {
    "number": float | bool | None,
    "category": str | int | bool | None,
    "time": str | None,
    "list": list[str | int] | str | None,
    "sparse": dict[Annotated[str, msgspec.Meta(pattern=r"\A(0|[1-9][0-9]*)\Z")], float],
}
_LOOSE_TYPES = _TYPES | {"number": _TYPES["number"] | str, "category": _SCALAR}
_VECTORS = re.compile(rb'\s*\{\s*"instances"\s*:\s*\[\s*\[')
_KEPT_PARSER_BYTES = 2_000_000
_parsers = threading.local()


class _Envelope(msgspec.Struct):
    context: dict[str, Any] | None = None


context_of: Callable[[bytes], _Envelope] = msgspec.json.Decoder(_Envelope).decode


def _type(feature: Feature, loose: bool) -> Any:
    return _SCALAR if feature.unused else (_LOOSE_TYPES if loose else _TYPES)[feature.type]


def _struct(
    features: Sequence[Feature], kinds: Sequence[Any], ignored: Sequence[str], wrap: Callable[[Any], Any]
) -> Any:
    """Its fields come in the order of `features`, which is how they are packed."""
    fields: list[Any] = [
        (
            f"f{i}",
            wrap(kind),
            msgspec.field(name=feature.name, default=None if feature.optional else msgspec.NODEFAULT),
        )
        for i, (feature, kind) in enumerate(zip(features, kinds, strict=True))
    ]
    fields += [
        (f"g{i}", wrap(_SCALAR), msgspec.field(name=name, default=None)) for i, name in enumerate(ignored)
    ]
    return msgspec.defstruct("Row", fields, kw_only=True, forbid_unknown_fields=True, gc=False)


class BulkDecoder:
    """For requests whose rows hold `features`. With `has_context`, the caller has read that part.

    A `loose` one also takes numbers as text and levels as floats, as CSV and pandas rows have them.
    """

    def __init__(
        self, signature: Signature, features: Sequence[Feature], has_context: bool, ranking: bool, loose: bool
    ) -> None:
        self._sparse = [feature.type for feature in features] == ["sparse"]
        kinds = tuple(_type(feature, loose) for feature in features)
        row = (
            _TYPES["sparse"]
            if self._sparse
            else _struct(features, kinds, signature.ignored, lambda kind: kind) | GenericAlias(tuple, kinds)
        )
        columns = _struct(features, kinds, signature.ignored, partial(GenericAlias, list))
        fields: list[Any] = [("instances", list[row] | None, None), ("columns", columns | None, None)]  # type: ignore[valid-type]
        if has_context:
            fields.append(("context", msgspec.Raw, msgspec.Raw()))
        if ranking:
            fields.append(("top_k", Annotated[int, msgspec.Meta(ge=1)] | None, None))
            fields.append(("bids", list[Annotated[float, msgspec.Meta(ge=0)]] | None, None))
        self._decode = msgspec.json.Decoder(
            msgspec.defstruct("Body", fields, forbid_unknown_fields=True, gc=False)
        ).decode
        unread = ("time", "list", "number", "category") if loose else ("time", "list")
        self._readers = [
            (i, column_reader(feature))
            for i, feature in enumerate(features)
            if not feature.unused and feature.type in unread
        ]

    def decode(self, body: bytes) -> tuple[Any, Any, int, bool]:
        """The request, its values ready to pack, the number of rows, and whether the values are columns."""
        request: Any = self._decode(body)
        rows = request.instances
        if (rows is None) == (request.columns is None):
            raise ValueError
        if rows is None:
            columns = list(astuple(request.columns))
            (length,) = {len(column) for column in columns if column is not None}
        elif not self._readers or not rows:
            return request, [(row,) for row in rows] if self._sparse else rows, len(rows), False
        else:
            vectors = [row if type(row) is tuple else astuple(row) for row in rows]
            columns, length = list(zip(*vectors, strict=False)), len(rows)
        for i, read in self._readers:
            columns[i] = columns[i] and read(columns[i])
        return request, columns, length, True


def count(body: bytes, character: str) -> int:
    """Several times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord(character)))


def parse(body: bytes) -> Any:
    """A lazy document. It must be dropped before this thread parses another."""
    large = len(body) > _KEPT_PARSER_BYTES
    return (simdjson.Parser() if large else _parsers.__dict__.setdefault("parser", simdjson.Parser())).parse(
        body
    )


def without(lazy: Any, key: str) -> dict[str, Any]:
    """The rest of a lazy object, as plain values."""
    names = list(lazy.keys())
    if len(set(names)) < len(names):
        raise ValueError("Parsers differ on which of two equal keys counts.")
    values = {name: lazy[name] for name in names if name != key}
    return {
        name: value.as_list()
        if isinstance(value, simdjson.Array)
        else value.as_dict()
        if isinstance(value, simdjson.Object)
        else value
        for name, value in values.items()
    }


def number_matrix(body: bytes, width: int) -> Matrix | None:
    """A body that is nothing but vectors of `width` numbers, read without making a Python float of each."""
    if not _VECTORS.match(body):
        return None
    try:
        document = parse(body)
        rows = document["instances"]
        # The buffer is flat whatever the nesting, so the shape is checked apart.
        if len(document) != 1 or count(body, "[") != len(rows) + 1 or set(map(len, rows)) != {width}:
            return None
        return np.frombuffer(rows.as_buffer(of_type="d")).reshape(len(rows), width)
    except DECLINED:
        return None
