import json

import numpy as np
import pytest

from tests.support.data import rows_of, shop

ROWS = rows_of(shop(50, seed=1), without=["click"])
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}


@pytest.fixture(scope="module")
def model(server):
    return server.train(shop(), crosses=["device*age"])


@pytest.fixture(scope="module")
def plain(server):
    return server.train(
        {"a": [-2, -1, 1, 2, 0.5, -0.5], "b": [-1, -2, 2, 1, -1, 1], "y": [0, 0, 1, 1, 0, 1]},
        preprocess="none",
        C=100,
    )


def test_the_demo_answers_until_a_default_exists(server):
    reply = server.anonymous.post(
        "/predict_proba", json={"instances": [["ios", "feed", 20, "gamers", "ad_07", 3, 19.99]]}
    )
    assert reply.headers["content-type"] == "application/json"
    assert reply.json() | {"probabilities": None} == {
        "model": "demo",
        "version": 1,
        "classes": [0, 1],
        "probabilities": None,
    }
    assert sum(reply.json()["probabilities"][0]) == pytest.approx(1)
    assert "demo" in [model["name"] for model in server.admin.get("/models").json()["models"]]


def test_every_layout_gives_the_same_scores(model):
    expected = model.proba(ROWS)
    for body in (
        [list(row.values()) for row in ROWS],
        [dict(reversed(row.items())) | {"click": 1} for row in ROWS],
        [{name: str(value) for name, value in row.items()} for row in ROWS],
        {"columns": COLUMNS},
        {"columns": COLUMNS, "context": {}},
    ):
        np.testing.assert_array_equal(model.proba(body), expected)
    np.testing.assert_array_equal([model.proba([row])[0] for row in ROWS[:5]], expected[:5])
    np.testing.assert_array_equal(model.proba(ROWS * 1_000)[-50:], expected)


def test_a_context_is_shared_by_every_row(model):
    expected, context = model.proba([row | {"age": 40} for row in ROWS]), {"context": {"age": 40}}
    own = {name: COLUMNS[name] for name in ("price", "device")}
    for body in (
        {"columns": own},
        {"instances": rows_of(own)},
        {"instances": list(zip(*own.values(), strict=True))},
    ):
        np.testing.assert_array_equal(model.proba(context | body), expected)


def test_predict_log_proba_and_explain_agree(model):
    clicks = model.clicks(ROWS)
    assert model.ask("/predict", ROWS) == {
        "model": model.name,
        "version": 1,
        "predictions": (clicks >= 0.5).tolist(),
    }
    assert (
        model.ask("/predict", ROWS, threshold=repr(float(clicks[0])))["predictions"]
        == (clicks >= clicks[0]).tolist()
    )
    np.testing.assert_allclose(
        np.exp(model.ask("/predict_log_proba", ROWS)["log_probabilities"])[:, 1], clicks, rtol=1e-13
    )
    for explanation, click in zip(model.ask("/explain", ROWS)["explanations"], clicks, strict=True):
        assert list(explanation["contributions"]) == ["price", "age", "device", "device*age"]
        assert (explanation["class"], explanation["probability"]) == (1, click)
        assert explanation["intercept"] + sum(explanation["contributions"].values()) == pytest.approx(
            explanation["logit"], abs=1e-13
        )
        assert explanation["logit"] == pytest.approx(np.log(click / (1 - click)))


def test_rank_equals_row_wise_scoring_with_ties_in_order(model):
    prices, bids = [5, 1, 5, 9, 1], [1, 0.1, 1, 50, 0]
    body = {"context": {"age": 30, "device": "ios"}, "columns": {"price": prices}}
    clicks = model.clicks([[price, 30, "ios"] for price in prices])
    plain, paid = model.ask("/rank", body), model.ask("/rank", body | {"bids": bids, "top_k": 3})
    assert (
        plain["indices"] == [1, 4, 0, 2, 3]
        and plain["scores"] == plain["probabilities"] == clicks[plain["indices"]].tolist()
    )
    assert paid["indices"] == [3, 0, 2] and paid["scores"] == (clicks * bids)[[3, 0, 2]].tolist()
    assert "5 candidates" in model.post("/rank", body | {"bids": [1]}).text


