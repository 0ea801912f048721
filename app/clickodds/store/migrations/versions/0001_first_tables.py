"""The registry and the job queue."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "models",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("live_version", sa.Integer),
        sa.Column("last_version", sa.Integer, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
    )
    op.create_table(
        "versions",
        sa.Column("model", sa.String, sa.ForeignKey("models.name"), primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("artifact", sa.String, nullable=False, unique=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("reason_code", sa.String, nullable=False),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("model", sa.String, sa.ForeignKey("models.name"), nullable=False, index=True),
        sa.Column("action", sa.String, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("standing", sa.Boolean, nullable=False),
    )
    op.create_table(
        "jobs",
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
    op.create_table(
        "outcomes",
        sa.Column("model", sa.String, primary_key=True),
        sa.Column("outcome", sa.String, primary_key=True),
        sa.Column("total", sa.Integer, nullable=False),
    )
    running = sa.text("state = 'running'")
    op.create_index(
        "one_running_job", "jobs", ["model"], unique=True, sqlite_where=running, postgresql_where=running
    )
