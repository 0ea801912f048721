"""Find the label column, and read each row's class."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from clickodds.datasets.column import Column
from clickodds.datasets.numbers import GAP
from clickodds.datasets.table import Table
from clickodds.errors import DataError, listing, quote
from clickodds.kernels import Codes, Mask
from clickodds.schemas.base import Label
from clickodds.settings import Settings
from clickodds.training import classes

_USUAL_NAMES = ("click", "clicked", "label", "target", "y")
# Classes beyond the first two that together hold less than this share are taken for slips.
_STRAY_SHARE = 0.01
_MOST_SPELLINGS = 10_000
_NOTHING = "(?i)^(none|nil)$"

LIKELY_NAMES = [form for name in _USUAL_NAMES[:-1] for form in (name, name.title(), name.upper())]


def find_label(table: Table, taken: Collection[str], counted: bool) -> str:
    """With `counted`, the label is a number of clicks."""
    names = [name for name, column in table.columns.items() if name not in taken and column.ends is None]
    usual = [
        name for name in names if name.casefold() in _USUAL_NAMES or (counted and name.casefold() == "clicks")
    ]
    two_valued = (
        [] if len(usual) == 1 else [name for name in usual or names if _is_two_valued(table.columns[name])]
    )
    for candidates in (usual, two_valued):
        if len(candidates) == 1:
            return candidates[0]
    if two_valued or usual:
        raise DataError(f"The label could be any of {listing(two_valued or usual)}. Name it with `label`.")
    raise DataError(
        f"No label column was found: none is named {', '.join(_USUAL_NAMES)}, "
        "and none holds just two values. "
        f"Name one of {listing(names)} with `label`."
    )


def _is_two_valued(column: Column) -> bool:
    if column.values.head(100).n_unique() > 12:
        return False
    spellings = column.texts.filter(~column.texts.str.contains(GAP)).unique().head(13)
    return len({classes.loose(text) for text in spellings}) == 2


def blank_labels(column: Column, known: Collection[Label] = ()) -> Mask:
    """`NA` and its like are blanks beside two classes or beside numbers. Otherwise they are classes."""
    gaps = column.texts.str.contains(GAP)
    others = column.texts.filter(~gaps).unique().head(_MOST_SPELLINGS).to_list()
    named = (
        any(classes.find(text, list(known)) is not None for text in column.texts.filter(gaps).unique())
        if known
        else False
    )
    numeric = all(classes.as_number(text) is not None for text in others)
    if not named and (known or numeric or len(set(map(classes.loose, others))) == 2):
        return gaps.to_numpy()
    return column.blank


def worded_gaps(table: Table, column: Column, multi_class: bool) -> list[Label]:
    """`none` beside `view` and `buy` may be a class or a gap. With `multi_class` it is a class."""
    if column.ends is not None or not (marked := column.texts.str.contains(_NOTHING).to_numpy()).any():
        return []
    blank = blank_labels(column)
    others = column.texts.filter(~blank).unique().head(_MOST_SPELLINGS).to_list()
    if not blank[marked].any() or all(
        classes.as_number(one) is not None or classes.polarity(one) is not None for one in others
    ):
        return []
    if not multi_class:
        problem = "may be a class or a missing label. If it is a class, give `multi_class`; if not, blank it."
        raise table.error(column, marked, problem)
    return column.texts.filter(marked).to_list()


def _spelling_counts(column: Column, settings: Settings) -> Counter[str]:
    if column.ends is not None:
        raise DataError(f"The label column {quote(column.name)} holds lists. A row has one label.")
    if (distinct := column.values.n_unique()) > max(_MOST_SPELLINGS, 10 * settings.max_classes):
        raise _too_many(column, distinct, settings)
    counts: Counter[str] = Counter()
    for text, count in zip(column.texts.to_list(), column.counts.tolist(), strict=True):
        counts[text] += count
    return counts


def _too_many(column: Column, count: int, settings: Settings) -> DataError:
    return DataError(
        f"The label column {quote(column.name)} holds {count:,} different values, past the limit of "
        f"{settings.limit('max_classes')} classes. Is it the right column?"
    )


def find_classes(table: Table, column: Column, settings: Settings, multi_class: bool) -> list[Label]:
    """The classes, spelled as the user mostly wrote them. With `multi_class`, rare ones are not queried."""
    spellings = _spelling_counts(column, settings)
    leaders = classes.group(spellings)
    counts: Counter[str] = Counter()
    for spelling, count in spellings.items():
        counts[leaders[spelling]] += count
    if len(counts) < 2:
        raise only_one_class(column.name, next(iter(counts)))
    if len(counts) > settings.max_classes:
        raise _too_many(column, len(counts), settings)
    numbers = [classes.as_number(text) for text in counts]
    if len(counts) > 2 and not multi_class:
        main, rest = counts.most_common()[:2], dict(counts.most_common()[2:])
        if sum(rest.values()) <= max(table.rows >= 10, _STRAY_SHARE * table.rows):
            marked = np.array([leaders[text] in rest for text in column.texts])
            problem = f"is neither {quote(main[0][0])} nor {quote(main[1][0])}, as nearly all labels are."
            raise table.error(column, marked, f"{problem} Mend it, or if it is a class, give `multi_class`.")
        if None not in numbers and (
            any(isinstance(number, float) for number in numbers) or len(counts) > max(10, table.rows / 2)
        ):
            raise DataError(
                f"The label column {quote(column.name)} holds amounts ({listing(counts, 4)}), not classes. "
                "Name the right one with `label`, or if these are classes, give `multi_class`."
            )
    labels: list[Label] = list(counts)
    if column.origin == "boolean":
        labels = [text == "true" for text in counts]
    elif column.origin == "untyped" and None not in numbers:
        labels = [number or 0 for number in numbers]
    return classes.ordered(dict(zip(labels, counts.values(), strict=True)))


def read_labels(table: Table, column: Column, known: list[Label], settings: Settings, advice: str) -> Codes:
    found = {text: classes.find(text, known) for text in _spelling_counts(column, settings)}
    # -1 may stand for the class 0, but not beside it.
    numeric = {
        classes.exact(text): index for text, index in found.items() if classes.as_number(text) is not None
    }
    if "0" in numeric and numeric.get("-1", -1) == numeric["0"]:
        found = {
            text: index if classes.exact(text) in map(classes.exact, known) else None
            for text, index in found.items()
        }
    indexes = np.array([-1 if found[text] is None else found[text] for text in column.texts])
    if (indexes < 0).any():
        raise table.error(
            column, indexes < 0, f"is not one of the model's classes, {listing(known)}.{advice}"
        )
    return indexes.astype(np.uint32)[column.codes]


def only_one_class(label: str, value: Label) -> DataError:
    return DataError(
        f"The label column {quote(label)} holds only one class, {quote(value)}. "
        "A model needs rows of two classes, such as clicks and non-clicks."
    )
