"""One holder's share of a log: read into blocks on disk, then encoded, then summed over."""

import pickle
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clickodds import memory
from clickodds.datasets.reader import read_tables
from clickodds.datasets.source import Rules, Source
from clickodds.datasets.table import Table
from clickodds.features.encoder import Encoder
from clickodds.kernels import Codes, Floats, Ints, Keys, Matrix
from clickodds.schemas.report import FileReading
from clickodds.solvers import kernels
from clickodds.threads import in_parallel
from clickodds.training import crosses
from clickodds.training.blocks.survey import Block, NewKeys, Plan, Survey
from clickodds.training.dataset import times_of
from clickodds.training.fingerprints import mixed
from clickodds.training.tabulation import encode_rows

_ARRAYS = ("dense", "indptr", "indices", "amounts", "labels", "all", "training")


class Holding(NamedTuple):
    """Some rows of a file that a holder has read."""

    file: int
    reading: FileReading
    rows: int
    columns: int


class HeldOut(NamedTuple):
    """What the first fit leaves out: every row from a moment on, or these counts of these examples."""

    since: float | None
    keys: Keys  # see `example_keys`; in order
    counts: Floats


@dataclass(frozen=True, eq=False)
class View:
    """The problem that sums are wanted for."""

    weights: str  # "all" or "training"
    class_weights: Floats
    bias: float
    positive: int | None = None  # a class against the rest
    center: Floats | None = None  # taken from the dense columns


def example_keys(table: Table, rows: Ints, labels: Codes) -> Keys:
    """The same wherever the row is held. An aggregated row is two examples."""
    keys: Keys = table.row_keys[rows] << np.uint64(1) | (labels == 1).astype(np.uint64)
    return keys


