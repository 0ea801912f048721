"""A ridge for each term, by empirical Bayes.

Each round fits the model, then sets a term's ridge to the number of its weights that the data has
determined, over the sum of their squares (MacKay's update of the evidence). Terms of one kind lean
a little on their common value, which matters only where the data says next to nothing.
"""

from collections.abc import Callable, Sequence

import numpy as np

from clickodds.features.terms import Term
from clickodds.kernels import Floats, Matrix
from clickodds.solvers.objective import Problem
from clickodds.training.fitter import Fitter

_USUAL = {"steps": 50.0, "value": 30.0, "cross": 30.0}
_USUAL_OTHERWISE = 10.0
# How many determined weights the usual and the common values count as.
_PRIOR = 0.1
# Added to the count, so that an effect no larger than chance would give is shrunk away.
_DOUBT = 0.15
_TOL = 0.05


def usual_strengths(terms: Sequence[Term]) -> Floats:
    return np.array([_USUAL.get(term.kind, _USUAL_OTHERWISE) for term in terms])


def per_weight(terms: Sequence[Term], strengths: Floats) -> Floats:
    """For every weight but the intercept."""
    return np.repeat(strengths, [term.size for term in terms])


def tune(
    fitter: Fitter,
    problem: Problem,
    terms: Sequence[Term],
    strengths: Floats,
    start: Matrix | None,
    rounds: int,
    on_round: Callable[[float], None],
) -> tuple[Floats, Matrix]:
    """The new strengths, and weights close to the best under them."""
    owner = np.repeat(np.arange(len(terms)), [term.size for term in terms])
    _, kind = np.unique([term.kind for term in terms], return_inverse=True)
    usual, weights = usual_strengths(terms), problem.base_rate() if start is None else start
    for round in range(rounds):
        current = fitter.penalised(problem, per_weight(terms, strengths))
        solution = fitter.rough(current, weights, _TOL)
        assert solution.variances is not None
        # A weight counts for the share of its prior variance that the data has removed.
        weights, shares = solution.weights, (1 - current.ridge * solution.variances()).clip(0, 1)
        determined = np.bincount(owner, shares[:, 1:].sum(axis=0), len(terms))
        squares = np.bincount(owner, (weights[:, 1:] ** 2).sum(axis=0), len(terms))
        common = (np.bincount(kind, determined)[kind] + _PRIOR) / (
            np.bincount(kind, squares)[kind] + _PRIOR / usual
        )
        strengths = ((determined + _PRIOR + _DOUBT) / (squares + _PRIOR / common)).clip(1e-3, 1e6)
        on_round((round + 1) / rounds)
    return strengths, weights
