import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.compose import make_column_transformer as by_column
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import clickodds
from clickodds.errors import ConversionError, InvalidInput
from tests.support.data import shop

FRAME = pd.DataFrame(shop())
CLICKS = FRAME.pop("click")
FRAME["slot"] = np.minimum(FRAME["age"] % 17, 3) ** 2 + (FRAME["age"] == 20) + 5 * (FRAME["age"] == 21)
FRAME.loc[::7, "device"] = None
NUMBERS, THREE = FRAME[["price", "age"]], np.array(["a", "b", "c"])[CLICKS + (FRAME["age"] > 55)]
STRANGERS = FRAME.head(3).assign(device="tv", slot=99)
RARE = {"min_frequency": 25, "sparse_output": False}

STEPS = {
    "scaled and one-hot": by_column(
        (StandardScaler(), ["price", "age"]), (OneHotEncoder(handle_unknown="ignore"), ["device", "slot"])
    ),
    "a dropped column": by_column(
        (StandardScaler(with_mean=False), [1]),
        (OneHotEncoder(handle_unknown="ignore"), slice("device", "slot")),
    ),
    "a dropped level": by_column(
        (OneHotEncoder(drop="first", handle_unknown="ignore"), [False, False, True, True]),
        remainder="passthrough",
    ),
    "rare levels": by_column(
        (OneHotEncoder(handle_unknown="infrequent_if_exist", **RARE), [2, -1]), remainder=StandardScaler()
    ),
    "rare levels and a drop": by_column((OneHotEncoder(handle_unknown="ignore", drop=[9], **RARE), ["slot"])),
    "nested and scaled twice": make_pipeline(
        ColumnTransformer(
            [
                (
                    "numbers",
                    make_pipeline(StandardScaler(), StandardScaler(with_std=False)),
                    make_column_selector(dtype_include="float"),
                ),
                ("again", "passthrough", ["price"]),
                ("none", OneHotEncoder(), []),
                ("text", OneHotEncoder(handle_unknown="infrequent_if_exist", **RARE), slice(2, 4)),
            ],
            transformer_weights={"text": 3},
        ),
        StandardScaler(),
    ),
}


def fitted(*steps, X=FRAME, y=CLICKS):
    return make_pipeline(*steps, LogisticRegression(max_iter=999)).fit(X, y)


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("labels", [CLICKS, THREE], ids=["two", "three"])
@pytest.mark.parametrize("name", STEPS)
def test_a_pipeline_keeps_its_probabilities(name, labels, tmp_path):
    pipeline, rows = fitted(STEPS[name], y=labels), pd.concat([FRAME, STRANGERS])
    clickodds.from_sklearn(pipeline, tmp_path / "model.zip")
    model = clickodds.load(tmp_path / "model.zip")
    assert (model.features, model.classes) == (list(FRAME), pipeline.classes_.tolist())
    for given in (rows, rows.to_numpy(), rows.to_dict("records")):
        np.testing.assert_allclose(
            model.predict_proba(given), pipeline.predict_proba(rows), atol=1e-9, rtol=0
        )
    np.testing.assert_array_equal(model.predict(rows), pipeline.predict(rows))


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression().fit(NUMBERS.to_numpy(), CLICKS.astype(bool)),
        LogisticRegression(fit_intercept=False).fit(NUMBERS.to_numpy(), CLICKS).sparsify(),
        OneVsRestClassifier(LogisticRegression()).fit(NUMBERS.to_numpy(), THREE),
        fitted("passthrough", StandardScaler(), X=NUMBERS.to_numpy(), y=THREE),
        fitted(OneHotEncoder(), X=NUMBERS.to_numpy()),
    ],
    ids=["alone", "sparse", "one versus rest", "scaled", "floats as levels"],
)
def test_models_of_arrays(estimator, tmp_path):
    clickodds.from_sklearn(estimator, tmp_path / "model")
    model, X = clickodds.load(tmp_path / "model"), NUMBERS.to_numpy()
    for given in (X, np.asfortranarray(X), pd.DataFrame(X), pl.DataFrame(X, ["column_1", "column_2"])):
        np.testing.assert_allclose(
            np.exp(model.predict_log_proba(given)), estimator.predict_proba(X), atol=1e-9, rtol=0
        )
    assert model.predict_proba(X[:0]).shape == (0, len(model.classes))
    with pytest.raises(InvalidInput, match="Expected 2 values, got 1"):
        model.predict(X[:, :1])


