"""Standard errors of an unpenalised two-class fit, from the exact Hessian."""

from dataclasses import replace

import numpy as np

from clickodds.kernels import Floats, Matrix
from clickodds.solvers import hessian
from clickodds.solvers.objective import Problem


def standard_errors(problem: Problem, weights: Matrix, center: Floats, scale: Floats) -> tuple[Floats, int]:
    """In the units of x, where the dense columns hold (x - center) / scale; and the design's rank.

    A weight that the data cannot tell apart from others gets NaN.
    """
    design, dense = problem.design, slice(1, problem.design.first_sparse)
    mean = design.dense.mean(axis=0) * design.bias
    centred = replace(problem, design=replace(design, dense=design.dense - mean))
    matrix = hessian.block(centred, problem.at(weights).probabilities, None, [0])
    norms = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    values, vectors = np.linalg.eigh(matrix / norms / norms[:, None])
    solid = values > 1e-11 * values[-1]

    to_user = np.eye(design.width)
    to_user[dense, dense] = np.diag(1 / scale)
    to_user[0, dense] = -(mean + center / scale)
    loadings = (to_user / norms) @ vectors
    errors = np.sqrt((loadings[:, solid] ** 2 / values[solid]).sum(axis=1))
    aliased = (loadings[:, ~solid] ** 2).sum(axis=1) > 1e-10 * (loadings**2).sum(axis=1)
    return np.where(aliased, np.nan, errors), int(solid.sum())
