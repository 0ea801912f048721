"""What the gate is told about a new version, beyond its record."""

from dataclasses import dataclass
from typing import NamedTuple

# Standard errors by which a difference must stand out before it is believed.
BEYOND_NOISE = 2.5


class Estimate(NamedTuple):
    value: float
    error: float

    def exceeds(self, bound: float) -> bool:
        return self.value - BEYOND_NOISE * self.error > bound


class NewRows(NamedTuple):
    """The upload's rows that the live version never saw."""

    click_rate: float
    predicted: float  # by the live version
    observations: float


class Lull(NamedTuple):
    """Stretches of the upload that have almost no clicks, while the rest is as the live version expects."""

    place: str  # where the first starts
    share: float  # of the rows
    click_rate: float
    predicted: float


class Duel(NamedTuple):
    """Both models on the held-out rows that the live version never saw."""

    rows: int
    live_loss: float
    excess: Estimate  # of the new model's log loss over the live one's
    handicap: float  # the excess to expect, since the new model has yet to learn from the held-out rows
    live_miscalibration: float


@dataclass(frozen=True)
class Comparison:
    """The live version on the new upload."""

    auc: Estimate | None
    gone: list[str]  # columns that it uses and the upload lacks
    changed: list[str]  # columns that are spread quite unlike its own training rows
    added: list[str]  # columns that only the new version uses
    shift_without_added: float  # the factor by which leaving those out moves the new version's mean odds
    lull: Lull | None
    new_rows: NewRows | None = None
    duel: Duel | None = None


@dataclass(frozen=True)
class Evidence:
    over_base_rate: Estimate  # how much higher the log loss is than the base rate's
    miscalibration: float
    comparison: Comparison | None = None
