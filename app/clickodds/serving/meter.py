"""Counts one worker's requests, and samples the rows that it scores.

A request only leaves a note here. `drain`, on another thread, turns the notes into totals.
"""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from random import random

import numpy as np

from clickodds.features.cells import Batch
from clickodds.kernels import Matrix
from clickodds.model.profile import MISSING, UNSEEN, Sample, tally
from clickodds.model.version import Version
from clickodds.serving.totals import SECONDS_BOUNDS, Totals

# Between two drains, every row is sampled up to about this many; beyond it, a random share.
_SAMPLED_ROWS = 2_000
_SAMPLED_CELLS = 200_000
# Keeping a request's rows costs the same however few they are, so under load few requests are sampled.
_SAMPLED_REQUESTS = 150


@dataclass(slots=True)
class _Notes:
    room: int
    stride: int = 1  # one row in this many is sampled
    rows: int = 0
    sampled: int = 0
    samples: list[Sample] = field(default_factory=list)

    @property
    def next_stride(self) -> int:
        if self.rows <= self.room:
            return 1
        sparing = self.stride * len(self.samples) // _SAMPLED_REQUESTS
        return max(2 * self.rows // self.room, min(sparing, self.rows // _SAMPLED_REQUESTS))


class Meter:
    def __init__(self, window_seconds: int) -> None:
        self._window_seconds, self._lock = window_seconds, threading.Lock()
        self._seconds: dict[tuple[str, str, int], list[float]] = defaultdict(list)
        self._notes: dict[Version, _Notes] = {}
        self._strides: dict[str, int] = {}
        self._elsewhere = Totals()

    def answered(self, route: str, model: str, status: int, seconds: float) -> None:
        with self._lock:
            self._seconds[route, model, status].append(seconds)

    def scored(self, version: Version, batch: Batch, probabilities: Matrix) -> None:
        count = len(probabilities)
        with self._lock:
            if (notes := self._notes.get(version)) is None:
                room = min(_SAMPLED_ROWS, 1 + _SAMPLED_CELLS // batch.cells.shape[1])
                notes = self._notes[version] = _Notes(room, self._strides.get(version.identity, 1))
            notes.rows += count
            stride = notes.stride if count <= notes.room else max(notes.stride, count // notes.room)
            # Each row has the same chance, whatever its place in the request.
            if (first := int(random() * stride)) < count:
                cells = batch.cells[first::stride]
                weight = np.full(len(cells), float(stride))
                notes.samples.append(
                    Sample.of(version.model, Batch(cells, batch.items), probabilities[first::stride], weight)
                )
                notes.sampled += len(cells)
                if notes.sampled > notes.room:
                    notes.stride, notes.sampled = 2 * stride, 0

    def absorb(self, totals: Totals) -> None:
        """What a helper process scored for this worker."""
        with self._lock:
            self._elsewhere.merge(totals)

    def drain(self) -> Totals:
        with self._lock:
            seconds, notes, totals = self._seconds, self._notes, self._elsewhere
            self._seconds, self._notes, self._elsewhere = defaultdict(list), {}, Totals()
            self._strides = {version.identity: kept.next_stride for version, kept in notes.items()}
        for (route, model, status), times in seconds.items():
            buckets = np.bincount(np.searchsorted(SECONDS_BOUNDS, times), minlength=len(SECONDS_BOUNDS) + 1)
            totals.add(("requests", model, route, str(status)), np.append(buckets, np.sum(times)))
        for version, kept in notes.items():
            totals.add(("rows", version.name), np.array([kept.rows], np.float64))
            if kept.samples:
                self._tally(version, Sample.join(kept.samples), totals)
        return totals

    def _tally(self, version: Version, sample: Sample, totals: Totals) -> None:
        counts, signature = tally(version.model, version.record.profile, sample), version.model.signature
        scores = np.array([sample.weight.sum(), (sample.weight * sample.scores).sum()])
        totals.add(("scores", version.name), scores)
        for feature, bins in zip(signature.used, counts[1:], strict=True):
            totals.add(("column", version.name, signature.features[feature].name), bins[[MISSING, UNSEEN]])
        start = int(time.time()) // self._window_seconds * self._window_seconds
        totals.add(
            ("window", version.name, version.identity, str(start)),
            np.concatenate([[len(sample.scores)], scores, *counts]),
        )
