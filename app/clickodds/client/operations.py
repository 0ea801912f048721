"""What a client can do, written once as steps. `clients` makes methods of these."""

import json
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from urllib.parse import quote

import httpx

from clickodds import frames
from clickodds.client.exchange import JobFailed, ServiceError, Steps, exchange
from clickodds.output import writing
from clickodds.progress import progress_bar
from clickodds.schemas import scoring
from clickodds.schemas.base import DEFAULT_MODEL, Schema
from clickodds.schemas.drift import Drift
from clickodds.schemas.jobs import Job, JobList, JobSummary
from clickodds.schemas.models import History, ModelInfo, ModelList, Published
from clickodds.schemas.options import Promote
from clickodds.schemas.report import Inspection, Score

S = TypeVar("S", bound=Schema)
Rows = Any  # vectors, dicts, an array, a dict of columns, or a pandas or Polars frame
Data = Any  # a path, several paths, or a pandas or Polars frame
Context = Mapping[str, object] | None

_JSON = {"Content-Type": "application/json"}
_SLOWEST_POLL = 0.5
_LONGEST_OUTAGE = 120


@dataclass
class Session:
    model: str | None
    retries: int
    upload_timeout: float | None


def _call(session: Session, kind: type[S], method: str, path: str, repeatable: bool, **more: Any) -> Steps[S]:
    response = yield from exchange(method, path, session.retries, repeatable, **more)
    # A later service may add fields.
    return kind.model_validate_json(response.content, extra="ignore")


def _scored(
    session: Session, kind: type[S], path: str, body: bytes, model: str | None, **query: object
) -> Steps[S]:
    params = {"model": model or session.model, **query}
    return _call(session, kind, "POST", path, True, params=params, content=body, headers=_JSON)


def _of(session: Session, model: str | None) -> str:
    return f"/models/{quote(model or session.model or DEFAULT_MODEL, safe='')}"


def predict(
    session: Session,
    rows: Rows,
    *,
    context: Context = None,
    threshold: float | None = None,
    model: str | None = None,
    version: int | None = None,
) -> Steps[scoring.Predictions]:
    """The class of each row."""
    body = frames.scoring_body(rows, context=context)
    return _scored(
        session, scoring.Predictions, "/predict", body, model, version=version, threshold=threshold
    )


def predict_proba(
    session: Session,
    rows: Rows,
    *,
    context: Context = None,
    model: str | None = None,
    version: int | None = None,
) -> Steps[scoring.Probabilities]:
    """The probability of each class. A click is the second."""
    body = frames.scoring_body(rows, context=context)
    return _scored(session, scoring.Probabilities, "/predict_proba", body, model, version=version)


def explain(
    session: Session,
    rows: Rows,
    *,
    context: Context = None,
    model: str | None = None,
    version: int | None = None,
) -> Steps[scoring.Explanations]:
    """Each column's share of the logit."""
    body = frames.scoring_body(rows, context=context)
    return _scored(session, scoring.Explanations, "/explain", body, model, version=version)


def rank(
    session: Session,
    candidates: Rows,
    *,
    context: Context = None,
    top_k: int | None = None,
    bids: Sequence[float] | None = None,
    model: str | None = None,
    version: int | None = None,
) -> Steps[scoring.Ranking]:
    """Order candidates for one context, best first."""
    body = frames.scoring_body(candidates, context=context, top_k=top_k, bids=bids)
    return _scored(session, scoring.Ranking, "/rank", body, model, version=version)


@contextmanager
def _files(data: Data) -> Iterator[list[Path]]:
    if not frames.is_frame(data):
        yield (
            []
            if data is None
            else [Path(data)]
            if isinstance(data, str | PathLike)
            else list(map(Path, data))
        )
        return
    with TemporaryDirectory() as folder:
        frames.to_polars(data).write_parquet(path := Path(folder, "frame.parquet"), compression="lz4")
        yield [path]


def _send_data(
    session: Session, kind: type[S], path: str, data: Data, options: dict[str, Any], **more: Any
) -> Steps[S]:
    def text(value: object) -> object:
        return json.dumps(value) if isinstance(value, dict | list) else value

    given = json.loads(frames.as_json(options | {"model": options.get("model") or session.model}))
    form = {name: text(value) for name, value in given.items() if value is not None}
    with _files(data) as files:
        timeout = httpx.Timeout(session.upload_timeout, connect=10)
        sent = {"files": files, "data": form} if files else {"json": {name: given[name] for name in form}}
        return (yield from _call(session, kind, "POST", path, True, timeout=timeout, **sent, **more))


def train(
    session: Session,
    /,
    data: Data,
    *,
    wait: bool = True,
    progress: bool = True,
    idempotency_key: str | None = None,
    **options: Any,
) -> Steps[Job]:
    """Train on a file, several files or a frame, with any training options.

    It waits for the job, and raises JobFailed if that fails. A version that the gate holds back is no
    failure: see the job's `promoted` and `reason`.
    """
    # With a key, sending it again cannot make a second job.
    headers = {"Idempotency-Key": idempotency_key or uuid.uuid4().hex}
    accepted = yield from _send_data(session, Job, "/train", data, options, headers=headers)
    return (yield from wait_for(session, accepted.id, progress=progress)) if wait else accepted


