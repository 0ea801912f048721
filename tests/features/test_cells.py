import re

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from clickodds.features.cells import level_keys
from clickodds.schemas.signature import Feature
from clickodds.serving.packing import Packer


def fnv1a(text):
    key = 0xCBF29CE484222325
    for byte in text.encode():
        key = (key ^ byte) * 0x100000001B3 % 2**64
    return key


def test_keys_are_the_published_fnv_1a():
    assert level_keys(["", "a", "foobar"]).tolist() == [
        0xCBF29CE484222325,
        0xAF63DC4C8601EC8C,
        0x85944171F73967E8,
    ]


@given(st.text() | st.text("0123-. \t", max_size=6))
def test_a_level_loses_only_its_padding_and_a_whole_numbers_point_zero(text):
    level = re.sub(r"\A(-?(0|[1-9][0-9]*))\.0\Z", r"\1", text.strip(" \t\n\v\f\r"))
    assert level_keys([text])[0] == fnv1a(level)


@pytest.mark.parametrize("others", [["007", "07.0", "7.00", "7.", "+7", "7e0"], ["4.1", "4.10"]])
def test_other_spellings_are_other_levels(others):
    assert len(set(level_keys(["7", *others]))) == len(others) + 1


EDGES = [
    sign * 2**bits + step for bits in (5, 7, 8, 15, 16, 31, 32, 62) for sign in (1, -1) for step in (-1, 0, 1)
]


@given(st.lists(st.integers(-(2**63), 2**64 - 1) | st.text(max_size=40) | st.none(), min_size=1, max_size=20))
@example([*EDGES, 2**64 - 1, -(2**63), 0, 10**19, "x" * 300, "y" * 70_000])
@example([1] * 70_000)
def test_packed_values_get_the_keys_of_their_text(values):
    features = [Feature(name="id", type="category"), Feature(name="x", type="number")]
    packer, numbers = Packer(features), [float(i) for i in range(len(values))]
    targets = packer.targets(features)
    for packed, by_column in (([values, numbers], True), (list(zip(values, numbers, strict=True)), False)):
        cells = packer.pack(packed, len(values), by_column, targets, None).cells
        np.testing.assert_array_equal(
            cells[:, 0], level_keys(["" if value is None else str(value) for value in values])
        )
        np.testing.assert_array_equal(cells.view(np.float64)[:, 1], numbers)
