"""Which versions of which models exist, and which are live."""

import shutil
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from clickodds.errors import Conflict, NotFound, quote
from clickodds.model.version import Trained, Version
from clickodds.schemas.jobs import Verdict
from clickodds.schemas.models import ModelInfo, VersionSummary
from clickodds.store import artifact, disk
from clickodds.store.database import models, promotions, versions

_LIVE = sa.select(models.c.name, models.c.live_version).where(models.c.live_version.is_not(None))


class Registry:
    def __init__(self, engine: sa.Engine, home: Path) -> None:
        self._engine = engine
        self._artifacts = disk.folder(home, "artifacts")
        self._staging = disk.folder(home, "staging")

    def live_versions(self) -> dict[str, int]:
        with self._engine.connect() as connection:
            return {row.name: row.live_version for row in connection.execute(_LIVE)}

    def models(self) -> list[ModelInfo]:
        columns = (versions.c[name] for name in VersionSummary.model_fields)
        query = (
            sa.select(models.c.name, models.c.live_version, *columns)
            .join(versions)
            .order_by(models.c.name, versions.c.version.desc())
        )
        found: dict[str, ModelInfo] = {}
        with self._engine.connect() as connection:
            for row in connection.execute(query):
                info = found.setdefault(
                    row.name, ModelInfo(name=row.name, live_version=row.live_version, versions=[])
                )
                info.versions.append(VersionSummary.model_validate(row, from_attributes=True))
        return list(found.values())

    def model(self, name: str) -> ModelInfo:
        known = {info.name: info for info in self.models()}
        if name not in known:
            raise NotFound(f"There is no model {quote(name)}. Train one under that name first.")
        return known[name]

    def folder(self, name: str, number: int | None = None) -> Path:
        """Of that version, or of the live one."""
        wanted = versions.c.version == (models.c.live_version if number is None else number)
        with self._engine.connect() as connection:
            found = connection.scalar(
                sa.select(versions.c.artifact).join(models).where(models.c.name == name, wanted)
            )
        if found is not None:
            return self._artifacts / str(found)
        latest = self.model(name).versions[0].version
        if number is None:
            raise NotFound(
                f"Model {quote(name)} has no live version. Promote one, or ask for one by number; "
                f"the latest is {latest}."
            )
        raise NotFound(f"Model {quote(name)} has no version {number}. The latest is {latest}.")

    def live(self, name: str) -> Version | None:
        return artifact.load(self.folder(name)) if name in self.live_versions() else None

    def publish(
        self,
        name: str,
        trained: Trained,
        verdict: Verdict,
        also: Callable[[sa.Connection, int], None] = lambda *_: None,
    ) -> int:
        """Store a new version, live if the verdict says so. `also` runs in the same transaction."""
        identifier = uuid.uuid4().hex
        folder = self._staging / identifier
        folder.mkdir()
        try:
            checksums = artifact.write_arrays(trained, folder)
            with self._engine.begin() as connection:
                counted = insert(models).values(name=name, last_version=1)
                counted = counted.on_conflict_do_update(
                    index_elements=["name"], set_={"last_version": models.c.last_version + 1}
                )
                number: int = connection.execute(counted.returning(models.c.last_version)).scalar_one()
                also(connection, number)
                artifact.write_manifest(trained, folder, name, number, checksums)
                folder = folder.rename(self._artifacts / identifier)
                disk.sync(self._artifacts)
                row = verdict.model_dump(exclude={"promoted"}) | {
                    "artifact": identifier,
                    "created_at": time.time(),
                }
                connection.execute(versions.insert().values(model=name, version=number, **row))
                if verdict.promoted:
                    _promote(connection, name, number)
        except Exception:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return number

    def promote(self, name: str, number: int) -> None:
        artifact.load(self.folder(name, number))  # a damaged version must not go live
        with self._engine.begin() as connection:
            _promote(connection, name, number)

    def roll_back(self, name: str) -> None:
        """To the version that was live before. Done again, it goes further back."""
        self.model(name)
        standing = (promotions.c.model == name, promotions.c.undone_at.is_(None))
        latest = sa.select(sa.func.max(promotions.c.id)).where(*standing).scalar_subquery()
        with self._engine.begin() as connection:
            connection.execute(
                promotions.update().where(promotions.c.id == latest).values(undone_at=time.time())
            )
            number = connection.scalar(sa.select(promotions.c.version).where(promotions.c.id == latest))
            if number is None:
                raise Conflict(f"Model {quote(name)} has no earlier live version to roll back to.")
            artifact.load(self.folder(name, number))
            connection.execute(models.update().where(models.c.name == name).values(live_version=number))

    def sweep(self) -> None:
        disk.sweep(self._staging, ())


def _promote(connection: sa.Connection, name: str, number: int) -> None:
    changed = models.update().where(models.c.name == name, models.c.live_version.is_distinct_from(number))
    if connection.execute(changed.values(live_version=number)).rowcount:
        connection.execute(promotions.insert().values(model=name, version=number, promoted_at=time.time()))
