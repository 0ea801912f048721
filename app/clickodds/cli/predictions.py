"""Score a file into CSV, a part at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from clickodds.datasets.column import Column
from clickodds.datasets.reader import stream_tables
from clickodds.datasets.source import Rules, Source
from clickodds.errors import DataError, quote
from clickodds.model.binding import bind_for_scoring, named_like, score_rows
from clickodds.model.model import Model
from clickodds.schemas.options import ReadOptions
from clickodds.settings import Settings
from clickodds.spelling import spelled
from clickodds.threads import ahead

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_NUMBER = r"^\s*[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?\s*$"


def as_plain_text(texts: pl.Series) -> pl.Series:
    """Put an apostrophe before whatever a spreadsheet would run as a formula. Numbers stay numbers."""
    return (
        ("'" + texts)
        .zip_with(texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER), texts)
        .alias(texts.name)
    )


def write_predictions(
    path: Path,
    options: ReadOptions,
    model: Model,
    keep: Sequence[str],
    threshold: float,
    settings: Settings,
    out: BinaryIO,
) -> None:
    signature, source, done = model.signature, Source(path, str(path)), 0
    classes = list(map(spelled, signature.classes))
    header = as_plain_text(
        pl.Series(["row", "prediction", *(f"probability_{name}" for name in classes), *keep])
    )
    rules = Rules(options, settings, [*signature.columns, *signature.names, *keep], streaming=True)
    tables = (named_like(table, signature, signature.label) for table in stream_tables(source, rules))
    for table, binding in ahead((table, bind_for_scoring(table, signature)) for table in ahead(tables)):
        probabilities = score_rows(model, table, binding, np.arange(table.rows))
        predictions = as_plain_text(pl.Series(classes)).gather(model.decide(probabilities, threshold))
        columns = [
            np.arange(done + 1, done + table.rows + 1),
            predictions,
            *probabilities.T,
            *(_kept(table.column(name, "--keep")) for name in keep),
        ]
        if not done:
            header.to_frame().transpose().write_csv(out, include_header=False)
        pl.DataFrame({str(i): column for i, column in enumerate(columns)}).write_csv(
            out, include_header=False
        )
        done += table.rows
    if not done:
        raise source.error("there are no rows of data.")


def _kept(column: Column) -> pl.Series:
    if column.ends is not None:
        raise DataError(f"Column {quote(column.name)} holds lists, which --keep cannot write to CSV.")
    return as_plain_text(column.texts.replace("", None)).gather(column.codes)
