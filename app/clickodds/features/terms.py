"""A term is one way in which a column, or a pair of columns, adds to the logit."""

import sys
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from clickodds.schemas.base import Schema

Kind = Literal["linear", "log", "missing", "steps", "hour", "weekday", "value", "level", "cross", "items"]

# Dense terms multiply one weight by a number; they come first. The others select weights.
DENSE: tuple[Kind, ...] = ("linear", "log")
# Keyed terms find their weight by looking up a 64-bit key.
KEYED: tuple[Kind, ...] = ("value", "level", "cross", "items")

_LARGEST = sys.float_info.max
_Index = Annotated[int, Field(ge=0, lt=2**32)]


class Term(Schema):
    """
    linear, log     (clip(x, low, high), or its signed log, - center) / scale
    missing         1 if the number is missing; the other terms then read `fill`, except `value`
    steps           the weight of the last edge at or below the number
    hour, weekday   of a time
    value, level    one weight for each integer, or for each level
    cross           one weight for each pair of weights that the two `parents` select
    items           one weight for each item of a list, times its amount
    """

    model_config = ConfigDict(allow_inf_nan=False)

    kind: Kind
    feature: _Index
    size: _Index = 1
    fill: float = 0.0
    low: float = -_LARGEST
    high: float = _LARGEST
    center: float = 0.0
    scale: float = Field(1.0, gt=0)
    parents: tuple[_Index, _Index] = (0, 0)
    grain: int = Field(1, ge=1, lt=2**31)  # how many neighbouring steps a cross takes as one
    reference: str | None = None
