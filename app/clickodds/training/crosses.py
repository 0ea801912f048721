"""Terms for pairs of columns: those the user declares, and those a search finds."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from clickodds.errors import DataError, quote, suggestion
from clickodds.features.encoder import Encoder, Part
from clickodds.features.terms import Term
from clickodds.kernels import CodeMatrix, Floats, Ints, Keys, Matrix
from clickodds.model.binding import Binding
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.signature import Feature
from clickodds.solvers.objective import Problem
from clickodds.threads import in_parallel
from clickodds.training import basis
from clickodds.training.examples import Examples
from clickodds.training.pair_search import search

Pair = tuple[int, int]

# The terms that can stand for a column in a cross, the preferred first.
_PARENT_KINDS = ("level", "value", "hour", "steps", "weekday")
_MOST_CANDIDATES = 64
_MOST_ROWS = 400_000


def declared(options: TrainOptions, features: Sequence[Feature]) -> list[Pair]:
    """The features of each declared cross. One with an unused feature is left out."""
    names, pairs = [feature.name for feature in features], []
    for cross in options.crosses or ():
        if cross in ("auto", "none"):
            continue
        splits = [
            (cross[:i].strip(), cross[i + 1 :].strip())
            for i, character in enumerate(cross)
            if character == "*"
        ]
        sides = max(splits, key=lambda sides: sum(side in names for side in sides))
        for side in sides:
            if side not in names:
                raise DataError(
                    f"The cross {quote(cross)} names {quote(side)}, which is not a feature. "
                    f"{suggestion(side, names)}"
                )
            if features[names.index(side)].type in ("list", "sparse"):
                raise DataError(
                    f"The cross {quote(cross)} names {quote(side)}, which holds lists. "
                    "Only single values cross."
                )
        first, second = sorted(map(names.index, sides))
        if first == second:
            raise DataError(f"The cross {quote(cross)} names one column twice.")
        if not (features[first].unused or features[second].unused):
            pairs.append((names.index(sides[0]), names.index(sides[1])))
    return list(dict.fromkeys(pairs))


def parent(encoder: Encoder, feature: int) -> int:
    owned = [
        t for t, term in enumerate(encoder.terms) if term.feature == feature and term.kind in _PARENT_KINDS
    ]
    return min(owned, key=lambda t: _PARENT_KINDS.index(encoder.terms[t].kind))


def _ranks(encoder: Encoder, binding: Binding, rows: Ints, terms: Sequence[int]) -> CodeMatrix:
    """What each term gives a cross in each row, as the encoder's kernel numbers it."""
    ranks = np.empty((len(terms), len(rows)), np.uint32)
    before, grain = (encoder.table[name][list(terms), None].astype(np.uint32) for name in ("start", "grain"))

    def fill(span: slice) -> None:
        chosen = encoder.encode(binding.batch(rows[span]), terms)[1][list(terms)]
        ranks[:, span] = np.where(chosen, chosen - (before - 1), 0) // grain

    in_parallel(fill, binding.spans(len(rows), len(encoder.terms)))
    return ranks


def combinations_in(encoder: Encoder, binding: Binding, rows: Ints, pairs: Sequence[Pair]) -> list[Keys]:
    """For each pair of terms, the keys that its cross needs for these rows."""
    parents = sorted({t for pair in pairs for t in pair})
    ranks = dict(zip(parents, _ranks(encoder, binding, rows, parents), strict=True))
    joined = (ranks[first].astype(np.uint64) << np.uint64(32) | ranks[second] for first, second in pairs)
    return [pl.Series(keys).unique(maintain_order=True).to_numpy() for keys in joined]


def crossed(encoder: Encoder, binding: Binding, rows: Ints, pairs: Sequence[Pair]) -> Encoder:
    """The encoder with a cross for each pair of terms, holding every combination in `rows`."""
    if not pairs:
        return encoder
    parts = [encoder.part(t) for t in range(len(encoder.terms))]
    existing = {term.parents: t for t, term in enumerate(encoder.terms) if term.kind == "cross"}
    for (first, second), keys in zip(pairs, combinations_in(encoder, binding, rows, pairs), strict=True):
        found = Part(
            Term(kind="cross", feature=encoder.terms[first].feature, size=len(keys), parents=(first, second)),
            keys,
        )
        if (t := existing.get((first, second))) is None:
            parts.append(found)
        else:
            parts[t] = basis.append(parts[t], encoder, t, found)
    return Encoder.assemble(basis.in_order(parts))


def find_pairs(
    encoder: Encoder,
    binding: Binding,
    examples: Examples,
    problem: Problem,
    weights: Matrix,
    strengths: Floats,
) -> list[Pair]:
    """Pairs of terms whose cross would help, given the `weights` fitted to the examples so far."""
    able = [t for t, term in enumerate(encoder.terms) if term.kind in _PARENT_KINDS and term.size]
    # A term with a strong ridge has shown little effect, so those go first if some must.
    terms = sorted(sorted(able, key=lambda t: strengths[t])[:_MOST_CANDIDATES])
    taken = {frozenset(encoder.sources(t)) for t in range(len(encoder.terms))}
    candidates = [
        (i, j)
        for (i, a), (j, b) in combinations(enumerate(terms), 2)
        if frozenset((encoder.terms[a].feature, encoder.terms[b].feature)) not in taken
    ]
    if not candidates:
        return []
    sample = np.arange(0, len(examples), -(-len(examples) // _MOST_ROWS))
    part, counts = problem.take(sample), examples.counts[sample]
    p = part.at(weights).probabilities[0]
    # A weighted row counts for its impressions and no more, since its weight is no further evidence.
    unit = part.sample_weight / counts * (counts.sum() / part.total_weight)
    ranks = _ranks(encoder, binding, examples.rows[sample], terms)
    chosen = search(ranks, np.array(candidates), unit * (part.labels - p), unit * p * (1 - p), counts)
    return [(terms[i], terms[j]) for i, j in chosen]
