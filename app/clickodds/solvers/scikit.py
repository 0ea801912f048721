"""The solvers that scikit-learn runs."""

import warnings
from typing import Any

import numpy as np

from clickodds.errors import DataError
from clickodds.kernels import Matrix
from clickodds.solvers.objective import Control, Problem, Solution


def solve(problem: Problem, start: Matrix | None, control: Control, **settings: Any) -> Solution:
    """`settings` are further arguments of `LogisticRegression`."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    design = problem.design
    ridge, lasso = problem.ridge[1:], 0.0 if problem.lasso is None else float(problem.lasso[-1])
    # It has one C for all weights. Scaling a column gives its weight a different ridge.
    common = float(ridge[0])
    scale = np.sqrt(common / ridge) if common else np.ones(len(ridge))
    matrix = design.to_scipy()
    if (scale != 1).any():
        matrix = matrix * scale if isinstance(matrix, np.ndarray) else matrix.multiply(scale).tocsr()
    total = common + lasso
    estimator = LogisticRegression(
        C=1 / total if total else np.inf,
        l1_ratio=lasso / total if total else 0.0,
        fit_intercept=bool(design.bias),
        tol=control.tol,
        max_iter=control.max_iter,
        warm_start=start is not None,
        **settings,
    )
    if start is not None:
        estimator.coef_, estimator.intercept_ = start[:, 1:] / scale, start[:, 0]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            estimator.fit(matrix, problem.labels, problem.sample_weight)
        except ValueError as error:
            raise DataError(f"scikit-learn could not fit this data: {error} Try solver=auto.") from None
    weights = problem.zeros()
    weights[:, 0], weights[:, 1:] = estimator.intercept_, estimator.coef_ * scale
    iterations = int(np.max(estimator.n_iter_))
    # The Newton solvers also warn when they hand over to L-BFGS, which then finishes the job.
    gave_up = any(
        item.category is ConvergenceWarning and "failed to converge" in str(item.message).lower()
        for item in caught
    )
    return Solution(weights, iterations < control.max_iter and not gave_up, iterations)
