"""A ridge for each term, by empirical Bayes.

Each round fits the model, then sets a term's ridge to the number of its weights that the data has
determined, over the sum of their squares (MacKay's update of the evidence). Terms of one kind lean
a little on their common value, which matters only where the data says next to nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from clickodds.features.terms import Term
from clickodds.kernels import Floats, Matrix
from clickodds.solvers.objective import Solution
from clickodds.solvers.quasi_newton import Resumable
from clickodds.training.fitter import stacked
from clickodds.training.setup import Setup

_USUAL = {"steps": 50.0, "value": 30.0, "cross": 30.0}
_USUAL_OTHERWISE = 10.0
# How many determined weights the usual and the common values count as.
_PRIOR = 0.1
# Added to the count, so that an effect no larger than chance would give is shrunk away.
_DOUBT = 0.15
_FEW_TERMS = 50
_TOL = 0.05
# Above this, rounds share one estimate of the Hessian for as long as the logits stay close.
_MANY_ENTRIES = 3_000_000


def _usual_strengths(terms: Sequence[Term]) -> Floats:
    return np.array([_USUAL.get(term.kind, _USUAL_OTHERWISE) for term in terms])


def per_weight(terms: Sequence[Term], strengths: Floats) -> Floats:
    """For every weight but the intercept."""
    return np.repeat(strengths, [term.size for term in terms])


def tune(
    setup: Setup, strengths: Floats, start: Matrix | None, rounds: int, on_round: Callable[[float], None]
) -> tuple[Floats, Matrix]:
    """New `strengths` (given as NaN where there is no guess), and weights close to the best under them."""
    fitter, terms = setup.fitter, setup.encoder.terms
    problem, counts = setup.problem(setup.training), setup.first(setup.training).counts
    # Whole weights count repeated rows. Others only compare rows, and are worth their effective number.
    unit = 1.0
    if (problem.sample_weight % 1).any():
        unit = float(problem.sample_weight @ (problem.sample_weight / counts)) / problem.total_weight
        problem = replace(problem, sample_weight=problem.sample_weight / unit)
    strengths = np.where(np.isnan(strengths), _usual_strengths(terms), strengths / unit)
    owner = np.repeat(np.arange(len(terms)), [term.size for term in terms])
    _, kind = np.unique([term.kind for term in terms], return_inverse=True)
    usual, latest = _usual_strengths(terms), problem.base_rate() if start is None else start
    # The more terms of a kind there are, the more of them look useful by chance.
    caution = np.maximum(1, np.bincount(kind)[kind] / _FEW_TERMS)
    solutions: list[Solution] = []
    costly = problem.design.entries > _MANY_ENTRIES
    for round in range(rounds):
        current = fitter.penalised(problem, per_weight(terms, strengths))
        solutions = fitter.for_tuning(
            current, solutions if costly and solutions else latest, _TOL if costly else _TOL / 10
        )
        latest = stacked(solutions)
        # A weight counts for the share of its prior variance that the data has removed.
        variances = np.vstack([cast(Resumable, solution).inverse.variances() for solution in solutions])
        shares = (1 - current.ridge * variances).clip(0, 1)
        determined = np.bincount(owner, shares[:, 1:].sum(axis=0), len(terms))
        squares = np.bincount(owner, (latest[:, 1:] ** 2).sum(axis=0), len(terms))
        common = (np.bincount(kind, determined)[kind] + _PRIOR) / (
            np.bincount(kind, squares)[kind] + _PRIOR / usual
        )
        strengths = ((determined + caution * (_PRIOR + _DOUBT)) / (squares + caution * _PRIOR / common)).clip(
            1e-3, 1e6
        )
        on_round((round + 1) / rounds)
    return strengths * unit, latest
