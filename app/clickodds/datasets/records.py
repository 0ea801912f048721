"""JSON and JSON Lines: objects or vectors, one for each row, or one list for each column."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json

from clickodds.datasets.delimited import lines
from clickodds.datasets.header import INDEX_NAME
from clickodds.datasets.source import LABELS_APART, Contents, Frame, Rules, Source, position_name
from clickodds.errors import TooLarge, quote
from clickodds.schemas.report import FileReading
from clickodds.spelling import spelled

_ROWS_PER_FRAME = 10_000

_Numbered = tuple[int, Any]


def read(source: Source, rules: Rules) -> Contents:
    if _is_one_row_a_line(source):
        rows, labels, unit = _lines(source), None, "line"
    else:
        if source.path.stat().st_size > rules.settings.max_json_size:
            limit = rules.settings.limit("max_json_size")
            raise TooLarge(
                f"{source.name} is one JSON document, past the limit of {limit}. Save it as JSON Lines."
            )
        document, labels = _unwrap(source, _parse(source, source.path.read_bytes()))
        rows, unit = enumerate(document, 1), "row"
    first = next(rows, None)
    if first is None:
        raise source.error("there are no rows.")
    reading = FileReading(
        name=source.name, format="json", header=isinstance(first[1], dict), decimal=rules.options.decimal
    )
    return Contents(
        reading, _frames(source, rules, chain([first], rows), first[1], labels, unit), unit, typed=True
    )


def _parse(source: Source, data: bytes, line: int | None = None) -> Any:
    try:
        return from_json(data)
    except ValueError as error:
        raise source.error(
            f"this is not valid JSON: {str(error).replace('line 1 ', '') if line else error}.", line
        ) from None


def _is_one_row_a_line(source: Source) -> bool:
    with source.path.open("rb") as file:
        start = [line for line in islice(iter(lambda: file.readline(1 << 22), b""), 100) if line.strip()]
    try:
        first = from_json(start[0])
    except (IndexError, ValueError):
        return False
    return len(start) > 1 or (
        isinstance(first, dict) and not any(isinstance(value, list | dict) for value in first.values())
    )


def _lines(source: Source) -> Iterator[_Numbered]:
    with source.path.open("rb") as file:
        for number, line in enumerate(lines(source, file), 1):
            if line.strip():
                yield number, _parse(source, line, number)


def _unwrap(source: Source, document: Any) -> tuple[list[Any], list[Any] | None]:
    """The rows of a whole document, and their labels if those stand apart."""
    if isinstance(document, list):
        return document, None
    if isinstance(document, dict):
        labels = document.get("labels")
        tables = [
            value
            for value in document.values()
            if isinstance(value, list) and value and isinstance(value[0], dict | list)
        ]
        if isinstance(document.get("instances"), list):
            if labels is not None and (
                not isinstance(labels, list) or len(labels) != len(document["instances"])
            ):
                raise source.error("`labels` must be a list with one label for each of `instances`.")
            return document["instances"], labels
        if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
            names = [str(name) for name in document["columns"]]
            if all(isinstance(row, list) and len(row) == len(names) for row in document["data"]):
                return [dict(zip(names, row, strict=True)) for row in document["data"]], None
        columns = [list(value.values()) if isinstance(value, dict) else value for value in document.values()]
        if len(columns) > 1 and all(
            isinstance(column, list) and len(column) == len(columns[0]) for column in columns
        ):
            if all(isinstance(value, dict) for value in document.values()):
                keys = list(next(iter(document.values())))
                columns = [[value.get(key) for key in keys] for value in document.values()]
            return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)], None
        if len(tables) == 1:
            return tables[0], None
    raise source.error("the JSON holds no table. Give a list of rows, or an object of equally long columns.")


def _frames(
    source: Source, rules: Rules, rows: Iterator[_Numbered], first: Any, labels: list[Any] | None, unit: str
) -> Iterator[Frame]:
    while numbered := list(islice(rows, _ROWS_PER_FRAME)):
        for number, row in numbered:
            if (
                not isinstance(row, dict | list)
                or type(row) is not type(first)
                or (isinstance(row, list) and len(row) != len(first))
            ):
                expected = f"a list of {len(first)} values" if isinstance(first, list) else "an object"
                raise source._replace(name=f"{source.name}, {unit} {number}").error(
                    f"expected {expected}, found {quote(row)}."
                )
        numbers, records = zip(*numbered, strict=True)
        if isinstance(first, list):
            rules.check_width(source, len(first))
            columns = {position_name(i): list(values) for i, values in enumerate(zip(*records, strict=True))}
        else:
            columns = _columns(source, rules, records, "")
        if labels is not None:
            columns[LABELS_APART] = [labels[number - 1] for number in numbers]
        yield Frame(
            pl.DataFrame([_series(name, values) for name, values in columns.items()]), np.array(numbers)
        )


def _columns(
    source: Source, rules: Rules, records: Iterable[dict[str, Any]], prefix: str
) -> dict[str, list[Any]]:
    """Nested objects become columns with dotted names."""
    names = dict.fromkeys(chain.from_iterable(records))
    rules.check_width(source, len(names))
    columns: dict[str, list[Any]] = {}
    for name in names:
        values = [record.get(name) for record in records]
        if dict in map(type, values) and all(isinstance(value, dict | None) for value in values):
            columns |= _columns(source, rules, [value or {} for value in values], f"{prefix}{name}.")
            rules.check_width(source, len(columns))
        elif prefix or not INDEX_NAME.fullmatch(name):
            columns[prefix + name] = values
    return columns


def _series(name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if list in kinds:
        lists = [
            [spelled(item) for item in (value if isinstance(value, list) else [value]) if item is not None]
            for value in values
        ]
        return pl.Series(name, lists, pl.List(pl.String))
    if kinds in ({str}, {bool}, {float}):
        return pl.Series(name, values)
    if (
        kinds
        and kinds <= {int, float}
        and all(abs(value) < 2**53 for value in values if isinstance(value, int))
    ):
        return pl.Series(name, values, pl.Int64 if kinds == {int} else pl.Float64, strict=False)
    return pl.Series(name, [None if value is None else spelled(value) for value in values], pl.String)
