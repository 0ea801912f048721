"""The regularisation path, gd and adam, L1, and several classes."""

import io
import warnings

import numpy as np
import polars as pl
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from benchmarks import data
from benchmarks.duel import Duel
from benchmarks.harness import best_of, table, times
from clickodds.solvers import descent
from clickodds.solvers.design import Design
from clickodds.solvers.objective import Control, Problem
from tests.support.data import matrix_columns, public, sigmoid
from tests.support.local import fit


def path():
    """Ours is a whole training run from Parquet bytes; the peers start from arrays."""
    X, y = data.dense(100_000, 50)
    grid, file = np.logspace(-4, 4, 100), io.BytesIO()
    train, test = map(np.sort, train_test_split(np.arange(len(y)), test_size=0.2, random_state=0, stratify=y))
    pl.DataFrame(matrix_columns(X, y)).write_parquet(file, compression="uncompressed")
    ours, model = best_of(lambda: fit(file.getvalue(), preprocess="none", test_size=0, C=grid.tolist()))
    X_train, X_test = X[train], X[test]

    def loop(solver):
        losses = [
            log_loss(
                y[test], LogisticRegression(C=C, solver=solver).fit(X_train, y[train]).predict_proba(X_test)
            )
            for C in grid
        ]
        LogisticRegression(C=grid[np.argmin(losses)], solver=solver).fit(X, y)
        return losses

    def warm_started(solver):
        with warnings.catch_warnings(action="ignore"):
            search = LogisticRegressionCV(
                Cs=grid,
                cv=[(train, test)],
                scoring="neg_log_loss",
                solver=solver,
                use_legacy_attributes=False,
            ).fit(X, y)
        return -search.scores_.ravel()

    rows = [["clickodds", ours, ""]]
    for name, peer in (("a loop of fits", loop), ("LogisticRegressionCV", warm_started)):
        for solver in ("lbfgs", "newton-cholesky"):
            seconds, losses = best_of(lambda peer=peer, solver=solver: peer(solver), 1 if peer is loop else 3)
            np.testing.assert_allclose(losses, [point.log_loss for point in model.report.path], atol=1e-4)
            rows.append([f"{name}, {solver}", seconds, times(seconds / ours)])
    table("100 values of C on 100,000 x 50, validated and refitted", ["", "seconds", "our lead"], rows)


def _numpy_gd(X, y, rate, epochs, intercept):
    weights = np.zeros(X.shape[1])
    for _ in range(epochs):
        residuals = sigmoid(X @ weights + intercept) - y
        weights -= rate * (X.T @ residuals) / len(y)
        intercept -= rate * residuals.sum() / len(y)
    return np.append(intercept, weights)


def _numpy_adam(X, y, rate, epochs, intercept):
    X, order, random, step = (
        np.column_stack([np.ones(len(X)), X]),
        np.arange(len(X)),
        np.random.default_rng(0),
        0,
    )
    weights, first, second = np.zeros((3, X.shape[1]))
    for _ in range(epochs):
        random.shuffle(order)
        shuffled, labels = X[order], y[order]
        for start in range(0, len(X), 32):
            batch, step = shuffled[start : start + 32], step + 1
            slope = batch.T @ (sigmoid(batch @ weights) - labels[start : start + 32]) / len(batch)
            first, second = 0.9 * first + 0.1 * slope, 0.999 * second + 0.001 * slope**2
            weights -= rate * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step) * first / (np.sqrt(second) + 1e-7)
    return weights


def descents():
    """Neither side measures its epochs here."""
    exams, (iris, species) = (
        np.loadtxt(public("reference/ex2data1.txt"), delimiter=","),
        load_iris(return_X_y=True),
    )
    normal = np.random.default_rng(42).standard_normal((5_001, 20))
    cases = {
        "gd, exam scores, 99,901 steps": (_numpy_gd, exams[:, :2].copy(), exams[:, 2], 0.001, 99_901, -0.9),
        "gd, iris, 1,000 steps": (_numpy_gd, iris, species != 0, 0.01, 1_000, 0.0),
        "adam, 5,000 x 20, 20 epochs": (
            _numpy_adam,
            normal[1:],
            normal[1:] @ normal[0] + 0.5 > 0,
            0.01,
            20,
            0.0,
        ),
    }

    def compare(loop, X, y, rate, epochs, intercept):
        problem = Problem(
            Design.from_dense(X), y.astype(np.uint32), np.ones(len(y)), 1, np.zeros(X.shape[1] + 1)
        )
        start, batch = np.append(intercept, np.zeros(X.shape[1]))[None], 32 if loop is _numpy_adam else None
        ours, solution = best_of(
            lambda: descent.solve(problem, start, Control(0, epochs), rate, batch, observe_every=epochs)
        )
        theirs, weights = best_of(lambda: loop(X, y.astype(float), rate, epochs, intercept))
        np.testing.assert_allclose(solution.weights[0], weights, rtol=1e-6)
        return [1e3 * ours, 1e3 * theirs, times(theirs / ours)]

    table(
        "Gradient descent and Adam",
        ["", "clickodds, ms", "NumPy loop, ms", "our lead"],
        [[title, *compare(*case)] for title, case in cases.items()],
    )


def l1():
    X, y = data.dense(100_000, 50)
    Duel("L1, 100,000 x 50, C = 0.01", Design.from_dense(X), y, 1e-6, C=0.01, l1_ratio=1).run(
        [("scikit-learn", "liblinear"), ("scikit-learn", "saga")]
    )
    log = data.click_log(100_000)[0]
    Duel(
        "L1, 100,000 rows of ids, C = 0.3",
        data.one_hot(log),
        log["click"].to_numpy(),
        1e-4,
        C=0.3,
        l1_ratio=1,
    ).run([("scikit-learn", "liblinear"), ("scikit-learn", "saga")])


def multiclass():
    X, y = data.dense(100_000, 50, classes=10)
    Duel("10 classes, 100,000 x 50", Design.from_dense(X), y, 1e-6).run(
        [("scikit-learn", solver) for solver in ("lbfgs", "newton-cg", "newton-cholesky", "sag", "saga")]
    )


BENCHMARKS = [path, descents, l1, multiclass]
