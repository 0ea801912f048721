"""Follow each input column through a fitted scikit-learn pipeline, to the columns its classifier sees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from clickodds.errors import ConversionError, quote


@dataclass(frozen=True)
class Encoded:
    """One of a OneHotEncoder's columns."""

    categories: tuple[Any, ...]  # all that the encoder knows
    hot: tuple[int, ...]  # the places of those that set this column
    unknown: bool  # whether a category that it never saw sets it


@dataclass(frozen=True)
class Traced:
    """(input `feature`, or its indicator, - center) / scale."""

    feature: int
    encoded: Encoded | None = None
    center: float = 0.0
    scale: float = 1.0


def trace(step: Any, name: str, columns: list[Traced]) -> list[Traced]:
    """A subclass may do anything, so only the classes themselves are known."""
    kind = type(step)
    if (
        step is None
        or (kind is str and step == "passthrough")
        or (kind is FunctionTransformer and step.func is None)
    ):
        return columns
    if not columns or (kind is str and step == "drop"):
        return []
    if kind is Pipeline:
        for inner_name, inner in step.steps:
            columns = trace(inner, inner_name, columns)
        return columns
    if kind is StandardScaler:
        means = step.mean_ if step.with_mean else np.zeros(len(columns))
        scales = step.scale_ if step.with_std else np.ones(len(columns))
        return [
            replace(
                column, center=column.center + float(mean) * column.scale, scale=column.scale * float(scale)
            )
            for column, mean, scale in zip(columns, means, scales, strict=True)
        ]
    if kind is OneHotEncoder:
        return [made for i, column in enumerate(columns) for made in _one_hot(step, name, i, column)]
    if kind is ColumnTransformer:
        return [made for part in step.transformers_ for made in _part(step, part, columns)]
    raise ConversionError(
        f"The step {quote(name)} is a {kind.__name__}, which cannot be converted. "
        "Only StandardScaler, OneHotEncoder, ColumnTransformer and Pipeline can."
    )


def _part(whole: ColumnTransformer, part: tuple[str, Any, Any], columns: list[Traced]) -> list[Traced]:
    name, step, selection = part
    places = {label: i for i, label in enumerate(getattr(whole, "feature_names_in_", ()))}
    if isinstance(selection, slice):
        # A slice of names includes its end.
        stop = places[selection.stop] + 1 if isinstance(selection.stop, str) else selection.stop
        chosen = columns[places.get(selection.start, selection.start) : stop : selection.step]
    elif (keys := np.atleast_1d(np.asarray(selection))).dtype == np.bool_:
        chosen = [column for column, kept in zip(columns, keys, strict=True) if kept]
    else:
        chosen = [columns[places.get(key, key)] for key in keys.tolist()]
    weight = (whole.transformer_weights or {}).get(name, 1.0)
    return [
        replace(made, scale=made.scale / weight if weight else np.inf) for made in trace(step, name, chosen)
    ]


def _one_hot(step: OneHotEncoder, name: str, i: int, column: Traced) -> list[Traced]:
    if column != Traced(column.feature):
        raise ConversionError(
            f"The OneHotEncoder {quote(name)} takes a column that was scaled or encoded before it."
        )
    categories = tuple(
        step.categories_[i].tolist() if step.categories_[i].dtype.kind != "M" else step.categories_[i]
    )
    rare = getattr(step, "infrequent_categories_", [None] * (i + 1))[i]
    # By their text, since NaN is not equal to itself.
    pooled = set(map(repr, [] if rare is None else rare.tolist()))
    groups = [(place,) for place, category in enumerate(categories) if repr(category) not in pooled]
    pool = tuple(place for place, category in enumerate(categories) if repr(category) in pooled)
    dropped = None if step.drop_idx_ is None else step.drop_idx_[i]
    takes_unknown = step.handle_unknown in ("infrequent_if_exist", "warn")
    return [
        Traced(column.feature, Encoded(categories, hot, takes_unknown and hot is pool))
        for hot in [*groups, *[pool] * bool(pool)]
        if dropped not in hot
    ]
