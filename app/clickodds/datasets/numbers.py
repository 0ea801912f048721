"""Numbers as people write them: decimal commas, thousands marks, currencies, percentages, and gaps."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from clickodds.kernels import Floats, Mask

DecimalMark = Literal[".", ","]

GAP = r"(?i)^(|\?|\.|-+|–|—|na|n/a|n\.a\.|<na>|-?nan|nat|null|\(null\)|none|nil|\\N|#N/A)$"
BOOLEAN = r"(?i)^(true|false)$"
_GROUPS = r"[ '’\u00a0\u202f]"
_POINT = rf"^[+-]?(\d+|[1-9]\d{{0,2}}((,\d\d)*(,\d{{3}})+|({_GROUPS}\d{{3}})+))(\.\d*)?([eE][+-]?\d{{1,3}})?$"
_COMMA = rf"^[+-]?(\d+|[1-9]\d{{0,2}}((\.\d{{3}})+|({_GROUPS}\d{{3}})+))(,\d+)?([eE][+-]?\d{{1,3}})?$"
_WORDY = r"[A-DF-Za-df-z_]"


@dataclass(frozen=True)
class Numbers:
    """Texts read as numbers. `values` is NaN where one is `missing` or is `text`. True is 1."""

    values: Floats
    missing: Mask
    text: Mask
    infinite: Mask  # these count as `text`
    ambiguous: Mask  # such as 1,234 where nothing shows which mark is the decimal one


def decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """The mark, if the cells that can be read only one way agree on it."""
    marks: set[DecimalMark] = set()
    for cell in cells:
        if "," in cell or "." in cell:
            bare = cell.strip(" \u00a0%$€£¥")
            point, comma = re.match(_POINT, bare), re.match(_COMMA, bare)
            if bool(point) != bool(comma):
                marks.add("." if point else ",")
    return marks.pop() if len(marks) == 1 else None


def parse(texts: pl.Series, mark: DecimalMark | None) -> Numbers:
    """A column's own unambiguous values outrank the file's `mark`."""
    values = texts.cast(pl.Float64, strict=False).to_numpy(writable=True)
    missing, ambiguous = np.isnan(values), np.zeros(len(texts), np.bool_)
    infinite = np.isinf(values)
    if infinite.any() and texts.dtype == pl.String:  # 1e999 may be a hexadecimal id
        infinite &= texts.str.contains("(?i)inf").fill_null(False).to_numpy()
    odd = np.flatnonzero(missing & texts.is_not_null().to_numpy())
    if texts.dtype == pl.String and (len(odd) or mark == ","):
        if mark == "," or texts.gather(odd).str.contains(",", literal=True).any():
            odd = np.arange(len(texts))  # beside decimal commas, 1.234 may be a thousand
        bare = texts.gather(odd).fill_null("").str.normalize("NFKC").str.strip_chars()
        missing[odd] = bare.str.contains(GAP).to_numpy()
        if len(hopeful := np.flatnonzero(~bare.str.contains(_WORDY).to_numpy() & ~missing[odd])):
            values[odd[hopeful]], ambiguous[odd[hopeful]] = _dressed(bare.gather(hopeful), mark)
        if len(flags := np.flatnonzero(bare.str.contains(BOOLEAN).to_numpy())):
            values[odd[flags]] = bare.gather(flags).str.contains("^[tT]").to_numpy()
    text = ~np.isfinite(values) & ~missing
    return Numbers(
        np.where(text, np.nan, values) if text.any() else values, missing, text, infinite, ambiguous
    )


def id_like(texts: pl.Series, values: Floats) -> Mask:
    """Whole numbers that would lose their leading zeros or their last digits as floats."""
    found, whole = np.zeros(len(texts), np.bool_), np.flatnonzero(values == np.floor(values))
    if texts.dtype == pl.String:
        spelled = texts.gather(whole).str.strip_chars()
        found[whole] = spelled.str.contains(r"^[+-]?0[0-9]+$").to_numpy()
        if (huge := np.abs(values[whole]) >= 2**53).any():
            found[whole] |= huge & spelled.str.contains(r"^[+-]?[0-9]+(\.0)?$").to_numpy()
    return found


def _dressed(texts: pl.Series, mark: DecimalMark | None) -> tuple[Floats, Mask]:
    percent = texts.str.ends_with("%").to_numpy()
    bare = (
        texts.str.replace(r"\s*%$", "")
        .str.replace(r"^([\d.,]+)-$", "-${1}")
        .str.replace(r"^\((.*)\)$", "-${1}")
        .str.replace("−", "-", literal=True)
        .str.replace(r"\s*[$€£¥₹]\s*", "")
    )
    plain = bare.cast(pl.Float64, strict=False).to_numpy()
    point = np.where(np.isnan(plain), _read(bare, _POINT, r"[^\d.eE+-]"), plain)
    comma = _read(bare, _COMMA, r"[^\d,eE+-]")
    only_point, only_comma = (~np.isnan(a) & np.isnan(b) for a, b in ((point, comma), (comma, point)))
    either = ~np.isnan(point) & ~np.isnan(comma) & (point != comma)
    if only_point.any() != only_comma.any():
        mark = "," if only_comma.any() else "."
    values = np.where(only_comma | (either & (mark == ",")), comma, point)
    ambiguous = either & np.isnan(plain) & (mark is None)
    return np.where(percent, values / 100, values), ambiguous


def _read(texts: pl.Series, pattern: str, ornaments: str) -> Floats:
    bare = texts.str.replace_all(ornaments, "").str.replace(",", ".", literal=True)
    return np.where(
        texts.str.contains(pattern).to_numpy(), bare.cast(pl.Float64, strict=False).to_numpy(), np.nan
    )
