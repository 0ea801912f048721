"""Choose the terms of a model, and gather their edges and vocabularies.

Means, scales and edges come from the training rows. A vocabulary lists the held-out rows' levels
too, so that the refit can use it; until then their weights are exactly zero, as if unseen.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import get_args

import numpy as np
import polars as pl

from clickodds.errors import DataError
from clickodds.features.cells import MISSING_LEVEL, level_keys
from clickodds.features.encoder import Encoder, Part, Texts
from clickodds.features.terms import DENSE, Kind, Term
from clickodds.kernels import Floats, Ints, Keys, sum_by
from clickodds.model.binding import Bound, as_texts
from clickodds.schemas.options import TrainOptions
from clickodds.threads import in_parallel
from clickodds.training import number_terms
from clickodds.training.dataset import Dataset
from clickodds.training.examples import Examples
from clickodds.training.number_terms import Distribution

_STEP_BUDGET = 400
_MANY_LEVELS = 4_000
_ROWS_FOR_QUANTILES = 50_000
_FEWEST_BINS, _MOST_BINS = 10, 16


def choose_parts(
    dataset: Dataset, training: Examples, options: TrainOptions, crossed: Collection[int]
) -> list[Part]:
    """A `crossed` number always gets steps, since those are what cross."""
    features, used = dataset.signature.features, dataset.signature.used
    row_weight = sum_by(training.rows, training.sample_weight, dataset.table.rows)
    # More rows can place more edges; many numeric columns must share them.
    affordable = _STEP_BUDGET // max(1, sum(features[i].type == "number" for i in used))
    bins = max(4, min(affordable, round(np.clip(training.counts.sum() ** 0.25, _FEWEST_BINS, _MOST_BINS))))

    def parts_of(i: int) -> list[Part]:
        bound = dataset.binding.bound[i]
        assert bound is not None
        if features[i].type == "number":
            parts = _number_parts(dataset, i, bound, row_weight, bins, options)
            if i in crossed and not options.learns_curves:
                parts.append(number_terms.step_term(i, summary(bound, row_weight), bins))
            return parts
        if features[i].type == "time":
            seconds = bound.cells.view(np.float64)
            timed = np.nanmax(seconds % 86400, initial=0) > 0
            return [Part(Term(kind="hour", feature=i, size=24))] * bool(timed) + [
                Part(Term(kind="weekday", feature=i, size=7))
            ]
        return [_levels(i, bound, with_reference=options.penalty == "none" and options.fit_intercept)]

    return in_order([part for parts in in_parallel(parts_of, used) for part in parts])


def rescaled(encoder: Encoder, dataset: Dataset, options: TrainOptions) -> Encoder:
    """An encoder of plain numbers, with its means and scales taken from all of the examples."""
    row_weight = sum_by(dataset.examples.rows, dataset.examples.sample_weight, dataset.table.rows)

    def refreshed(term: Term) -> Term:
        bound = dataset.binding.bound[term.feature]
        if term.kind != "linear" or bound is None:
            return term
        return number_terms.plain_terms(
            term.feature, distribution(bound, row_weight), options.preprocess != "none", False
        )[0].term

    return replace(encoder, terms=tuple(in_parallel(refreshed, encoder.terms)))


def in_order(parts: list[Part]) -> list[Part]:
    """By kind, with the dense terms that a value term implies after the other dense ones."""
    valued = {part.term.feature for part in parts if part.term.kind == "value"}
    return sorted(
        parts,
        key=lambda part: (
            part.term.feature in valued if part.term.kind in DENSE else get_args(Kind).index(part.term.kind)
        ),
    )


def distribution(bound: Bound, row_weight: Floats) -> Distribution:
    values = bound.cells.view(np.float64)
    mass = sum_by(bound.column.codes, row_weight, len(values))
    seen = (mass > 0) & ~np.isnan(values)
    return Distribution(values[seen], mass[seen])


def summary(bound: Bound, row_weight: Floats) -> Distribution:
    """Sorted and distinct. Of a column with very many values, it is that of evenly spread rows."""
    if len(bound.cells) <= 2 * _ROWS_FOR_QUANTILES:
        return distribution(bound, row_weight).summarised()
    rows = np.arange(_ROWS_FOR_QUANTILES) * len(row_weight) // _ROWS_FOR_QUANTILES
    values, mass = bound.cells.view(np.float64)[bound.column.codes[rows]], row_weight[rows]
    seen = (mass > 0) & ~np.isnan(values)
    return Distribution(values[seen], mass[seen]).summarised()


def _number_parts(
    dataset: Dataset, i: int, bound: Bound, row_weight: Floats, bins: int, options: TrainOptions
) -> list[Part]:
    values, seen = bound.cells.view(np.float64), distribution(bound, row_weight)
    any_missing = bool(np.isnan(values).any())
    if not options.learns_curves:
        if (huge := np.abs(values) > number_terms.LARGEST).any():
            raise dataset.table.error(
                bound.column,
                huge,
                "is too large to fit as it stands. Mend it, or use preprocess=auto with a penalty.",
            )
        return number_terms.plain_terms(i, seen, options.preprocess != "none", any_missing)
    if bound.column.name in (*options.numeric, options.time) or not number_terms.may_be_ids(values, seen):
        return number_terms.curve_terms(i, summary(bound, row_weight), bins, any_missing)
    # Missing is one of the values here, so it needs no flag of its own.
    return [
        *number_terms.curve_terms(i, summary(bound, row_weight), bins, any_missing=False),
        _values(i, bound),
    ]


def _firsts(keys: Keys) -> Ints:
    return pl.Series(keys).arg_unique().to_numpy().astype(np.int64)


def _values(feature: int, bound: Bound) -> Part:
    keys = number_terms.value_keys(bound.cells.view(np.float64))
    keys = keys[_firsts(keys)]
    return Part(Term(kind="value", feature=feature, size=len(keys)), keys)


def _levels(feature: int, bound: Bound, with_reference: bool = False) -> Part:
    """With a reference, as in R, the first level in sorted order has no weight of its own."""
    kept, texts, reference = _firsts(bound.cells), bound.column.texts, None
    listed = bound.column.ends is not None
    if listed:
        kept = kept[bound.cells[kept] != MISSING_LEVEL]
    if with_reference or bound.column.amounts is not None:
        names = pl.DataFrame({"text": texts.gather(kept), "at": kept})
        kept = names.sort(
            pl.col("text") == "", pl.col("text").cast(pl.Float64, strict=False), "text", nulls_last=True
        )["at"].to_numpy()
    elif len(kept) > _MANY_LEVELS:
        # With the common levels side by side, their weights stay in the processor's cache.
        commonness = np.log2(bound.column.counts[kept] + 1, dtype=np.float32).astype(np.int8)
        kept = kept[np.argsort(-commonness, kind="stable")]
    if with_reference and not listed:
        reference, kept = texts[int(kept[0])], kept[1:]
    term = Term(kind="items" if listed else "level", feature=feature, size=len(kept), reference=reference)
    return Part(term, bound.cells[kept], as_texts(texts.gather(kept)))


def extended_parts(dataset: Dataset, live: Encoder) -> list[Part]:
    """The live version's terms, with the new levels added after the old, which keep their places."""

    def extend(t: int) -> Part:
        old = live.part(t)
        bound, name = dataset.binding.bound[old.term.feature], dataset.signature.names[old.term.feature]
        if bound is None:
            raise DataError(
                f"mode=update needs column {name!r}, which the live version uses. To do without it, "
                "use mode=full."
            )
        if live.vocabularies.get(old.term.feature) != t:
            return old
        keys, names = unseen_levels(live, t, bound)
        return append(old, live, t, Part(old.term, keys, None if names is None else as_texts(names)))

    return in_parallel(extend, range(len(live.terms)))


def unseen_levels(encoder: Encoder, t: int, bound: Bound) -> tuple[Keys, pl.Series | None]:
    """The keys of a column that term `t` lacks; and unless they are numbers, their names."""
    term = encoder.terms[t]
    keys = number_terms.value_keys(bound.cells.view(np.float64)) if term.kind == "value" else bound.cells
    new = np.flatnonzero(encoder.find(t, keys) == 0)
    new = new[_firsts(keys[new])]
    # The reference, and a blank item of a list, have no weight on purpose.
    if (weightless := "" if term.kind == "items" else term.reference) is not None:
        new = new[keys[new] != level_keys([weightless])[0]]
    return keys[new], None if term.kind == "value" else bound.column.texts.gather(new)


def append(old: Part, live: Encoder, t: int, found: Part) -> Part:
    """Term `t` of `live`, with those keys of `found` that it lacks."""
    assert old.keys is not None and old.levels is not None and found.keys is not None
    new = live.find(t, found.keys) == 0
    levels = Texts.empty(int(new.sum())) if found.levels is None else found.levels.filter(new)
    keys = np.concatenate([old.keys, found.keys[new]])
    return Part(old.term.model_copy(update={"size": len(keys)}), keys, Texts.join([old.levels, levels]))
