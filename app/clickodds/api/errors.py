"""Errors as responses, in FastAPI's shape."""

import errno
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect

from clickodds import errors
from clickodds.schemas.scoring import ErrorReply

_STATUS: dict[type[Exception], int] = {
    errors.Unauthorized: 401,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.ArtifactError: 409,
    errors.TooLarge: 413,
    errors.InvalidInput: 422,
    errors.DataError: 422,
    errors.Busy: 429,
    errors.Unavailable: 503,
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


def _response(status: int, detail: object) -> Response:
    return Response(orjson.dumps({"detail": detail}), status, _HEADERS.get(status), "application/json")


def error_response(error: Exception) -> Response:
    if isinstance(error, errors.InvalidInput):
        return _response(422, error.faults)
    if isinstance(error, errors.DataError):
        return _response(422, [errors.Fault(loc=("body", "file"), msg=str(error), type="data_error")])
    if isinstance(error, RequestValidationError):
        # Less the input, which may be large, private, or NaN.
        return _response(
            422, [{key: fault[key] for key in ("loc", "msg", "type")} for fault in error.errors()]
        )
    if isinstance(error, ClientDisconnect):
        return _response(400, "The connection closed before the body had arrived.")
    if isinstance(error, OSError):
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise error
        return _response(507, "The disk of the state folder is full. Free some space, and send it again.")
    return _response(_STATUS[type(error)], str(error))


def install(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return error_response(error)

    for kind in (errors.ClickoddsError, RequestValidationError, ClientDisconnect, OSError):
        app.add_exception_handler(kind, handle)
