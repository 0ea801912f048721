"""The bulk decoders take nothing that the schemas refuse, and read the same values."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clickodds.errors import InvalidInput
from clickodds.schemas.signature import Feature, Signature
from clickodds.serving.decoder import Decoder
from clickodds.settings import Settings

NUMBER = (
    st.floats(allow_nan=False, allow_infinity=False)
    | st.integers(-(2**70), 2**70)
    | st.booleans()
    | st.none()
)
LEVEL = st.text(max_size=4) | st.integers(-(2**63), 2**64 - 1)
GOOD = {
    "number": NUMBER | st.floats(-1e300, 1e300).map(repr) | st.sampled_from(["", "7", "-.5"]),
    "category": LEVEL | st.booleans() | st.none() | st.floats(-1e15, 1e15),
    "time": st.datetimes().map(str) | st.none(),
    "list": st.lists(LEVEL, max_size=3) | st.just("a|b") | st.none(),
    "sparse": st.dictionaries(st.integers(0, 9).map(str), st.floats(-9, 9), max_size=3),
}
ANYTHING = st.recursive(
    NUMBER
    | LEVEL
    | st.floats()
    | st.sampled_from(["7", " ", "1_0", "null", "true", "1e999", "nan", 10**400, "3\n", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["a", "3", "03", "3\n"]), inner, max_size=2)
    ),
    max_leaves=3,
)


def decoder_for(features, ranking=False):
    signature = Signature(features=features, classes=[0, 1], label="y", columns=[], ignored=["y"])
    return Decoder(signature, Settings(), ranking)


MODELS = [
    [
        Feature(name="a", type="number"),
        Feature(name="b", type="category", optional=True, booleans=("False", "True")),
        Feature(name="c", type="category", optional=True, unused="constant"),
        Feature(name="d", type="category"),
    ],
    [
        Feature(name="a", type="time", optional=True),
        Feature(name="b", type="list", delimiter="|"),
        Feature(name="c", type="list", optional=True),
    ],
    [Feature(name="a", type="sparse", optional=True)],
]
DECODERS = [
    (features, decoder_for(features, ranking), ranking) for features in MODELS for ranking in (False, True)
]


@st.composite
def bodies(draw, features, ranking, faulty):
    def slip():
        return faulty and draw(st.integers(0, 11)) == 5

    def value(feature):
        return draw(ANYTHING if slip() else GOOD[feature.type])

    def named(features, make):
        kept = [
            f
            for f in draw(st.permutations(features))
            if not (slip() or (f.optional and f is not features[-1] and draw(st.booleans())))
        ]
        extra = {draw(st.sampled_from(["y", "a", "zzz"])): draw(ANYTHING)} if slip() else {}
        return {f.name: make(f) for f in kept} | extra

    def row(features):
        if [f.type for f in features] == ["sparse"]:
            return value(features[0])
        return named(features, value) if draw(st.booleans()) else [value(f) for f in features if not slip()]

    shared = draw(st.integers(0, len(features) - 1))
    body, own, count = (
        ({"context": {f.name: value(f) for f in features[:shared] if not slip()}} if shared else {}),
        features[shared:],
        draw(st.integers(0, 3)),
    )
    layout = draw(st.sampled_from(["instances", "columns"]))
    if layout == "instances" or slip():
        body["instances"] = [row(own) for _ in range(count)]
    if layout == "columns":
        body["columns"] = named(
            own, lambda f: draw(ANYTHING) if slip() else [value(f) for _ in range(count + slip())]
        )
    if ranking or slip():
        body["top_k"] = draw(ANYTHING if slip() else st.integers(1, 5))
        body["bids"] = [draw(ANYTHING if slip() else st.floats(0, 9)) for _ in range(count)]
    return json.dumps(body).encode()


def meaning(features, batch):
    def cell(feature, value):
        return (
            batch.items[value >> 32 : value & 0xFFFFFFFF].tolist()
            if feature.type in ("list", "sparse")
            else value
        )

    return [
        [cell(f, value) for f, value in zip(features, row, strict=True) if not f.unused]
        for row in batch.cells.tolist()
    ]


@settings(max_examples=1_500)
@given(st.data(), st.sampled_from(DECODERS), st.booleans())
def test_bulk_decoding_agrees_with_the_schemas(data, chosen, faulty):
    features, decoder, ranking = chosen
    body = data.draw(bodies(features, ranking, faulty))
    quick = decoder.in_bulk(body)
    assert faulty or quick is not None, "A well-formed body left the tuned path."
    try:
        batch, request = decoder.validated(body)
    except InvalidInput:
        assert quick is None
        return
    if quick is not None:
        assert meaning(features, quick[0]) == meaning(features, batch)
        assert not ranking or (quick[1].top_k, quick[1].bids) == (request.top_k, request.bids)


NUMBERS = [Feature(name=name, type="number") for name in "abc"]
MATRIX = decoder_for(NUMBERS)
PADDING = "[0.5, 1, -2e3], " * 300


@given(
    st.lists(
        st.lists(NUMBER, min_size=3, max_size=3) | st.lists(NUMBER | ANYTHING, max_size=4) | ANYTHING,
        min_size=1,
        max_size=3,
    )
)
def test_the_matrix_decoder_agrees_with_the_schemas(rows):
    body = f'{{"instances": [{PADDING}{json.dumps(rows)[1:]}}}'.encode()
    if (quick := MATRIX.in_bulk(body)) is not None:
        np.testing.assert_array_equal(quick[0].cells.view(float), MATRIX.validated(body)[0].cells.view(float))
    else:
        assert not all(
            isinstance(row, list) and list(map(type, row)) == [float] * 3 and np.isfinite(row).all()
            for row in rows
        )


@pytest.mark.parametrize(
    "tail",
    [
        "[1, 2], [3, 4, 5, 6]]}",
        "[1, [2], 3]]}",
        "[1, [2, 3], []]]}",
        '[1, 2, 3]], "extra": 1}',
        "[1, 2, 3]]} x",
        "[1, 2, 1e999]]}",
        '"abc"]}',
    ],
)
def test_a_flat_buffer_hides_no_wrong_shape(tail):
    with pytest.raises(InvalidInput):
        MATRIX.decode(f'{{"instances": [{PADDING}{tail}'.encode())


def test_names_that_the_bulk_decoder_cannot_hold_still_work():
    batch, _ = decoder_for([Feature(name='size "xl"\\', type="number")]).decode(
        json.dumps({"instances": [{'size "xl"\\': 2}]}).encode()
    )
    assert batch.cells.view(float).tolist() == [[2.0]]
