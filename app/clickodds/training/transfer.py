"""Carry what one model learned over to another's terms."""

from dataclasses import replace

import numpy as np

from clickodds.features.encoder import Encoder
from clickodds.features.terms import DENSE, KEYED
from clickodds.kernels import Matrix
from clickodds.model.model import Model
from clickodds.model.version import Version
from clickodds.solvers.objective import Problem


def counterparts(old: Encoder, new: Encoder) -> list[tuple[int, int]]:
    places = {(term.kind, term.feature, term.parents): t for t, term in enumerate(old.terms)}
    pairs = ((places.get((term.kind, term.feature, term.parents)), t) for t, term in enumerate(new.terms))
    return [(before, after) for before, after in pairs if before is not None]


def padded(values: Matrix, old: Encoder, new: Encoder) -> Matrix:
    """For an encoder that only adds terms and levels to `old`: the same values, and zeros for the new."""
    result = np.zeros((len(values), new.width))
    result[:, 0] = values[:, 0]
    for before, after in counterparts(old, new):
        result[:, new.spans[after]][:, : old.terms[before].size] = values[:, old.spans[before]]
    return result


def starting_weights(live: Model, new: Encoder) -> Matrix:
    """Looked-up weights that score as nearly like `live` as the new scales, edges and levels allow."""
    old, weights = live.encoder, np.zeros((len(live.weights), new.width))
    weights[:, 0] = live.weights[:, 0]
    for before, after in counterparts(old, new):
        was, now, span = old.terms[before], new.terms[after], new.spans[after]
        if now.kind in DENSE:
            slope = live.weights[:, old.spans[before].start] / was.scale
            weights[:, span.start] = slope * now.scale
            weights[:, 0] += slope * (now.center - was.center)
        elif now.kind == "steps":
            below = np.searchsorted(
                old.keys[old.spans[before]].view(np.float64), new.keys[span].view(np.float64), side="right"
            )
            weights[:, span] = live.weights[:, old.spans[before].start + below - 1] * (below > 0)
        elif now.kind not in KEYED:
            weights[:, span] = live.weights[:, old.spans[before]]
        elif now.kind != "cross":
            found = old.find(before, new.keys[span])
            weights[:, span] = live.weights[:, found] * (found > 0)
    return weights


def with_prior(problem: Problem, live: Version, new: Encoder, decay: float, offset: float) -> Problem:
    """Stand in for the live version's data by a quadratic at its weights, discounted by `decay`.

    `offset` is what will be added to the fitted intercept.
    """
    weights = problem.design.from_lookup(padded(live.model.weights, live.model.encoder, new))
    weights[:, 0] -= offset
    curvature = padded(live.curvature[None], live.model.encoder, new)[0]
    ridge = problem.ridge + decay * curvature
    pull = np.divide(decay * (problem.ridge + curvature), ridge, out=np.ones(len(ridge)), where=ridge > 0)
    return replace(problem, ridge=ridge, mean=weights * pull)
