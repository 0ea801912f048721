"""Training jobs as durable rows. A trainer holds one by a lease, which it renews while it lives."""

import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from clickodds.errors import Busy, Conflict, NotFound, quote
from clickodds.schemas.jobs import Job, JobSummary, Verdict
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.report import Report
from clickodds.settings import Settings
from clickodds.store import disk
from clickodds.store.database import jobs

_LEASE_SECONDS = 10
_MOST_ATTEMPTS = 3
_UNFINISHED = jobs.c.state.in_(("queued", "running"))
_ANY_UNFINISHED = sa.select(jobs.c.id).where(_UNFINISHED).limit(1)


class Upload(NamedTuple):
    path: Path
    name: str  # as the user called it; never part of a path


@dataclass(frozen=True)
class Claim:
    id: str
    owner: str
    options: dict[str, Any]
    folder: Path
    files: list[Upload]


class Queue:
    def __init__(self, engine: sa.Engine, settings: Settings) -> None:
        self._engine, self._settings = engine, settings
        self._uploads = disk.folder(settings.home, "uploads")

    @contextmanager
    def reception(self) -> Iterator[Path]:
        """A folder to receive uploads in. It is removed afterwards, unless `submit` took it."""
        folder = self._uploads / f"receiving-{uuid.uuid4().hex}"
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def check_room(self) -> None:
        with self._engine.connect() as connection:
            self._check_room(connection, 1)

    def _check_room(self, connection: sa.Connection, wanted: int) -> None:
        queued = connection.execute(sa.select(sa.func.count()).where(jobs.c.state == "queued")).scalar_one()
        if queued + wanted > self._settings.max_queued_jobs:
            raise Busy(
                f"The queue holds its limit of {self._settings.limit('max_queued_jobs')} jobs. Wait, "
                "or cancel some."
            )

    def submit(self, options: TrainOptions, folder: Path, files: Sequence[Upload]) -> Job:
        """Once this returns, the job and its files survive a crash."""
        identifier = uuid.uuid4().hex
        disk.sync(*(file.path for file in files), folder)
        row = {
            "id": identifier,
            "model": options.model,
            "options": options.given,
            "files": [(file.path.name, file.name) for file in files],
        }
        with self._engine.begin() as connection:
            connection.execute(
                jobs.insert().values(
                    **row, state="queued", progress=0, attempts=0, created_at=time.time(), log=[]
                )
            )
            self._check_room(connection, 0)
            folder.rename(self._uploads / identifier)
            disk.sync(self._uploads)
            return _job(connection, identifier)

    def get(self, identifier: str) -> Job:
        with self._engine.connect() as connection:
            return _job(connection, identifier)

    def recent(self, limit: int, offset: int, model: str | None) -> list[JobSummary]:
        query = sa.select(*(jobs.c[name] for name in JobSummary.model_fields)).order_by(
            jobs.c.position.desc()
        )
        with self._engine.connect() as connection:
            rows = connection.execute(
                (query.where(jobs.c.model == model) if model else query).limit(limit).offset(offset)
            )
            return [JobSummary.model_validate(row, from_attributes=True) for row in rows]

    def cancel(self, identifier: str) -> Job:
        self._end(sa.and_(jobs.c.id == identifier, _UNFINISHED), state="cancelled")
        job = self.get(identifier)
        if job.state != "cancelled":
            raise Conflict(f"Job {identifier} has already {job.state}, so it cannot be cancelled.")
        return job

    def claim(self, owner: str) -> Claim | None:
        """The oldest queued job whose model has none running, so that a model's jobs finish in order."""
        with self._engine.connect() as connection:
            if connection.scalar(_ANY_UNFINISHED) is None:
                return None
        self._reclaim(jobs.c.lease_ends_at < time.time())
        other = jobs.alias()
        running = sa.select(other.c.model).where(other.c.state == "running")
        oldest = sa.select(sa.func.min(other.c.position)).where(
            other.c.state == "queued", other.c.model.not_in(running)
        )
        taken = jobs.update().where(jobs.c.position == oldest.scalar_subquery(), jobs.c.state == "queued")
        taken = taken.values(
            state="running",
            owner=owner,
            attempts=jobs.c.attempts + 1,
            lease_ends_at=time.time() + _LEASE_SECONDS,
        )
        with self._engine.begin() as connection:
            row = connection.execute(taken.returning(jobs.c.id, jobs.c.options, jobs.c.files)).first()
        if row is None:
            return None
        folder = self._uploads / row.id
        return Claim(
            row.id, owner, row.options, folder, [Upload(folder / stored, name) for stored, name in row.files]
        )

    def renew(self, claim: Claim, stage: str, progress: float, log: list[str]) -> bool:
        """False if the job was cancelled, or is another trainer's by now."""
        values = {
            "stage": stage,
            "progress": progress,
            "log": log,
            "lease_ends_at": time.time() + _LEASE_SECONDS,
        }
        with self._engine.begin() as connection:
            return bool(connection.execute(jobs.update().where(_held(claim)).values(values)).rowcount)

    def succeed(
        self,
        connection: sa.Connection,
        claim: Claim,
        version: int,
        verdict: Verdict,
        report: Report,
        log: list[str],
    ) -> None:
        """In the transaction that stores the version, which this undoes if the job is no longer held."""
        values = {
            "version": version,
            "report": report.model_dump(mode="json"),
            "log": log,
            **verdict.model_dump(),
        }
        done = (
            jobs.update()
            .where(_held(claim))
            .values(**values, state="succeeded", progress=1, stage=None, finished_at=time.time())
        )
        if not connection.execute(done).rowcount:
            raise Conflict("The job was cancelled, or its lease ran out.")

    def fail(self, claim: Claim, error: str, log: list[str]) -> None:
        self._end(_held(claim), state="failed", error=error, log=log)

    def release(self, owner: str, crashed: bool) -> None:
        """Put back the job of a trainer that has stopped. An orderly stop does not count against it."""
        if not crashed:
            with self._engine.begin() as connection:
                connection.execute(
                    jobs.update()
                    .where(jobs.c.owner == owner, jobs.c.state == "running")
                    .values(attempts=jobs.c.attempts - 1)
                )
        self._reclaim(jobs.c.owner == owner)

    def _reclaim(self, lost: sa.ColumnElement[bool]) -> None:
        lost = sa.and_(lost, jobs.c.state == "running")
        error = (
            f"The trainer died {_MOST_ATTEMPTS} times on this job, "
            "most likely for want of memory. Send less data, or give it more memory."
        )
        self._end(sa.and_(lost, jobs.c.attempts >= _MOST_ATTEMPTS), state="failed", error=error)
        with self._engine.begin() as connection:
            connection.execute(
                jobs.update().where(lost).values(state="queued", owner=None, progress=0, stage=None)
            )

    def _end(self, which: sa.ColumnElement[bool], **values: object) -> None:
        with self._engine.begin() as connection:
            ended = connection.scalars(
                jobs.update()
                .where(which)
                .values(**values, stage=None, finished_at=time.time())
                .returning(jobs.c.id)
            ).all()
        for identifier in ended:
            self.discard_files(identifier)

    def discard_files(self, identifier: str) -> None:
        shutil.rmtree(self._uploads / identifier, ignore_errors=True)

    def sweep(self) -> None:
        with self._engine.connect() as connection:
            disk.sweep(self._uploads, set(connection.scalars(sa.select(jobs.c.id).where(_UNFINISHED))))


def _held(claim: Claim) -> sa.ColumnElement[bool]:
    return sa.and_(jobs.c.id == claim.id, jobs.c.owner == claim.owner, jobs.c.state == "running")


def _job(connection: sa.Connection, identifier: str) -> Job:
    row = connection.execute(
        sa.select(*(jobs.c[name] for name in Job.model_fields)).where(jobs.c.id == identifier)
    ).first()
    if row is None:
        raise NotFound(f"There is no job {quote(identifier)}. GET /jobs lists them.")
    return Job.model_validate(row, from_attributes=True)
