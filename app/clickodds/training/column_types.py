"""What a column is, judged from all of its values."""

import re
from collections.abc import Sequence

import numpy as np

from clickodds.datasets import numbers
from clickodds.datasets.column import Column
from clickodds.datasets.table import Table
from clickodds.features import times
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.signature import Feature, FeatureType

# Text in fewer rows than this, among numbers, is a slip and not a category.
_STRAY_SHARE = 0.01
_ROWS_TO_CALL_AN_ID = 20
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|index|idx|row|row_?(number|num|no|id)|编号|編號|序号|序號)|.*[a-z](Id|ID)"
)
_SAMPLE = 200

KEEP_AS_TEXT = " Mend it; or to keep the column's values as text, name it in `categorical`."


def type_column(table: Table, column: Column, options: TrainOptions, earlier: Feature | None) -> Feature:
    """An option decides the type; failing that, the live version; failing that, the values."""
    name = column.name
    if column.ends is not None and (earlier is None or earlier.type in ("blank", "list", "sparse")):
        return Feature(
            name=name,
            type="list" if column.amounts is None else "sparse",
            delimiter=options.delimiters.get(name),
        )
    if name in options.delimiters:
        return Feature(name=name, type="list", delimiter=options.delimiters[name])
    if name in options.numeric:
        return Feature(name=name, type="number")
    kind = "category" if name in options.categorical else earlier.type if earlier else "blank"
    if kind == "blank":
        kind = _infer(column, options.date_format)
    elif kind == "number":
        check_digits(table, column)
    if kind == "time":
        return Feature(
            name=name, type="time", time_format=_time_format(table, column, options.date_format, earlier)
        )
    if kind == "category":
        return Feature(name=name, type="category", booleans=_booleans(column, earlier))
    return Feature(name=name, type=kind, delimiter=earlier and earlier.delimiter)


def check_digits(table: Table, column: Column) -> None:
    """For a column that other rows, or the live version, have shown to hold numbers."""
    if (ids := numbers.id_like(column.values, column.numbers.values)).any():
        problem = "would lose digits as a number, which is how this column is read."
        raise table.error(column, ids, f"{problem} Name it in `categorical`, or in `numeric`.")


def _infer(column: Column, date_format: str | None) -> FeatureType:
    counts = column.counts
    if date_format is not None and _share_of_dates(column, [date_format]) > 0.9:
        return "time"
    # The first values settle most text columns, and spare the parsing of a million ids.
    start = numbers.parse(column.values.head(_SAMPLE), column.decimal)
    if counts[:_SAMPLE][start.text & ~start.infinite].sum() <= max(1, _STRAY_SHARE * len(column.codes)):
        parsed = column.numbers
        words = parsed.text & ~parsed.infinite
        text_rows, number_rows = int(counts[words].sum()), int(counts[~words & ~parsed.missing].sum())
        if text_rows and column.texts.head(_SAMPLE).str.contains(numbers.BOOLEAN).any():
            return "category"  # true, false and unknown
        if not text_rows and not number_rows:
            return "blank" if column.texts.n_unique() == 1 else "category"
        few = text_rows <= max(int(number_rows >= 9), _STRAY_SHARE * (text_rows + number_rows))
        # Hexadecimal ids, where the commonest happens to be all digits, have many different texts.
        varied = words.sum() > max(3, len(parsed.text) / 2)
        if few and not varied:
            return "category" if numbers.id_like(column.values, parsed.values).any() else "number"
    return "time" if _share_of_dates(column, times.candidate_formats(_sample(column))) > 0.9 else "category"


def _sample(column: Column) -> list[str]:
    texts = column.texts.gather_every(max(1, len(column.values) // _SAMPLE))
    return texts.filter(~texts.str.contains(numbers.GAP)).to_list()


def _share_of_dates(column: Column, formats: Sequence[str | None]) -> float:
    """The share of values that fit the best format, with one slip forgiven."""
    texts = _sample(column) if formats else []
    fitting = max((sum(times.fits(text, spelling) for text in texts) for spelling in formats), default=0)
    return (fitting + (fitting > 3)) / max(1, len(texts))


def _time_format(table: Table, column: Column, given: str | None, earlier: Feature | None) -> str | None:
    for known in (given, earlier and earlier.time_format):
        if known and _share_of_dates(column, [known]) > 0.9:
            return known
    formats = times.candidate_formats(_sample(column))
    if len(formats) < 2:
        return formats[0] if formats else given
    texts = column.texts.filter(~column.texts.str.contains(numbers.GAP))
    days = texts.filter(texts.str.slice(0, 11).is_first_distinct()).to_list()
    fitting = [sum(times.fits(text, spelling) for text in days) for spelling in formats]
    best = [spelling for spelling, count in zip(formats, fitting, strict=True) if count == max(fitting)]
    for text in days:
        if len({times.to_seconds(text, spelling) for spelling in best if times.fits(text, spelling)}) > 1:
            problem = f"could be {best[0]} or {best[1]}, and no other date settles it. Give `date_format`."
            raise table.error(column, (column.texts == text).to_numpy(), problem)
    return best[0]


def _booleans(column: Column, earlier: Feature | None) -> tuple[str, str]:
    """Tools write True or TRUE where a JSON client sends true."""
    spelled = {text.lower(): text for text in column.texts} if len(column.values) <= 8 else {}
    false, true = earlier.booleans if earlier else ("false", "true")
    if column.origin == "boolean":
        return false, true
    if spelled and spelled.keys() <= {"0", "1", "0.0", "1.0", ""}:
        return "0", "1"
    return spelled.get("false", false), spelled.get("true", true)


def is_row_id(table: Table, column: Column, feature: Feature, alone: bool) -> bool:
    """Whether no two rows share a value, and the values are names or a row count, not measurements."""
    rows = len(column.codes)
    if len(column.values) < max(rows, _ROWS_TO_CALL_AN_ID) or feature.type not in ("category", "number"):
        return False
    if feature.type == "category":
        return column.values.n_unique() == rows
    values = column.numbers.values
    if not (values == np.floor(values)).all():
        return False
    # In a sample there are gaps, but the count still keeps step with the lines.
    in_step = (
        len(values) == rows
        and values[0] - table.lines[0] in (-2, -1, 0)
        and np.ptp(values - table.lines) == 0
    )
    counts_rows = not alone and (in_step or (values[0] in (0, 1) and (np.diff(values) == 1).all()))
    return bool(counts_rows or (_ID_NAME.fullmatch(column.name) and len(np.unique(values)) == rows))