def test_the_click_comes_second_however_it_sorts():
    estimator = LogisticRegression().fit(NUMBERS, np.where(CLICKS, "click", "no_click"))
    model, kept = (clickodds.from_sklearn(estimator, positive=positive) for positive in (None, "no_click"))
    assert (model.classes, kept.classes) == (["no_click", "click"], ["click", "no_click"])
    for found in (model.predict_proba(NUMBERS)[:, ::-1], kept.predict_proba(NUMBERS)):
        np.testing.assert_allclose(found, estimator.predict_proba(NUMBERS), atol=1e-9)


class Clipped(StandardScaler):
    pass


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (
            fitted(by_column((make_pipeline(SimpleImputer(), StandardScaler()), ["age"]))),
            "'simpleimputer' is a SimpleImputer",
        ),
        (fitted(FunctionTransformer(np.log1p), X=NUMBERS), "FunctionTransformer"),
        (fitted(Clipped(), X=NUMBERS), "is a Clipped"),
        (LinearSVC().fit(NUMBERS, CLICKS), "LinearSVC"),
        (LogisticRegression(), "not been fitted"),
        (fitted(StandardScaler(), OneHotEncoder(), X=NUMBERS), "scaled or encoded before"),
        (fitted(by_column((StandardScaler(), ["age"]), (OneHotEncoder(), ["age"]))), "'age' is used both"),
        (
            fitted(OneHotEncoder(), X=pd.DataFrame({"a": ["7", "7.0", "8"] * 200})),
            "'7', '7.0', which requests cannot",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_converted_is_refused_by_name(estimator, words):
    with pytest.raises(ConversionError, match=words):
        clickodds.from_sklearn(estimator)


def test_a_converted_model_is_served_monitored_and_retrained(server):
    pipeline = fitted(STEPS["scaled and one-hot"])
    with clickodds.Client(server.url, server.token, model="converted", trust_env=False) as client:
        assert client.upload(clickodds.from_sklearn(pipeline, label="click")).promoted
        np.testing.assert_allclose(
            client.predict_proba(STRANGERS).probabilities, pipeline.predict_proba(STRANGERS), atol=1e-9
        )
        assert [(one.psi, one.unseen_rate) for one in client.drift().columns] == [(None, 0)] * 2 + [
            (None, 1)
        ] * 2
        for part in ("", "/coefficients", "/plots/coefficients"):
            assert server.admin.get(f"/models/converted/versions/1{part}").is_success
        with pytest.raises(clickodds.JobFailed, match="mode=full"):
            client.train(FRAME.assign(click=CLICKS), mode="update")
        assert client.train(FRAME.assign(click=CLICKS)).promoted


FLAGS = [False, True, True] * 20


@pytest.mark.parametrize(
    ("frame", "steps"),
    [
        (pd.DataFrame({"b": pd.array(FLAGS, dtype="boolean")}), [OneHotEncoder()]),
        (pl.DataFrame({"b": FLAGS, "k": [1, 2] * 30}), [OneHotEncoder()]),
        (pd.DataFrame({"bid": np.float32(FLAGS) / 10 + np.float32(0.1)}), [OneHotEncoder()]),
        (pd.get_dummies(pd.DataFrame({"b": np.where(FLAGS, "x", "y")})), []),
    ],
    ids=["nullable booleans", "booleans beside integers", "single-precision levels", "dummies"],
)
def test_columns_that_scikit_learn_holds_as_another_type(frame, steps):
    pipeline = make_pipeline(*steps, make_pipeline(LogisticRegression())).fit(frame, FLAGS)
    converted, expected = clickodds.from_sklearn(pipeline), pipeline.predict_proba(frame)
    rows = frame.to_dicts() if isinstance(frame, pl.DataFrame) else frame.to_dict("records")
    for given in (frame, rows):
        np.testing.assert_allclose(converted.predict_proba(given), expected, atol=1e-9)
