"""The two clients. They differ only in how they carry out an operation's steps."""

import os
import time
from collections.abc import Callable, Coroutine
from contextlib import closing
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import anyio
import httpx

from clickodds.client import operations
from clickodds.client.exchange import Send, Steps
from clickodds.client.operations import Session

P = ParamSpec("P")
R = TypeVar("R")


class _Base:
    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        token: str | None = None,
        *,
        model: str | None = None,
        timeout: float | None = 30,
        upload_timeout: float | None = 600,
        retries: int = 2,
        **options: Any,
    ) -> None:
        """`token` defaults to CLICKODDS_TOKEN, or else CLICKODDS_SCORING_TOKEN. `options` go to httpx."""
        token = token or os.environ.get("CLICKODDS_TOKEN") or os.environ.get("CLICKODDS_SCORING_TOKEN")
        headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._session = Session(model, retries, upload_timeout)
        base = url if "://" in url else f"http://{url}"
        self._open(base_url=base, timeout=timeout, headers=headers | options.pop("headers", {}), **options)

    def _open(self, **options: Any) -> None:
        raise NotImplementedError


def _blocking(
    operation: Callable[Concatenate[Session, P], Steps[R]],
) -> Callable[Concatenate["Client", P], R]:
    @wraps(operation)
    def method(client: "Client", /, *arguments: P.args, **options: P.kwargs) -> R:
        with closing(operation(client._session, *arguments, **options)) as steps:
            outcome = None
            try:
                while True:
                    step = steps.send(outcome)
                    outcome = client._send(step) if isinstance(step, Send) else time.sleep(step)  # type: ignore[func-returns-value]
            except StopIteration as end:
                result: R = end.value
        return result

    return method


def _awaitable(
    operation: Callable[Concatenate[Session, P], Steps[R]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, R]]:
    @wraps(operation)
    async def method(client: "AsyncClient", /, *arguments: P.args, **options: P.kwargs) -> R:
        with closing(operation(client._session, *arguments, **options)) as steps:
            outcome = None
            try:
                while True:
                    step = steps.send(outcome)
                    outcome = await (client._send(step) if isinstance(step, Send) else anyio.sleep(step))
            except StopIteration as end:
                result: R = end.value
        return result

    return method


class Client(_Base):
    """A client of a clickodds service. It may be shared between threads."""

    def _open(self, **options: Any) -> None:
        self._http = httpx.Client(**options)

    def _send(self, step: Send) -> httpx.Response | httpx.HTTPError:
        try:
            if step.sink is None:
                return self._http.request(**step.arguments)
            with self._http.stream(**step.arguments) as response:
                step.sink.writelines(response.iter_bytes()) if response.is_success else response.read()
            return response
        except httpx.HTTPError as error:
            return error

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    predict = _blocking(operations.predict)
    predict_proba = _blocking(operations.predict_proba)
    explain = _blocking(operations.explain)
    rank = _blocking(operations.rank)
    train = _blocking(operations.train)
    wait_for = _blocking(operations.wait_for)
    inspect = _blocking(operations.inspect)
    score = _blocking(operations.score)
    job = _blocking(operations.job)
    jobs = _blocking(operations.jobs)
    cancel = _blocking(operations.cancel)
    models = _blocking(operations.models)
    history = _blocking(operations.history)
    drift = _blocking(operations.drift)
    promote = _blocking(operations.promote)
    rollback = _blocking(operations.rollback)
    delete_version = _blocking(operations.delete_version)
    delete_model = _blocking(operations.delete_model)
    download = _blocking(operations.download)
    upload = _blocking(operations.upload)


class AsyncClient(_Base):
    """The same as `Client`, with methods to await."""

    def _open(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    async def _send(self, step: Send) -> httpx.Response | httpx.HTTPError:
        try:
            if step.sink is None:
                return await self._http.request(**step.arguments)
            async with self._http.stream(**step.arguments) as response:
                if not response.is_success:
                    await response.aread()
                    return response
                async for chunk in response.aiter_bytes():
                    step.sink.write(chunk)
            return response
        except httpx.HTTPError as error:
            return error

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    predict = _awaitable(operations.predict)
    predict_proba = _awaitable(operations.predict_proba)
    explain = _awaitable(operations.explain)
    rank = _awaitable(operations.rank)
    train = _awaitable(operations.train)
    wait_for = _awaitable(operations.wait_for)
    inspect = _awaitable(operations.inspect)
    score = _awaitable(operations.score)
    job = _awaitable(operations.job)
    jobs = _awaitable(operations.jobs)
    cancel = _awaitable(operations.cancel)
    models = _awaitable(operations.models)
    history = _awaitable(operations.history)
    drift = _awaitable(operations.drift)
    promote = _awaitable(operations.promote)
    rollback = _awaitable(operations.rollback)
    delete_version = _awaitable(operations.delete_version)
    delete_model = _awaitable(operations.delete_model)
    download = _awaitable(operations.download)
    upload = _awaitable(operations.upload)
