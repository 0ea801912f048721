"""`solver=gd` and `solver=adam`: first-order steps on the mean loss, as tutorials and Keras take them."""

import numpy as np

from clickodds.kernels import Matrix
from clickodds.solvers import kernels
from clickodds.solvers.objective import Control, Problem, Solution


def solve(
    problem: Problem,
    start: Matrix,
    control: Control,
    learning_rate: float,
    batch_size: int | None = None,
    seed: int = 0,
    observe_every: int = 1,
) -> Solution:
    """Up to `control.max_iter` epochs: of Adam on shuffled batches, or with no `batch_size` of plain descent.

    Only plain descent stops early, when no component of the gradient reaches `control.tol`.
    """
    design, total = problem.design.written_out(), problem.total_weight
    lasso = np.zeros(design.width) if problem.lasso is None else problem.lasso
    data = (
        *design.arrays,
        problem.labels,
        problem.sample_weight * (design.rows / total),
        problem.ridge / total,
        lasso / total,
    )
    weights, order, random = start.copy(), np.arange(design.rows), np.random.default_rng(seed)
    moments = np.zeros((2, len(start) if batch_size else 0, design.width))
    size, tol = (batch_size, 0.0) if batch_size else (design.rows, control.tol)
    epoch = 0
    while epoch < control.max_iter:
        if batch_size:
            random.shuffle(order)
        planned = 1 if batch_size else min(observe_every, control.max_iter - epoch)
        steps = epoch * -(-design.rows // size)
        done = kernels.descend(
            *data, order, size, planned, learning_rate, tol, steps, weights, moments[0], moments[1]
        )
        epoch += min(done + 1, planned)
        if epoch % observe_every == 0 or done < planned or epoch == control.max_iter:
            control.observe(epoch, None, weights)
        if done < planned:
            return Solution(weights, True, epoch)
    return Solution(weights, False, epoch)
