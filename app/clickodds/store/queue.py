"""Training jobs as durable rows. A trainer holds one by a lease, which it renews while it lives."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from clickodds.errors import Busy, Conflict, NotFound, quote
from clickodds.schemas.jobs import Job, JobSummary, Outcome, Verdict
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.report import Report
from clickodds.settings import Settings
from clickodds.store.database import LEASE_SECONDS, jobs, outcomes, upsert
from clickodds.store.shelf import open_shelf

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
    files: list[tuple[str, str]]  # each one's name in the job's folder, and the user's name for it


class Queue:
    def __init__(self, engine: sa.Engine, settings: Settings) -> None:
        self._engine, self._settings = engine, settings
        self.shelf = open_shelf(settings, "uploads", self._is_unfinished)

    def _is_unfinished(self, identifier: str) -> bool:
        with self._engine.connect() as connection:
            return connection.scalar(_ANY_UNFINISHED.where(jobs.c.id == identifier)) is not None

    def check_room(self, idempotency_key: str | None) -> None:
        """Before an upload is received. A repeat needs no room."""
        with self._engine.connect() as connection:
            repeat = sa.select(sa.exists().where(jobs.c.idempotency_key == idempotency_key))
            if idempotency_key is None or not connection.scalar(repeat):
                self._check_room(connection, 1)

    def _check_room(self, connection: sa.Connection, wanted: int) -> None:
        queued = connection.execute(sa.select(sa.func.count()).where(jobs.c.state == "queued")).scalar_one()
        if queued + wanted > self._settings.max_queued_jobs:
            raise Busy(
                f"The queue holds its limit of {self._settings.limit('max_queued_jobs')} jobs. Wait, "
                "or cancel some."
            )

    def repeated(self, model: str, idempotency_key: str | None) -> Job | None:
        same = sa.select(jobs.c.id).where(jobs.c.model == model, jobs.c.idempotency_key == idempotency_key)
        with self._engine.connect() as connection:
            identifier = idempotency_key and connection.scalar(same)
            return _job(connection, identifier) if identifier else None

    def forget_keys(self, model: str) -> None:
        """Of a deleted model, so that sending a job again trains it again."""
        with self._engine.begin() as connection:
            connection.execute(jobs.update().where(jobs.c.model == model).values(idempotency_key=None))

    def submit(
        self, options: TrainOptions, folder: Path, files: Sequence[Upload], idempotency_key: str | None = None
    ) -> Job:
        """`folder` is a new one of the shelf. Once this returns, the job and its files survive a crash."""
        self.shelf.secure(folder, [file.path for file in files])
        row = {
            "id": folder.name,
            "model": options.model,
            "idempotency_key": idempotency_key,
            "options": options.given,
            "files": [(file.path.name, file.name) for file in files],
        }
        try:
            with self._engine.begin() as connection:
                connection.execute(
                    jobs.insert().values(
                        **row, state="queued", progress=0, attempts=0, created_at=time.time(), log=[]
                    )
                )
                self._check_room(connection, 0)
                return _job(connection, folder.name)
        except IntegrityError:
            if first := self.repeated(options.model, idempotency_key):
                return first
            raise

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
        self.get(identifier)
        self._end(sa.and_(jobs.c.id == identifier, _UNFINISHED), "cancelled")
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
            lease_ends_at=time.time() + LEASE_SECONDS,
        )
        with suppress(IntegrityError), self._engine.begin() as connection:
            row = connection.execute(taken.returning(jobs.c.id, jobs.c.options, jobs.c.files)).first()
            return None if row is None else Claim(row.id, owner, row.options, row.files)
        return None

    def renew(self, claim: Claim, stage: str, progress: float, log: list[str]) -> bool:
        """False if the job was cancelled, or is another trainer's by now."""
        values = {
            "stage": stage,
            "progress": progress,
            "log": log,
            "lease_ends_at": time.time() + LEASE_SECONDS,
        }
        with self._engine.begin() as connection:
            return bool(connection.execute(jobs.update().where(_held(claim)).values(values)).rowcount)

    def succeed(
        self,
        connection: sa.Connection,
        claim: Claim,
        version: int,
        verdict: Verdict,
        report: Report | None,
        log: list[str],
    ) -> None:
        """In the transaction that stores the version, which this undoes if the job is no longer held."""
        values = {"version": version, "report": report and report.model_dump(mode="json"), "log": log}
        outcome: Outcome = (
            "promoted" if verdict.promoted else "held_back" if verdict.held_back else "not_promoted"
        )
        if not _end(connection, _held(claim), outcome, **values, **verdict.model_dump(), progress=1):
            raise Conflict("The job was cancelled, or its lease ran out.")

    def fail(self, claim: Claim, error: str, log: list[str]) -> None:
        self._end(_held(claim), "failed", error=error.replace("\0", ""), log=log)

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
        self._end(sa.and_(lost, jobs.c.attempts >= _MOST_ATTEMPTS), "failed", error=error)
        with self._engine.begin() as connection:
            connection.execute(
                jobs.update().where(lost).values(state="queued", owner=None, progress=0, stage=None)
            )

    def _end(self, which: sa.ColumnElement[bool], outcome: Outcome, **values: object) -> None:
        with self._engine.begin() as connection:
            ended = _end(connection, which, outcome, **values)
        for identifier in ended:
            self.shelf.settle(identifier)

    def unfinished(self) -> dict[tuple[str, str], int]:
        """How many jobs each model has in each state."""
        counts = sa.select(jobs.c.model, jobs.c.state, sa.func.count()).where(_UNFINISHED)
        with self._engine.connect() as connection:
            return {
                (model, state): n
                for model, state, n in connection.execute(counts.group_by(jobs.c.model, jobs.c.state))
            }

    def outcomes(self) -> dict[tuple[str, str], int]:
        with self._engine.connect() as connection:
            return {
                (model, outcome): total for model, outcome, total in connection.execute(sa.select(outcomes))
            }

    def prune(self) -> None:
        """Apply CLICKODDS_KEEP_JOBS."""
        newest = sa.select(jobs.c.position).where(~_UNFINISHED).order_by(jobs.c.position.desc())
        with self._engine.connect() as connection:
            last = connection.scalar(newest.offset(self._settings.keep_jobs).limit(1))
        if last is not None:
            # Whoever waits for a job gets a minute to see how it ended.
            ended = jobs.c.finished_at < time.time() - 60
            with self._engine.begin() as connection:
                connection.execute(jobs.delete().where(jobs.c.position <= last, ended))


def _end(
    connection: sa.Connection, which: sa.ColumnElement[bool], outcome: Outcome, **values: object
) -> list[str]:
    state = outcome if outcome in ("failed", "cancelled") else "succeeded"
    ending = jobs.update().where(which).values(**values, state=state, stage=None, finished_at=time.time())
    ended = connection.execute(ending.returning(jobs.c.id, jobs.c.model)).all()
    for row in ended:
        upsert(
            connection,
            outcomes,
            {"model": row.model, "outcome": outcome, "total": 1},
            {"total": outcomes.c.total + 1},
        )
    return [row.id for row in ended]


def _held(claim: Claim) -> sa.ColumnElement[bool]:
    return sa.and_(jobs.c.id == claim.id, jobs.c.owner == claim.owner, jobs.c.state == "running")


def _job(connection: sa.Connection, identifier: str) -> Job:
    same = jobs.c.id == identifier.replace("\0", "?")  # PostgreSQL takes no NUL
    row = connection.execute(sa.select(*(jobs.c[name] for name in Job.model_fields)).where(same)).first()
    if row is None:
        raise NotFound(f"There is no job {quote(identifier)}. GET /jobs lists them.")
    return Job.model_validate(row, from_attributes=True)
