"""LIBSVM text: a label, then `index:amount` pairs. The pairs become one sparse column."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from clickodds.datasets.delimited import lines
from clickodds.datasets.source import Contents, Frame, Source
from clickodds.errors import quote
from clickodds.schemas.report import FileReading

_ROW = re.compile(rb"\s*([^\s:]+)?(\s+qid:\d+)?((^|\s+)\d+:[-+\d.eE]+)*\s*(#.*)?")
_ROWS_PER_FRAME = 50_000


def looks_like(sample: bytes) -> bool:
    """Most lines decide, so that a broken one is reported as broken LIBSVM."""
    rows = [row.strip() for row in sample.splitlines()[:20] if row.strip() and not row.startswith(b"#")]
    fitting = [row for row in rows if _ROW.fullmatch(row[:300].rsplit(None, 1)[0] if len(row) > 300 else row)]
    # In a CSV file, "2024-01-05 10:30" would pass for a label and a pair.
    paired = [row for row in fitting if b":" in row and not re.match(rb"\d+[-/.]\d+[-/.]|\S*[,;]", row)]
    return bool(paired) and len(fitting) > len(rows) / 2 and rows[0] in fitting


def read(source: Source) -> Contents:
    return Contents(FileReading(name=source.name, format="libsvm"), _frames(source))


def _frames(source: Source) -> Iterator[Frame]:
    first = 1
    with source.path.open("rb") as file:
        while texts := [
            line.decode(errors="replace") for line in islice(lines(source, file), _ROWS_PER_FRAME)
        ]:
            yield _frame(source, texts, first)
            first += len(texts)


def _frame(source: Source, texts: list[str], first: int) -> Frame:
    rows = pl.DataFrame({"text": texts, "line": np.arange(first, first + len(texts))})
    rows = rows.with_columns(
        pl.col("text").str.replace(r"#.*", "").str.replace(r"\sqid:\d+", "").str.strip_chars()
    )
    parts = pl.element().str.split_exact(":", 1)
    pair = pl.struct(
        index=parts.struct[0].cast(pl.UInt64, strict=False).cast(pl.String),
        amount=parts.struct[1].cast(pl.Float64, strict=False),
    )
    rows = rows.filter(pl.col("text") != "").with_columns(
        label=pl.col("text").str.extract(r"^([^\s:]+)(?:\s|$)"),
        tokens=pl.col("text").str.replace(r"^[^\s:]+(\s|$)", "").str.extract_all(r"\S+"),
    )
    rows = rows.with_columns(features=pl.col("tokens").list.eval(pair))
    sound = pl.element().struct["index"].is_not_null() & pl.element().struct["amount"].is_finite().fill_null(
        False
    )
    rows = rows.with_columns(sound=pl.col("features").list.eval(sound))
    for row in rows.filter(~pl.col("sound").list.all()).head(1).iter_rows(named=True):
        token = row["tokens"][row["sound"].index(False)]
        raise source.error(
            f"{quote(token)} is not a LIBSVM pair of an index and a finite number.", row["line"]
        )
    return Frame(rows.select("label", "features"), rows["line"].to_numpy())
