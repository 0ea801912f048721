"""A table seen through a model's features: its values as the cells that the encoder takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from clickodds.datasets.column import Column
from clickodds.datasets.numbers import GAP
from clickodds.datasets.source import LABELS_APART
from clickodds.datasets.table import Table
from clickodds.errors import DataError, listing, nearest, quote
from clickodds.features import times
from clickodds.features.cells import MISSING_LEVEL, MISSING_NUMBER, NO_ITEMS, Batch, text_keys
from clickodds.features.encoder import Texts
from clickodds.kernels import Floats, Ints, Keys, Matrix, Out, ShortCodes, kernel
from clickodds.model.model import Model
from clickodds.schemas.signature import Feature, Signature
from clickodds.threads import in_parallel, spans

_CELLS_PER_BATCH = 800_000


@kernel
def _gather(cells: Keys, codes: ShortCodes, rows: Ints, out: Out[Keys]) -> None:
    for i in range(len(rows)):
        out[i] = cells[codes[np.uint64(rows[i])]]


def as_texts(strings: pl.Series) -> Texts:
    data = np.frombuffer(strings.str.join("").cast(pl.Binary).item(), np.uint8)
    return Texts(data, np.concatenate([[0], strings.str.len_bytes().to_numpy().cumsum(dtype=np.int64)]))


def numbers_of(table: Table, column: Column, advice: str = "") -> Floats:
    """Each of the column's values as a number, NaN for missing."""
    numbers = column.numbers
    if numbers.text.any():
        raise table.error(column, numbers.text, f"is not a finite number.{advice}")
    if numbers.ambiguous.any():
        raise table.error(
            column, numbers.ambiguous, "could hold a decimal comma or a thousands mark. Give `decimal`."
        )
    return numbers.values


def seconds_of(table: Table, column: Column, time_format: str | None) -> Floats:
    """Each of the column's values as a time, NaN for missing."""
    seconds = np.full(len(column.values), np.nan)
    for i, text in enumerate(
        column.texts.zip_with(~column.texts.str.contains(GAP), pl.Series([""])).to_list()
    ):
        try:
            seconds[i] = times.to_seconds(text, time_format) if text else np.nan
        except ValueError:
            spelling = f"{time_format} or ISO 8601" if time_format else "ISO 8601"
            problem = f"is not a date in {spelling}. Give `date_format`, or name the column in `categorical`."
            raise table.error(column, np.arange(len(seconds)) == i, problem) from None
    return seconds


@dataclass(frozen=True, eq=False)
class Bound:
    """A column, and the cell of each of its values."""

    column: Column
    cells: Keys

    @classmethod
    def of(cls, table: Table, feature: Feature, advice: str) -> "Bound":
        column = table.columns[feature.name]
        if feature.type in ("list", "sparse"):
            column = column.as_lists(feature.delimiter)
        elif column.ends is not None:
            raise table.error(
                column,
                np.ones(len(column.values), np.bool_),
                f"is in a list, but one {feature.type} is expected.",
            )
        if feature.type == "number":
            return cls(column, numbers_of(table, column, advice).view(np.uint64))
        if feature.type == "time":
            return cls(column, seconds_of(table, column, feature.time_format).view(np.uint64))
        texts = column.texts
        if column.origin == "boolean":
            texts = texts.replace(["false", "true"], list(feature.booleans))
        return cls(column, text_keys(*as_texts(texts)))


