from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clickodds.features.cells import Batch
from clickodds.features.encoder import Encoder
from clickodds.kernels import Ints, Matrix, unchecked
from clickodds.model import links
from clickodds.schemas.signature import Signature

_probabilities = unchecked(links.probabilities)


@dataclass(frozen=True, eq=False)
class Model:
    """`weights` is outputs x encoder.width: one output for two classes, else one for each class.

    Methods that give probabilities raise OverflowError(row) if a row's logit is not finite.
    """

    signature: Signature
    encoder: Encoder
    weights: Matrix
    link: links.Link

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", np.ascontiguousarray(self.weights, np.float64))

    def logits(self, batch: Batch) -> Matrix:
        """outputs x rows."""
        return self.encoder.score(batch, self.weights)

    def probabilities(self, batch: Batch, log: bool = False) -> Matrix:
        """rows x classes."""
        return _probabilities(self.encoder.score(batch, self.weights), self.link == "ovr", log)

    def decide(self, probabilities: Matrix, threshold: float = 0.5) -> Ints:
        """The index of each row's predicted class."""
        if self.link == "logistic":
            return (probabilities[:, 1] >= threshold).astype(np.int64)
        return np.asarray(probabilities.argmax(axis=1))

    def term_name(self, t: int) -> str:
        return "*".join(self.signature.features[feature].name for feature in self.encoder.sources(t))

    @cached_property
    def contributors(self) -> list[str]:
        """Every feature, then every cross."""
        return list(
            dict.fromkeys([*self.signature.names, *map(self.term_name, range(len(self.encoder.terms)))])
        )

    @cached_property
    def list_features(self) -> list[int]:
        return [term.feature for term in self.encoder.terms if term.kind == "items"]

    @cached_property
    def _groups(self) -> Ints:
        places = {name: place for place, name in enumerate(self.contributors)}
        return np.array([places[self.term_name(t)] for t in range(len(self.encoder.terms))], np.int64)

    def contributions(self, batch: Batch) -> NDArray[np.float64]:
        """outputs x contributors x rows. With the intercept, they sum to the logit."""
        sums = self.encoder.score(batch, self.weights, self._groups, len(self.contributors))
        return sums.reshape(len(self.weights), len(self.contributors), len(batch.cells))
