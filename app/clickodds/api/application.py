"""The FastAPI application."""

import gc
import logging
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from time import perf_counter
from typing import Any

from fastapi import FastAPI
from fastapi_swagger import patch_fastapi
from starlette.types import Message, Receive, Scope, Send

from clickodds import __version__, logs, memory
from clickodds.api import (
    console,
    errors,
    health,
    lifecycle,
    models,
    monitoring,
    openapi,
    protocols,
    scoring,
    training,
)
from clickodds.api.answering import answer
from clickodds.api.protocol_scoring import route_of
from clickodds.api.service import NOTED, Service, running
from clickodds.errors import ClickoddsError
from clickodds.schemas.base import DEMO_MODEL
from clickodds.settings import Settings
from clickodds.store.trouble import trouble

_DESCRIPTION = """Click probabilities from a logistic regression that trains itself on your raw log.

The scoring examples run as they stand. To train, press **Authorize**
and paste the output of `clickodds token`.
"""
_JSON = (b"content-type", b"application/json")
# Without validatorUrl, Swagger UI would show the document to an outside service.
_SWAGGER = {
    "tryItOutEnabled": True,
    "displayRequestDuration": True,
    "validatorUrl": None,
    "defaultModelsExpandDepth": 0,
}


class Application(FastAPI):
    def __init__(self, settings: Settings) -> None:
        super().__init__(
            title="clickodds",
            version=__version__,
            description=_DESCRIPTION,
            lifespan=Application._lifespan,
            docs_url=None,
            redoc_url=None,
            swagger_ui_oauth2_redirect_url=None,
            strict_content_type=False,
        )
        self._settings = settings
        self._service: Service | None = None
        for router in (
            scoring.router(guarded=bool(settings.scoring_token)),
            training.router,
            models.router,
            lifecycle.router,
            monitoring.open_router,
            monitoring.router,
            health.router,
            *protocols.routers(guarded=bool(settings.scoring_token)),
        ):
            self.include_router(router)
        errors.install(self)
        console.install(self)
        patch_fastapi(self, swagger_ui_parameters=_SWAGGER, redirect_from_root_to_docs=False)

    @asynccontextmanager
    async def _lifespan(self) -> AsyncIterator[None]:
        logs.configure()
        # uvicorn's access log halves the rate, and shows queries. CLICKODDS_ACCESS_LOG gives ours.
        access = logging.getLogger("uvicorn.access")
        access.handlers, access.propagate = [], False
        with running(self._settings) as service:
            self._service = self.state.service = service
            # Imports leave some 300,000 objects, which every full collection would stall requests to walk.
            gc.freeze()
            memory.keep_freed()
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Scoring skips the router and the middleware stack, which cost several times what scoring does.

        If the operator has added middleware, it sees every request.
        """
        if scope["type"] != "http" or self._service is None:
            return await super().__call__(scope, receive, partial(_plainly, send))
        route = (
            (scoring.ROUTES.get(scope["path"]) or route_of(scope["path"]))
            if scope["method"] == "POST"
            else None
        )
        if route is None or self.user_middleware:
            return await self._route(self._service, scope, receive, send)
        body = await answer(route, self._service, scope, receive)
        if not isinstance(body, bytes):
            return await body(scope, receive, send)
        await send(
            {
                "type": "http.response.start",
                "status": 200,
                "headers": (_JSON, (b"content-length", b"%d" % len(body))),
            }
        )
        return await send({"type": "http.response.body", "body": body})

    async def _route(self, service: Service, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = perf_counter(), 500

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await super().__call__(scope, receive, watch)
        except Exception:
            # The handler has logged it. uvicorn would log its message too, which may quote the request.
            if status != 500:
                raise
        finally:
            if NOTED not in scope:
                route = getattr(scope.get("route"), "path", "other")
                changes = scope["method"] in ("POST", "DELETE") and route != "other"
                service.note(scope, route, "", status, perf_counter() - started, log=changes)

    def openapi(self) -> dict[str, Any]:
        """With a scoring token set, even the names of a user's features stay out of it."""
        default = self._service and self._service.catalog.live.get(None)
        shown = default and (not self._settings.scoring_token or default.version.name == DEMO_MODEL)
        return openapi.completed(super().openapi(), default.version if default and shown else None)


async def _plainly(send: Send, message: Message) -> None:
    """Starlette reports a failed start with a traceback, which would bury a cause that we can name."""
    if message["type"] == "lifespan.startup.failed" and (error := sys.exception()):
        known = trouble(error) or error
        if isinstance(known, ClickoddsError):
            message["message"] = f"The service cannot start. {known}"
    await send(message)