class Binding:
    """A feature that the table lacks is missing in every row. `advice` follows a complaint about a number.

    Columns that `like`, a binding of the same table, reads in the same way are not read again.
    """

    def __init__(
        self, table: Table, features: Sequence[Feature], advice: str = "", like: "Binding | None" = None
    ) -> None:
        def reading(feature: Feature) -> Feature:
            return feature.model_copy(update={"optional": False})

        def bind(feature: Feature) -> Bound | None:
            if feature.name not in table.columns or feature.unused:
                return None
            return read.get(reading(feature)) or Bound.of(table, feature, advice)

        self.features: Sequence[Feature] = features
        read: dict[Feature, Bound | None] = (
            dict(zip(map(reading, like.features), like.bound, strict=True)) if like else {}
        )
        self.bound: list[Bound | None] = in_parallel(bind, features)

    def spans(self, rows: int, width: int = 0) -> list[slice]:
        """Runs of rows small enough to stay in cache. An odd size keeps columns on different cache lines."""
        return spans(rows, max(101, _CELLS_PER_BATCH // max(width, len(self.features), 16)) | 1)

    def batch(self, rows: Ints) -> Batch:
        cells, items, used = np.zeros((len(self.features), len(rows)), np.uint64), [NO_ITEMS], 0
        for feature, bound, out in zip(self.features, self.bound, cells, strict=True):
            if bound is None:
                out[:] = (
                    MISSING_NUMBER
                    if feature.type in ("number", "time")
                    else MISSING_LEVEL
                    if feature.type == "category"
                    else 0
                )
            elif bound.column.ends is None:
                _gather(bound.cells, bound.column.codes, rows, out)
            else:
                positions, ends = bound.column.item_positions(rows)
                amounts = (
                    np.ones(len(positions))
                    if bound.column.amounts is None
                    else bound.column.amounts[positions]
                )
                items.append(
                    np.column_stack([bound.cells[bound.column.codes[positions]], amounts.view(np.uint64)])
                )
                out[:] = (ends[:-1] + used) << 32 | (ends[1:] + used)
                used += len(positions)
        return Batch(cells.T, np.concatenate(items))


def score_rows(model: Model, table: Table, binding: Binding, rows: Ints, log: bool = False) -> Matrix:
    def score(span: slice) -> Matrix:
        try:
            return model.probabilities(binding.batch(rows[span]), log)
        except OverflowError as error:
            raise DataError(
                f"{table.place(rows[span][error.args[0]])}: its numbers are too large to score."
            ) from None

    return np.concatenate(in_parallel(score, binding.spans(len(rows))))


def named_like(table: Table, signature: Signature | None, label: str) -> Table:
    """Give a table with no header the names that the model's columns had, if their number allows.

    Labels that a JSON document lists beside its rows become the column `label`.
    """
    names = [name for name in table.columns if name != LABELS_APART]
    apart = len(names) < len(table.columns)
    if signature is not None and not table.named:
        unlabelled = [name for name in signature.columns if name != signature.label]
        layouts = [signature.names, unlabelled] if apart else [signature.columns, signature.names, unlabelled]
        names = next((layout for layout in layouts if len(layout) == len(names)), names)
    if apart and label in names:
        raise DataError(
            f"The rows hold {quote(label)}, and `labels` is given too. Leave out one, "
            "or set `label` to a new name."
        )
    ordered = iter(names)
    return table.renamed([label if name == LABELS_APART else next(ordered) for name in table.columns])


def bind_for_scoring(table: Table, signature: Signature) -> Binding:
    """Columns that the model does not know are passed over, unless one looks like a feature misspelt."""
    source = table.files[0].reading.name
    if not table.named and not set(table.columns) <= {
        *signature.names,
        *signature.ignored,
        *signature.columns,
    }:
        raise DataError(
            f"{source} has no header and {len(table.columns)} columns. "
            f"The model takes {len(signature.names)}, "
            f"or the {len(signature.columns)} of its training file."
        )
    unknown = [name for name in table.columns if name not in (*signature.names, *signature.ignored)]
    absent = [
        feature for feature in signature.features if feature.name not in table.columns and not feature.unused
    ]
    for feature in absent:
        if similar := nearest(feature.name, unknown, cutoff=0.8):
            raise DataError(
                f"{source} has no column {quote(feature.name)}. If {quote(similar)} is meant, rename it."
            )
    if required := [feature.name for feature in absent if not feature.optional]:
        raise DataError(
            f"{source} lacks {listing(required)}, which the model needs. "
            f"Its columns are {listing(table.columns)}."
        )
    return Binding(table, signature.features)
