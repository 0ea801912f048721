"""What is learned from every row of a log before it is encoded. It adds up over blocks and over holders."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from clickodds.datasets.table import Table
from clickodds.errors import NoRows
from clickodds.features.encoder import Encoder, Part
from clickodds.kernels import Codes, Floats, Ints, Keys, sum_by
from clickodds.model.binding import Binding, as_texts, named_like
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.signature import Signature
from clickodds.settings import Settings
from clickodds.threads import in_parallel
from clickodds.training import basis, fingerprints
from clickodds.training.column_types import KEEP_AS_TEXT, check_digits
from clickodds.training.columns import missing_rows
from clickodds.training.examples import Examples, labelled


class Block(NamedTuple):
    table: Table  # less the rows with no label
    binding: Binding
    examples: Examples


@dataclass(frozen=True)
class Plan:
    """How the sample says that each block is to be read."""

    signature: Signature
    options: TrainOptions
    settings: Settings

    def bind(self, whole: Table) -> Block | None:
        """None if no row of it counts."""
        signature, options = self.signature, self.options
        try:
            named = named_like(whole, signature, signature.label)
            table, examples = labelled(
                named, signature, signature.label, options.weight, options.impressions, self.settings
            )
        except NoRows:
            return None
        return Block(table, Binding(table, signature.features, KEEP_AS_TEXT), examples)


class NewKeys:
    """For each term, the keys that an encoder lacks and their levels' names, in order of appearance."""

    def __init__(self) -> None:
        self._found: dict[int, list[pl.DataFrame]] = {}

    def add(self, t: int, keys: Keys, names: pl.Series | None = None) -> None:
        self._extend(t, pl.DataFrame({"key": keys} | ({} if names is None else {"name": names})))

    def _extend(self, t: int, *frames: pl.DataFrame) -> None:
        (found := self._found.setdefault(t, [])).extend(frames)
        # Repeats are dropped whenever that could halve the memory.
        if sum(map(len, found[1:])) > len(found[0]):
            self._found[t] = [self._distinct(t)]

    def _distinct(self, t: int) -> pl.DataFrame:
        return pl.concat(self._found[t]).unique("key", keep="first", maintain_order=True).rechunk()

    def merge(self, other: "NewKeys") -> None:
        for t, frames in other._found.items():
            self._extend(t, *frames)

    def added_to(self, encoder: Encoder) -> Encoder:
        def extended(t: int) -> Part:
            if t not in self._found:
                return encoder.part(t)
            found = self._distinct(t)
            levels = as_texts(found["name"]) if "name" in found.columns else None
            return basis.append(
                encoder.part(t), encoder, t, Part(encoder.terms[t], found["key"].to_numpy(), levels)
            )

        return Encoder.assemble([extended(t) for t in range(len(encoder.terms))])


@dataclass
class Survey:
    missing: Ints  # rows, of each feature
    weights: Floats  # of each class
    rows: int = 0
    blank_labels: int = 0
    impressions: float = 0.0
    squares: float = 0.0  # see `Examples.squared_weights`
    fingerprints: Codes = field(default_factory=lambda: np.empty(0, np.uint32))
    levels: NewKeys = field(default_factory=NewKeys)

    @classmethod
    def empty(cls, signature: Signature) -> "Survey":
        return cls(np.zeros(len(signature.features), np.int64), np.zeros(len(signature.classes)))

    def true_weights(self, negative_sample_rate: float | None) -> Floats:
        return np.append(self.weights[0] / (negative_sample_rate or 1.0), self.weights[1:])

    def add(self, whole: Table, plan: Plan, encoder: Encoder | None) -> None:
        """With no `encoder`, levels are not gathered."""
        if (block := plan.bind(whole)) is None:
            self.blank_labels += whole.rows
            return
        (table, binding, examples), signature = block, plan.signature

        def look(i: int) -> None:
            feature, bound = signature.features[i], binding.bound[i]
            self.missing[i] += table.rows if bound is None else missing_rows(feature, bound)
            if bound is None:
                return
            if feature.type == "number" and feature.name not in plan.options.numeric:
                check_digits(table, bound.column)
            if encoder is not None and (t := encoder.vocabularies.get(i)) is not None:
                keys, names = basis.unseen_levels(encoder, t, bound)
                self.levels.add(t, keys, names)

        in_parallel(look, signature.used)
        self.weights += sum_by(examples.labels, examples.sample_weight, len(self.weights))
        self.rows, self.blank_labels = self.rows + table.rows, self.blank_labels + whole.rows - table.rows
        self.impressions += float(examples.counts.sum())
        self.squares += examples.squared_weights(plan.options.negative_sample_rate)
        self.fingerprints = fingerprints.kept(
            self.fingerprints, fingerprints.of_rows(binding, signature, table.rows)
        )

    @classmethod
    def merged(cls, parts: Sequence["Survey"]) -> "Survey":
        whole, *others = parts
        for part in others:
            whole.levels.merge(part.levels)
            whole.fingerprints = fingerprints.kept(whole.fingerprints, part.fingerprints)
            for name in ("missing", "weights", "rows", "blank_labels", "impressions", "squares"):
                setattr(whole, name, getattr(whole, name) + getattr(part, name))
        return whole