class Holder:
    """Blocks are files of this process alone, and go when it is closed or dropped."""

    def __init__(self, scratch: Path | None, threads: int) -> None:
        self._scratch, self._threads = TemporaryDirectory(prefix="clickodds-", dir=scratch), threads
        self._raw: list[Path] = []
        self._encoded: list[Path] = []
        self._skipped: Collection[int] = ()

    def close(self) -> None:
        self._scratch.cleanup()

    def read(self, sources: Sequence[tuple[int, Source]], rules: Rules) -> list[Holding]:
        return self.keep(read_tables(sources, replace(rules, scratch=Path(self._scratch.name)), first_rows=0))

    def keep(self, tables: Iterable[Table]) -> list[Holding]:
        holdings = []
        for table in tables:
            self._raw.append(Path(self._scratch.name, f"{len(self._raw)}.raw"))
            with self._raw[-1].open("wb") as file:
                pickle.dump(table, file, pickle.HIGHEST_PROTOCOL)
            sizes = np.diff([0, *(one.end for one in table.files)]).tolist()
            holdings += [
                Holding(one.number, one.reading, size, len(table.columns))
                for one, size in zip(table.files, sizes, strict=True)
            ]
        memory.release_freed()
        return holdings

    def _tables(self) -> Iterator[Table]:
        for path in self._raw:
            with path.open("rb") as file:
                table: Table = pickle.load(file)
            if any(one.number in self._skipped for one in table.files):
                table = table.take(np.flatnonzero(~np.isin(table.row_files, list(self._skipped))))
            yield table

    def _blocks(self, plan: Plan) -> Iterator[Block]:
        return filter(None, (plan.bind(table) for table in self._tables() if table.rows))

    def sample(self, share: float, skipped: Collection[int]) -> list[tuple[int, Table]]:
        """Each with its place in the log. Which rows are drawn does not depend on who holds them.

        From here on, the `skipped` files count as empty.
        """
        self._skipped, bound = skipped, np.uint64(min(2**64 - 1, int(share * 2**64)))
        return [
            (
                table.files[0].number << 40 | int(table.lines[:1].sum()),
                table.take(np.flatnonzero(mixed(table.row_keys, 0) <= bound)),
            )
            for table in self._tables()
        ]

    def survey(self, plan: Plan, encoder: Encoder | None) -> Survey:
        found = Survey.empty(plan.signature)
        for table in self._tables():
            if table.rows:
                found.add(table, plan, encoder)
        return found

    def combinations(self, plan: Plan, encoder: Encoder) -> NewKeys:
        """Those that the encoder's crosses lack."""
        found, terms = NewKeys(), [t for t, term in enumerate(encoder.terms) if term.kind == "cross"]
        for block in self._blocks(plan):
            pairs = [encoder.terms[t].parents for t in terms]
            for t, keys in zip(
                terms,
                crosses.combinations_in(encoder, block.binding, block.examples.rows, pairs),
                strict=True,
            ):
                found.add(t, keys[encoder.find(t, keys) == 0])
        return found

    def encode(self, plan: Plan, encoder: Encoder, held: HeldOut) -> tuple[Codes, Floats, float]:
        """Returns each weight's number of rows, and the training rows' class weights and impressions."""
        occurrences, weights, count = (
            np.zeros(encoder.width, np.uint32),
            np.zeros(len(plan.signature.classes)),
            0.0,
        )
        for block in self._blocks(plan):
            examples, counts = block.examples, _training_counts(block, plan, held)
            rows = encode_rows(encoder, block.binding, examples.rows)
            arrays: tuple[NDArray[Any], ...] = (
                *rows,
                examples.labels,
                examples.sample_weight,
                examples.weight * counts,
            )
            self._encoded.append(Path(self._scratch.name, str(len(self._encoded))))
            for name, array in zip(_ARRAYS, arrays, strict=True):
                np.save(self._encoded[-1].with_suffix(f".{name}.npy"), array)
            kernels.count_entries(rows.indices, occurrences)
            weights += np.bincount(examples.labels, arrays[-1], len(weights))
            count += counts.sum()
        for path in self._raw:
            path.unlink()
        memory.release_freed()
        return occurrences, weights, count

    def sums(self, view: View, lookup: Matrix, diagonal: bool) -> tuple[float, Matrix]:
        """The loss, and its gradient or its Hessian's diagonal, over the stored entries."""

        def run(turn: int) -> tuple[float, Matrix]:
            loss, gradient, squares = (
                0.0,
                np.zeros(lookup.shape),
                np.zeros(lookup.shape if diagonal else (0, 0)),
            )
            for path in self._encoded:
                # A block is mapped only while it is summed, so memory does not grow with the log.
                dense, indptr, indices, amounts, labels, weight = (
                    np.asarray(np.load(path.with_suffix(f".{name}.npy"), mmap_mode="r"))
                    for name in (*_ARRAYS[:5], view.weights)
                )
                weight = weight * view.class_weights[labels] if (view.class_weights != 1).any() else weight
                labels = labels if view.positive is None else (labels == view.positive).astype(np.uint32)
                rows = (
                    view.bias,
                    dense if view.center is None else dense - view.center,
                    indptr,
                    indices,
                    amounts,
                )
                probabilities, share = np.empty((len(lookup), len(labels))), (turn, self._threads)
                loss += kernels.loss_and_gradient(
                    *rows, labels, weight, lookup, *share, probabilities, gradient
                )
                if diagonal:
                    kernels.hessian_diagonal(*rows, weight, probabilities, *share, squares)
            return loss, squares if diagonal else gradient

        return added(in_parallel(run, range(self._threads)))


def added(parts: Sequence[tuple[float, Matrix]]) -> tuple[float, Matrix]:
    total = np.require(parts[0][1], requirements="W")
    for _, other in parts[1:]:
        total += other
    return sum(loss for loss, _ in parts), total


def _training_counts(block: Block, plan: Plan, held: HeldOut) -> Floats:
    examples, counts = block.examples, np.array(block.examples.counts)
    if held.since is not None and plan.options.time is not None:
        counts[
            times_of(block.table, block.binding, plan.options.time, plan.options)[examples.rows] >= held.since
        ] = 0
    elif len(held.keys):
        keys = example_keys(block.table, examples.rows, examples.labels)
        places = np.searchsorted(held.keys, keys).clip(max=len(held.keys) - 1)
        counts -= held.counts[places] * (held.keys[places] == keys)
    return counts
