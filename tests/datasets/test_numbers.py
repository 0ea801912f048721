import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clickodds.datasets.numbers import id_like, parse


@pytest.mark.parametrize(
    ("texts", "mark", "values"),
    [
        (["1", " 2.5 ", "+3", "-.5", "1e3", "−4"], None, [1, 2.5, 3, -0.5, 1000, -4]),
        (["", "?", "NA", "n/a", "NaN", "null", "\\N", "#N/A", "1"], None, [np.nan] * 8 + [1]),
        (["11,36", "1,234", "5"], None, [11.36, 1.234, 5]),
        (["1,234.5", "1,234", "12,34,567"], None, [1234.5, 1234, 1234567]),
        (["0.5", "1,234"], None, [0.5, 1234]),
        (["1.234,5", "1.234", "1 234,5", "1\u202f234"], None, [1234.5, 1234, 1234.5, 1234]),
        (["1.234", "7"], ",", [1234, 7]),
        (["1.234", "0.5"], ",", [1.234, 0.5]),
        (["1.234", "7"], None, [1.234, 7]),
        (["1,234", "7"], ".", [1234, 7]),
        (["$1,200.50", "(3.00)", "4 €", "12%", "1'000"], None, [1200.5, -3, 4, 0.12, 1000]),
        (["1.5-", "１２．５"], None, [-1.5, 12.5]),
    ],
)
def test_spellings(texts, mark, values):
    found = parse(pl.Series(texts), mark)
    np.testing.assert_array_equal(found.values, values)
    assert not found.text.any() and not found.ambiguous.any()


def test_what_is_not_plainly_a_number_is_flagged():
    assert parse(pl.Series(["1,234", "7"]), None).ambiguous.tolist() == [True, False]
    assert parse(
        pl.Series(["12e45678", "430548_1007", "inf", "0x1f", "1,2,3", "1.2.3", "abc"]), None
    ).text.all()
    ids = pl.Series(["00123", "9007199254740993", "123", "0", "0.5", "9007199254740991", "1e300"])
    assert id_like(ids, parse(ids, None).values).tolist() == [True, True, False, False, False, False, False]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_come_back_exactly_with_either_mark(values):
    texts = pl.Series([repr(value) for value in [0.5, *values]])
    for spelled in (texts, texts.str.replace(".", ",", literal=True)):
        assert parse(spelled, None).values.tolist() == [0.5, *values]