@pytest.mark.parametrize("route", ["/predict", "/predict_proba", "/explain", "/rank"])
def test_no_rows_give_no_results(model, route):
    assert list(model.ask(route, []).values())[-1] == []


def test_log_probabilities_are_exact_at_logits_of_a_thousand(plain):
    page = plain.get("/coefficients").json()
    intercept, slope = page["intercepts"][0]["coefficient"], page["coefficients"][0]["coefficient"]
    rows = [[(logit - intercept) / slope, 0] for logit in (1000, -1000, 40)]
    expected = [[-1000, 0], [0, -1000], [-40, -np.exp(-40)]]
    np.testing.assert_allclose(
        plain.ask("/predict_log_proba", rows)["log_probabilities"], expected, rtol=1e-12
    )
    assert plain.proba(rows[:2]).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("route", ["/predict", "/predict_proba", "/predict_log_proba", "/explain", "/rank"])
def test_an_overflowing_row_is_refused(plain, route):
    for row in ([1e308, 1e308], [1e308, -1e308]):
        response = plain.post(route, [[0, 0], row])
        assert response.status_code == 422 and "row 1" in response.json()["detail"][0]["msg"]


@pytest.mark.parametrize(
    ("body", "loc", "words"),
    [
        ([[1, 30]], ["instances", 0], "Expected 3 values, got 2. The order is 'price', 'age', 'device'"),
        ([[1, 30, "ios"], [1, 30, "ios", 4]], ["instances", 1], "got 4"),
        ([1, 30, "ios"], ["instances", 0], "[[...]]"),
        (
            [{"prise": 2, "age": 30, "device": "ios"}],
            ["instances", 0, "prise"],
            "'prise'. Did you mean 'price'?",
        ),
        ([{"age": 30, "device": "ios"}], ["instances", 0, "price"], "'price' is required"),
        ([["cheap", 30, "ios"]], ["instances", 0, 0], "'price' takes a finite number"),
        ([[1, float("nan"), "ios"]], ["instances", 0, 1], "'age' takes a finite number"),
        ([[1, "inf", "ios"]], ["instances", 0, 1], "finite"),
        ([[10**400, 1, "ios"]], ["instances", 0, 0], "finite"),
        ([[1, 1, float("nan")]], ["instances", 0, 2], "'device'"),
        ([[1, 1, ["ios"]]], ["instances", 0, 2], "A category takes text"),
        (
            {"columns": {"price": [1], "age": [1, 2], "device": ["a"]}},
            ["columns", "age"],
            "2 values, but 'price' has 1",
        ),
        (
            {"columns": {"price": [1, "x"], "age": [1, 2], "device": ["a", "b"]}},
            ["columns", "price", 1],
            "finite number",
        ),
        ({"context": {"agee": 1}, "instances": []}, ["context", "agee"], "Did you mean 'age'?"),
        ({"context": {"age": 1}, "instances": ROWS}, ["instances", 0, "age"], "in the context too"),
        ({"instance": []}, ["instance"], "Did you mean 'instances'?"),
        ({"instances": ROWS, "columns": COLUMNS}, [], "either"),
        ("{}", [], "either"),
        ('{"instances": [[1, 2,', [], "Invalid JSON"),
        ("", [], "Invalid JSON"),
        (b'{"instances": [[1, 2, "\xff"]]}', [], "Invalid JSON"),
        ('{"context": {"age": ' + "[" * 100_000, [], "recursion limit"),
    ],
    ids=lambda value: json.dumps(value, default=repr)[:40],
)
def test_bad_input_says_what_and_where(model, body, loc, words):
    response = model.post("/predict_proba", body)
    fault = response.json()["detail"][0]
    assert (response.status_code, set(fault), fault["loc"]) == (422, {"loc", "msg", "type"}, ["body", *loc])
    assert words in fault["msg"]


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [
        ({"model": "nothing"}, 404, "no model 'nothing'"),
        ({"version": 9}, 404, "no version 9"),
        ({"model": "../etc"}, 422, "pattern"),
        ({"version": 10**30}, 422, "less than"),
        ({"threshold": "nan"}, 422, "threshold"),
        ({"modle": "x"}, 422, "Did you mean 'model'"),
    ],
)
def test_a_bad_query_is_explained(model, query, status, words):
    response = model.post("/predict", ROWS, **query)
    assert response.status_code == status and words in response.text
