"""Data that a Python caller holds: rows, arrays, and pandas or Polars frames."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic_core import PydanticSerializationError, to_json

from clickodds.errors import DataError, quote
from clickodds.spelling import nan_as_null, spelled

if TYPE_CHECKING:
    import polars as pl


def is_frame(data: object) -> bool:
    return hasattr(type(data), "columns") and hasattr(type(data), "dtypes")


def is_unnamed(frame: Any) -> bool:
    """pandas numbers the columns of a frame that has no names."""
    return hasattr(frame, "iloc") and list(frame.columns) == list(range(len(frame.columns)))


def scoring_body(rows: Any, **fields: object) -> bytes:
    """A frame or a mapping is sent as `columns`, and anything else as `instances`. NaN is missing."""
    if is_frame(rows):
        data = plain(to_polars(rows).lazy()).collect()
        rows = data.rows() if is_unnamed(rows) else data.to_dict(as_series=False)
    elif isinstance(rows, list | tuple) and rows and hasattr(rows[0], "iloc"):
        rows = list(map(_named, rows))
    body = {"columns" if isinstance(rows, Mapping) else "instances": rows}
    given = {name: _named(value) if name == "context" else value for name, value in fields.items()}
    return as_json(body | {name: value for name, value in given.items() if value is not None})


def _named(row: Any) -> object:
    """A row of a pandas frame knows its columns' names."""
    return row.to_dict() if hasattr(row, "iloc") and all(isinstance(name, str) for name in row.index) else row


def as_json(value: object) -> bytes:
    """With NumPy's, SciPy's and pandas' values as Python's, and their gaps as null."""
    try:
        return nan_as_null(to_json(value, fallback=_builtin))
    except PydanticSerializationError:
        # NaT passes for a datetime, so it never reaches the fallback.
        return nan_as_null(to_json(_without_gaps(value), fallback=_builtin))


def _builtin(value: Any) -> object:
    if hasattr(value, "toarray"):
        return value.toarray().tolist()
    if hasattr(value, "to_list"):
        return _values(value)
    if not hasattr(value, "tolist"):
        raise TypeError(f"A {type(value).__name__} is not a value that a model takes.")
    # Times in nanoseconds would come out as integers.
    return (value.astype("datetime64[us]") if value.dtype.kind == "M" else value).tolist()


def _without_gaps(value: Any) -> object:
    if isinstance(value, Mapping):
        return {key: _without_gaps(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_gaps, value))
    if type(value).__name__ in ("NaTType", "NAType"):
        return None
    return _without_gaps(_builtin(value)) if hasattr(value, "tolist") else value


def _values(series: Any) -> list[Any]:
    values: list[Any] = (
        series.astype(object).where(series.notna(), None) if hasattr(series, "notna") else series
    ).to_list()
    return values


def to_polars(frame: Any) -> "pl.DataFrame":
    """A pandas frame's index is left out. It needs no PyArrow. What Polars has no type for becomes text."""
    import polars as pl

    def as_text(name: str, values: list[Any]) -> pl.Series:
        return pl.Series(name, [None if value is None else spelled(value) for value in values], pl.String)

    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        data = frame.lazy().collect()
        return data.with_columns(as_text(one.name, one.to_list()) for one in data if one.dtype == pl.Object)

    def convert(name: str, series: Any) -> pl.Series:
        if (array := series.to_numpy()).dtype.kind in "biuf" and array.dtype == series.dtype:
            return pl.Series(name, array)
        values = _values(series)
        if len(set(map(type, values)) - {type(None)}) <= 1:
            made = pl.Series(name, values, strict=False)
            if made.dtype != pl.Object and made.null_count() == series.isna().sum():
                return made
        return as_text(name, values)

    name, count = Counter(map(str, frame.columns)).most_common(1)[0] if len(frame.columns) else ("", 0)
    if count > 1:
        raise DataError(f"The frame has {count} columns named {quote(name)}. Rename or drop all but one.")
    return pl.DataFrame([convert(str(name), series) for name, series in frame.items()])


def plain(scan: "pl.LazyFrame") -> "pl.LazyFrame":
    """With nested columns flattened. Numbers and booleans stay; all else is the text of a CSV file."""
    import polars as pl

    def convert(name: str, dtype: pl.DataType) -> pl.Expr:
        column = pl.selectors.by_name(name).as_expr()
        if isinstance(dtype, pl.List | pl.Array):
            return column.cast(pl.List(pl.String))
        if dtype.is_float():
            return column.cast(pl.Float64)
        if isinstance(dtype, pl.Duration):
            return column.dt.total_microseconds() / 1e6
        return column if dtype.is_integer() or dtype == pl.Boolean else column.cast(pl.String)

    while nested := [name for name, dtype in scan.collect_schema().items() if dtype == pl.Struct]:
        scan = scan.unnest(nested, separator=".")
    return scan.select(convert(name, dtype) for name, dtype in scan.collect_schema().items())
