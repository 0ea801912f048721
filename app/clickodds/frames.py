"""Data that a Python caller holds: rows, arrays, and pandas or Polars frames."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from clickodds.spelling import nan_as_null, spelled

if TYPE_CHECKING:
    import polars as pl


def is_frame(data: object) -> bool:
    return hasattr(data, "columns") and hasattr(data, "dtypes")


def is_unnamed(frame: Any) -> bool:
    """pandas numbers the columns of a frame that has no names."""
    return list(frame.columns) == list(range(len(frame.columns)))


def _values(series: Any) -> list[Any]:
    values: list[Any] = (
        series.astype(object).where(series.notna(), None) if hasattr(series, "notna") else series
    ).to_list()
    return values


def scoring_body(rows: Any, **fields: object) -> bytes:
    """A frame or a mapping is sent as `columns`, and anything else as `instances`. NaN is missing."""
    if is_frame(rows):
        columns = {str(name): _values(rows[name]) for name in rows.columns}
        rows = list(zip(*columns.values(), strict=True)) if is_unnamed(rows) else columns
    body = {"columns" if isinstance(rows, Mapping) else "instances": rows}
    given = {name: value for name, value in fields.items() if value is not None}
    return nan_as_null(to_json(body | given, fallback=_plain))


def _plain(value: Any) -> object:
    if not hasattr(value, "tolist") and not hasattr(value, "to_list"):
        raise TypeError(f"A {type(value).__name__} is not a value that a model takes.")
    return _values(value) if hasattr(value, "to_list") else value.tolist()


def to_polars(frame: Any) -> "pl.DataFrame":
    """A pandas frame's index is left out. It needs no PyArrow."""
    import polars as pl

    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()

    def convert(name: object, series: Any) -> pl.Series:
        if (array := series.to_numpy()).dtype.kind in "biuf" and array.dtype == series.dtype:
            return pl.Series(str(name), array)
        values = _values(series)
        kinds = set(map(type, values)) - {type(None)}
        if len(kinds) > 1:
            values = [None if value is None else spelled(value) for value in values]
        return pl.Series(str(name), values, strict=False)

    return pl.DataFrame([convert(name, series) for name, series in frame.items()])
