"""From validated Python values to the encoder's cells."""

from collections.abc import Sequence

import numpy as np
from msgspec import msgpack

from clickodds.features import cells
from clickodds.features.cells import NO_ITEMS, Batch
from clickodds.kernels import Ints, unchecked
from clickodds.schemas.signature import Feature

_encode = msgpack.Encoder().encode
_unpack = unchecked(cells.unpack)


def _form(feature: Feature) -> Sequence[int | np.uint64]:
    if feature.type in ("list", "sparse"):
        return 0, 1, 0, 0
    if feature.type == "category":
        return cells.MISSING_LEVEL, 0, *cells.level_keys(feature.booleans)
    return cells.MISSING_NUMBER, 0, *np.array([0.0, 1.0]).view(np.uint64)


class Packer:
    def __init__(self, features: Sequence[Feature]) -> None:
        self._features, self._width = features, len(features)
        self._forms = np.array([_form(feature) for feature in features], np.uint64)
        self._lists = any(feature.type in ("list", "sparse") for feature in features)

    def targets(self, features: Sequence[Feature]) -> Ints:
        """Where values that come in this order belong."""
        places = {feature.name: place for place, feature in enumerate(self._features)}
        return np.array([-1 if feature.unused else places[feature.name] for feature in features], np.int64)

    def pack(self, values: object, count: int, by_column: bool, targets: Ints, shared: Batch | None) -> Batch:
        """`values` is `count` rows, or columns of that length. `shared` is a row of the other features."""
        data, used = _encode(values), 0 if shared is None else len(shared.items)
        out = np.empty((count, self._width), np.uint64)
        if by_column or shared is not None:
            out[:] = self._forms[:, 0] if shared is None else shared.cells
        items = np.empty((used + len(data), 2), np.uint64) if self._lists else NO_ITEMS
        if shared is not None and used:
            items[:used] = shared.items
        used = _unpack(np.frombuffer(data, np.uint8), by_column, targets, self._forms, out, items, used)
        return Batch(out, items[:used] if self._lists else items)
