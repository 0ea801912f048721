"""Reading a request's body, within a limit."""

from collections.abc import AsyncIterator

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from clickodds.errors import TooLarge
from clickodds.settings import Settings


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