def wait_for(
    session: Session, job_id: str, *, timeout: float | None = None, progress: bool = True
) -> Steps[Job]:
    """Wait for a job to succeed, through a restart of the service if need be."""
    started = heard = time.monotonic()
    with progress_bar(progress) as (advance, _):
        while True:
            try:
                found, heard = (yield from job(session, job_id)), time.monotonic()
            except ServiceError as error:
                if (error.status or 500) < 500 or time.monotonic() - heard > _LONGEST_OUTAGE:
                    raise
            else:
                advance(found.stage or found.state, found.progress)
                if found.state == "succeeded":
                    return found
                if found.state in ("failed", "cancelled"):
                    raise JobFailed(found)
            if timeout is not None and time.monotonic() - started > timeout:
                raise TimeoutError(f"Job {job_id} has not ended within {timeout} s. It carries on.")
            yield min(_SLOWEST_POLL, 0.02 + (time.monotonic() - started) / 20)


def inspect(session: Session, /, data: Data, **options: Any) -> Steps[Inspection]:
    """What training would infer from the data."""
    return _send_data(session, Inspection, "/train", data, options, params={"dry_run": True})


def score(session: Session, /, data: Data, **options: Any) -> Steps[Score]:
    """A stored version's metrics on labelled data."""
    return _send_data(session, Score, "/score", data, options)


def job(session: Session, job_id: str) -> Steps[Job]:
    return _call(session, Job, "GET", f"/jobs/{quote(job_id, safe='')}", True)


def jobs(session: Session, *, model: str | None = None, limit: int = 100) -> Steps[list[JobSummary]]:
    """Newest first."""
    params = {"model": model or session.model, "limit": limit}
    return (yield from _call(session, JobList, "GET", "/jobs", True, params=params)).jobs


def cancel(session: Session, job_id: str) -> Steps[Job]:
    return _call(session, Job, "DELETE", f"/jobs/{quote(job_id, safe='')}", True)


def models(session: Session) -> Steps[list[ModelInfo]]:
    return (yield from _call(session, ModelList, "GET", "/models", True)).models


def history(session: Session, *, model: str | None = None, limit: int = 100) -> Steps[History]:
    return _call(session, History, "GET", f"{_of(session, model)}/history", True, params={"limit": limit})


def drift(session: Session, *, model: str | None = None) -> Steps[Drift]:
    return _call(session, Drift, "GET", f"{_of(session, model)}/drift", True)


def promote(session: Session, version: int, *, model: str | None = None) -> Steps[ModelInfo]:
    """Make a stored version live, whatever the gate said of it."""
    return _call(
        session, ModelInfo, "POST", f"{_of(session, model)}/promote", False, json={"version": version}
    )


def rollback(session: Session, *, model: str | None = None) -> Steps[ModelInfo]:
    """Go back to the version that was live before this one."""
    return _call(session, ModelInfo, "POST", f"{_of(session, model)}/rollback", False)


def delete_version(session: Session, version: int, *, model: str | None = None) -> Steps[None]:
    yield from exchange("DELETE", f"{_of(session, model)}/versions/{version:d}", session.retries, False)


def delete_model(session: Session, model: str) -> Steps[None]:
    yield from exchange("DELETE", f"/models/{quote(model, safe='')}", session.retries, False)


def download(
    session: Session, path: str | PathLike[str], *, model: str | None = None, version: int | None = None
) -> Steps[None]:
    """Write a version, by default the live one, as a zip file."""
    if version is None:
        info = yield from _call(session, ModelInfo, "GET", _of(session, model), True)
        if (version := info.live_version) is None:
            raise ServiceError(f"Model {info.name!r} has no live version. Name a version.", 404)
    with writing(Path(path)) as out:
        yield from exchange(
            "GET", f"{_of(session, model)}/versions/{version:d}/artifact", session.retries, False, sink=out
        )


def upload(
    session: Session, artifact: Any, *, model: str | None = None, promote: Promote = "auto"
) -> Steps[Published]:
    """Store an artifact as a new version: a zip file, a folder, or what `load` or `from_sklearn` gave."""
    with TemporaryDirectory() as folder:
        if hasattr(artifact, "save"):
            artifact.save(artifact := Path(folder, "model.zip"))
        elif Path(artifact).is_dir():
            artifact = shutil.make_archive(f"{folder}/model", "zip", artifact)
        sent = {"files": [Path(artifact)], "data": {"promote": promote}, "timeout": session.upload_timeout}
        return (
            yield from _call(session, Published, "POST", f"{_of(session, model)}/versions", False, **sent)
        )
