"""One request with its retries, as steps that a blocking or an asynchronous client carries out."""

import random
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import httpx

from clickodds.errors import ClickoddsError, InvalidInput
from clickodds.schemas.jobs import Job

R = TypeVar("R")

_TRANSIENT = (429, 502, 503, 504)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_BROKEN = (httpx.NetworkError, httpx.RemoteProtocolError)
_LONGEST_PAUSE = 10.0


class ServiceError(ClickoddsError):
    """The service refused a request, in the words of `detail`. With no `status`, it gave no answer."""

    def __init__(self, message: str, status: int | None = None, detail: object = None) -> None:
        super().__init__(message)
        self.status, self.detail = status, detail


class JobFailed(ClickoddsError):
    """A job failed or was cancelled."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.error or f"Job {job.id} was {job.state}.")
        self.job = job


class Send(NamedTuple):
    arguments: dict[str, Any]  # of httpx's `build_request`
    sink: IO[bytes] | None  # where a successful reply's body goes, if not into the response


# A step is a request, which is answered with its response or its failure, or seconds to sleep.
Steps = Generator[Send | float, Any, R]


def exchange(
    method: str,
    path: str,
    retries: int,
    repeatable: bool,
    params: Mapping[str, object] | None = None,
    files: Sequence[Path] = (),
    sink: IO[bytes] | None = None,
    **arguments: Any,
) -> Steps[httpx.Response]:
    """A request that is not `repeatable` is sent again only if it never left."""
    arguments |= {"method": method, "url": path}
    if given := {name: value for name, value in (params or {}).items() if value is not None}:
        arguments["params"] = given
    for attempt in range(retries + 1):
        with ExitStack() as opened:
            if files:
                arguments["files"] = [
                    ("file", (one.name, opened.enter_context(one.open("rb")))) for one in files
                ]
            outcome: httpx.Response | httpx.HTTPError = yield Send(arguments, sink)
        pause = 0.1 * 2**attempt * random.uniform(0.5, 1.5)
        if isinstance(outcome, httpx.Response):
            if outcome.is_success:
                return outcome
            again, wanted = (
                repeatable and outcome.status_code in _TRANSIENT,
                outcome.headers.get("retry-after", ""),
            )
            pause = float(wanted) if wanted.isdigit() else pause
        else:
            again = isinstance(outcome, _NEVER_SENT) or (repeatable and isinstance(outcome, _BROKEN))
        if not again or attempt == retries:
            break
        yield min(pause, _LONGEST_PAUSE)
    if isinstance(outcome, httpx.Response):
        raise _refusal(outcome)
    url = outcome.request.url.copy_with(userinfo=b"", query=None)
    raise ServiceError(f"{method} {url} got no answer ({type(outcome).__name__}: {outcome}).") from outcome


def _refusal(response: httpx.Response) -> ServiceError:
    try:
        detail = response.json()["detail"]
        message = detail if isinstance(detail, str) else str(InvalidInput(detail))
    except (ValueError, LookupError, TypeError):  # a proxy's page, say
        detail = response.text[:500]
        message = f"{response.status_code} {response.reason_phrase}: {detail}"
    return ServiceError(message, response.status_code, detail)
