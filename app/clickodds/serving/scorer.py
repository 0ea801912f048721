"""One loaded version, and its JSON replies."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import orjson

from clickodds.errors import InvalidInput, TooLarge
from clickodds.features.cells import Batch
from clickodds.kernels import Matrix
from clickodds.model.version import Version
from clickodds.schemas.base import Label
from clickodds.schemas.scoring import PredictQuery
from clickodds.serving.decoder import MOST_CELLS, Decoder
from clickodds.serving.meter import Meter
from clickodds.serving.totals import Totals
from clickodds.settings import Settings
from clickodds.store import artifact

Q = TypeVar("Q")
R = TypeVar("R")

_NUMPY = orjson.OPT_SERIALIZE_NUMPY


class Scorer:
    """Each route's method takes the body and the query, and returns the reply's bytes."""

    def __init__(self, version: Version, settings: Settings, meter: Meter | None = None) -> None:
        self.meter = meter
        self.version, self._model, self._settings = version, version.model, settings
        self.decoder = Decoder(version.model.signature, settings)
        self._classes = version.model.signature.classes
        self._head = {"model": version.name, "version": version.number}
        self._classes_head = self._head | {"classes": self._classes}

    def warm(self) -> "Scorer":
        """Go once through the compiled path, so that the first request pays for nothing."""
        self.predict_proba(
            orjson.dumps({"columns": {name: [] for name in self._model.signature.names}}), PredictQuery()
        )
        return self

    def probabilities(self, batch: Batch, log: bool = False, traffic: bool = True) -> Matrix:
        try:
            probabilities = self._model.probabilities(batch, log)
        except OverflowError as error:
            msg = f"The numbers of row {error.args[0]} are too large to score: the logit overflows."
            raise InvalidInput.at("body", msg=msg, type="overflow") from None
        if traffic and self.meter is not None and len(probabilities):
            self.meter.scored(self.version, batch, np.exp(probabilities) if log else probabilities)
        return probabilities

    def labels(self, probabilities: Matrix, threshold: float = 0.5) -> list[Label]:
        return list(map(self._classes.__getitem__, self._model.decide(probabilities, threshold).tolist()))

    def predict(self, body: bytes, query: PredictQuery) -> bytes:
        if query.threshold is not None and len(self._classes) > 2:
            raise InvalidInput.at(
                "query",
                "threshold",
                msg="A threshold needs two classes. With more, the likeliest is predicted.",
            )
        probabilities = self.probabilities(self.decoder.decode(body)[0])
        labels = self.labels(probabilities, 0.5 if query.threshold is None else query.threshold)
        return orjson.dumps({**self._head, "predictions": labels})

    def predict_proba(self, body: bytes, query: PredictQuery) -> bytes:
        probabilities = self.probabilities(self.decoder.decode(body)[0])
        return orjson.dumps({**self._classes_head, "probabilities": probabilities}, option=_NUMPY)

    def predict_log_proba(self, body: bytes, query: PredictQuery) -> bytes:
        log_probabilities = self.probabilities(self.decoder.decode(body)[0], log=True)
        return orjson.dumps({**self._classes_head, "log_probabilities": log_probabilities}, option=_NUMPY)

    def explain(self, body: bytes, query: PredictQuery) -> bytes:
        batch, model, binary = self.decoder.decode(body)[0], self._model, len(self._classes) == 2
        most = MOST_CELLS // 10 // (len(model.contributors) * len(model.weights))
        if len(batch.cells) > max(1, most):
            raise TooLarge(
                f"This model explains at most {most:,} rows at once. Send them in several requests."
            )
        probabilities, logits = (
            self.probabilities(batch, traffic=False).tolist(),
            model.logits(batch).T.tolist(),
        )
        intercepts, explanations = model.weights[:, 0].tolist(), []
        for row, logit, shares in zip(
            probabilities, logits, model.contributions(batch).transpose(2, 0, 1).tolist(), strict=True
        ):
            chosen = 1 if binary else row.index(max(row))
            output = 0 if binary else chosen
            explanations.append(
                {
                    "class": self._classes[chosen],
                    "probability": row[chosen],
                    "logit": logit[output],
                    "intercept": intercepts[output],
                    "contributions": dict(zip(model.contributors, shares[output], strict=True)),
                }
            )
        return orjson.dumps({**self._head, "explanations": explanations})

    @cached_property
    def _rank_decoder(self) -> Decoder:
        return Decoder(self._model.signature, self._settings, ranking=True)

    def rank(self, body: bytes, query: PredictQuery) -> bytes:
        if len(self._classes) > 2:
            raise InvalidInput.at(
                "query", "model", msg="Ranking needs a model of two classes. Use /predict_proba."
            )
        batch, request = self._rank_decoder.decode(body)
        scores = probabilities = self.probabilities(batch)[:, 1]
        if request.bids is not None:
            if len(request.bids) != len(scores):
                raise InvalidInput.at(
                    "body",
                    "bids",
                    msg=f"There are {len(request.bids)} bids for {len(scores)} candidates. Give one each.",
                )
            scores = probabilities * np.array(request.bids)
        best = np.argsort(-scores, kind="stable")[: request.top_k]
        return orjson.dumps(
            {**self._head, "indices": best, "probabilities": probabilities[best], "scores": scores[best]},
            option=_NUMPY,
        )


@lru_cache(maxsize=4)
def _stored(folder: Path, name: str, settings: Settings) -> Scorer:
    return Scorer(artifact.load(folder, name), settings, Meter(settings.drift_window_seconds))


def afar(
    method: Callable[[Scorer, bytes, Q], R],
    folder: Path,
    name: str,
    settings: Settings,
    body: bytes,
    query: Q,
) -> tuple[R, Totals]:
    """Answer in a process that has not loaded the version. Also returns what its meter counted."""
    scorer = _stored(folder, name, settings)
    assert scorer.meter is not None
    return method(scorer, body, query), scorer.meter.drain()
