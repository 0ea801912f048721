"""A dataset split, and encoded for fitting."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clickodds import memory
from clickodds.features.encoder import Encoder
from clickodds.kernels import Codes, Floats, Mask
from clickodds.model.version import Version
from clickodds.schemas.options import TrainOptions
from clickodds.solvers.design import Design
from clickodds.solvers.objective import Elsewhere, Problem
from clickodds.training import basis, crosses
from clickodds.training.dataset import Dataset
from clickodds.training.examples import Examples, Part
from clickodds.training.fitter import Fitter
from clickodds.training.tabulation import tabulate

_MANY_ROWS = 2_000_000


class Portion(NamedTuple):
    totals: Floats  # of each class's weight
    impressions: float
    sums: Elsewhere


class WholeLog(NamedTuple):
    """What a dataset that is a sample stands for. Only the sample's own held-out rows are held out."""

    all: Portion
    training: Portion
    observations: float
    fingerprints: Codes
    seen_once: Mask  # for each weight


@dataclass(frozen=True, eq=False)
class Setup:
    """The first `training` of the examples are for training, and the rest are held out."""

    dataset: Dataset
    fitter: Fitter
    examples: Examples
    training: int
    encoder: Encoder
    design: Design
    whole: WholeLog | None = None

    @classmethod
    def of(cls, dataset: Dataset, options: TrainOptions, updated: Version | None = None) -> "Setup":
        """With the terms of the version being `updated`, or else with new ones."""
        examples, training = dataset.examples, len(dataset.examples)
        if split := examples.split(options.test_size, options.random_state):
            kept, held = split
            both = Part(np.append(kept.positions, held.positions), np.append(kept.counts, held.counts))
            examples, training = examples.take(both), len(kept.positions)
        encoder = _encoder(dataset, examples.at(slice(training)), options, updated)
        if dataset.table.rows > _MANY_ROWS:
            memory.release_freed()
        design = tabulate(encoder, dataset.binding, examples.rows, options.fit_intercept)
        return cls(dataset, Fitter(options, dataset.signature.classes), examples, training, encoder, design)

    def with_encoder(self, encoder: Encoder) -> "Setup":
        design = tabulate(
            encoder, self.dataset.binding, self.examples.rows, self.fitter.options.fit_intercept
        )
        return replace(self, encoder=encoder, design=design)

    @property
    def holds_out(self) -> bool:
        return self.training < len(self.examples)

    @property
    def held_out(self) -> Examples:
        return self.examples.at(slice(self.training, None))

    def first(self, count: int) -> Examples:
        return self.examples.at(slice(count))

    def problem(self, count: int) -> Problem:
        """Of the training examples, or of all."""
        design, examples = self.design.take(slice(0, count)), self.first(count)
        if self.whole is None:
            return self.fitter.problem(design, examples)
        portion = self.whole.all if count == len(self.examples) else self.whole.training
        return replace(self.fitter.problem(design, examples, portion.totals), elsewhere=portion.sums)


def _encoder(dataset: Dataset, training: Examples, options: TrainOptions, updated: Version | None) -> Encoder:
    if updated is not None:
        encoder = Encoder.assemble(basis.extended_parts(dataset, updated.model.encoder))
        pairs = [term.parents for term in encoder.terms if term.kind == "cross"]
    else:
        declared = crosses.declared(options, dataset.signature.features)
        crossed = {feature for pair in declared for feature in pair}
        encoder = Encoder.assemble(basis.choose_parts(dataset, training, options, crossed))
        pairs = [(crosses.parent(encoder, a), crosses.parent(encoder, b)) for a, b in declared]
    return crosses.crossed(encoder, dataset.binding, dataset.examples.rows, pairs)
