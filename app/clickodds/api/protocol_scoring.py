"""The scoring routes of the other servers' protocols."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from fastapi import Response
from starlette.types import Scope

from clickodds.api.answering import Route
from clickodds.api.bodies import query_of
from clickodds.api.errors import describe, json_response
from clickodds.errors import InvalidInput
from clickodds.protocols import mlflow, v1, v2
from clickodds.protocols.common import Call
from clickodds.schemas.base import checked
from clickodds.schemas.protocols import InvocationQuery, Output, OutputQuery
from clickodds.schemas.scoring import ScoringQuery
from clickodds.settings import Settings

_PATH = re.compile(r"/v[12]/models/(?P<model>[^/]+?)(?:/versions/(?P<version>[^/]+?))?(?::predict|/infer)$")
_MLFLOW_CODES = {
    400: "BAD_REQUEST",
    401: "UNAUTHENTICATED",
    404: "RESOURCE_DOES_NOT_EXIST",
    413: "RESOURCE_EXHAUSTED",
    503: "TEMPORARILY_UNAVAILABLE",
}


def _refusal(content: Callable[[int, str], object]) -> Callable[[Exception], Response]:
    def refuse(error: Exception) -> Response:
        status, detail = describe(error)
        status = 400 if status == 422 else status
        return json_response(
            status, content(status, detail if isinstance(detail, str) else str(InvalidInput(detail)))
        )

    return refuse


refuse = _refusal(lambda status, message: {"error": message})
refuse_as_mlflow = _refusal(
    lambda status, message: {"error_code": _MLFLOW_CODES.get(status, "INTERNAL_ERROR"), "message": message}
)


@lru_cache(maxsize=1024)
def _call(path: str, text: bytes, default: Output, content_type: bytes, json_length: bytes | None) -> Call:
    named = _PATH.search(path)
    query = query_of(OutputQuery if named else InvocationQuery, text)
    target: Any = checked(lambda: ScoringQuery.model_validate(named.groupdict()), "path") if named else query
    media_type = content_type.partition(b";")[0].strip().lower()
    return Call(
        target.model, target.version, (query.output or default) == "probabilities", media_type, json_length
    )


def _read(scope: Scope, settings: Settings) -> tuple[Call, bytes | None]:
    header = dict(scope["headers"]).get
    content_type, json_length = header(b"content-type", b""), header(b"inference-header-content-length")
    call = _call(scope["path"], scope["query_string"], settings.protocol_output, content_type, json_length)
    return call, header(b"content-encoding")


V2 = Route("/v2/models/{name}/infer", v2.infer, _read, refuse)
V1 = Route("/v1/models/{name}:predict", v1.predict, _read, refuse)
MLFLOW = Route("/invocations", mlflow.invoke, _read, refuse_as_mlflow)


@lru_cache(maxsize=1024)
def route_of(path: str) -> Route | None:
    if _PATH.match(path) and path.startswith("/v1") == path.endswith(":predict"):
        return V1 if path.startswith("/v1") else V2
    return MLFLOW if path == MLFLOW.path else None
