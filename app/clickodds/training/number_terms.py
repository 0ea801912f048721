"""The terms through which a column of numbers enters the model."""

from dataclasses import dataclass

import numpy as np

from clickodds.features.cells import MISSING_NUMBER
from clickodds.features.encoder import Part
from clickodds.features.terms import Kind, Term
from clickodds.kernels import Floats, Ints, Keys, sum_by

LARGEST = 1e100
_BINS_IN_A_CROSS = 6
_MANY_BINS = 12
_SKEWED = 1.0
_TAIL = 0.001
_UNIX_TIME = 1e9


@dataclass(frozen=True, eq=False)
class Distribution:
    """A column's values, none missing, with the weight of the training rows that hold each."""

    values: Floats
    mass: Floats

    def moments(self, values: Floats) -> tuple[float, float]:
        """The mean and the standard deviation, which is 1 for a constant."""
        if not len(values):
            return 0.0, 1.0
        mean = float(np.average(values, weights=self.mass))
        deviation = float(np.sqrt(np.average((values - mean) ** 2, weights=self.mass)))
        return mean, deviation if deviation > 1e-14 * abs(mean) + 1e-150 else 1.0

    def summarised(self) -> "Distribution":
        """Sorted and distinct."""
        values, inverse = np.unique(self.values.clip(-LARGEST, LARGEST), return_inverse=True)
        return Distribution(values, sum_by(inverse, self.mass))

    def rank(self, shares: Floats) -> Ints:
        """For a summarised distribution: the positions of its quantiles."""
        cumulative = self.mass.cumsum()
        # The allowance makes rounding in the sums irrelevant, so that weight 2 equals a repeated row.
        return np.searchsorted(cumulative[:-1], (shares - 1e-9) * float(cumulative[-1]))

    def edges_after(self, positions: Ints) -> Floats:
        """Each lies midway between two values, so that a client's rounding does not carry one across it."""
        after = np.unique(positions[positions < len(self.values) - 1])
        below, above = self.values[after], self.values[after + 1]
        return np.maximum((below + above) / 2, np.nextafter(below, np.inf))


def plain_terms(feature: int, seen: Distribution, standardize: bool, any_missing: bool) -> list[Part]:
    """The number itself. A missing one counts as the mean, with a flag."""
    mean, deviation = seen.moments(seen.values)
    center, scale = (mean, deviation) if standardize else (0.0, 1.0)
    linear = Part(Term(kind="linear", feature=feature, fill=mean, center=center, scale=scale))
    return [linear, Part(Term(kind="missing", feature=feature))] if any_missing else [linear]


def curve_terms(feature: int, seen: Distribution, bins: int, any_missing: bool) -> list[Part]:
    """A line, a logarithm if skewed, and steps that bend them, of a summarised distribution.

    Missing counts as the median.
    """
    if len(seen.values) <= 2:
        return [
            *plain_terms(feature, seen, standardize=True, any_missing=any_missing),
            step_term(feature, seen, bins),
        ]
    low, median, high = seen.values[seen.rank(np.array([_TAIL, 0.5, 1 - _TAIL]))]
    if low == high:
        low, high = seen.values[[0, -1]]
    # Outliers, and values beyond those seen, move the logit only so far.
    low, high = low - (high - low) / 2, high + (high - low) / 2
    clipped = seen.values.clip(low, high)

    def dense(kind: Kind, values: Floats, low: float) -> Part:
        center, scale = seen.moments(values)
        return Part(
            Term(kind=kind, feature=feature, fill=median, low=low, high=high, center=center, scale=scale)
        )

    parts = [dense("linear", clipped, low)]
    if (
        abs(np.average(((clipped - parts[0].term.center) / parts[0].term.scale) ** 3, weights=seen.mass))
        > _SKEWED
    ):
        floor = max(low, seen.values[0])
        parts.append(dense("log", np.sign(clipped) * np.log1p(np.abs(clipped)), floor))
    if any_missing:
        parts.append(Part(Term(kind="missing", feature=feature)))
    return [*parts, step_term(feature, seen, bins)]


def step_term(feature: int, seen: Distribution, bins: int) -> Part:
    """Edges at quantiles of the rows and of the distinct values, of a summarised distribution."""
    if not len(seen.values):
        return Part(Term(kind="steps", feature=feature, size=0))
    shares = np.arange(1, bins) / bins
    # Where no value repeats the two sets coincide. With rows enough for many bins, they interleave instead.
    offset = 0.5 / bins if bins >= _MANY_BINS else 0.0
    among_distinct = ((shares - offset) * len(seen.values)).astype(np.int64)
    edges = seen.edges_after(np.concatenate([seen.rank(shares), among_distinct]))
    median = seen.values[seen.rank(np.array([0.5]))[0]]
    grain = -(-(len(edges) + 1) // _BINS_IN_A_CROSS)
    return Part(
        Term(kind="steps", feature=feature, size=len(edges), fill=median, grain=grain), edges.view(np.uint64)
    )


def may_be_ids(values: Floats, seen: Distribution) -> bool:
    """Whether the column holds whole numbers that recur. `values` is all of them, in order of appearance."""
    values = values[~np.isnan(values)]
    if (
        len(values) <= 2
        or not (values[:100] == np.floor(values[:100])).all()
        or not (values == np.floor(values)).all()
    ):
        return False
    if values[0] > _UNIX_TIME and len(values) > 100 and (np.diff(values) >= 0).all():
        return False
    _, inverse = np.unique(seen.values, return_inverse=True)
    mass = np.bincount(inverse, seen.mass)
    return len(mass) > 2 and bool(mass[mass > min(1.0, mass.min())].sum() >= 0.1 * mass.sum())


def value_keys(values: Floats) -> Keys:
    """The keys under which a `value` term looks these numbers up."""
    return np.where(np.isnan(values), MISSING_NUMBER, (values + 0.0).view(np.uint64))
