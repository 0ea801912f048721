"""The L2 fit alone, from arrays in memory, on two cores."""

import numpy as np
from sklearn.datasets import load_svmlight_file

from benchmarks import data
from benchmarks.duel import Duel
from clickodds.solvers.design import Design
from tests.support.data import public


def _methods(peer, *methods):
    return [(peer, method) for method in methods]


_SCIKIT = _methods(
    "scikit-learn", "lbfgs", "newton-cholesky", "newton-cg", "liblinear", "liblinear dual", "sag", "saga"
)
_LIBLINEAR = _methods("liblinear-multicore", "-s 0 -R -m 2") + _methods("liblinear", "-s 0 -R", "-s 7")
_SNAP = _methods("snapml", "dual 2", "dual 1", "primal 2")
_GLUM = _methods("glum", "irls-ls", "lbfgs")


def dense():
    for rows, width in ((1_000_000, 20), (500_000, 100)):
        X, y = data.dense(rows, width)
        Duel(f"{rows:,} x {width} dense", Design.from_dense(X), y, 1e-6).run(
            _SCIKIT + _GLUM + _LIBLINEAR + _SNAP
        )


def ids():
    log = data.click_log(1_000_000)[0]
    design = data.one_hot(log)
    # Methods that form the Hessian would need terabytes. Sweeping all the others takes over ten minutes.
    peers = _SNAP[:2] + _LIBLINEAR + _methods("scikit-learn", "liblinear dual", "newton-cg")
    Duel(
        f"1,000,000 rows of 26 id columns and 13 numbers ({design.width:,} weights)",
        design,
        log["click"].to_numpy(),
        1e-4,
    ).run(peers)


def a9a():
    X, y = load_svmlight_file(public("libsvm/a9a"))
    design = Design(
        np.empty((len(y), 0)), X.indptr.astype(np.int64), X.indices.astype(np.uint32) + 1, X.shape[1] + 1
    )
    Duel("a9a", design, (y > 0).astype(int), 1e-4).run(_LIBLINEAR + _SNAP + _SCIKIT + _GLUM)


BENCHMARKS = [dense, ids, a9a]
