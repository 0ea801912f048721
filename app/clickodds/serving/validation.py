"""The pydantic schemas of a model's rows. They are the one authority on what a request may hold."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Annotated, Any, NotRequired

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, TypeAdapter, with_config
from pydantic_core import PydanticCustomError
from typing_extensions import TypedDict

from clickodds.errors import Fault, InvalidInput, listing, quote
from clickodds.features.times import to_seconds
from clickodds.schemas.base import checked
from clickodds.schemas.signature import Feature, Signature
from clickodds.spelling import spelled

_Finite = Annotated[float, Field(allow_inf_nan=False)]
_WORDS = {"": None, "false": False, "true": True}
_Number = Annotated[
    _Finite | None,
    BeforeValidator(
        lambda value: _WORDS.get(value.strip().lower(), value) if isinstance(value, str) else value
    ),
]
_numbers = TypeAdapter(Annotated[list[_Finite | None], Field(fail_fast=True)]).validator.validate_python
_Sparse = dict[Annotated[str, Field(pattern=r"^(0|[1-9][0-9]*)$")], _Finite]


def _level(value: object) -> str | bool | None:
    if value is None or isinstance(value, str | bool):
        return value
    if not isinstance(value, int | float):
        raise PydanticCustomError("category_type", "A category takes text, a number, true, false or null.")
    if isinstance(value, float) and not abs(value) < 2**53:
        raise PydanticCustomError(
            "category_number",
            "This number is not exact enough to be an id. Send it as an integer or as text, "
            "or null for missing.",
        )
    return spelled(value)


def _time(feature: Feature, value: object) -> float | None:
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    try:
        if isinstance(value, str | int):
            return to_seconds(str(value), feature.time_format)
    except ValueError:
        pass
    raise ValueError(
        "A time is text in ISO 8601, such as "
        f"2024-01-31T18:30:00{f', or in {feature.time_format}' if feature.time_format else ''}."
    )


def _items(feature: Feature, value: object) -> list[str]:
    if isinstance(value, str) and feature.delimiter:
        return value.split(feature.delimiter)
    levels = map(_level, value if isinstance(value, list) else [value])
    return [spelled(level) for level in levels if level is not None]


def _reader(feature: Feature) -> Callable[[object], Any]:
    """For a category, a time or a list."""
    return (
        _level
        if feature.type == "category"
        else partial(_time if feature.type == "time" else _items, feature)
    )


def column_reader(feature: Feature) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """Reads many values of one feature at once. It raises ValueError if any needs a closer look."""
    if feature.type == "number":
        return lambda values: _numbers(
            [None if one == "" else one for one in values] if "" in values else values
        )
    read, level = _reader(feature), feature.type == "category"
    return lambda values: values if level and float not in map(type, values) else list(map(read, values))


def _value_type(feature: Feature) -> Any:
    if feature.unused:
        return Annotated[Any, AfterValidator(lambda value: None)]
    if feature.type in ("number", "sparse"):
        return _Number if feature.type == "number" else _Sparse | None
    read = _reader(feature)
    return Annotated[Any, AfterValidator(lambda value: read(value))]


def _list_of(kind: Any) -> Any:
    return Annotated[list[kind], Field(fail_fast=True)]


class RowSchema:
    """Validates values of `features`, and gives them in that order, ready to pack.

    `shared` are the model's other features, which the request's context has given.
    """

    def __init__(self, signature: Signature, features: Sequence[Feature], shared: Sequence[str] = ()) -> None:
        self._signature, self._features, self._shared = signature, features, shared
        self._names = [feature.name for feature in features]

    def _mapping(self, types: list[Any], all_optional: bool = False) -> TypeAdapter[dict[str, Any]]:
        fields = dict.fromkeys(self._signature.ignored, NotRequired[Any])
        for feature, kind in zip(self._features, types, strict=True):
            fields[feature.name] = NotRequired[kind] if feature.optional or all_optional else kind
        return TypeAdapter(with_config(ConfigDict(extra="forbid"))(TypedDict("Row", fields)))  # type: ignore[operator]

    @cached_property
    def _row(self) -> TypeAdapter[dict[str, Any]]:
        return self._mapping(list(map(_value_type, self._features)))

    @cached_property
    def _context(self) -> TypeAdapter[dict[str, Any]]:
        return self._mapping(list(map(_value_type, self._features)), all_optional=True)

    @cached_property
    def _columns(self) -> TypeAdapter[dict[str, Any]]:
        return self._mapping([_list_of(_value_type(feature)) for feature in self._features])

    def _validate(
        self, adapter: TypeAdapter[dict[str, Any]], given: dict[str, Any], *loc: str | int
    ) -> list[Any]:
        for name in filter(given.__contains__, self._shared):
            raise InvalidInput.at(
                "body", *loc, name, msg=f"{quote(name)} is in the context too. Give it in one place."
            )
        try:
            values = checked(
                lambda: adapter.validate_python(given), "body", *loc, names=lambda: self._signature.names
            )
        except InvalidInput as error:
            raise InvalidInput([_explained(fault, 1 + len(loc)) for fault in error.faults]) from None
        return [values.get(name) for name in self._names]

    def context(self, given: dict[str, Any]) -> list[Any]:
        return self._validate(self._context, given, "context")

    def columns(self, given: dict[str, Any]) -> tuple[list[Any], int]:
        """Also returns the number of rows."""
        columns = self._validate(self._columns, given, "columns")
        lengths = {name: len(values) for name, values in given.items() if isinstance(values, list)}
        first, count = next(iter(lengths.items()), ("", 0))
        for name, length in lengths.items():
            if length != count:
                raise InvalidInput.at(
                    "body",
                    "columns",
                    name,
                    msg=f"It has {length} values, but {quote(first)} has {count}. "
                    "Give each column one for every row.",
                )
        return columns, count

    def instance(self, given: object, i: int) -> list[Any]:
        if [feature.type for feature in self._features] == ["sparse"]:
            if not isinstance(given, dict):
                raise InvalidInput.at(
                    "body",
                    "instances",
                    i,
                    msg='This model takes sparse rows, such as {"3": 1, "17": 0.5}.',
                    type="dict_type",
                )
            given = given if self._names[0] in given else {self._names[0]: given}
        if isinstance(given, dict):
            return self._validate(self._row, given, "instances", i)
        if not isinstance(given, list):
            msg = "A row is a list of values or an object of named values. Send one row as [[...]]."
            raise InvalidInput.at("body", "instances", i, msg=msg, type="row_type")
        if len(given) != len(self._names) and (
            self._shared or len(given) not in self._signature.earlier_lengths
        ):
            msg = (
                f"Expected {len(self._names)} values, got {len(given)}. "
                f"The order is {listing(self._names, 60)}."
            )
            raise InvalidInput.at("body", "instances", i, msg=msg, type="vector_length")
        try:
            return self._validate(self._row, dict(zip(self._names, given, strict=False)), "instances", i)
        except InvalidInput as error:
            raise InvalidInput(
                [
                    fault | {"loc": (*fault["loc"][:3], self._names.index(str(fault["loc"][3])))}
                    for fault in error.faults
                ]
            ) from None


def _explained(fault: Fault, depth: int) -> Fault:
    name = quote(fault["loc"][depth])
    if fault["type"] == "missing":
        return fault | {"msg": f"{name} is required. Send null if its value is unknown."}
    if fault["type"] in ("float_parsing", "float_type", "finite_number"):
        return fault | {"msg": f"{name} takes a finite number, or null for missing."}
    if fault["type"] == "string_pattern_mismatch":
        return fault | {"msg": "The names in a sparse row are whole numbers."}
    return fault if fault["type"] == "extra_forbidden" else fault | {"msg": f"{name}: {fault['msg']}"}
