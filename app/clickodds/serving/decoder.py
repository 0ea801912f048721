"""From a scoring request's body to a batch."""

from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clickodds.errors import InvalidInput, TooLarge
from clickodds.features.cells import Batch
from clickodds.kernels import Ints
from clickodds.schemas.base import checked
from clickodds.schemas.scoring import RankRequest, ScoringRequest
from clickodds.schemas.signature import Signature
from clickodds.serving import bulk
from clickodds.serving.packing import Packer
from clickodds.serving.validation import RowSchema
from clickodds.settings import Settings

# A row of `{}` is three bytes, and one cell for every feature.
MOST_CELLS = 10_000_000
_MATRIX_BYTES = 3_000


class _Layout(NamedTuple):
    """How to read rows that hold every feature but those of the context."""

    schema: RowSchema
    targets: Ints
    bulk: bulk.BulkDecoder | None
    loose: Callable[[], bulk.BulkDecoder]


class Decoder:
    """Each method returns the batch, and the request for its other fields."""

    def __init__(
        self, signature: Signature, settings: Settings, ranking: bool = False, most_cells: int = MOST_CELLS
    ) -> None:
        self._signature, self._settings, self._ranking = signature, settings, ranking
        self._packer, self._width = Packer(signature.features), len(signature.features)
        self._most_rows = min(
            settings.max_rows, most_cells // max(self._width + len(signature.ignored), len(signature.classes))
        )
        self.all_numbers = not ranking and all(feature.type == "number" for feature in signature.features)
        self._layout = lru_cache(maxsize=256)(self._make_layout)
        self._whole = self._make_layout(frozenset(), has_context=False)

    def _make_layout(self, context: frozenset[str], has_context: bool = True) -> _Layout:
        signature = self._signature
        features = [feature for feature in signature.features if feature.name not in context]
        schema = RowSchema(signature, features, [name for name in signature.names if name in context])
        make = partial(bulk.BulkDecoder, signature, features, has_context, self._ranking)
        try:
            decoder = make(loose=False)
        except ValueError:  # msgspec takes no name that holds a quote, a backslash or a control character
            decoder = None
        return _Layout(schema, self._packer.targets(features), decoder, cache(partial(make, loose=True)))

    def decode(self, body: bytes) -> tuple[Batch, Any]:
        return self.in_bulk(body) or self.validated(body)

    def in_bulk(self, body: bytes) -> tuple[Batch, Any] | None:
        if len(body) > _MATRIX_BYTES:
            if self.all_numbers and (matrix := bulk.number_matrix(body, self._width)) is not None:
                self.check_rows(len(matrix))
                return Batch(matrix.view(np.uint64)), None
            if len(body) * self._width > 3 * MOST_CELLS and bulk.count(body, "{") > self._most_rows + 2:
                return None
        if self._whole.bulk is not None:
            try:
                return self._read(body, self._whole.bulk, self._whole, None)
            except bulk.DECLINED:
                pass
        try:
            context = bulk.context_of(body).context or {}
            layout, shared = self._layout(frozenset(context)), self._shared(context) if context else None
            if context and layout.bulk is not None:
                with suppress(*bulk.DECLINED):
                    return self._read(body, layout.bulk, layout, shared)
            return self._read(body, layout.loose(), layout, shared)
        except (*bulk.DECLINED, InvalidInput):
            return None

    def of_matrix(self, matrix: NDArray[Any]) -> Batch | None:
        """Rows of numbers, NaN for missing. None unless the model takes just that, and none is infinite."""
        if not self.all_numbers or matrix.shape[1] != self._width:
            return None
        self.check_rows(len(matrix))
        numbers = np.require(matrix, np.float64, "A")
        return None if np.isinf(numbers).any() else Batch(numbers.view(np.uint64))

    def of_json_numbers(self, values: list[Any], width: int) -> Batch | None:
        """The same for decoded JSON, which holds no infinity, with the rows end to end."""
        if not self.all_numbers or width != self._width:
            return None
        self.check_rows(count := len(values) // width)
        try:
            return Batch(np.ndarray((count, width), np.uint64, array("d", values)))
        except (TypeError, OverflowError):
            return None

    def _read(
        self, body: bytes, decoder: bulk.BulkDecoder, layout: _Layout, shared: Batch | None
    ) -> tuple[Batch, Any]:
        request, values, count, by_column = decoder.decode(body)
        self.check_rows(count)
        return self._packer.pack(values, count, by_column, layout.targets, shared), request

    def validated(self, body: bytes) -> tuple[Batch, Any]:
        kind = RankRequest if self._ranking else ScoringRequest
        request = checked(
            lambda: kind.model_validate_json(body), "body", names=lambda: list(kind.model_fields)
        )
        shared = self._shared(request.context) if request.context else None
        layout = self._layout(frozenset(request.context)) if request.context else self._whole
        values: Sequence[Any]
        if request.instances is not None:
            self.check_rows(count := len(request.instances))
            values = [layout.schema.instance(row, i) for i, row in enumerate(request.instances)]
        else:
            columns = request.columns or {}
            self.check_rows(
                max((len(column) for column in columns.values() if isinstance(column, list)), default=0)
            )
            values, count = layout.schema.columns(columns)
        return self._packer.pack(values, count, request.instances is None, layout.targets, shared), request

    def _shared(self, context: dict[str, Any]) -> Batch:
        return self._packer.pack([self._whole.schema.context(context)], 1, False, self._whole.targets, None)

    def check_rows(self, count: int) -> None:
        if count > self._most_rows:
            wide = f"{self._most_rows:,} for a model this wide"
            limit = self._settings.limit("max_rows") if self._most_rows == self._settings.max_rows else wide
            raise TooLarge(
                f"The request holds {count:,} rows, past the limit of {limit}. Send them in several requests."
            )
