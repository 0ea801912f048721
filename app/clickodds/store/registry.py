"""Which versions of which models exist, and which are live."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import NamedTuple

import sqlalchemy as sa

from clickodds.errors import ArtifactError, Conflict, NotFound, quote
from clickodds.model.version import Trained, Version
from clickodds.schemas.jobs import Verdict
from clickodds.schemas.models import Action, History, ModelInfo, VersionSummary
from clickodds.settings import Settings
from clickodds.store import artifact, history
from clickodds.store.database import models, upsert, versions
from clickodds.store.shelf import open_shelf

logger = logging.getLogger("clickodds")

_POINTERS = sa.select(models.c.name, models.c.live_version, models.c.revision)
_LIVE_CHANGED = Verdict(
    promoted=False,
    reason_code="live_changed",
    reason="Another version went live while this one was being checked. Promote it, or send it again.",
)


class Pointer(NamedTuple):
    live: int | None
    revision: int


class Registry:
    def __init__(self, engine: sa.Engine, settings: Settings) -> None:
        self._engine, self._settings = engine, settings
        self.shelf = open_shelf(settings, "artifacts", self._refers_to)

    def _refers_to(self, key: str) -> bool:
        with self._engine.connect() as connection:
            return bool(connection.scalar(sa.select(sa.exists().where(versions.c.artifact == key))))

    def pointers(self) -> dict[str, Pointer]:
        with self._engine.connect() as connection:
            return {name: Pointer(live, revision) for name, live, revision in connection.execute(_POINTERS)}

    def live_number(self, name: str) -> int | None:
        return self.pointers().get(name, Pointer(None, 0)).live

    def live_since(self) -> dict[str, tuple[int, float]]:
        """Each live version, and when it was stored."""
        live = sa.select(models.c.name, versions.c.version, versions.c.created_at).join(versions)
        with self._engine.connect() as connection:
            rows = connection.execute(live.where(versions.c.version == models.c.live_version))
            return {name: (number, stored) for name, number, stored in rows}

    def models(self, only: str | None = None) -> list[ModelInfo]:
        query = sa.select(versions).where(sa.true() if only is None else versions.c.model == only)
        found = []
        with self._engine.connect() as connection:
            rows = connection.execute(query.order_by(versions.c.model, versions.c.version.desc())).all()
            for name, stored in groupby(rows, lambda row: row.model):
                live, previous, *_ = [*history.stack(connection, name), None, None]
                summaries = [VersionSummary.model_validate(row, from_attributes=True) for row in stored]
                found.append(
                    ModelInfo(name=name, live_version=live, previous_version=previous, versions=summaries)
                )
        return found

    def model(self, name: str) -> ModelInfo:
        if not (found := self.models(name)):
            raise NotFound(f"There is no model {quote(name)}. Train one under that name first.")
        return found[0]

    def history(self, name: str, limit: int = 100, offset: int = 0) -> History:
        self.model(name)
        with self._engine.connect() as connection:
            return History(model=name, events=history.recent(connection, name, limit, offset))

    def _key(self, name: str, number: int) -> str:
        wanted = sa.select(versions.c.artifact).where(versions.c.model == name, versions.c.version == number)
        with self._engine.connect() as connection:
            key: str | None = connection.scalar(wanted)
        if key is None:
            latest = self.model(name).versions[0].version
            raise NotFound(f"Model {quote(name)} has no version {number}. The latest is {latest}.")
        return key

    def _load(self, key: str) -> Version:
        try:
            return artifact.load(self.shelf.get(key))
        except ArtifactError:
            if not self.shelf.forget(key):
                raise
        return artifact.load(self.shelf.get(key))

    def version(self, name: str, number: int | None = None) -> Version:
        """That version, or the one being served."""
        if number is not None:
            return self._load(self._key(name, number))
        if (live := self.live(name)) is None:
            raise NotFound(
                f"Model {quote(name)} has no live version. Promote one, or ask for one by number; "
                f"the latest is {self.model(name).versions[0].version}."
            )
        return live

    def live(self, name: str) -> Version | None:
        """The live version or, if that is damaged, the last good one that was live before it."""
        with self._engine.connect() as connection:
            numbers = history.stack(connection, name)
        damage = None
        for number in numbers:
            try:
                return self.version(name, number)
            except ArtifactError as error:
                logger.error(
                    "A version is damaged.", extra={"model": name, "version": number, "cause": str(error)}
                )
                damage = damage or error
        if damage is not None:
            raise ArtifactError(f"{damage} Promote another version, or retrain with inherit=false.")
        return None

    @contextmanager
    def _change(self, name: str) -> Iterator[sa.Connection]:
        """A transaction that holds the model's row, so that changes to one model take turns."""
        with self._engine.begin() as connection:
            first = {"name": name, "last_version": 0, "revision": 1}
            upsert(connection, models, first, {"revision": models.c.revision + 1})
            yield connection

    def publish(
        self,
        name: str,
        trained: Trained,
        verdict: Verdict,
        judged_against: int | None,
        action: Action = "trained",
        also: Callable[[sa.Connection, int, Verdict], None] = lambda *_: None,
    ) -> tuple[int, Verdict]:
        """Store a new version. `also` runs in the same transaction.

        It goes live if the verdict says so, unless the gate passed it against a version that is live no more.
        """
        with self.shelf.new() as folder:
            checksums = artifact.write_arrays(trained, folder)
            self.shelf.secure(folder, arrays := set(folder.iterdir()))
            with self._change(name) as connection:
                counted = (
                    models.update()
                    .where(models.c.name == name)
                    .values(last_version=models.c.last_version + 1)
                )
                number, live = connection.execute(
                    counted.returning(models.c.last_version, models.c.live_version)
                ).one()
                if verdict.reason_code == "passed" and live != judged_against:
                    verdict = _LIVE_CHANGED
                also(connection, number, verdict)
                artifact.write_manifest(trained, folder, name, number, checksums)
                self.shelf.secure(folder, set(folder.iterdir()) - arrays)
                row = verdict.model_dump(exclude={"promoted"}) | {
                    "artifact": folder.name,
                    "created_at": time.time(),
                }
                connection.execute(versions.insert().values(model=name, version=number, **row))
                history.record(connection, name, action, number, verdict.reason)
                if verdict.promoted:
                    _make_live(connection, name, number, "promoted", f"It went live when it was {action}.")
        return number, verdict

    def promote(self, name: str, number: int) -> ModelInfo:
        self.version(name, number)  # a damaged version must not go live
        with self._change(name) as connection:
            self._key(name, number)
            if history.stack(connection, name)[:1] != [number]:
                _make_live(connection, name, number, "promoted", "It was promoted by hand.")
        return self.model(name)

    def rollback(self, name: str) -> ModelInfo:
        """To the version that was live before. Done again, it goes further back."""
        if (previous := self.model(name).previous_version) is not None:
            self.shelf.get(self._key(name, previous))  # a download could outlast the transaction
        with self._change(name) as connection:
            if len(stack := history.stack(connection, name)) < 2:
                raise Conflict(f"Model {quote(name)} has no earlier live version to roll back to.")
            self.version(name, stack[1])
            history.unwind(connection, name, stack[1])
            _make_live(
                connection,
                name,
                stack[1],
                "rolled_back",
                f"It is live again, in place of version {stack[0]}.",
            )
        return self.model(name)

    def delete(self, name: str, number: int | None = None) -> None:
        """One version, or with no `number` the whole model."""
        if number is not None:
            if not self._delete(name, number, "It was deleted by hand.", spared=1):
                raise Conflict(
                    f"Version {number} of {quote(name)} is live. Promote another, or roll back, first."
                )
            return
        stored = self.model(name).versions
        if name in self._settings.required_models:
            raise Conflict(f"Model {quote(name)} is in CLICKODDS_REQUIRED_MODELS, so it cannot be deleted.")
        with self._change(name) as connection:
            for live in history.stack(connection, name):
                history.forget(connection, name, live)
            connection.execute(models.update().where(models.c.name == name).values(live_version=None))
        for summary in stored:
            self._delete(name, summary.version, "Its model was deleted.", spared=1)

    def _delete(self, name: str, number: int, reason: str, spared: int) -> bool:
        """Unless it is among the first `spared` of the stack."""
        key = self._key(name, number)
        with self.shelf.changing(key), self._change(name) as connection:
            if number in history.stack(connection, name)[:spared]:
                return False
            if connection.execute(versions.delete().where(versions.c.artifact == key)).rowcount:
                history.forget(connection, name, number)
                history.record(connection, name, "deleted", number, reason)
        return True

    def prune(self) -> None:
        """Apply CLICKODDS_KEEP_VERSIONS."""
        if (keep := self._settings.keep_versions) is None:
            return
        for info in self.models():
            for old in info.versions[keep:]:
                if old.version not in (info.live_version, info.previous_version):
                    with suppress(NotFound):
                        self._delete(
                            info.name, old.version, f"Only the newest {keep} versions are kept.", spared=2
                        )


def _make_live(connection: sa.Connection, name: str, number: int, action: Action, reason: str) -> None:
    connection.execute(models.update().where(models.c.name == name).values(live_version=number))
    history.record(connection, name, action, number, reason)
