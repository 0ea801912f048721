"""Options as forms and command lines carry them: text, with lists repeated and maps as JSON."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from pydantic_core import from_json

from clickodds.errors import InvalidInput
from clickodds.schemas.base import checked
from clickodds.schemas.options import Options

OptionsT = TypeVar("OptionsT", bound=Options)

REPEATED = ("source", "categorical", "numeric", "ignore", "slices", "crosses", "C")
_MAPS = ("C", "class_weight", "delimiters")


def validated(kind: type[OptionsT], values: Mapping[str, object], *loc: str) -> OptionsT:
    given = {name: value for name, value in values.items() if value is not None}
    return checked(lambda: kind.model_validate(given), *loc, names=lambda: list(kind.model_fields))


def from_text(kind: type[OptionsT], fields: Mapping[str, Sequence[str]], *loc: str) -> OptionsT:
    """An empty field counts as left out, which is how browsers send the untouched parts of a form."""
    filled = {name: [text for text in texts if text] for name, texts in fields.items()}
    return validated(kind, {name: _value(name, texts, loc) for name, texts in filled.items() if texts}, *loc)


def _value(name: str, texts: list[str], loc: tuple[str, ...]) -> object:
    if len(texts) > 1:
        if name not in REPEATED:
            raise InvalidInput.at(*loc, name, msg=f"{name} was given {len(texts)} times. Give it once.")
        return texts
    text = texts[0]
    if (name in _MAPS and text.startswith(("{", "["))) or (
        name in REPEATED and text.startswith(('["', "[]"))
    ):
        try:
            return from_json(text)
        except ValueError as error:
            raise InvalidInput.at(*loc, name, msg=f"This is not valid JSON: {error}.") from None
    return texts if name in REPEATED and name != "C" else text
