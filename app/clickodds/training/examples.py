"""Labelled, weighted rows, and the ways to divide them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clickodds.datasets.table import Table
from clickodds.errors import DataError, NoRows, quote
from clickodds.kernels import Codes, Floats, Ints, sum_by
from clickodds.model.binding import numbers_of
from clickodds.schemas.base import Label
from clickodds.schemas.signature import Signature
from clickodds.settings import Settings
from clickodds.training.labels import blank_labels, read_labels

_FEWEST_TO_SPLIT = 20
_HEAVIEST = 1e15


class Part(NamedTuple):
    """Some of a set of examples: their positions in it, and how many impressions of each."""

    positions: Ints
    counts: Floats


@dataclass(frozen=True, eq=False)
class Examples:
    """An aggregated row of the table is two examples: its clicks, and its other impressions."""

    rows: Ints  # in the table
    labels: Codes
    weight: Floats  # of one impression
    counts: Floats  # of impressions
    times: Floats | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def sample_weight(self) -> Floats:
        return self.weight * self.counts

    def true_weight(self, negative_sample_rate: float | None) -> Floats:
        """What each example stands for in the traffic from which the log was sampled."""
        weight = self.sample_weight
        return (
            weight / np.where(self.labels == 0, negative_sample_rate, 1.0) if negative_sample_rate else weight
        )

    @property
    def counted(self) -> bool:
        """Whether an example may stand for several impressions."""
        return bool(self.counts.strides[0])

    def observations(self, negative_sample_rate: float | None) -> float:
        """How many independent, equal rows these are worth (Kish's effective sample size)."""
        return float(
            self.true_weight(negative_sample_rate).sum() ** 2 / self.squared_weights(negative_sample_rate)
        )

    def squared_weights(self, negative_sample_rate: float | None) -> float:
        """Summed over the impressions."""
        weight = self.true_weight(negative_sample_rate)
        return float(weight @ (weight / self.counts))

    def class_observations(self, classes: int) -> Floats:
        """The same for each class."""
        weight = self.sample_weight
        squares = sum_by(self.labels, weight * self.weight, classes)
        return sum_by(self.labels, weight, classes) ** 2 / np.where(squares > 0, squares, 1.0)

    def sample(self, size: int, by_class: bool = True) -> "Examples":
        """About `size` of them, weighted to stand for all; `by_class`, up to an equal number of each."""
        if len(self) <= size:
            return self
        random = np.random.default_rng(0)
        if by_class:
            sizes = np.bincount(self.labels)
            chances = np.minimum(1.0, size / len(sizes) / np.maximum(sizes, 1))
            kept = np.flatnonzero(
                random.random(len(self), np.float32) < chances.astype(np.float32)[self.labels]
            )
            taken = self.at(kept)
            return replace(taken, weight=taken.weight / chances[taken.labels])
        taken = self.at(np.sort(random.choice(len(self), size, replace=False)))
        return replace(taken, weight=taken.weight * (len(self) / size))

    def at(self, positions: Ints | slice) -> "Examples":
        rows = self.rows[positions]
        weight, counts = (
            values[positions] if values.strides[0] else _ones(len(rows))
            for values in (self.weight, self.counts)
        )
        return Examples(
            rows,
            self.labels[positions],
            weight,
            counts,
            None if self.times is None else self.times[positions],
        )

    def take(self, part: Part) -> "Examples":
        taken = self.at(part.positions)
        return replace(taken, counts=part.counts) if self.counted else taken

    def _whole(self, positions: Ints) -> Part:
        return Part(positions, self.counts[positions])

    def split(self, share: float, seed: int) -> tuple[Part, Part] | None:
        """The kept and the held-out part: the latest if there are times, else a stratified sample.

        None if there is too little to hold out any and still learn every class.
        """
        if not share or self.counts.sum() < _FEWEST_TO_SPLIT:
            return None
        if self.times is not None:
            held = self._latest(share) * self.counts
        elif (self.counts > 1).any():
            held = (
                np.random.default_rng(seed).binomial(self.counts.astype(np.int64), share).astype(np.float64)
            )
        else:
            held = self._stratified(share, seed)
        kept, out = (
            Part(np.flatnonzero(counts), counts[counts > 0]) for counts in (self.counts - held, held)
        )
        complete = np.count_nonzero(np.bincount(self.labels[kept.positions])) == np.count_nonzero(
            np.bincount(self.labels)
        )
        return (kept, out) if complete and len(out.positions) else None

    def _latest(self, share: float) -> Floats:
        """Rows of one moment stay together, on the side that comes nearest to the share."""
        assert self.times is not None
        _, moment = np.unique(self.times, return_inverse=True)
        earlier = np.bincount(moment, self.counts).cumsum()[:-1]
        last_kept = np.abs(earlier - (1 - share) * self.counts.sum()).argmin() if len(earlier) else 0
        return (moment > last_kept).astype(np.float64)

    def _stratified(self, share: float, seed: int) -> Floats:
        from sklearn.model_selection import train_test_split

        held, sizes = np.zeros(len(self)), np.bincount(self.labels)
        rows, classes = np.flatnonzero(sizes[self.labels] > 1), np.count_nonzero(sizes > 1)
        if classes > 1 and classes <= np.ceil(share * len(rows)) <= len(rows) - classes:
            held[
                train_test_split(rows, test_size=share, random_state=seed, stratify=self.labels[rows])[1]
            ] = 1.0
        return held

    def folds(self, count: int, seed: int) -> list[tuple[Part, Part]]:
        """Stratified folds. Examples that cannot be dealt out one by one get a single split."""
        if self.times is not None or (self.counts > 1).any() or np.bincount(self.labels).min() < 2:
            split = self.split(1 / count, seed)
            return [split] if split else []
        shuffled = np.random.default_rng(seed).permutation(len(self))
        fold = np.empty(len(self), np.int64)
        fold[shuffled[np.argsort(self.labels[shuffled], kind="stable")]] = np.arange(len(self)) % count
        pairs = ((np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(count))
        return (
            [(self._whole(kept), self._whole(out)) for kept, out in pairs]
            if len(self) >= _FEWEST_TO_SPLIT
            else []
        )


def _ones(count: int) -> Floats:
    """Taking no memory."""
    return np.broadcast_to(1.0, count)


def without_blank_labels(table: Table, label: str, known: Sequence[Label] = ()) -> Table:
    column = table.columns[label]
    if column.ends is not None or not (blank := blank_labels(column, known)).any():
        return table
    if blank.all():
        raise NoRows(f"The label column {quote(label)} is blank in every row.")
    return table.take(np.flatnonzero(~blank[column.codes]))


def labelled(
    whole: Table,
    signature: Signature,
    label: str,
    weight: str | None,
    impressions: str | None,
    settings: Settings,
) -> tuple[Table, Examples]:
    """The rows that have a label, and their examples, of classes that are known already."""
    table = without_blank_labels(whole, whole.column(label, "label").name, signature.classes)
    if impressions is not None:
        return table, from_counts(table, label, impressions, weight)
    return table, from_labels(
        table, read_labels(table, table.columns[label], signature.classes, settings, ""), weight
    )


def _amounts(table: Table, name: str, role: str, what: str, whole: bool) -> Floats:
    column = table.column(name, role)
    if column.ends is not None:
        raise DataError(f"Column {quote(name)}, which `{role}` names, holds lists.")
    values = numbers_of(table, column)
    wrong = ~((values >= 0) & (values <= _HEAVIEST)) | (whole & (values != np.floor(values)))
    if wrong.any():
        raise table.error(
            column, wrong, f"is not {what}, which is a {'whole ' * whole}number from 0 to {_HEAVIEST:g}."
        )
    return values[column.codes]


def from_labels(table: Table, labels: Codes, weight: str | None) -> Examples:
    return _weighted(
        table, Examples(np.arange(table.rows), labels, _ones(table.rows), _ones(table.rows)), weight
    )


def from_counts(table: Table, label: str, impressions: str, weight: str | None) -> Examples:
    shown = _amounts(table, impressions, "impressions", "a count of impressions", whole=True)
    clicks = _amounts(table, label, "label", "a count of clicks", whole=True)
    if (over := clicks > shown).any():
        row = int(over.argmax())
        raise DataError(
            f"{table.place(row)}: {quote(label)} is {clicks[row]:.0f}, "
            f"more than the {shown[row]:.0f} in {quote(impressions)}."
        )
    counts = np.column_stack([shown - clicks, clicks]).ravel()
    both = Examples(
        np.arange(table.rows).repeat(2),
        np.tile(np.array([0, 1], np.uint32), table.rows),
        np.ones(len(counts)),
        counts,
    )
    if not counts.any():
        raise NoRows(f"Column {quote(impressions)} is 0 in every row.")
    return _weighted(table, both.at(np.flatnonzero(counts)), weight)


def _weighted(table: Table, examples: Examples, weight: str | None) -> Examples:
    if weight is None:
        return examples
    examples = replace(
        examples, weight=_amounts(table, weight, "weight", "a weight", whole=False)[examples.rows]
    )
    if not examples.weight.any():
        raise NoRows(
            f"{table.place(0)} and every one after it: the weight in column {quote(weight)} is 0, "
            "so no row counts."
        )
    return examples.at(np.flatnonzero(examples.weight))
