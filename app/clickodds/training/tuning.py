"""Settle the model's terms and penalties on the training rows, before the final fit."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from clickodds.features.encoder import Encoder
from clickodds.kernels import Floats, Matrix
from clickodds.model.version import Version
from clickodds.schemas.report import PathPoint
from clickodds.solvers.design import Design
from clickodds.solvers.objective import Problem
from clickodds.training import basis, crosses, path, shrinkage, transfer
from clickodds.training.dataset import Dataset
from clickodds.training.examples import Examples
from clickodds.training.fitter import Fitter, stacked
from clickodds.training.monitor import Monitor
from clickodds.training.tabulation import tabulate

_ROUNDS = 6
_ROUNDS_AFTER_CROSSES = 3


@dataclass(frozen=True, eq=False)
class Setup:
    """Encoded examples: the first `training` of them are for training, and the rest are held out."""

    dataset: Dataset
    fitter: Fitter
    examples: Examples
    training: int
    encoder: Encoder
    design: Design

    @classmethod
    def of(
        cls, dataset: Dataset, fitter: Fitter, examples: Examples, training: int, encoder: Encoder
    ) -> "Setup":
        return cls(
            dataset,
            fitter,
            examples,
            training,
            encoder,
            tabulate(encoder, dataset.binding, examples.rows, fitter.options.fit_intercept),
        )

    @property
    def holds_out(self) -> bool:
        return self.training < len(self.examples)

    def first(self, count: int) -> Examples:
        return self.examples.at(slice(count))

    def problem(self, count: int) -> Problem:
        return self.fitter.problem(self.design.take(slice(0, count)), self.first(count))


@dataclass(frozen=True, eq=False)
class Tuning:
    strengths: Floats  # of each term: 1 / C
    C: float | None = None
    path: list[PathPoint] = field(default_factory=list)
    weights: Matrix | None = None  # a good start
    warnings: list[str] = field(default_factory=list)


def first_encoder(dataset: Dataset, training: Examples, fitter: Fitter, updated: Version | None) -> Encoder:
    if updated is not None:
        encoder = Encoder.assemble(basis.extended_parts(dataset, updated.model.encoder))
        pairs = [term.parents for term in encoder.terms if term.kind == "cross"]
    else:
        declared = crosses.declared(fitter.options, dataset.signature.features)
        encoder = Encoder.assemble(
            basis.choose_parts(dataset, training, fitter.options, {i for pair in declared for i in pair})
        )
        pairs = [
            (crosses.parent(encoder, first), crosses.parent(encoder, second)) for first, second in declared
        ]
    return crosses.crossed(encoder, dataset.binding, dataset.examples.rows, pairs)


def tune(setup: Setup, monitor: Monitor) -> tuple[Setup, Tuning]:
    options, terms = setup.fitter.options, setup.encoder.terms
    problem, progress = setup.problem(setup.training), partial(monitor.advance, "tuning")
    by_term = options.learns_curves and options.C is None and not options.l1_share
    if options.penalty == "none" or not terms:
        return setup, Tuning(np.zeros(len(terms)))
    if by_term:
        strengths, weights = shrinkage.tune(
            setup.fitter,
            problem,
            terms,
            setup.first(setup.training).counts,
            np.full(len(terms), np.nan),
            None,
            _ROUNDS,
            progress,
        )
        tuning = Tuning(strengths, weights=weights)
    else:
        C, points = (
            (options.C, [])
            if isinstance(options.C, float)
            else path.choose_c(setup.fitter, problem, setup.first(setup.training), progress)
        )
        unchosen = (
            []
            if points or isinstance(options.C, float)
            else [f"There are too few rows to choose C, so it is {C:g}."]
        )
        tuning = Tuning(np.full(len(terms), 1 / C), C, points, warnings=unchosen)
    searching = by_term and options.solver == "auto" if options.crosses is None else "auto" in options.crosses
    return (
        _with_found_crosses(setup, problem, tuning)
        if searching and setup.fitter.link == "logistic"
        else (setup, tuning)
    )


def _with_found_crosses(setup: Setup, problem: Problem, tuning: Tuning) -> tuple[Setup, Tuning]:
    fitter, old, training = setup.fitter, setup.encoder, setup.first(setup.training)
    weights = tuning.weights
    if weights is None:
        weights = stacked(
            fitter.for_tuning(
                fitter.penalised(problem, shrinkage.per_weight(old.terms, tuning.strengths)), None, 0.05
            )
        )
    p = problem.at(weights).probabilities[0]
    # A weighted row counts for its impressions and no more, since its weight is no further evidence.
    unit = problem.sample_weight / training.counts
    unit /= np.average(unit, weights=training.counts)
    pairs = crosses.find_pairs(
        old,
        setup.dataset.binding,
        training.rows,
        unit * (problem.labels - p),
        unit * p * (1 - p),
        training.counts,
        tuning.strengths,
    )
    if not pairs:
        return setup, replace(tuning, weights=weights)
    new = crosses.crossed(old, setup.dataset.binding, setup.examples.rows, pairs)
    setup = Setup.of(setup.dataset, fitter, setup.examples, setup.training, new)
    strengths = np.full(len(new.terms), 1 / (tuning.C or np.nan))
    for before, after in transfer.counterparts(old, new):
        strengths[after] = tuning.strengths[before]
    weights = transfer.padded(weights, old, new)
    if tuning.C is None:
        strengths, weights = shrinkage.tune(
            fitter,
            setup.problem(setup.training),
            new.terms,
            training.counts,
            strengths,
            weights,
            _ROUNDS_AFTER_CROSSES,
            lambda share: None,
        )
    return setup, replace(tuning, strengths=strengths, weights=weights)
