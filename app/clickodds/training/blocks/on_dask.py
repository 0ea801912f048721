"""A holder on each Dask worker. If a worker is lost, another reads and encodes its share again."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask
import distributed

from clickodds.datasets.source import Rules, Source
from clickodds.errors import Unavailable
from clickodds.settings import Settings
from clickodds.training.blocks.crew import A, R
from clickodds.training.blocks.holder import Holder, Holding

_WAIT_FOR_A_WORKER = 60
_MOST_LOSSES = 3
# These leave a holder changed, so a new one must be told them again.
_REPLAYED = (Holder.read, Holder.sample, Holder.encode)

_Call = tuple[Callable[..., Any], tuple[Any, ...]]


class _Remote:
    """The actor. A holder's own errors come back as values, to tell them from the loss of its worker."""

    def __init__(self) -> None:
        worker = distributed.get_worker()
        self._holder = Holder(Path(worker.local_directory), worker.state.nthreads)

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return method(self._holder, *arguments)
        except Exception as error:
            return error


class _Share:
    def __init__(self, client: Any, worker: str) -> None:
        self._client, self._history, self._losses = client, list[_Call](), 0
        self.worker, self._future, self._actor = worker, None, None

    def call(self, method: Callable[..., R], arguments: tuple[Any, ...], rehouse: Callable[[str], str]) -> R:
        while True:
            try:
                if self._actor is None:
                    self._future = self._client.submit(_Remote, actor=True, workers=[self.worker], pure=False)
                    self._actor = self._awaited(self._future)
                    for earlier, given in self._history:
                        _raised(self._awaited(self._actor.call(earlier, *given)))
                result = self._awaited(self._actor.call(method, *arguments))
                break
            except ModuleNotFoundError as error:
                raise Unavailable(
                    f"A Dask worker lacks {error.name}. Install this release of clickodds there."
                ) from None
            except (OSError, RuntimeError, distributed.CancelledError, distributed.KilledWorker):
                self._actor, self._losses = None, self._losses + 1
                if self._losses > _MOST_LOSSES:
                    raise Unavailable(
                        "Dask workers keep being lost, most likely for want of memory."
                    ) from None
                logging.getLogger("clickodds").warning("A Dask worker was lost. Another takes its share.")
                self.worker = rehouse(self.worker)
        if method in _REPLAYED:
            self._history.append((method, arguments))
        found: R = _raised(result)
        return found

    def _awaited(self, future: Any) -> Any:
        """A call to an actor would wait for ever on a worker that has silently gone."""
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=2)
            if self.worker not in self._client.nthreads():
                raise ConnectionError(self.worker)


def _raised(result: Any) -> Any:
    if isinstance(result, OSError):
        raise Unavailable(f"A Dask worker could not read or write a file: {result.strerror or result}.")
    if isinstance(result, Exception):
        raise result
    return result


class DaskCrew:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._shares = [_Share(client, worker) for worker in self._workers()]

    def _workers(self, besides: str | None = None) -> list[str]:
        deadline = time.monotonic() + _WAIT_FOR_A_WORKER
        while not (found := sorted(self._client.nthreads().keys() - {besides})):
            if time.monotonic() > deadline:
                raise Unavailable(f"The Dask scheduler has had no worker for {_WAIT_FOR_A_WORKER} seconds.")
            time.sleep(0.2)
        return found

    def _rehouse(self, lost: str) -> str:
        return min(self._workers(besides=lost), key=[share.worker for share in self._shares].count)

    def _call(self, method: Callable[..., R], arguments: Sequence[tuple[Any, ...]]) -> list[R]:
        with ThreadPoolExecutor(len(self._shares)) as pool:
            return list(
                pool.map(
                    lambda share, given: share.call(method, given, self._rehouse), self._shares, arguments
                )
            )

    def each(self, method: Callable[[Holder, *A], R], /, *arguments: *A) -> list[R]:
        return self._call(method, [arguments] * len(self._shares))

    def read(self, sources: Sequence[Source], rules: Rules) -> list[Holding]:
        """Files are dealt out whole. If there are too few to go round evenly, each is read in turns."""
        numbered, count = list(enumerate(sources)), len(self._shares)
        if len(sources) % count == 0 or len(sources) >= 4 * count:
            shares = [(numbered[turn::count], rules) for turn in range(count)]
        else:
            shares = [(numbered, replace(rules, turn=(turn, count))) for turn in range(count)]
        return [holding for holdings in self._call(Holder.read, shares) for holding in holdings]


@contextmanager
def connected(settings: Settings) -> Iterator[DaskCrew]:
    """TLS is set up by Dask's own configuration, such as the DASK_DISTRIBUTED__COMM__TLS__* variables."""
    # Dask gives its logger a handler that writes plain text.
    logging.getLogger("distributed").handlers = logging.getLogger("clickodds").handlers
    try:
        client = distributed.Client(settings.dask_scheduler, timeout=10, direct_to_workers=True)
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise Unavailable(f"The Dask scheduler in CLICKODDS_DASK_SCHEDULER cannot be used: {error}") from None
    # A worker that refuses a connection is lost, and there is no use in trying it for half a minute.
    with client, dask.config.set({"distributed.comm.timeouts.connect": "5s"}):
        yield DaskCrew(client)
