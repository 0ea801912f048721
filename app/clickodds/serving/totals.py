"""Sums about traffic, which add up over time and over workers."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec import msgpack

from clickodds.kernels import Floats

SECONDS_BOUNDS = (
    5e-5,
    1e-4,
    2.5e-4,
    5e-4,
    0.001,
    0.0025,
    0.005,
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    1.0,
    5.0,
    30.0,
)
_WINDOWS_PER_MODEL = 8

Key = tuple[str, ...]


class Totals:
    """
    "requests", model, route, status     how many took up to each of SECONDS_BOUNDS, and longer; their seconds
    "rows", model                        rows scored
    "scores", model                      rows that the sample stands for, and the sum of their scores
    "column", model, name                missing and unseen values, as the sample estimates them
    "window", model, identity, start     rows sampled, the sums of "scores", and the bins of `profile.tally`
    """

    def __init__(self) -> None:
        self._sums: dict[Key, Floats] = {}  # the latest to change come last

    def __bool__(self) -> bool:
        return bool(self._sums)

    def add(self, key: Key, values: Floats) -> None:
        self._sums[key] = self._sums.pop(key, 0.0) + values

    def merge(self, other: "Totals") -> None:
        for key, values in other._sums.items():
            self.add(key, values)

    def under(self, *prefix: str) -> Iterator[tuple[Key, Floats]]:
        """With the rest of each key."""
        return (
            (key[len(prefix) :], values) for key, values in self._sums.items() if key[: len(prefix)] == prefix
        )

    def drop_old_windows(self) -> None:
        seen: Counter[str] = Counter()
        for key, _ in reversed(list(self.under("window"))):
            seen[key[0]] += 1
            if seen[key[0]] > _WINDOWS_PER_MODEL:
                del self._sums["window", *key]

    def encode(self) -> bytes:
        return msgpack.encode({key: values.data for key, values in self._sums.items()})

    @classmethod
    def decode(cls, data: bytes) -> "Totals":
        totals = cls()
        totals._sums = {
            key: np.frombuffer(raw) for key, raw in msgpack.decode(data, type=dict[Key, bytes]).items()
        }
        return totals
