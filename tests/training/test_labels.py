import json

import numpy as np
import pytest

from clickodds.errors import DataError
from tests.support.data import rows_of, shop
from tests.support.local import fit

DATA = shop(200)
ROWS = rows_of(DATA, without=["click"])


def relabelled(no, yes, name="click"):
    nos, yeses = np.atleast_1d(no), np.atleast_1d(yes)
    labels = [
        str((yeses if click else nos)[(i % 5 == 4) % len(yeses if click else nos)])
        for i, click in enumerate(DATA["click"])
    ]
    return {key: value for key, value in DATA.items() if key != "click"} | {name: labels}


@pytest.mark.parametrize(
    ("no", "yes", "classes"),
    [
        ("-1", "+1", [-1, 1]),
        ("0.0", "1.0", [0, 1]),
        (["0", "0.0"], ["1", "1.0"], [0, 1]),
        ("false", "true", ["false", "true"]),
        ("FALSE", "TRUE", ["FALSE", "TRUE"]),
        (["No", " no"], ["Yes", "yes "], ["No", "Yes"]),
        ("否", "是", ["否", "是"]),
        ("no_click", "click", ["no_click", "click"]),
        ("Not bought", "Bought", ["Not bought", "Bought"]),
        ("unsold", "sold", ["unsold", "sold"]),
        ("2", "10", [2, 10]),
    ],
)
def test_every_coding_gives_one_model(no, yes, classes):
    model = fit(relabelled(no, yes))
    assert (model.signature.classes, model.report.positive) == (classes, classes[1])
    np.testing.assert_allclose(model.proba(ROWS), fit(DATA).proba(ROWS), atol=1e-12)


@pytest.mark.parametrize("clicks", [10, 40])
def test_click_is_positive_in_the_majority_too(clicks):
    data = {"x": np.arange(50) % 7, "label": ["click"] * clicks + ["no_click"] * (50 - clicks)}
    assert fit(data).signature.classes == ["no_click", "click"]


def test_otherwise_the_rarer_class_is_positive_unless_one_is_named():
    data = {"x": np.arange(50) % 7, "y": ["apple"] * 10 + ["pear"] * 40}
    assert fit(data).signature.classes == ["pear", "apple"]
    assert fit(data, positive="pear").signature.classes == ["apple", "pear"]
    assert fit(DATA, positive="0").signature.classes == [1, 0]
    with pytest.raises(DataError, match="'plum' must be one of two classes"):
        fit(data, positive="plum")


@pytest.mark.parametrize("classes", [[False, True], ["0", "1"], [0, 1], [0.5, 1.5]])
def test_json_labels_keep_their_type(classes):
    model = fit(json.dumps({"instances": ROWS, "labels": [classes[click] for click in DATA["click"]]}))
    assert json.dumps(model.signature.classes) == json.dumps(classes)


def test_the_label_is_found_by_name_and_then_by_its_two_values():
    assert fit(relabelled("0", "1", "Clicked") | {"flag": DATA["age"] % 2}).report.label == "Clicked"
    assert fit(relabelled("n", "y", "bought")).report.label == "bought"
    with pytest.raises(DataError, match=r"could be any of 'bought', 'flag'.*`label`"):
        fit(relabelled("n", "y", "bought") | {"flag": DATA["age"] % 2})
    with pytest.raises(DataError, match=r"No label column.*'price', 'age'"):
        fit({"price": DATA["price"], "age": DATA["age"]})
    with pytest.raises(DataError, match=r"no column 'clik', which `label` names\. Did you mean 'click'"):
        fit(DATA, label="clik")


def test_rows_with_a_blank_label_are_left_out_and_counted():
    extra = {"price": ["total", 1, 2], "age": [1, 2, 3], "device": ["a", "b", "c"], "click": ["", " ", "NA"]}
    model = fit({name: [*DATA[name].tolist(), *extra[name]] for name in DATA})
    assert (model.report.rows, model.report.blank_labels) == (200, 3)
    np.testing.assert_array_equal(model.proba(ROWS), fit(DATA).proba(ROWS))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0] * 200, "only one class, '0'"),
        (["yes", "Yes"] * 100, "only one class"),
        ([""] * 200, "blank in every row"),
        ([0, 1] * 99 + [2, 0], "line 200, column 'click': '2' is neither '0' nor '1'.*`multi_class`"),
        ([0.25, 0.5, 0.75, 1] * 50, "holds amounts"),
        ([f"u{i}" for i in range(200)], "200 different values.*CLICKODDS_MAX_CLASSES"),
    ],
)
def test_a_label_that_cannot_be_learned_is_explained(labels, message):
    with pytest.raises(DataError, match=message):
        fit(DATA | {"click": labels})


def test_one_click_in_fifty_rows_still_trains():
    model = fit({"x": np.arange(50) % 7, "click": [1] + [0] * 49})
    assert model.report.evaluated_on == "training"
    assert "too little data" in " ".join(model.report.warnings)
    assert model.clicks([[i] for i in range(7)]).mean() == pytest.approx(0.02, abs=0.003)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], "line 3, column 'w': '-1' is not a weight"),
        ([1, "NaN"], "line 3, column 'w': 'NaN' is not a weight"),
        ([1, ""], "line 3, column 'w': a blank cell is not a weight"),
        (["heavy", 1], "line 2, column 'w': 'heavy' is not a finite number"),
        ([0, 0], "line 2 .* is 0"),
    ],
)
def test_bad_weights_are_refused_with_their_line(weights, message):
    with pytest.raises(DataError, match=message):
        fit(DATA | {"w": weights * 100}, weight="w")


def test_none_beside_two_other_classes_is_not_dropped_unasked():
    data = {"x": np.arange(100) % 7, "label": ["none"] * 80 + ["view", "buy"] * 10}
    with pytest.raises(DataError, match=r"line 2, column 'label': 'none' may be a class or a missing label"):
        fit(data)
    model = fit(data, multi_class="multinomial")
    assert model.report.classes == ["buy", "none", "view"] and model.retrain(data).report.rows == 100
    assert fit(data | {"label": ["None"] * 20 + ["yes", "no"] * 40}).report.blank_labels == 20
