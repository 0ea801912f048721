"""The encoder: a model's terms, with the edges and vocabularies that they look things up in."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np

from clickodds.features import kernels
from clickodds.features.cells import Batch, encoded
from clickodds.features.terms import DENSE, KEYED, Kind, Term
from clickodds.kernels import Bytes, CodeMatrix, Codes, Ints, Keys, Mask, Matrix, unchecked
from clickodds.threads import in_parallel

_NO_GROUPS = np.empty(0, np.int64)
_score = unchecked(kernels.score)


class Texts(NamedTuple):
    """Many strings in two arrays: the ith is `data[offsets[i]:offsets[i + 1]]`, in UTF-8."""

    data: Bytes
    offsets: Ints

    def at(self, index: int) -> str:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes().decode(errors="replace")

    def part(self, span: slice) -> "Texts":
        offsets = self.offsets[span.start : span.stop + 1]
        return Texts(self.data[offsets[0] : offsets[-1]], offsets - offsets[0])

    def holding(self, text: str) -> Mask:
        """Which of them hold `text`, with ASCII letters in either case."""
        wanted, data = (
            text.encode(errors="replace").lower(),
            np.frombuffer(self.data.tobytes().lower(), np.uint8),
        )
        starts = np.flatnonzero(data[: max(0, len(data) - len(wanted) + 1)] == wanted[0])
        for place, byte in enumerate(wanted[1:], 1):
            starts = starts[data[starts + place] == byte]
        owners, found = (
            np.searchsorted(self.offsets, starts, "right") - 1,
            np.zeros(len(self.offsets) - 1, np.bool_),
        )
        found[owners[starts + len(wanted) <= self.offsets[owners + 1]]] = True
        return found

    def filter(self, kept: Mask) -> "Texts":
        lengths = np.diff(self.offsets)
        return Texts(self.data[np.repeat(kept, lengths)], np.concatenate([[0], lengths[kept].cumsum()]))

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Texts":
        return cls(*encoded(texts))

    @classmethod
    def empty(cls, count: int) -> "Texts":
        return cls(np.empty(0, np.uint8), np.zeros(count + 1, np.int64))

    @classmethod
    def join(cls, parts: Sequence["Texts"]) -> "Texts":
        lengths = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        return cls(np.concatenate([part.data for part in parts]), np.cumsum(lengths))


class Part(NamedTuple):
    """A term with its own keys and level names, before it has a place in an encoder."""

    term: Term
    keys: Keys | None = None
    levels: Texts | None = None


@dataclass(frozen=True, eq=False)
class Encoder:
    """Weights are numbered from the intercept, 0, through each term's in turn."""

    terms: tuple[Term, ...]
    keys: Keys  # per weight: its key, or for a step its lower edge as float64 bits
    levels: Texts  # per weight: the name of its level
    slots: Codes

    @classmethod
    def assemble(cls, parts: Sequence[Part]) -> "Encoder":
        """Dense terms must lead, lists must come last, and a cross must follow its parents."""
        terms = tuple(part.term for part in parts)
        keys = [np.zeros(term.size, np.uint64) if keys is None else keys for term, keys, _ in parts]
        levels = [Texts.empty(term.size) if levels is None else levels for term, _, levels in parts]
        slots = np.zeros(_slot_count(terms), np.uint32)
        encoder = cls(
            terms,
            np.concatenate([np.zeros(1, np.uint64), *keys]),
            Texts.join([Texts.empty(1), *levels]),
            slots,
        )
        table = encoder.table
        keyed = [t for t, term in enumerate(terms) if term.kind in KEYED]
        in_parallel(lambda t: kernels.index_keys(table, t, encoder.keys, slots), keyed)
        return encoder

    @cached_property
    def table(self) -> kernels.Terms:
        rows, start, slot = [], 1, 0
        for term in self.terms:
            bits = _slot_bits(term)
            place = (
                get_args(Kind).index(term.kind),
                term.feature,
                start,
                term.size,
                slot,
                bits,
                term.grain,
                *term.parents,
            )
            rows.append((*place, term.fill, term.low, term.high, term.center, term.scale))
            start += term.size
            slot += 1 << bits if term.kind in KEYED else 0
        return np.array(rows, kernels.TERM)

    @cached_property
    def spans(self) -> list[slice]:
        """Where each term's weights are."""
        return [slice(int(row["start"]), int(row["start"] + row["size"])) for row in self.table]

    @property
    def width(self) -> int:
        return len(self.keys)

    @cached_property
    def dense_width(self) -> int:
        return sum(term.kind in DENSE for term in self.terms)

    @cached_property
    def vocabularies(self) -> dict[int, int]:
        """For each feature whose values are looked up, the term that lists them."""
        return {
            term.feature: t
            for t, term in enumerate(self.terms)
            if term.kind in KEYED and term.kind != "cross"
        }

    def part(self, t: int) -> Part:
        return Part(self.terms[t], self.keys[self.spans[t]], self.levels.part(self.spans[t]))

    def sources(self, t: int) -> tuple[int, ...]:
        """The features that a term reads."""
        term = self.terms[t]
        return tuple(self.terms[p].feature for p in term.parents) if term.kind == "cross" else (term.feature,)

    def find(self, t: int, keys: Keys) -> Codes:
        """The weight of each key in a keyed term, or 0."""
        return kernels.find_keys(self.table, t, self.keys, self.slots, keys)

    def encode(self, batch: Batch, terms: Collection[int]) -> tuple[Matrix, CodeMatrix]:
        """The values of the dense terms, and the weights that the others select, as terms x rows.

        Only the rows of `terms` are filled in.
        """
        table, wanted = self.table.copy(), list(terms)
        table["kind"] = kernels.SKIPPED
        table["kind"][wanted] = self.table["kind"][wanted]
        values = np.empty((self.dense_width + 1, len(batch.cells)))
        chosen = np.empty((len(self.terms), len(batch.cells)), np.uint32)
        kernels.encode(table, self.keys, self.slots, batch.cells, chosen, values)
        return values[:-1], chosen

    def score(self, batch: Batch, weights: Matrix, groups: Ints = _NO_GROUPS, group_count: int = 0) -> Matrix:
        """`weights` must be C-contiguous float64, which a `Model` makes sure of."""
        return _score(
            self.table, self.keys, self.slots, weights, batch.cells, batch.items, groups, group_count
        )

    @property
    def slot_count(self) -> int:
        return _slot_count(self.terms)


def _slot_count(terms: Sequence[Term]) -> int:
    return sum(1 << _slot_bits(term) for term in terms if term.kind in KEYED)


def _slot_bits(term: Term) -> int:
    """Tables are at most half full, and small ones far less, so that most lookups take one probe."""
    return max(2, (term.size * (8 if term.size < 2048 else 2)).bit_length())
