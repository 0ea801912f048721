"""Errors as responses, in FastAPI's shape."""

import logging
from collections.abc import Sequence
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect

from clickodds import errors
from clickodds.schemas.scoring import ErrorReply
from clickodds.store.trouble import KINDS, trouble

_STATUS: dict[type[Exception], int] = {
    errors.Unauthorized: 401,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.ArtifactError: 409,
    errors.TooLarge: 413,
    errors.Busy: 429,
    errors.Unavailable: 503,
    errors.Outage: 503,
    errors.DiskFull: 507,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}}
_MEANINGS = {
    401: "The token is missing or wrong.",
    404: "No such model, version or job.",
    409: "Not possible in the present state.",
    413: "Past a size limit.",
    429: "The job queue is full.",
    503: "Not available now.",
}


def declared(*codes: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    return {code: {"model": ErrorReply, "description": _MEANINGS[code]} for code in codes}


def describe(error: Exception) -> tuple[int, str | Sequence[errors.Fault]]:
    """The status, and a sentence or the faults. A bug is logged here."""
    error = trouble(error) or error
    if isinstance(error, errors.InvalidInput):
        return 422, error.faults
    if isinstance(error, errors.DataError):
        return 422, [errors.Fault(loc=("body", "file"), msg=str(error), type="data_error")]
    if isinstance(error, RequestValidationError):
        # Less the input, which may be large, private, or NaN.
        return 422, [errors.Fault(loc=one["loc"], msg=one["msg"], type=one["type"]) for one in error.errors()]
    if isinstance(error, ClientDisconnect):
        return 400, "The connection closed before the body had arrived."
    if type(error) in _STATUS:
        return _STATUS[type(error)], str(error)
    logging.getLogger("clickodds").error("A request met a bug.", exc_info=error)
    return 500, "The service met a bug. Its log has the traceback."


def json_response(status: int, content: object) -> Response:
    return Response(orjson.dumps(content), status, _HEADERS.get(status), "application/json")


def error_response(error: Exception) -> Response:
    status, detail = describe(error)
    return json_response(status, {"detail": detail})


def install(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return error_response(error)

    for kind in (errors.ClickoddsError, RequestValidationError, ClientDisconnect, *KINDS, Exception):
        app.add_exception_handler(kind, handle)
