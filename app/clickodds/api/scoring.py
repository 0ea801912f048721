"""Our own scoring routes."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Query, Request, Response
from starlette.types import Scope

from clickodds.api.answering import Route, respond
from clickodds.api.auth import BEARER
from clickodds.api.bodies import json_body, query_of
from clickodds.api.errors import declared, error_response
from clickodds.schemas import scoring as schemas
from clickodds.schemas.base import Schema
from clickodds.schemas.scoring import PredictQuery, RankRequest, ScoringQuery, ScoringRequest
from clickodds.serving.scorer import Scorer
from clickodds.settings import Settings


class _Operation(NamedTuple):
    reply: type[Schema]
    summary: str
    query: type[ScoringQuery] = ScoringQuery
    request: type[Schema] = ScoringRequest


_OPERATIONS = {
    "predict": _Operation(schemas.Predictions, "The class of each row", PredictQuery),
    "predict_proba": _Operation(
        schemas.Probabilities, "The probability of each class; a click is the second"
    ),
    "predict_log_proba": _Operation(schemas.LogProbabilities, "Log probabilities, exact at any logit"),
    "rank": _Operation(schemas.Ranking, "Order candidates for one context", request=RankRequest),
    "explain": _Operation(schemas.Explanations, "Each column's share of the logit"),
}


def _reader(kind: type[ScoringQuery]) -> Callable[[Scope, Settings], tuple[PredictQuery, None]]:
    parse = lru_cache(maxsize=1024)(lambda text: (PredictQuery(**dict(query_of(kind, text))), None))
    return lambda scope, settings: parse(scope["query_string"])


# Contributions give away the weights, which only the admin may read.
ROUTES = {
    f"/{name}": Route(
        f"/{name}", getattr(Scorer, name), _reader(one.query), error_response, name == "explain"
    )
    for name, one in _OPERATIONS.items()
}


def router(guarded: bool) -> APIRouter:
    """`guarded` says whether a scoring token is set."""
    result = APIRouter(tags=["scoring"], responses=declared(404, 413, 503))
    for name, operation in _OPERATIONS.items():
        route = ROUTES[f"/{name}"]
        locked = guarded or route.admin_only
        result.add_api_route(
            route.path,
            _endpoint(route, operation.query),
            methods=["POST"],
            name=name,
            summary=operation.summary,
            response_model=operation.reply,
            dependencies=[BEARER] if locked else [],
            responses=declared(401) if locked else {},
            openapi_extra=json_body(operation.request),
        )
    return result


def _endpoint(route: Route, kind: type[ScoringQuery]) -> Callable[..., Any]:
    async def endpoint(request: Request, query: Annotated[kind, Query()]) -> Response:  # type: ignore[valid-type]
        """A row is a vector in the training file's column order, or an object of named values.

        `null` means missing, and a category that training never saw contributes nothing.
        """
        return await respond(route, request)

    return endpoint
