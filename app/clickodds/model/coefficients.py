"""A model's weights in the units of the user's own columns."""

import math
from calendar import day_name
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from clickodds.errors import InvalidInput, quote, suggestion
from clickodds.features.encoder import Texts
from clickodds.kernels import Ints, Mask, Matrix
from clickodds.model.version import Version
from clickodds.schemas.models import Coefficient, CoefficientPage
from clickodds.spelling import spelled

_Z_95 = 1.959963984540054  # the normal distribution's 97.5th percentile


class Coefficients:
    def __init__(self, version: Version) -> None:
        self._version, self._model, self._encoder = version, version.model, version.model.encoder

    @cached_property
    def _dense(self) -> Matrix:
        """The intercept and the dense weights, with centring and scaling undone."""
        terms = self._encoder.table[: self._encoder.dense_width]
        weights = self._model.weights[:, : 1 + len(terms)].copy()
        weights[:, 1:] /= terms["scale"]
        weights[:, 0] -= weights[:, 1:] @ terms["center"]
        return weights

    def page(
        self, offset: int, limit: int, feature: str | None = None, largest: bool = False, search: str = ""
    ) -> CoefficientPage:
        """With `largest`, in order of size as fitted: on standardised numbers, unless `preprocess=none`."""
        outputs, indexes = len(self._model.weights), self._indexes(feature, search)
        total = len(indexes) * outputs
        places = (
            self._by_size(indexes, offset + limit)[offset:]
            if largest
            else range(offset, min(offset + limit, total))
        )
        terms = enumerate(self._encoder.terms)
        return CoefficientPage(
            model=self._version.name,
            version=self._version.number,
            intercepts=[self._coefficient(output, 0) for output in range(outputs)],
            reference_levels={
                self._model.term_name(t): term.reference for t, term in terms if term.reference is not None
            },
            total=total,
            offset=offset,
            coefficients=[
                self._coefficient(place % outputs, int(indexes[place // outputs])) for place in places
            ],
        )

    def largest(self, count: int) -> list[tuple[Coefficient, float]]:
        """Each with its weight as fitted."""
        weights, indexes = self._model.weights, self._indexes(None)
        chosen = [
            (place % len(weights), int(indexes[place // len(weights)]))
            for place in self._by_size(indexes, count)
        ]
        return [(self._coefficient(output, index), float(weights[output, index])) for output, index in chosen]

    def _by_size(self, indexes: Ints, count: int) -> list[int]:
        """Ties go by place, so that pages neither overlap nor leave gaps."""
        sizes = -np.abs(self._model.weights[:, indexes].T).ravel()
        top = (
            np.flatnonzero(sizes <= np.partition(sizes, count)[count])
            if count < len(sizes)
            else np.arange(len(sizes))
        )
        places: list[int] = top[np.argsort(sizes[top], kind="stable")[:count]].tolist()
        return places

    def _indexes(self, feature: str | None, search: str = "") -> Ints:
        if feature is not None and feature not in self._model.contributors:
            hint = suggestion(feature, self._model.contributors)
            raise InvalidInput.at(
                "query", "feature", msg=f"The model has no feature {quote(feature)}. {hint}"
            )
        return np.concatenate([np.arange(0), *self._runs(feature, search.strip())])

    def _runs(self, feature: str | None, search: str) -> Iterator[Ints]:
        encoder = self._encoder
        for t in sorted(range(len(encoder.terms)), key=encoder.sources):
            if feature in (None, name := self._model.term_name(t)):
                indexes = np.arange(encoder.spans[t].start, encoder.spans[t].stop)
                yield indexes if search.casefold() in name.casefold() else indexes[self._matching(t, search)]

    def _matching(self, t: int, search: str) -> Mask:
        """Which of a term's weights have a level that holds the text."""
        encoder, term = self._encoder, self._encoder.terms[t]
        if term.kind in ("level", "items"):
            return encoder.levels.part(encoder.spans[t]).holding(search)
        keys = encoder.keys[encoder.spans[t]]
        if term.kind == "value":
            return Texts.of(["" if x != x else spelled(x) for x in keys.view(np.float64).tolist()]).holding(
                search
            )
        found = np.zeros(term.size, np.bool_)
        sides = (keys >> np.uint64(32), keys & np.uint64(0xFFFFFFFF)) if term.kind == "cross" else ()
        for parent, ranks in zip(term.parents, sides, strict=False):
            found |= np.append(False, self._matching(parent, search)).take(
                ranks.astype(np.int64), mode="clip"
            )
        return found

    def _coefficient(self, output: int, index: int) -> Coefficient:
        value = float((self._dense if index < self._dense.shape[1] else self._model.weights)[output, index])
        t = int(np.searchsorted(self._encoder.table["start"], index, side="right")) - 1
        errors = self._version.standard_errors
        error = float(errors[index]) if len(errors) and 0 < errors[index] < math.inf else None
        return Coefficient(
            feature=self._model.term_name(t) if index else None,
            term=self._encoder.terms[t].kind if index else "intercept",
            level=self._level(t, index - self._encoder.spans[t].start + 1) if index else None,
            class_=self._model.signature.classes[output if self._model.link != "logistic" else 1],
            coefficient=value,
            odds_ratio=math.exp(value) if value < 700 else None,
            standard_error=error,
            z=error and value / error,
            p_value=error and math.erfc(abs(value / error) / math.sqrt(2)),
            confidence_interval=(value - _Z_95 * error, value + _Z_95 * error) if error else None,
        )

    def _parent_level(self, t: int, rank: int) -> str:
        grain = self._encoder.terms[t].grain
        name = self._level(t, rank * grain if rank or grain == 1 else grain) or ""
        return name if rank else name.replace(">=", "<")

    def _level(self, t: int, rank: int) -> str | None:
        """The name of a term's `rank`th weight, counted from 1."""
        term, start = self._encoder.terms[t], self._encoder.spans[t].start
        key = self._encoder.keys[start + max(rank, 1) - 1]
        number = float(key.view(np.float64))
        match term.kind:
            case "steps":
                return f"{'>=' if rank else '<'} {number:.12g}"
            case "cross":
                ranks = (int(key) >> 32, int(key) & 0xFFFFFFFF)
                return " * ".join(map(self._parent_level, term.parents, ranks))
            case _ if not rank:
                return term.reference
            case "hour":
                return f"{rank - 1:02}:00"
            case "weekday":
                return day_name[rank - 1]
            case "value":
                return "" if math.isnan(number) else spelled(number)
            case "level" | "items":
                return self._encoder.levels.at(start + rank - 1)
        return None
