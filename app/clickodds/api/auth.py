"""Bearer tokens."""

from collections.abc import Callable, Coroutine
from hmac import compare_digest
from typing import Any

from fastapi import APIRouter, Request, Response, Security
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.types import Scope

from clickodds.api.errors import declared
from clickodds.errors import Unauthorized

# This only documents the scheme, and gives /docs its Authorize button.
BEARER = Security(
    HTTPBearer(auto_error=False, scheme_name="token", description="Run `clickodds token` to print it.")
)


def carries(scope: Scope, token: str) -> bool:
    for name, value in scope["headers"]:
        if name == b"authorization":
            return value[:7].lower() == b"bearer " and compare_digest(value[7:].strip(), token.encode())
    return False


def may_score(scope: Scope, scoring_token: str | None, admin_token: str) -> bool:
    return not scoring_token or carries(scope, scoring_token) or carries(scope, admin_token)


def require_scorer(scope: Scope, scoring_token: str | None, admin_token: str) -> None:
    if not may_score(scope, scoring_token, admin_token):
        raise Unauthorized(
            "Scoring needs the token in CLICKODDS_SCORING_TOKEN, sent as `Authorization: Bearer <token>`."
        )


def require_admin(scope: Scope, token: str) -> None:
    if not carries(scope, token):
        raise Unauthorized(
            "This route needs the admin token, sent as `Authorization: Bearer <token>`. "
            "Run `clickodds token` where the service runs to print it, or set CLICKODDS_TOKEN."
        )


class _AdminRoute(APIRoute):
    """A dependency would not do: FastAPI reads the body before it runs those."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            require_admin(request.scope, request.app.state.service.admin_token)
            return await handler(request)

        return guarded


def admin_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=_AdminRoute, dependencies=[BEARER], responses=declared(401))
