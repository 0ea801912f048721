"""The scoring routes. `answer` does their work, whether a request comes by the router or by the shortcut."""

from collections.abc import Callable
from functools import lru_cache
from time import perf_counter
from typing import Annotated, Any, NamedTuple
from urllib.parse import parse_qsl

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from starlette.types import Receive, Scope

from clickodds.api.auth import BEARER, may_score, require_admin
from clickodds.api.bodies import chunks
from clickodds.api.errors import declared, error_response
from clickodds.api.helper_process import LARGE_JSON, elsewhere
from clickodds.api.service import Service
from clickodds.errors import Unauthorized
from clickodds.schemas import scoring as schemas
from clickodds.schemas.base import Schema, checked
from clickodds.schemas.scoring import PredictQuery, RankRequest, ScoringQuery, ScoringRequest
from clickodds.serving.scorer import Scorer, afar

# Larger bodies are scored on a thread, so that small requests are answered meanwhile.
_INLINE_BYTES = 1_000_000


class Route(NamedTuple):
    method: Callable[[Scorer, bytes, PredictQuery], bytes]
    query: type[ScoringQuery]
    request: type[Schema]
    reply: type[Schema]
    summary: str


ROUTES = {
    "/predict": Route(
        Scorer.predict, PredictQuery, ScoringRequest, schemas.Predictions, "The class of each row"
    ),
    "/predict_proba": Route(
        Scorer.predict_proba,
        ScoringQuery,
        ScoringRequest,
        schemas.Probabilities,
        "The probability of each class; a click is the second",
    ),
    "/predict_log_proba": Route(
        Scorer.predict_log_proba,
        ScoringQuery,
        ScoringRequest,
        schemas.LogProbabilities,
        "Log probabilities, exact at any logit",
    ),
    "/rank": Route(
        Scorer.rank, ScoringQuery, RankRequest, schemas.Ranking, "Order candidates for one context"
    ),
    "/explain": Route(
        Scorer.explain, ScoringQuery, ScoringRequest, schemas.Explanations, "Each column's share of the logit"
    ),
}
# Contributions give away the weights, which only the admin may read.
_ADMIN_ONLY = ROUTES["/explain"]


@lru_cache(maxsize=1024)
def _query(kind: type[ScoringQuery], text: bytes) -> PredictQuery:
    given = dict(parse_qsl(text.decode(errors="replace")))
    query = checked(lambda: kind.model_validate(given), "query", names=lambda: list(kind.model_fields))
    return PredictQuery(**dict(query))


async def answer(route: Route, service: Service, scope: Scope, receive: Receive) -> bytes | Response:
    """The JSON of a success, or the whole response of an error."""
    started, settings, model = perf_counter(), service.settings, ""
    reply: bytes | Response
    try:
        if route is _ADMIN_ONLY:
            require_admin(scope, service.admin_token)
        elif not may_score(scope, settings.scoring_token, service.admin_token):
            raise Unauthorized(
                "Scoring needs the token in CLICKODDS_SCORING_TOKEN, sent as `Authorization: Bearer <token>`."
            )
        query = _query(route.query, scope["query_string"])
        message = await receive()
        body = message.get("body")
        if body is None or message.get("more_body") or len(body) > settings.max_body_size:
            body = b"".join(
                [chunk async for chunk in chunks(scope, receive, settings, "max_body_size", message)]
            )
        scorer = service.catalog.loaded(query.model, query.version) or await to_thread.run_sync(
            service.catalog.get, query.model, query.version
        )
        model = scorer.version.name
        if len(body) > LARGE_JSON:
            reply, totals = await elsewhere(
                afar, route.method, scorer.version.folder, model, settings, body, query
            )
            service.meter.absorb(totals)
        elif len(body) > _INLINE_BYTES:
            reply = await to_thread.run_sync(route.method, scorer, body, query)
        else:
            reply = route.method(scorer, body, query)
    except Exception as error:
        reply = error_response(error)
    status = 200 if isinstance(reply, bytes) else reply.status_code
    service.note(scope, scope["path"], model, status, perf_counter() - started)
    return reply


def router(guarded: bool) -> APIRouter:
    """`guarded` says whether a scoring token is set."""
    result = APIRouter(tags=["scoring"], responses=declared(404, 413, 503))
    for path, route in ROUTES.items():
        locked = guarded or route is _ADMIN_ONLY
        body = {
            "required": True,
            "content": {"application/json": {"schema": route.request.model_json_schema()}},
        }
        result.add_api_route(
            path,
            _endpoint(route),
            methods=["POST"],
            name=path[1:],
            summary=route.summary,
            response_model=route.reply,
            dependencies=[BEARER] if locked else [],
            responses=declared(401) if locked else {},
            openapi_extra={"requestBody": body},
        )
    return result


def _endpoint(route: Route) -> Callable[..., Any]:
    async def endpoint(request: Request, query: Annotated[route.query, Query()]) -> Response:  # type: ignore[name-defined]
        """A row is a vector in the training file's column order, or an object of named values.

        `null` means missing, and a category that training never saw contributes nothing.
        """
        reply = await answer(route, request.app.state.service, request.scope, request.receive)
        return reply if isinstance(reply, Response) else Response(reply, media_type="application/json")

    return endpoint
