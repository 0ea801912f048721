"""Turns the options into problems, and hands those to the solver that the options name."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from clickodds.errors import DataError, listing, quote
from clickodds.evaluation.metrics import Predictions
from clickodds.kernels import Floats, Matrix, sum_by
from clickodds.model import links
from clickodds.schemas.base import Label
from clickodds.schemas.options import TrainOptions
from clickodds.solvers import auto, descent, scikit
from clickodds.solvers.design import Design
from clickodds.solvers.objective import Control, Problem, Solution
from clickodds.threads import in_parallel, thread_count
from clickodds.training import classes
from clickodds.training.examples import Examples

_MOST_EPOCHS_OBSERVED = 1_000
_PROVISIONAL_TOL = 0.01

# Told which of the problem's independent parts is being solved, the iteration, the objective and the weights.
Observer = Callable[[int, int, float | None, Matrix], None]


@dataclass(frozen=True)
class Fitter:
    options: TrainOptions
    classes: list[Label]

    @property
    def link(self) -> links.Link:
        return (
            "logistic"
            if len(self.classes) == 2
            else "ovr"
            if self.options.multi_class == "ovr"
            else "softmax"
        )

    @property
    def descends(self) -> bool:
        return self.options.solver in ("gd", "adam")

    def problem(self, design: Design, examples: Examples, totals: Floats | None = None) -> Problem:
        """With no penalty yet. `totals` is each class's weight, where the examples are only a sample."""
        sample_weight = examples.sample_weight
        here = sum_by(examples.labels, sample_weight, len(self.classes))
        totals = here if totals is None else totals
        sample_weight *= (self.class_weights(totals) * (totals.sum() / here.sum()))[examples.labels]
        outputs = 1 if self.link == "logistic" else len(self.classes)
        threads = thread_count(self.options.n_jobs)
        return Problem(
            design, examples.labels, sample_weight, outputs, np.zeros(design.width), threads=threads
        )

    def class_weights(self, totals: Floats) -> Floats:
        given, weights = self.options.class_weight, np.ones(len(self.classes))
        if given == "balanced":
            return float(totals.mean()) / np.where(totals > 0, totals, 1.0)
        for name, weight in given.items() if given else ():
            if (index := classes.find(name, self.classes)) is None:
                raise DataError(
                    f"class_weight names {quote(name)}, but the classes are {listing(self.classes)}."
                )
            weights[index] = weight
        return weights

    def penalised(self, problem: Problem, strength: Floats | float) -> Problem:
        """`strength` is 1 / C, for all weights but the intercept or for each."""
        total, share = np.zeros(problem.design.width), self.options.l1_share
        total[1:] = strength
        return replace(problem, ridge=total * (1 - share), lasso=total * share if share else None)

    def parts(self, problem: Problem) -> list[tuple[Problem, slice]]:
        """The independent problems within one, each with the outputs that it determines."""
        if self.link != "ovr":
            return [(problem, slice(None))]
        return [
            (
                replace(
                    problem,
                    labels=(problem.labels == k).astype(np.uint32),
                    outputs=1,
                    elsewhere=problem.elsewhere and problem.elsewhere.against_rest(k),
                    mean=None if problem.mean is None else problem.mean[k : k + 1],
                ),
                slice(k, k + 1),
            )
            for k in range(problem.outputs)
        ]

    def predictions(self, problem: Problem, weights: Matrix) -> Predictions:
        def scored(rows: slice) -> Matrix:
            logits = np.nan_to_num(problem.design.take(rows).logits(weights)).clip(-1e100, 1e100)
            return links.probabilities(logits, self.link == "ovr" and len(logits) > 1, True)

        return Predictions(
            np.concatenate(in_parallel(scored, problem.blocks)), problem.labels, problem.sample_weight
        )

    def for_tuning(
        self, problem: Problem, start: Matrix | list[Solution] | None, tol: float
    ) -> list[Solution]:
        """Our own solver's solution of each part. `start` may be those under another penalty."""
        parts, control = self.parts(problem), Control(tol=tol, max_iter=200)
        starts = (
            start
            if isinstance(start, list)
            else [None if start is None else start[rows] for _, rows in parts]
        )
        return [auto.solve(part, begin, control) for (part, _), begin in zip(parts, starts, strict=True)]

    def solve(
        self, problem: Problem, start: Matrix | None, observe: Observer, provisional: bool = False
    ) -> Solution:
        """A `provisional` fit is only measured, so our solver need not polish it."""
        options, solutions = self.options, []
        tol = max(options.tol, _PROVISIONAL_TOL) if provisional and options.solver == "auto" else options.tol
        for number, (part, rows) in enumerate(self.parts(problem)):
            control = Control(
                tol,
                options.epochs if options.solver == "adam" else options.max_iter,
                partial(observe, number),
            )
            solutions.append(self._solve(part, None if start is None else start[rows], control))
        weights = stacked(solutions)
        if not (np.abs(weights) < 1e200).all():
            raise DataError(
                f"solver={options.solver} diverged. Lower the learning_rate, or use preprocess=standardize."
            )
        fixed = (
            options.solver == "adam"
            or not options.tol
            or (options.solver == "gd" and "max_iter" in options.given)
        )
        converged = all(solution.converged for solution in solutions) or (None if fixed else False)
        return Solution(weights, converged, max(solution.iterations for solution in solutions))

    def _solve(self, problem: Problem, start: Matrix | None, control: Control) -> Solution:
        options = self.options
        if options.solver == "auto":
            return auto.solve(problem, start, control)
        if problem.design.width == 1:
            return Solution(problem.base_rate(), True, 0)
        if not self.descends:
            chosen = options.model_dump(include={"solver", "dual", "intercept_scaling", "random_state"})
            return scikit.solve(problem, start, control, **chosen)
        if start is None:
            start = problem.zeros()
            start[:, 0] = options.initial_intercept
        batch_size = options.batch_size if options.solver == "adam" else None
        every = -(-control.max_iter // _MOST_EPOCHS_OBSERVED)
        return descent.solve(
            problem, start, control, options.learning_rate, batch_size, options.random_state, every
        )


def stacked(parts: list[Solution]) -> Matrix:
    return np.vstack([part.weights for part in parts])
