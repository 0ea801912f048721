from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, log_softmax

from clickodds.solvers import hessian
from clickodds.solvers.design import Design
from clickodds.solvers.objective import Problem
from tests.support.problems import make

SHAPES = [
    {},
    {"classes": 4},
    {"steps": 5},
    {"amounts": True, "steps": 3, "classes": 3},
    {"levels": ()},
    {"numbers": 0},
]


def somewhere(problem):
    return np.random.default_rng(1).normal(0, 0.3, problem.zeros().shape)


def differences(function, weights, step=1e-5):
    nudges = step * np.eye(weights.size).reshape(-1, *weights.shape)
    return np.array(
        [np.ravel(function(weights + nudge) - function(weights - nudge)) / (2 * step) for nudge in nudges]
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_value_is_the_formula(shape):
    problem, matrix = make(**shape)
    weights = somewhere(problem)
    logits = matrix @ weights[:, 1:].T + weights[:, 0]
    logits = np.column_stack([np.zeros(len(logits)), logits]) if problem.outputs == 1 else logits
    loss = -problem.sample_weight @ log_softmax(logits, axis=1)[np.arange(len(logits)), problem.labels]
    assert problem.at(weights).value == pytest.approx(loss + 0.5 * (weights[:, 1:] ** 2).sum(), rel=1e-13)


@pytest.mark.parametrize("shape", SHAPES)
def test_gradient_and_hessian_match_finite_differences(shape):
    problem, _ = make(**shape)
    weights = somewhere(problem)
    problem = replace(problem, mean=weights[::-1] / 2)
    point = problem.at(weights)
    np.testing.assert_allclose(
        point.gradient.ravel(), differences(lambda w: problem.at(w).value, weights).ravel(), atol=1e-6
    )
    expected = differences(lambda w: problem.at(w).gradient, weights) - np.diag(
        np.tile(problem.ridge, problem.outputs)
    )
    block = hessian.block(problem, point.probabilities, None, range(problem.outputs))
    np.testing.assert_allclose(block, expected, atol=1e-6)
    np.testing.assert_allclose(problem.diagonal(point).ravel(), expected.diagonal(), atol=1e-6)


@pytest.mark.parametrize("levels", [(300_000,), (20_000,) * 15], ids=len)
def test_a_design_wide_enough_to_prefetch_gives_the_same_sums(levels):
    problem, matrix = make(rows=1_000, levels=levels)
    weights = somewhere(problem)
    point, p = problem.at(weights), expit(matrix @ weights[0, 1:] + weights[0, 0])
    gradient = matrix.T @ (problem.sample_weight * (p - problem.labels)) + weights[0, 1:]
    np.testing.assert_allclose(point.gradient[0, 1:], gradient, atol=1e-11)
    diagonal = matrix.power(2).T @ (problem.sample_weight * p * (1 - p))
    np.testing.assert_allclose(problem.diagonal(point)[0, 1:], diagonal, atol=1e-11)


def test_weight_two_equals_a_repeated_row():
    problem, _ = make(weighted=False, steps=4)
    weights, counts = somewhere(problem), np.arange(problem.design.rows) % 3
    weighted = replace(problem, sample_weight=counts.astype(float)).at(weights)
    repeated = problem.take(np.repeat(np.arange(problem.design.rows), counts)).at(weights)
    assert weighted.value == pytest.approx(repeated.value, rel=1e-13)
    np.testing.assert_allclose(weighted.gradient, repeated.gradient, atol=1e-10)


def test_dense_equals_sparse_on_any_number_of_threads():
    problem, matrix = make(rows=60_000, steps=4, amounts=True)
    weights = somewhere(problem)
    expected = replace(problem, design=Design.from_dense(matrix.toarray()), threads=1).at(weights).gradient
    for design in (problem.design, problem.design.written_out()):
        np.testing.assert_allclose(
            replace(problem, design=design, threads=3).at(weights).gradient, expected, rtol=1e-10
        )
    np.testing.assert_allclose(problem.design.to_scipy().toarray(), matrix.toarray())


@pytest.mark.parametrize("logit", [0, 1e-9, 0.35, 5, 36, 700, 1000])
def test_loss_is_exact_at_any_logit(logit):
    problem = Problem(Design.from_dense(np.ones((1, 1))), np.zeros(1, np.uint32), np.ones(1), 1, np.zeros(2))
    for z in (logit, -logit):
        assert problem.at(np.array([[0.0, z]])).value == pytest.approx(
            np.logaddexp(0, z), rel=2e-13, abs=1e-300
        )
