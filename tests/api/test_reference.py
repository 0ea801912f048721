"""Well-known results, from textbooks, tutorials and R, reproduced through HTTP."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from tests.support.data import matrix_columns, public

TEXTBOOK = {"preprocess": "none", "test_size": 0, "promote": "always"}
HOURS = np.array(
    [0.5, 0.75, 1, 1.25, 1.5, 1.75, 1.75, 2, 2.25, 2.5, 2.75, 3, 3.25, 3.5, 4, 4.25, 4.5, 4.75, 5, 5.5]
)
PASSED = np.array([0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 1, 1, 1, 1, 1])
X, Y = load_iris(return_X_y=True)
X_TRAIN, X_TEST, Y_TRAIN, Y_TEST = train_test_split(X, Y, test_size=0.25, random_state=0, stratify=Y)


def study(rows=slice(None)):
    return {"學習時間": HOURS[rows], "通過考試": PASSED[rows]}


def estimates(model, field="coefficient"):
    page = model.get("/coefficients").json()
    return [item[field] for item in page["intercepts"] + page["coefficients"]]


def test_adam_as_in_keras(server):
    random = np.random.default_rng(42)
    features = random.standard_normal((5_000, 20))
    data = matrix_columns(features, (features @ random.standard_normal(20) + 0.5 > 0).astype(int))
    options = {
        "solver": "adam",
        "learning_rate": 0.01,
        "epochs": 20,
        "batch_size": 32,
        "validation_split": 0.1,
    }
    report = server.train(
        data, preprocess="standardize", test_size=0.2, penalty="none", promote="always", **options
    ).report
    assert report["metrics"]["accuracy"] >= 0.98 and report["metrics"]["auc"] >= 0.995
    assert [epoch["epoch"] for epoch in report["history"]] == list(range(1, 21))
    first, last = report["history"][0], report["history"][-1]
    for prefix in ("", "val_"):
        assert last[f"{prefix}loss"] < first[f"{prefix}loss"]
        assert last[f"{prefix}accuracy"] > 0.98 and last[f"{prefix}auc"] > 0.995


def test_gradient_descent_on_exam_scores(server):
    options = {
        "solver": "gd",
        "learning_rate": 0.001,
        "initial_intercept": -0.9,
        "max_iter": 99_901,
        "tol": 0,
    }
    model = server.train(public("reference/ex2data1.txt"), penalty="none", **options, **TEXTBOOK)
    np.testing.assert_allclose(estimates(model), [-5.2481041, 0.0485824, 0.04162483], rtol=1e-4)


def test_maximum_likelihood_on_exam_scores(server):
    data = public("reference/ex2data1.txt")
    model = server.train(data, penalty="none", **TEXTBOOK)
    np.testing.assert_allclose(estimates(model), [-25.16133, 0.206232, 0.201472], rtol=3e-6)
    assert model.clicks([[45, 85]]) == pytest.approx(0.77629, abs=5e-6)
    assert model.score(data)["accuracy"] == 0.89


def test_liblinear_on_study_hours(server):
    left_out = [12, 13, 16, 17]
    model = server.train(study(np.setdiff1d(range(20), left_out)), solver="liblinear", C=1, **TEXTBOOK)
    np.testing.assert_allclose(model.proba([[4]]), [[0.27173471, 0.72826529]], atol=1e-8)
    assert model.ask("/predict", [{"學習時間": 4}])["predictions"] == [1]
    assert model.score(study(left_out))["accuracy"] == 0.75


def test_standard_errors_on_study_hours(server):
    model = server.train(study(), penalty="none", **TEXTBOOK)
    np.testing.assert_allclose(estimates(model), [-4.0777, 1.5046], atol=5e-5)
    np.testing.assert_allclose(estimates(model, "standard_error"), [1.7610, 0.6287], atol=5e-5)
    np.testing.assert_allclose(estimates(model, "p_value"), [0.0206, 0.0167], atol=5e-5)
    np.testing.assert_allclose(
        estimates(model, "confidence_interval")[1], 1.5046 + 1.96 * 0.6287 * np.array([-1, 1]), atol=2e-4
    )


@pytest.mark.parametrize(
    ("options", "right"),
    [({"solver": "liblinear", "multi_class": "ovr"}, 37), ({"multi_class": "multinomial"}, 38)],
)
def test_iris(server, options, right):
    model = server.train(matrix_columns(X_TRAIN, Y_TRAIN), C=1, **options, **TEXTBOOK)
    assert model.score(matrix_columns(X_TEST, Y_TEST))["accuracy"] == right / 38


def test_the_score_curve_on_iris(server):
    options = {"C": {"min": 1e-2, "max": 1e4, "count": 100}, "validation_split": 0.25, "random_state": 0}
    model = server.train(matrix_columns(X, Y), **options, **TEXTBOOK)
    for point, C in zip(model.report["path"], np.logspace(-2, 4, 100), strict=True):
        oracle = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-10).fit(X_TRAIN, Y_TRAIN)
        loss = log_loss(Y_TEST, oracle.predict_proba(X_TEST))
        assert point == pytest.approx(
            {"C": C, "accuracy": oracle.score(X_TEST, Y_TEST), "log_loss": loss}, abs=1e-5
        )
    assert model.report["C"] == min(model.report["path"], key=lambda point: point["log_loss"])["C"]
    assert b"Validation score against C" in model.get("/plots/path").content


def test_gradient_descent_on_iris(server):
    train, test, y_train, y_test = train_test_split(X, (Y != 0).astype(int), test_size=0.2, random_state=0)
    model = server.train(
        matrix_columns(train, y_train),
        solver="gd",
        penalty="none",
        learning_rate=0.01,
        max_iter=1000,
        tol=0,
        **TEXTBOOK,
    )
    np.testing.assert_allclose(
        estimates(model), [-0.17334710, -0.28012609, -0.89154655, 1.46507836, 0.67229971], atol=1e-8
    )
    assert model.score(matrix_columns(test, y_test))["accuracy"] == 1
    assert len(model.report["history"]) == 1000


def test_admissions_as_r_reports_them(server):
    model = server.train(public("reference/ucla_binary.csv"), penalty="none", categorical="rank", **TEXTBOOK)
    assert estimates(model, "level") == [None, None, None, "2", "3", "4"]
    assert model.get("/coefficients").json()["reference_levels"] == {"rank": "1"}
    np.testing.assert_allclose(
        estimates(model), [-3.989979, 0.002264, 0.804038, -0.675443, -1.340204, -1.551464], atol=1e-6
    )
    np.testing.assert_allclose(
        estimates(model, "standard_error"),
        [1.139951, 0.001094, 0.331819, 0.316490, 0.345306, 0.417832],
        atol=1e-6,
    )
    assert model.report["deviance"] == pytest.approx(
        {"residual": 458.52, "null": 499.98, "residual_degrees_of_freedom": 394, "aic": 470.52}, abs=0.005
    )
