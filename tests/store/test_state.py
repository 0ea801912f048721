import os
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from clickodds.errors import Conflict, Unavailable
from clickodds.schemas.options import TrainOptions
from clickodds.settings import Settings
from clickodds.store import database
from clickodds.store.state import State
from tests.support.data import shop
from tests.support.local import fit

MODEL = fit(shop())


@pytest.fixture
def state():
    with closing(State.open(Settings())) as opened:
        yield opened


def submit(state, model="a"):
    with state.queue.reception() as folder:
        return state.queue.submit(TrainOptions(model=model), folder, []).id


def publish(state, claim):
    def succeed(connection, number):
        state.queue.succeed(connection, claim, number, MODEL.verdict, MODEL.report, [])

    return state.registry.publish("a", MODEL.version, MODEL.verdict, succeed)


def expire(state):
    with state.engine.begin() as connection:
        connection.execute(database.jobs.update().values(lease_ends_at=0))


def test_the_migrations_build_the_declared_tables():
    engine = sa.create_engine("sqlite://")
    with engine.connect() as connection:
        database.upgrade(connection)
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == database.REVISION
        assert compare_metadata(context, database.metadata) == []
    engine.dispose()


def test_a_database_from_a_later_release_is_refused(state):
    with state.engine.begin() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Unavailable, match="later release"):
        State.open(Settings())


def test_a_models_jobs_run_one_at_a_time_in_order(state):
    first, second, other = submit(state), submit(state), submit(state, "b")
    claim = state.queue.claim("one")
    assert (claim.id, state.queue.claim("two").id, state.queue.claim("three")) == (first, other, None)
    assert publish(state, claim) == 1
    assert state.queue.claim("one").id == second


def test_a_trainer_that_lost_its_lease_cannot_publish(state):
    submit(state)
    lost = state.queue.claim("one")
    expire(state)
    heir = state.queue.claim("two")
    assert not state.queue.renew(lost, "fitting", 0.5, [])
    with pytest.raises(Conflict):
        publish(state, lost)
    assert state.registry.models() == [] and not list(Settings().home.rglob("*.npy"))
    assert publish(state, heir) == 1


def test_a_job_that_kills_its_trainer_fails_in_the_end_and_orderly_stops_do_not_count(state):
    job = submit(state)
    for crashed in (False, True, False, False, True, True):
        assert state.queue.claim("one").id == job
        state.queue.release("one", crashed)
    assert state.queue.get(job).state == "failed" and "died 3 times" in state.queue.get(job).error


def test_only_abandoned_uploads_are_swept(state):
    uploads, waiting = Settings().home / "uploads", submit(state)
    for name in ("abandoned", "arriving"):
        (uploads / name).mkdir()
    for name in ("abandoned", waiting):
        os.utime(uploads / name, (0, 0))
    state.queue.sweep()
    assert {path.name for path in uploads.iterdir()} == {"arriving", waiting}
