"""The objective that every solver minimises:

    sum_j s_j loss(y_j, z_j)  +  1/2 sum_i ridge_i (w_i - mean_i)^2  +  sum_i lasso_i |w_i|,    z = X w

The loss is summed, not averaged, so `ridge = 1 / C` is scikit-learn's model. Weights are
outputs x width: one output for two classes (logistic loss), else one for each class (softmax).
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from clickodds.kernels import Codes, Floats, Ints, Matrix
from clickodds.solvers import kernels
from clickodds.solvers.design import Design
from clickodds.threads import R, core_count, in_parallel, spans

# Below this many matrix entries, waking a thread costs more than it saves.
_ENTRIES_PER_THREAD = 150_000


@dataclass(frozen=True, eq=False)
class Point:
    """The objective at some weights. `gradient` leaves out the lasso term."""

    weights: Matrix
    value: float
    gradient: Matrix
    probabilities: Matrix  # outputs x rows; none, if the rows are elsewhere
    slack: float = 0.0  # how far off the value may be, if the point was interpolated


@dataclass(frozen=True, eq=False)
class Solution:
    weights: Matrix
    converged: bool | None  # None for a run of fixed length
    iterations: int


@dataclass(frozen=True)
class Control:
    """When to stop, and whom to tell after each iteration (its number, the objective and the weights)."""

    tol: float = 1e-4
    max_iter: int = 1000
    observe: Callable[[int, float | None, Matrix], None] = lambda iteration, value, weights: None


class Elsewhere(Protocol):
    """Sums over rows that are on disk or on other machines."""

    def __call__(self, lookup: Matrix, diagonal: bool) -> tuple[float, Matrix]:
        """The loss, and the kernels' sums for its gradient or for its Hessian's diagonal."""

    def against_rest(self, label: int) -> "Elsewhere": ...

    def centred(self, center: Floats) -> "Elsewhere": ...


@dataclass(frozen=True, eq=False)
class Problem:
    """If its rows are `elsewhere`, those here are a sample weighted to stand for them.

    The objective is then still exact. The sample only estimates the Hessian's block, and measures steps.
    """

    design: Design
    labels: Codes
    sample_weight: Floats
    outputs: int
    ridge: Floats
    lasso: Floats | None = None
    mean: Matrix | None = None
    threads: int = field(default_factory=core_count)
    elsewhere: Elsewhere | None = None

    def take(self, rows: slice | Ints) -> "Problem":
        design = self.design.take(rows)
        return replace(
            self,
            design=design,
            labels=self.labels[rows],
            sample_weight=self.sample_weight[rows],
            elsewhere=None,
        )

    @cached_property
    def blocks(self) -> list[slice]:
        count = max(1, min(self.threads, self.design.entries * self.outputs // _ENTRIES_PER_THREAD))
        return spans(self.design.rows, -(-self.design.rows // count))

    @cached_property
    def total_weight(self) -> float:
        return float(self.sample_weight.sum())

    def zeros(self) -> Matrix:
        return np.zeros((self.outputs, self.design.width))

    def base_rate(self) -> Matrix:
        """The best weights that use the intercept alone."""
        weights = self.zeros()
        if self.outputs == 1:
            clicks = np.einsum("i,i", self.labels, self.sample_weight)
            totals = np.array([self.total_weight - clicks, clicks])
        else:
            totals = np.bincount(self.labels, self.sample_weight, self.outputs)
        logs = np.log(totals.clip(1e-12 * self.total_weight))
        weights[:, 0] = self.design.bias * (logs[1] - logs[0] if self.outputs == 1 else logs - logs.mean())
        return weights

    def at(self, weights: Matrix) -> Point:
        design, lookup = self.design, self.design.for_kernels(weights)
        probabilities = np.empty((self.outputs, 0 if self.elsewhere else design.rows))
        if self.elsewhere:
            loss, gradient = self.elsewhere(lookup, diagonal=False)
        else:
            arguments = (*design.arrays, self.labels, self.sample_weight, lookup)
            losses, gradient = self._summed(
                lambda turn, turns, out: kernels.loss_and_gradient(
                    *arguments, turn, turns, probabilities, out
                )
            )
            loss = sum(losses)
        design.fold(gradient)
        ridge_term = kernels.add_ridge(
            self.ridge, weights if self.mean is None else weights - self.mean, gradient
        )
        value = loss + ridge_term + self.lasso_term(weights)
        return Point(weights, value, gradient, probabilities)

    def repenalised(self, point: Point, other: "Problem") -> Point:
        """A point of a problem that differs from this one only in its ridge."""
        gradient, distances = (
            point.gradient.copy(),
            point.weights if self.mean is None else point.weights - self.mean,
        )
        change = kernels.add_ridge(self.ridge - other.ridge, distances, gradient)
        return replace(point, value=point.value + change, gradient=gradient)

    def lasso_term(self, weights: Matrix) -> float:
        return 0.0 if self.lasso is None else float((np.abs(weights) @ self.lasso).sum())

    def diagonal(self, point: Point) -> Matrix:
        """The diagonal of the loss's Hessian, without the ridge."""
        if self.elsewhere:
            return self.design.fold(
                self.elsewhere(self.design.for_kernels(point.weights), diagonal=True)[1], squared=True
            )
        run = partial(kernels.hessian_diagonal, *self.design.arrays, self.sample_weight, point.probabilities)
        return self.design.fold(self._summed(run)[1], squared=True)

    def _summed(self, run: Callable[[int, int, Matrix], R]) -> tuple[list[R], Matrix]:
        """Give each thread its turn of the rows and a matrix to sum into, and add up the matrices."""
        # NumPy asks for huge pages, as Numba does not, and scattered sums need them.
        total, *others = sums = [self.zeros() for _ in self.blocks]
        results = in_parallel(lambda turn: run(turn, len(sums), sums[turn]), range(len(sums)))
        for other in others:
            total += other
        return results, total
