"""What Newton-like solvers share: how far to go along a direction, and when a step is too small to matter."""

from dataclasses import replace

import numpy as np
from scipy.linalg.blas import daxpy

from clickodds.kernels import Ints, Matrix
from clickodds.solvers.objective import Point, Problem

_PROBE_ROWS = 2_000
_LONGEST_MOVE = 30.0


class Gauge:
    """Measures a step by what it does to logits, which no scaling of the columns changes."""

    def __init__(self, problem: Problem, every_row: bool = False) -> None:
        design = problem.design
        spread = np.linspace(0, design.rows - 1, _PROBE_ROWS).astype(np.int64)
        whole = every_row or design.rows <= _PROBE_ROWS
        self._columns: slice | Ints
        self._columns, self._probe = (slice(None), design) if whole else design.take(spread).narrowed()
        # A rare column may be in no probed row, so the step's own size counts too. Where the columns
        # hold amounts, that is in units of the largest.
        self._rare = slice(design.width if whole else design.first_sparse, None)
        self._amount = float(np.abs(self._probe.amounts).max()) if len(self._probe.amounts) else 1.0
        self._unit = min(1.0, problem.total_weight / design.rows)

    def size(self, step: Matrix) -> float:
        rare = step[:, self._rare]
        return max(
            float(np.abs(self._logits(step)).max()),
            self._amount * max(rare.max(initial=0), -rare.min(initial=0)),
        )

    def drift(self, weights: Matrix, earlier: Matrix | None = None) -> float:
        """The typical change in a logit: since `earlier`, or else from a step of `weights`."""
        change = self._logits(weights) - (0 if earlier is None else self._logits(earlier))
        return float(np.sqrt(np.mean(change**2)))

    def _logits(self, weights: Matrix) -> Matrix:
        return self._probe.logits(np.ascontiguousarray(weights[:, self._columns]))

    def first_try(self, size: float, weights: Matrix) -> float:
        """How much of a step to try: logits may move by a fixed amount, or by their own size."""
        return 1.0 if size <= _LONGEST_MOVE else min(1.0, max(_LONGEST_MOVE, self.size(weights)) / size)

    def settled(self, size: float, gain: float, tol: float) -> bool:
        """No logit moves by `tol`; or, as when classes are separable, there is nothing left to gain."""
        return size <= tol or gain <= max(0.01 * tol**2, 1e-22) * self._unit


def line_search(
    problem: Problem, point: Point, step: Matrix, gain: float, length: float, interpolate: bool = False
) -> Point | None:
    """Backtrack until the objective falls by a fair share of the `gain` that its slope promises.

    With leave to `interpolate`, a line that proves to be a parabola gives its lowest point, at no further
    pass. That point's gradient is then off by about the square of the step.
    """
    rounding = 1e-13 * abs(point.value) + point.slack
    for _ in range(40):
        trial = problem.at(point.weights + step if length == 1 else point.weights + length * step)
        excess = trial.value - point.value + length * gain
        if interpolate and length == 1:
            bend = gain + float(np.vdot(trial.gradient, step))
            if bend > 0.2 * gain and abs(excess - bend / 2) <= 0.05 * gain + rounding:
                return _lowest(point, trial, gain, bend)
        if trial.value <= point.value - 1e-4 * length * gain + rounding:
            return trial
        length *= min(0.5, max(0.1, 0.5 * length * gain / excess)) if np.isfinite(excess) else 0.1
    return None


def _lowest(point: Point, trial: Point, gain: float, bend: float) -> Point:
    """Overwrites `trial`."""
    share = gain / bend
    for start, end in ((point.weights, trial.weights), (point.gradient, trial.gradient)):
        end *= share
        daxpy(start.ravel(), end.ravel(), a=1 - share)
    return replace(
        trial, value=trial.value - bend * (1 - share) ** 2 / 2, slack=0.1 * gain * max(1, share**3)
    )
