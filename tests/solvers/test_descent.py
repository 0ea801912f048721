from dataclasses import replace

import numpy as np

from clickodds.solvers import auto, descent
from clickodds.solvers.objective import Control
from tests.support.data import sigmoid
from tests.support.problems import make


def gradient(problem, X, weights, rows):
    scale = problem.sample_weight[rows] / problem.sample_weight.mean()
    residuals = scale * (sigmoid(X[rows] @ weights) - problem.labels[rows])
    return X[rows].T @ residuals / len(rows) + problem.ridge * weights / problem.total_weight


def written_out():
    problem, matrix = make(steps=3)
    return problem, np.column_stack([np.ones(matrix.shape[0]), matrix.toarray()])


def test_gd_takes_the_steps_of_a_plain_loop():
    problem, X = written_out()
    weights = np.zeros(X.shape[1])
    for _ in range(50):
        weights -= 0.3 * gradient(problem, X, weights, np.arange(len(X)))
    solution = descent.solve(problem, problem.zeros(), Control(tol=0, max_iter=50), 0.3, observe_every=7)
    np.testing.assert_allclose(solution.weights[0], weights, atol=1e-12)
    assert solution.iterations == 50


def test_adam_takes_the_steps_of_keras():
    problem, X = written_out()
    weights, first, second = np.zeros((3, X.shape[1]))
    order, random, step = np.arange(len(X)), np.random.default_rng(5), 0
    for _ in range(4):
        random.shuffle(order)
        for start in range(0, len(X), 32):
            slope, step = gradient(problem, X, weights, order[start : start + 32]), step + 1
            first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope**2
            weights = weights - 0.01 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step) * first / (
                np.sqrt(second) + 1e-7
            )
    solution = descent.solve(problem, problem.zeros(), Control(max_iter=4), 0.01, batch_size=32, seed=5)
    np.testing.assert_allclose(solution.weights[0], weights, atol=1e-9)


def test_gd_with_a_lasso_stops_at_the_optimum():
    problem, _ = make(levels=(), numbers=8, classes=3)
    problem = replace(problem, lasso=20 * problem.ridge)
    solution = descent.solve(
        problem, problem.zeros(), Control(tol=1e-9, max_iter=100_000), 1.0, observe_every=100
    )
    best = auto.solve(problem, None, Control()).weights
    assert solution.converged
    np.testing.assert_allclose(solution.weights[:, 1:], best[:, 1:], atol=1e-5)
    np.testing.assert_array_equal(solution.weights == 0, best == 0)
