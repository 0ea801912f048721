"""`fit.py PEER METHOD FOLDER`: fit the problem in FOLDER at each tolerance that comes on standard input.

Prints the seconds of each fit, and saves its weights.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse


def scikit_learn(X, y, method, settings):
    from sklearn.linear_model import LogisticRegression

    solver, _, dual = method.partition(" ")
    # A large intercept column all but frees liblinear's intercept of its penalty, but slows the dual.
    extra = {"dual": bool(dual), "intercept_scaling": 1 if dual else 10} if solver == "liblinear" else {}

    def fit(tol):
        model = LogisticRegression(
            solver=solver, tol=tol, max_iter=10_000, random_state=0, **extra, **settings
        ).fit(X, y)
        return np.column_stack([model.intercept_, model.coef_])

    return fit


def liblinear(X, y, method, settings):
    """Its own copy of the data is made once, and not timed."""
    from liblinear import liblinearutil

    problem = liblinearutil.problem(y.astype(float), sparse.csr_matrix(X))
    problem.set_bias(1)

    def fit(tol):
        model = liblinearutil.train(
            problem, liblinearutil.parameter(f"{method} -B 1 -c {settings['C']} -e {tol} -q")
        )
        weights = np.ctypeslib.as_array(model.w, (X.shape[1] + 1,))
        return np.roll(weights, 1)[None] * (1 if model.get_labels()[0] == 1 else -1)

    return fit


def glum(X, y, method, settings):
    from glum import GeneralizedLinearRegressor

    X = sparse.csc_matrix(X) if sparse.issparse(X) else X

    def fit(tol):
        alpha = 1 / settings["C"] / len(y)
        model = GeneralizedLinearRegressor(
            family="binomial", alpha=alpha, l1_ratio=0, solver=method, gradient_tol=tol, max_iter=10_000
        ).fit(X, y)
        return np.append(model.intercept_, model.coef_)[None]

    return fit


def snapml(X, y, method, settings):
    from snapml import LogisticRegression

    X, (form, threads) = (
        (sparse.csr_matrix(X) if sparse.issparse(X) else X).astype(np.float32),
        method.split(),
    )
    X = X if form == "dual" else X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)

    def fit(tol):
        model = LogisticRegression(
            regularizer=1 / settings["C"],
            dual=form == "dual",
            fit_intercept=True,
            n_jobs=int(threads),
            tol=tol,
            max_iter=10_000,
        )
        model.fit(X, y)
        return np.append(model.intercept_, model.coef_)[None]

    return fit


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, method, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    X = np.load(folder / "X.npy") if (folder / "X.npy").exists() else sparse.load_npz(folder / "X.npz")
    prepare = {"scikit-learn": scikit_learn, "glum": glum, "snapml": snapml}.get(peer, liblinear)
    fit = prepare(X, np.load(folder / "y.npy"), method, json.loads((folder / "settings.json").read_text()))
    print("ready", flush=True)
    for line in sys.stdin:
        started = time.perf_counter()
        weights = fit(float(line))
        seconds = time.perf_counter() - started
        np.save(folder / "weights.npy", weights)
        print(seconds, flush=True)
