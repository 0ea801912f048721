"""scikit-learn's options give scikit-learn's numbers."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from clickodds.errors import DataError, InvalidInput
from tests.support.data import draw, matrix_columns, rows_of, shop
from tests.support.local import fit

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(1, [1, 2, 0.5, 1], (300, 4))
Y = draw(RANDOM, X @ [1, -0.5, 0, 0] - 1)
DATA = matrix_columns(X, Y)
IRIS = load_iris()
PLAIN = {"preprocess": "none", "test_size": 0}


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"solver": solver}
            for solver in ("lbfgs", "newton-cg", "newton-cholesky", "liblinear", "sag", "saga")
        ),
        {"solver": "liblinear", "dual": True, "C": 0.1},
        {"solver": "liblinear", "intercept_scaling": 10, "l1_ratio": 1},
        {"solver": "saga", "l1_ratio": 0.5, "random_state": 3},
        {"solver": "lbfgs", "fit_intercept": False, "tol": 0.01},
        {"solver": "lbfgs", "class_weight": "balanced"},
    ],
    ids=str,
)
def test_named_solvers_give_the_same_numbers(options):
    options = {"C": 0.5, "random_state": 0} | options
    expected = LogisticRegression(max_iter=1000, **options).fit(X, Y)
    np.testing.assert_allclose(
        fit(DATA, **PLAIN, **options).proba(X.tolist()), expected.predict_proba(X), atol=1e-7
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"class_weight": "balanced"}, {"class_weight": "balanced"}),
        ({"class_weight": {"1": 5}}, {"class_weight": {1: 5}}),
        ({"fit_intercept": False}, {"fit_intercept": False}),
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"n_jobs": 1}, {}),
    ],
    ids=str,
)
def test_auto_with_weights_and_each_option(ours, theirs):
    weights = np.arange(300) % 4 / 2
    model = fit(DATA | {"w": weights}, weight="w", C=0.05, **PLAIN, **ours)
    expected = LogisticRegression(C=0.05, solver="saga", tol=1e-10, max_iter=10**5, **theirs).fit(
        X, Y, weights
    )
    coefficients = [item.coefficient for item in model.coefficients().coefficients]
    np.testing.assert_allclose(model.proba(X.tolist()), expected.predict_proba(X), atol=1e-4)
    np.testing.assert_array_equal(np.equal(coefficients, 0), expected.coef_[0] == 0)


def test_the_report_is_of_scikit_learns_split_and_the_model_of_all_rows():
    model = fit(DATA, preprocess="standardize", C=0.1, test_size=0.25, random_state=7)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, tol=1e-10))
    train, test, y_train, y_test = train_test_split(X, Y, test_size=0.25, random_state=7, stratify=Y)
    assert model.report.metrics.log_loss == pytest.approx(
        log_loss(y_test, pipeline.fit(train, y_train).predict_proba(test)), abs=1e-6
    )
    np.testing.assert_allclose(model.proba(X.tolist()), pipeline.fit(X, Y).predict_proba(X), atol=1e-6)
    page = model.coefficients()
    logits = X @ [item.coefficient for item in page.coefficients] + page.intercepts[0].coefficient
    np.testing.assert_allclose(logits, pipeline.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("solver", ["auto", "newton-cholesky"])
@pytest.mark.parametrize("multi_class", ["multinomial", "ovr"])
def test_three_classes_with_text_labels(solver, multi_class):
    names = IRIS.target_names[IRIS.target]
    model = fit(
        matrix_columns(IRIS.data, names), C=1, solver=solver, multi_class=multi_class, tol=1e-8, **PLAIN
    )
    oracle = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    oracle = (OneVsRestClassifier(oracle) if multi_class == "ovr" else oracle).fit(IRIS.data, names)
    rows = IRIS.data.tolist()
    np.testing.assert_allclose(model.proba(rows), oracle.predict_proba(IRIS.data), atol=1e-6)
    np.testing.assert_allclose(
        np.exp(model.ask("predict_log_proba", rows)["log_probabilities"]), model.proba(rows), rtol=1e-12
    )
    assert model.ask("predict", rows)["predictions"] == oracle.predict(IRIS.data).tolist()
    for explanation, predicted in zip(
        model.ask("explain", rows)["explanations"], oracle.predict(IRIS.data), strict=True
    ):
        assert explanation["class"] == predicted
        assert explanation["intercept"] + sum(explanation["contributions"].values()) == pytest.approx(
            explanation["logit"], abs=1e-12
        )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"multi_class": "ovr"},
        {"penalty": "l1"},
        {"solver": "adam", "epochs": 100},
        {"solver": "gd", "learning_rate": 0.1, "max_iter": 300, "multi_class": "ovr"},
    ],
    ids=str,
)
def test_the_click_model_takes_three_classes(options):
    assert fit(matrix_columns(IRIS.data, IRIS.target), **options).report.metrics.accuracy >= 0.9


def test_a_named_solver_finds_the_tuned_click_model_too():
    rows = rows_of(shop())
    np.testing.assert_allclose(
        fit(shop(), solver="newton-cholesky", tol=1e-8).proba(rows), fit(shop()).proba(rows), atol=1e-4
    )


def test_a_warm_start_carries_on_from_the_live_version():
    options = {
        "solver": "gd",
        "penalty": "none",
        "preprocess": "standardize",
        "test_size": 0,
        "tol": 0,
        "categorical": ["age"],
    }
    twice = fit(shop(), max_iter=40, **options).retrain(shop(), warm_start=True, test_size=0)
    np.testing.assert_allclose(
        twice.proba(rows_of(shop())), fit(shop(), max_iter=80, **options).proba(rows_of(shop())), atol=1e-12
    )
    for solver in ("auto", "lbfgs"):
        live = fit(shop(), C=1, solver=solver, test_size=0)
        assert (
            live.retrain(shop(), warm_start=True, test_size=0).report.convergence.iterations
            <= 1
            < live.report.convergence.iterations
        )


def test_the_best_of_a_list_is_chosen():
    report = fit(DATA, C=[100, 1e-4, 1], preprocess="standardize").report
    assert [point.C for point in report.path] == [1e-4, 1, 100]
    assert report.C == min(report.path, key=lambda point: point.log_loss).C != 1e-4


def test_standard_errors_do_not_depend_on_scaling_and_skip_aliased_columns():
    def errors(data, **options):
        page = fit(data, penalty="none", **options).coefficients()
        return [item.standard_error for item in (*page.intercepts, *page.coefficients)]

    design = np.column_stack([np.ones(300), X])
    p = LogisticRegression(C=np.inf, tol=1e-10).fit(X, Y).predict_proba(X).prod(axis=1)
    expected = np.sqrt(np.linalg.inv(design.T * p @ design).diagonal())
    for preprocess in ("none", "standardize", "auto"):
        np.testing.assert_allclose(errors(DATA, preprocess=preprocess), expected, rtol=1e-5)
    aliased = errors(DATA | {"twice": 2 * X[:, 3]}, preprocess="none")
    assert aliased[-2:] == [None, None]
    np.testing.assert_allclose(aliased[:-2], expected[:-1], rtol=1e-5)


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "saga", "gd"])
def test_a_fit_that_does_not_converge_is_held_back(solver):
    cut_short = {"learning_rate": 1e-6} if solver == "gd" else {"max_iter": 1}
    model = fit(DATA, solver=solver, C=1, promote="always", **cut_short, **PLAIN)
    assert (model.report.convergence.converged, model.verdict.promoted, model.verdict.reason_code) == (
        False,
        False,
        "not_converged",
    )


def test_a_model_worse_than_the_base_rate_is_held_back_unless_classes_are_weighted():
    wild = fit(DATA, solver="gd", learning_rate=50, max_iter=3, penalty="none", preprocess="none")
    assert (wild.report.convergence.converged, wild.verdict.reason_code) == (None, "worse_than_base_rate")
    assert fit(DATA | {"y": np.arange(300) % 20 == 0}, class_weight="balanced").verdict.promoted


def test_divergence_is_a_failure():
    with pytest.raises(DataError, match="diverged"):
        fit(DATA, solver="gd", learning_rate=1e6, C=1e-6, **PLAIN)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"solver": "lbfgs", "penalty": "l1"}, "solver=auto or saga"),
        ({"solver": "liblinear", "penalty": "none"}, "only penalty=l1 or l2"),
        ({"solver": "liblinear", "multi_class": "multinomial"}, "multi_class=ovr"),
        ({"solver": "liblinear", "dual": True, "penalty": "l1"}, "only with penalty=l2"),
        ({"dual": True}, "Use solver=liblinear"),
        ({"epochs": 3}, "Use solver=adam"),
        ({"penalty": "elasticnet"}, "needs an l1_ratio"),
        ({"penalty": "l2", "l1_ratio": 0.5}, "Use penalty=elasticnet"),
        ({"penalty": "none", "C": 1}, "Leave out one"),
        ({"label": "y", "ignore": ["y"]}, "named by both label and ignore"),
        ({"model": "demo"}, "Choose another"),
        ({"sovler": "auto"}, "Did you mean 'solver'"),
    ],
    ids=str,
)
def test_combinations_that_cannot_work_say_what_would(options, advice):
    with pytest.raises(InvalidInput, match=advice):
        fit(DATA, **options)
