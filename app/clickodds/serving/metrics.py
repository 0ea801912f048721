"""The service's state in Prometheus' text format."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.utils import floatToGoString
from sqlalchemy.exc import SQLAlchemyError

from clickodds.model.version import Version
from clickodds.schemas.jobs import Outcome
from clickodds.serving.drift import drift
from clickodds.serving.totals import SECONDS_BOUNDS, Totals
from clickodds.store.state import State

_Series = Iterable[tuple[Sequence[str], float | None]]


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily], name: str, text: str, labels: str, series: _Series
) -> Metric:
    family = kind(f"clickodds_{name}", text, labels=labels.split())
    for values, number in series:
        if number is not None:
            family.add_metric(values, number)
    return family


def _counter(name: str, text: str, labels: str, series: _Series) -> Metric:
    return _family(CounterMetricFamily, name, text, labels, series)


def _gauge(name: str, text: str, labels: str, series: _Series) -> Metric:
    return _family(GaugeMetricFamily, name, text, labels, series)


@dataclass(frozen=True)
class Metrics:
    totals: Totals
    served: Sequence[Version]
    state: State | None
    window_seconds: int
    with_columns: bool

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._requests()
        yield from self._traffic()
        served = (([version.name], version.number) for version in self.served)
        yield _gauge("live_version", "The version being served.", "model", served)
        if self.state is not None:
            try:
                stored = list(self._stored(self.state))
            except SQLAlchemyError:
                stored = []
            yield from stored
            yield _gauge("database_up", "Whether the registry could be read.", "", [([], bool(stored))])

    def _requests(self) -> Iterator[Metric]:
        requests, by_route = list(self.totals.under("requests")), Totals()
        counts = ((key, values[:-1].sum()) for key, values in requests)
        yield _counter("requests", "Requests answered.", "model route status", counts)
        for key, values in requests:
            by_route.add(key[:2], values)
        seconds = HistogramMetricFamily(
            "clickodds_request_seconds", "From a request's headers to its reply.", labels=["model", "route"]
        )
        for key, values in by_route.under():
            bounds = map(floatToGoString, (*SECONDS_BOUNDS, np.inf))
            seconds.add_metric(key, list(zip(bounds, values[:-1].cumsum(), strict=True)), values[-1])
        yield seconds

    def _traffic(self) -> Iterator[Metric]:
        yield _counter(
            "rows", "Rows scored.", "model", ((key, rows) for key, (rows,) in self.totals.under("rows"))
        )
        scores = SummaryMetricFamily(
            "clickodds_prediction", "Predicted probabilities, from a sample.", labels=["model"]
        )
        for key, (count, total) in self.totals.under("scores"):
            scores.add_metric(key, count, total)
        yield scores
        drifts = [drift(version, self.totals, self.window_seconds) for version in self.served]
        means = (([one.model], one.score.mean) for one in drifts)
        yield _gauge("mean_prediction", "Of the live version's recent traffic.", "model", means)
        shifts = (([one.model], one.score.psi) for one in drifts)
        yield _gauge("score_psi", "Of recent predictions, against training.", "model", shifts)
        if not self.with_columns:
            return
        for place, kind in enumerate(("missing", "unseen")):
            counts = ((key, values[place]) for key, values in self.totals.under("column"))
            yield _counter(
                f"{kind}_values", f"Values that were {kind}, from a sample.", "model column", counts
            )
        for name, field in (("missing_rate",) * 2, ("unseen_rate",) * 2, ("column_psi", "psi")):
            series = (
                ([one.model, column.name], getattr(column, field)) for one in drifts for column in one.columns
            )
            yield _gauge(name, "Of the live version's recent traffic.", "model column", series)

    def _stored(self, state: State) -> Iterator[Metric]:
        live, served = state.registry.live_since(), {version.name: version.number for version in self.served}
        ages = (([name], time.time() - stored) for name, (_, stored) in live.items())
        yield _gauge("live_version_age_seconds", "Since the live version was stored.", "model", ages)
        behind = (([name], served.get(name) != number) for name, (number, _) in live.items())
        yield _gauge(
            "live_version_unserved",
            "1 while the live version is damaged, or is being loaded.",
            "model",
            behind,
        )
        ended, unfinished = state.queue.outcomes(), state.queue.unfinished()
        # A series that begins at 0 lets an alert see its first increase.
        names = sorted({*live, *(name for name, _ in (*ended, *unfinished))})
        outcomes = (((name, one), ended.get((name, one), 0)) for name in names for one in get_args(Outcome))
        yield _counter("jobs", "Jobs that have ended.", "model outcome", outcomes)
        states = (
            ((name, one), unfinished.get((name, one), 0)) for name in names for one in ("queued", "running")
        )
        yield _gauge("unfinished_jobs", "Jobs that have not.", "model state", states)
