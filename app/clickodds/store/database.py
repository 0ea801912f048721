"""The tables of the registry and the job queue, in SQLite or PostgreSQL."""

from importlib import import_module
from typing import Any

import sqlalchemy as sa

from clickodds.errors import Unavailable, needs_extra
from clickodds.settings import Settings
from clickodds.store import disk

# The newest file in migrations/versions. Knowing it spares every start the import of Alembic.
REVISION = "0001"

# How long a process may be silent, and still hold a job or a lock.
LEASE_SECONDS = 10

# A server that vanishes is given up on in seconds.
_POSTGRESQL = {
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
}

metadata = sa.MetaData()
_revisions = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)

# A row outlives its model, so that a version's number is never used again.
models = sa.Table(
    "models",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("live_version", sa.Integer),
    sa.Column("last_version", sa.Integer, nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),  # raised by every change, which workers watch for
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("model", sa.String, sa.ForeignKey("models.name"), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("artifact", sa.String, nullable=False, unique=True),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("reason", sa.String, nullable=False),
    sa.Column("reason_code", sa.String, nullable=False),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("model", sa.String, sa.ForeignKey("models.name"), nullable=False, index=True),
    sa.Column("action", sa.String, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("reason", sa.String, nullable=False),
    sa.Column("standing", sa.Boolean, nullable=False),  # a promotion that a rollback can return to
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("id", sa.String, nullable=False, unique=True),
    sa.Column("model", sa.String, nullable=False),
    sa.Column("idempotency_key", sa.String),
    sa.Column("state", sa.String, nullable=False, index=True),
    sa.Column("options", sa.JSON, nullable=False),
    sa.Column("files", sa.JSON, nullable=False),
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("stage", sa.String),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("owner", sa.String),
    sa.Column("lease_ends_at", sa.Double),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("finished_at", sa.Double),
    sa.Column("version", sa.Integer),
    sa.Column("promoted", sa.Boolean),
    sa.Column("reason", sa.String),
    sa.Column("reason_code", sa.String),
    sa.Column("error", sa.String),
    sa.Column("report", sa.JSON),
    sa.Column("log", sa.JSON, nullable=False),
    sa.UniqueConstraint("idempotency_key", "model"),
)

# Counts of finished jobs, which outlast the jobs' own rows.
outcomes = sa.Table(
    "outcomes",
    metadata,
    sa.Column("model", sa.String, primary_key=True),
    sa.Column("outcome", sa.String, primary_key=True),
    sa.Column("total", sa.Integer, nullable=False),
)


# No two jobs of a model run at once, however many trainers race.
_RUNNING = jobs.c.state == "running"
sa.Index("one_running_job", jobs.c.model, unique=True, sqlite_where=_RUNNING, postgresql_where=_RUNNING)


def _engine(settings: Settings) -> sa.Engine:
    if settings.database_url is None:
        url = sa.URL.create("sqlite", database=str(disk.folder(settings.home) / "clickodds.db"))
        return sa.create_engine(url, connect_args={"timeout": 30}, max_overflow=-1, hide_parameters=True)
    url = sa.make_url(settings.database_url).set(drivername="postgresql+psycopg")
    with needs_extra("postgres"):
        engine = sa.create_engine(
            url.set(query=_POSTGRESQL | dict(url.query)),
            pool_size=2,
            max_overflow=-1,
            pool_pre_ping=True,
            hide_parameters=True,
        )
    sa.event.listen(engine, "connect", _limit_silence)
    return engine


def _limit_silence(connection: Any, _: object) -> None:
    """A machine that froze or was cut off within a transaction would keep all others waiting for its rows."""
    connection.execute(f"SET idle_in_transaction_session_timeout = '{LEASE_SECONDS}s'")
    connection.commit()


def connect(settings: Settings) -> sa.Engine:
    """Open the database, creating or upgrading it as needed.

    SQLite begins a transaction at its first write, so each of ours starts with one.
    """
    engine = _engine(settings)
    try:
        _prepare(engine, settings)
    except BaseException:
        engine.dispose()
        raise
    return engine


def _prepare(engine: sa.Engine, settings: Settings) -> None:
    with disk.locked(disk.folder(settings.home) / "migration.lock"), engine.connect() as connection:
        if settings.database_url is None:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext("clickodds"))))
        if not sa.inspect(connection).has_table(_revisions.name):
            metadata.create_all(connection)
            _revisions.create(connection)
            connection.execute(_revisions.insert().values(version_num=REVISION))
        elif connection.scalar(sa.select(_revisions)) != REVISION:
            upgrade(connection)
        connection.commit()


def upgrade(connection: sa.Connection) -> None:
    from alembic import command, config, util

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "clickodds.store:migrations")
    try:
        command.upgrade(settings, "head")
    except util.CommandError as error:
        raise Unavailable(
            f"The database was written by a later release. Upgrade clickodds. ({error})"
        ) from None


def upsert(connection: sa.Connection, table: sa.Table, first: dict[str, Any], later: dict[str, Any]) -> None:
    """Insert the `first` values or, if the row is there, set the `later` ones."""
    insert = import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table).values(first)
    connection.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=later))
