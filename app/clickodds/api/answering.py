"""Answer one scoring request, in any protocol, whether it comes by the router or by the shortcut."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

from anyio import to_thread
from fastapi import Request, Response
from starlette.types import Receive, Scope

from clickodds.api.auth import require_admin, require_scorer
from clickodds.api.bodies import chunks, inflated
from clickodds.api.helper_process import LARGE_JSON, elsewhere
from clickodds.api.service import Service
from clickodds.errors import InvalidInput
from clickodds.protocols.v2 import Framed
from clickodds.serving.scorer import Scorer, afar
from clickodds.settings import Settings

# Larger bodies are scored on a thread, so that small requests are answered meanwhile.
_INLINE_BYTES = 1_000_000


class Route(NamedTuple):
    path: str
    method: Callable[[Scorer, bytes, Any], bytes | Framed]
    # The method's last argument, which has a `model` and a `version`; and the body's Content-Encoding.
    read: Callable[[Scope, Settings], tuple[Any, bytes | None]]
    refuse: Callable[[Exception], Response]
    admin_only: bool = False


async def answer(route: Route, service: Service, scope: Scope, receive: Receive) -> bytes | Response:
    """The JSON of a plain success, or else the whole response."""
    started, settings, model = perf_counter(), service.settings, ""
    reply: bytes | Framed | Response
    try:
        if route.admin_only:
            require_admin(scope, service.admin_token)
        elif settings.scoring_token:
            require_scorer(scope, settings.scoring_token, service.admin_token)
        query, encoding = route.read(scope, settings)
        message = await receive()
        body = message.get("body")
        if body is None or message.get("more_body") or len(body) > settings.max_body_size:
            body = b"".join(
                [chunk async for chunk in chunks(scope, receive, settings, "max_body_size", message)]
            )
        if encoding is not None:
            body = await to_thread.run_sync(inflated, body, encoding, settings)
        scorer = service.catalog.loaded(query.model, query.version) or await to_thread.run_sync(
            service.catalog.get, query.model, query.version
        )
        model = scorer.version.name
        try:
            reply = await _scored(route, service, scorer, body, query)
        except InvalidInput:
            # The client may have heard of a new version, with other columns, before this worker has.
            latest = await to_thread.run_sync(service.catalog.latest, query.model, query.version)
            if latest is None or latest is scorer:
                raise
            model = latest.version.name
            reply = await _scored(route, service, latest, body, query)
        if isinstance(reply, Framed):
            headers = {"Inference-Header-Content-Length": str(reply.json_length)}
            reply = Response(reply.body, headers=headers, media_type="application/octet-stream")
    except Exception as error:
        reply = route.refuse(error)
    status = 200 if isinstance(reply, bytes) else reply.status_code
    service.note(scope, route.path, model, status, perf_counter() - started)
    return reply


async def _scored(route: Route, service: Service, scorer: Scorer, body: bytes, query: Any) -> bytes | Framed:
    if len(body) <= _INLINE_BYTES:
        return route.method(scorer, body, query)
    if len(body) <= LARGE_JSON:
        return await to_thread.run_sync(route.method, scorer, body, query)
    version = scorer.version
    reply, totals = await elsewhere(
        afar, route.method, version.folder, version.name, service.settings, body, query
    )
    service.meter.absorb(totals)
    return reply


async def respond(route: Route, request: Request) -> Response:
    reply = await answer(route, request.app.state.service, request.scope, request.receive)
    return Response(reply, media_type="application/json") if isinstance(reply, bytes) else reply
