"""Reading a request's query, and its body within a limit."""

import asyncio
import zlib
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from anyio import to_thread
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from clickodds.errors import InvalidInput, TooLarge
from clickodds.schemas.base import Schema, checked
from clickodds.settings import Settings

S = TypeVar("S", bound=Schema)

_CHUNKS_AHEAD = 16


def query_of(kind: type[S], text: bytes) -> S:
    given = dict(parse_qsl(text.decode(errors="replace")))
    return checked(lambda: kind.model_validate(given), "query", names=lambda: list(kind.model_fields))


def json_body(kind: type[Schema]) -> dict[str, Any]:
    """What OpenAPI says of a route that reads its own body."""
    return {
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": kind.model_json_schema()}},
        }
    }


async def chunks(
    scope: Scope, receive: Receive, settings: Settings, limit: str, first: Message | None = None
) -> AsyncIterator[bytes]:
    """`limit` names a setting, and `first` is a message already received.

    A body that announces too much is refused before it is read.
    """
    declared = next((int(value) for name, value in scope["headers"] if name == b"content-length"), 0)
    received, more = 0, True
    while more and max(declared, received) <= getattr(settings, limit):
        message, first = first or await receive(), None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk, more = message.get("body", b""), message.get("more_body", False)
        received += len(chunk)
        yield chunk
    if max(declared, received) > getattr(settings, limit):
        raise TooLarge(f"The body is larger than the limit of {settings.limit(limit)}.")


async def pour(body: AsyncIterator[bytes], write: Callable[[bytes], object]) -> None:
    """A thread writes each chunk while the next few arrive. However this ends, the writing has stopped."""
    writer, pending = ThreadPoolExecutor(1, "pour"), deque[Future[object]]()
    try:
        async for chunk in body:
            pending.append(writer.submit(write, chunk))
            if len(pending) > _CHUNKS_AHEAD:
                await asyncio.wrap_future(pending.popleft())
        for written in pending:
            await asyncio.wrap_future(written)
    finally:
        await to_thread.run_sync(writer.shutdown)


def inflated(body: bytes, encoding: bytes, settings: Settings) -> bytes:
    if encoding.lower() == b"identity":
        return body
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # gzip or deflate, by its header
    try:
        body = inflater.decompress(body, settings.max_body_size + 1)
    except zlib.error:
        body = b""
    if len(body) > settings.max_body_size:
        raise TooLarge(f"The body inflates past the limit of {settings.limit('max_body_size')}.")
    if not inflater.eof or inflater.unused_data:
        raise InvalidInput.at(
            "body", msg="It has a Content-Encoding, but is not one whole gzip or deflate stream."
        )
    return body
