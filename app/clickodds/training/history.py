"""Follows a solver: progress, the job's log, and for gd and adam the metrics of each epoch."""

from collections import defaultdict

import numpy as np

from clickodds.evaluation.metrics import mean_of_known
from clickodds.kernels import Matrix
from clickodds.schemas.report import Epoch
from clickodds.solvers.objective import Problem
from clickodds.training.fitter import Fitter
from clickodds.training.monitor import Monitor

_MOST_ROWS = 50_000
# The iterations after which a solver of unknown length is shown as half done.
_TYPICAL = 15


class History:
    """Epochs are measured on the `measured` rows: the training rows, then any validation rows."""

    def __init__(
        self, fitter: Fitter, monitor: Monitor, stage: str, measured: tuple[Problem, ...] = ()
    ) -> None:
        self._fitter, self._monitor, self._stage = fitter, monitor, stage
        self._measured = [fitter.parts(_thinned(problem)) for problem in measured]
        self._epochs: dict[int, list[dict[str, float | None]]] = defaultdict(list)
        monitor.advance(stage)

    def __call__(self, part: int, iteration: int, value: float | None, weights: Matrix) -> None:
        options = self._fitter.options
        figures: dict[str, float | None] = {}
        planned = options.epochs if options.solver == "adam" else options.max_iter
        self._monitor.advance(
            self._stage, iteration / (planned if self._fitter.descends else iteration + _TYPICAL)
        )
        for prefix, parts in zip(("", "val_"), self._measured, strict=False):
            scored = self._fitter.predictions(parts[part][0], weights)
            figures |= {
                f"{prefix}loss": scored.log_loss,
                f"{prefix}accuracy": scored.accuracy,
                f"{prefix}auc": scored.auc,
            }
        if figures:
            self._epochs[iteration].append(figures)
        if options.verbose:
            shown = "".join(
                f" {name}={number:.10g}"
                for name, number in ({"objective": value} | figures).items()
                if number is not None
            )
            self._monitor.log(f"{self._stage}: iteration {iteration}{shown}")

    @property
    def epochs(self) -> list[Epoch]:
        """Under one-versus-rest, the mean over the classes' separate runs."""
        return [
            Epoch.model_validate(
                {"epoch": epoch} | {name: mean_of_known([run[name] for run in runs]) for name in runs[0]}
            )
            for epoch, runs in sorted(self._epochs.items())
        ]


def _thinned(problem: Problem) -> Problem:
    rows = problem.design.rows
    return (
        problem
        if rows <= _MOST_ROWS
        else problem.take(np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)))
    )
