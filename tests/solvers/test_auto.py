import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from clickodds.schemas.options import TrainOptions
from clickodds.settings import Settings
from clickodds.solvers import auto
from clickodds.solvers.design import Design
from clickodds.solvers.objective import Control, Problem
from clickodds.training.dataset import infer
from clickodds.training.setup import Setup
from tests.support.data import draw
from tests.support.local import read
from tests.support.problems import make


def oracle(problem, matrix, **settings):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fitted = LogisticRegression(**{"tol": 1e-12, "max_iter": 20_000, "random_state": 0} | settings).fit(
            matrix, problem.labels, problem.sample_weight
        )
    return fitted, fitted.predict_proba(matrix).T[-problem.outputs :]


def solved(problem):
    solution = auto.solve(problem, None, Control())
    assert solution.converged
    return solution.weights, problem.at(solution.weights).probabilities


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    classes=st.sampled_from([2, 2, 3, 5]),
    l1_ratio=st.sampled_from([None, 0.0, 0.0, 0.4, 1.0]),
    C=st.sampled_from([0.02, 0.3, 1.0, 10.0]),
    weighted=st.booleans(),
    intercept=st.booleans(),
    spread=st.sampled_from([0, 3, 5]),
)
def test_agrees_with_a_converged_scikit_learn(seed, classes, l1_ratio, C, weighted, intercept, spread):
    # saga, the only oracle for an L1 term, does not itself converge on badly scaled columns.
    scales = np.logspace(-1, 1, 3) ** (0.3 if l1_ratio else spread)
    problem, matrix = make(
        seed, levels=() if l1_ratio is None else (4, 9), classes=classes, weighted=weighted, scales=scales
    )
    total = problem.ridge * (l1_ratio is not None) / C
    design = replace(problem.design, bias=float(intercept))
    problem = replace(
        problem,
        design=design,
        ridge=total * (1 - (l1_ratio or 0)),
        lasso=total * l1_ratio if l1_ratio else None,
    )
    chosen = (
        {"solver": "saga", "l1_ratio": l1_ratio, "tol": 1e-9} if l1_ratio else {"solver": "newton-cholesky"}
    )
    # Without a penalty the scales change nothing, and the oracle converges only if spared them.
    matrix = matrix.toarray() / (scales if l1_ratio is None else 1)
    fitted, expected = oracle(
        problem, matrix, C=np.inf if l1_ratio is None else C, fit_intercept=intercept, **chosen
    )
    weights, probabilities = solved(problem)
    if l1_ratio and not fitted.coef_.any():
        expected = problem.at(
            problem.base_rate()
        ).probabilities  # saga stops before it has fitted the intercept
    assert np.abs(probabilities - expected).max() < 1e-4
    assert weights[:, 0].any() <= intercept


@pytest.mark.parametrize("classes", [2, 3])
def test_learns_rare_ids_among_very_many(classes):
    problem, matrix = make(
        rows=30_000, levels=(5, 200, 3_000, 2_000_000 if classes == 2 else 20_000), classes=classes, steps=8
    )
    seen = np.unique(matrix.indices)
    assert (
        np.abs(solved(problem)[1] - oracle(problem, matrix[:, seen], solver="newton-cg", tol=1e-10)[1]).max()
        < 1e-4
    )


def test_a_sampled_hessian_copes_with_rare_flags_and_heavy_tails():
    random = np.random.default_rng(0)
    rows = 150_000
    X = np.column_stack(
        [
            random.normal(size=(rows, 3)),
            random.random(rows) < 1e-4,
            random.lognormal(0, 3, rows),
            1.7e9 + random.random(rows) * 1e5,
        ]
    )
    labels = draw(random, -4 + X[:, 0] + 3 * X[:, 3] + 1e-4 * X[:, 4].clip(max=1e5)).astype(np.uint32)
    problem = Problem(Design.from_dense(X), labels, np.ones(rows), 1, np.append(0.0, np.ones(6)))
    centred = X - X.mean(axis=0)
    assert np.abs(solved(problem)[1] - oracle(problem, centred, solver="newton-cholesky")[1]).max() < 1e-4


@pytest.mark.parametrize(
    ("levels", "scales"), [((4, 30), np.logspace(-4, 4, 3)), ((5, 2_000), 1.0)], ids=["narrow", "wide"]
)
@pytest.mark.parametrize("classes", [2, 3])
def test_l1_meets_the_optimality_conditions_with_exact_zeros(levels, scales, classes):
    problem, _ = make(rows=3_000, levels=levels, classes=classes, scales=scales, steps=4)
    problem = replace(problem, ridge=0 * problem.ridge, lasso=2 * problem.ridge)
    weights, _ = solved(problem)
    point = problem.at(weights)
    violation = np.where(
        weights == 0,
        (np.abs(point.gradient) - problem.lasso).clip(0),
        point.gradient + problem.lasso * np.sign(weights),
    )
    assert np.abs(violation / np.sqrt(problem.diagonal(point) + 1)).max() < 1e-3
    assert 0.05 < (weights == 0).mean() < 1


def test_badly_scaled_l1_agrees_with_liblinear():
    problem, matrix = make(scales=np.logspace(-3, 3, 3))
    problem = replace(
        problem, design=replace(problem.design, bias=0.0), ridge=0 * problem.ridge, lasso=problem.ridge
    )
    expected = oracle(
        problem, matrix.toarray(), solver="liblinear", l1_ratio=1, fit_intercept=False, tol=1e-9, max_iter=500
    )[1]
    assert np.abs(solved(problem)[1] - expected).max() < 1e-4


def test_separable_classes_without_a_penalty_end_at_finite_weights():
    problem = Problem(
        Design.from_dense(np.array([[-2.0], [-1], [1], [2]])),
        np.array([0, 0, 1, 1], np.uint32),
        np.ones(4),
        1,
        np.zeros(2),
    )
    weights, probabilities = solved(problem)
    assert np.isfinite(weights).all()
    np.testing.assert_allclose(probabilities, [[0, 0, 1, 1]], atol=1e-6)


def test_running_out_of_iterations_is_reported():
    solution = auto.solve(make()[0], None, Control(max_iter=1))
    assert (solution.converged, solution.iterations) == (False, 1)


@pytest.mark.parametrize("classes", [2, 3])
def test_integers_whose_values_offset_their_steps_settle_quickly_at_the_optimum(classes):
    random = np.random.default_rng(0)
    counts = np.exp(random.normal(5.5, 1, (3, 20_000))).astype(int)
    logits = np.sin(np.log1p(counts)).sum(axis=0) * np.arange(classes)[:, None]
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=0)
    options = TrainOptions(test_size=0, C=1)
    table = read(dict(zip("abc", counts, strict=True)) | {"click": labels})
    setup = Setup.of(infer(table, options, None, Settings()), options)
    problem = setup.fitter.penalised(setup.problem(setup.training), 1.0)
    solution = auto.solve(problem, None, Control())
    assert solution.inverse.offsetting and solution.iterations < 40
    expected = oracle(problem, problem.design.to_scipy(), solver="newton-cg", tol=1e-9)[1]
    assert np.abs(problem.at(solution.weights).probabilities - expected).max() < 1e-4
