"""What in the data is usable as it stands, but may not be what the user meant."""

from collections.abc import Iterator

import numpy as np

from clickodds.datasets import numbers
from clickodds.datasets.column import Column
from clickodds.datasets.table import Table
from clickodds.errors import listing, quote
from clickodds.schemas.base import Label
from clickodds.schemas.report import ColumnSummary
from clickodds.training.examples import Examples

_FEW_EXAMPLES = 10
_SAMPLE = 200


def warnings_about(
    table: Table, blank: int, classes: list[Label], examples: Examples, columns: list[ColumnSummary]
) -> list[str]:
    warnings = []
    counts = np.bincount(examples.labels, examples.counts)
    if counts.min() < _FEW_EXAMPLES:
        rarest = quote(classes[int(counts.argmin())])
        warnings.append(
            f"The class {rarest} has only {counts.min():.0f} of the rows, "
            "so the model and its metrics are rough."
        )
    for summary in columns:
        if summary.unused:
            warnings.append(f"Column {quote(summary.name)} contributes nothing. {summary.unused}")
        elif summary.type == "category":
            warnings += _about_levels(table.columns[summary.name], summary.distinct)
    return with_blank_labels(warnings, blank)


def with_blank_labels(warnings: list[str], blank: int) -> list[str]:
    return [f"Rows left out because their label is blank: {blank:,}.", *warnings] if blank else warnings


def _about_levels(column: Column, distinct: int) -> Iterator[str]:
    texts = column.texts.head(_SAMPLE).unique(maintain_order=True)
    if (
        distinct > 20
        and texts.str.contains(r"^\D{0,3}\d+[.,]\d+\D{0,8}$").sum() > len(texts) / 2
        and numbers.parse(texts, None).text.any()
    ):
        yield (
            f"Column {quote(column.name)} mixes amounts with text, so each value is a level. "
            "To learn it as a number, remove the text."
        )
    if distinct <= _SAMPLE:
        folded = texts.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
        if alike := texts.filter(folded.is_duplicated()).to_list():
            yield f"Column {quote(column.name)} keeps apart levels that look alike: {listing(alike, 4)}."
