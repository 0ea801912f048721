"""A routine retrain must not break or mislead a model's clients."""

import numpy as np
import pytest

from clickodds.errors import DataError, InvalidInput
from tests.support.data import as_csv, shop
from tests.support.local import fit

DATA = shop()
VECTOR = [[2.5, 30, "ios"]]


def without(name):
    return {key: value for key, value in DATA.items() if key != name}


def test_swapped_columns_keep_the_vector_order():
    live = fit(DATA)
    np.testing.assert_array_equal(
        live.retrain(dict(reversed(DATA.items()))).clicks(VECTOR), live.clicks(VECTOR)
    )


def test_a_file_without_a_header_takes_the_live_names():
    live = fit(DATA)
    np.testing.assert_array_equal(
        live.retrain(as_csv(DATA).partition(b"\n")[2]).clicks(VECTOR), live.clicks(VECTOR)
    )


def test_a_column_that_is_gone_keeps_its_slot():
    for model in (
        fit(DATA, categorical=["age"]).retrain(without("age")),
        fit(DATA).retrain(DATA, ignore=["age"]),
    ):
        assert model.verdict.promoted
        np.testing.assert_array_equal(model.clicks(VECTOR), fit(without("age")).clicks([[2.5, "ios"]]))


def test_types_are_kept_and_conflicts_are_placed():
    live = fit(DATA)
    with pytest.raises(DataError, match="line 2, column 'price': 'abc'"):
        live.retrain(DATA | {"price": ["abc"] * 600})
    with pytest.raises(DataError, match="line 3, column 'age': '0042' would lose digits"):
        live.retrain(DATA | {"age": ["42", "0042"] * 300})
    assert live.retrain(DATA | {"device": DATA["age"] % 3}).types["device"] == "category"
    assert live.retrain(DATA, categorical=["age"]).retrain(DATA, numeric=["age"]).types["age"] == "number"


def test_classes_keep_their_spelling_and_their_order():
    live = fit(DATA | {"click": ["apple"] * 100 + ["pear"] * 500})
    assert live.retrain(DATA | {"click": ["APPLE"] * 500 + ["Pear"] * 100}).signature.classes == [
        "pear",
        "apple",
    ]
    assert fit(DATA).retrain(DATA | {"click": np.where(DATA["click"], "yes", "no")}).signature.classes == [
        0,
        1,
    ]
    with pytest.raises(
        DataError, match=r"line 2, column 'click': 'plum' is not one of the model's classes.*inherit=false"
    ):
        live.retrain(DATA | {"click": ["plum", "pear"] * 300})
    with pytest.raises(DataError, match="'-1' is not one of"):
        fit(DATA).retrain(DATA | {"click": [-1, 0, 1] * 200})


def test_the_label_is_kept():
    live = fit(without("click") | {"bought": DATA["click"]})
    assert live.retrain(DATA | {"bought": DATA["age"] % 2}).report.label == "bought"
    with pytest.raises(DataError, match="no column 'bought', the live version's label"):
        live.retrain(DATA)
    assert (
        live.retrain(DATA, label="click").report.label
        == live.retrain(DATA, inherit=False).report.label
        == "click"
    )


def test_given_options_are_kept_and_tuned_values_are_not():
    live = fit(
        DATA,
        preprocess="standardize",
        solver="gd",
        learning_rate=0.5,
        test_size=0,
        promote="always",
        separator=",",
    )
    assert live.report.C is not None
    assert live.retrain(DATA).version.record.options == {
        "preprocess": "standardize",
        "solver": "gd",
        "learning_rate": 0.5,
    }
    assert live.retrain(DATA, solver="auto").version.record.options == {
        "preprocess": "standardize",
        "solver": "auto",
    }
    assert live.retrain(DATA, inherit=False).version.record.options == {"inherit": False}


def test_a_name_stays_optional_once_it_has_been_seen_missing():
    row = [{"age": 30, "device": "ios"}]
    with pytest.raises(InvalidInput, match="'price' is required"):
        fit(DATA).proba(row)
    model = fit(DATA | {"price": ["", *DATA["price"][1:]]}).retrain(DATA)
    np.testing.assert_array_equal(model.proba(row), model.proba([[None, 30, "ios"]]))


def test_a_sampling_rate_must_be_stated_again():
    live = fit(DATA, negative_sample_rate=0.1)
    with pytest.raises(InvalidInput, match="State this upload's rate"):
        live.retrain(DATA)
    assert live.retrain(DATA, negative_sample_rate=1).retrain(DATA).verdict.promoted


def test_a_column_that_clients_do_not_send_holds_the_version_back():
    live = fit(DATA)
    for data in (DATA | {"new": DATA["age"] % 4}, without("age") | {"years": ["", *DATA["age"][1:]]}):
        assert live.retrain(data).verdict.reason_code == "breaks_clients"
    optional = live.retrain({"new": ["", "a", "b"] * 200} | DATA)
    assert optional.verdict.promoted
    np.testing.assert_array_equal(optional.clicks(VECTOR), optional.clicks([[*VECTOR[0], None]]))


def test_a_leak_is_named_and_a_new_one_does_not_go_live():
    leaky = DATA | {"paid": np.where(DATA["click"], "yes", "")}
    first, retrained = fit(leaky), fit(DATA).retrain(leaky)
    assert first.report.leaks == retrained.report.leaks == ["paid"]
    assert first.verdict.promoted and first.retrain(leaky).verdict.promoted
    assert (retrained.verdict.promoted, retrained.verdict.reason_code) == (False, "new_leak")
