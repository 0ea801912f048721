"""What Newton-like solvers share: how far to go along a direction, and when a step is too small to matter."""

import numpy as np

from clickodds.kernels import Matrix
from clickodds.solvers.objective import Point, Problem

_PROBE_ROWS = 2_000
_LONGEST_MOVE = 30.0


class Gauge:
    """Measures a step by what it does to logits, which no scaling of the columns changes."""

    def __init__(self, problem: Problem, every_row: bool = False) -> None:
        design = problem.design
        spread = np.linspace(0, design.rows - 1, _PROBE_ROWS).astype(np.int64)
        self._probe = design if every_row or design.rows <= _PROBE_ROWS else design.take(spread)
        # A rare column may be in no probed row, so the step's own size counts too. Where the columns
        # hold amounts, that is in units of the largest.
        self._rare = slice(design.width if self._probe is design else design.first_sparse, None)
        self._amount = float(np.abs(self._probe.amounts).max()) if len(self._probe.amounts) else 1.0
        self._unit = min(1.0, problem.total_weight / design.rows)

    def size(self, step: Matrix) -> float:
        rare = step[:, self._rare]
        return max(
            float(np.abs(self._probe.logits(step)).max()),
            self._amount * max(rare.max(initial=0), -rare.min(initial=0)),
        )

    def drift(self, change: Matrix) -> float:
        """The typical change in a logit."""
        return float(np.sqrt(np.mean(self._probe.logits(change) ** 2)))

    def first_try(self, size: float, weights: Matrix) -> float:
        """How much of a step to try: logits may move by a fixed amount, or by their own size."""
        return 1.0 if size <= _LONGEST_MOVE else min(1.0, max(_LONGEST_MOVE, self.size(weights)) / size)

    def settled(self, size: float, gain: float, tol: float) -> bool:
        """No logit moves by `tol`; or, as when classes are separable, there is nothing left to gain."""
        return size <= tol or gain <= max(0.01 * tol**2, 1e-22) * self._unit


def line_search(problem: Problem, point: Point, step: Matrix, gain: float, length: float) -> Point | None:
    """Backtrack until the objective falls by a fair share of the `gain` that its slope promises."""
    rounding = 1e-13 * abs(point.value)
    for _ in range(40):
        trial = problem.at(point.weights + step if length == 1 else point.weights + length * step)
        excess = trial.value - point.value + length * gain
        if trial.value <= point.value - 1e-4 * length * gain + rounding:
            return trial
        length *= min(0.5, max(0.1, 0.5 * length * gain / excess)) if np.isfinite(excess) else 0.1
    return None
