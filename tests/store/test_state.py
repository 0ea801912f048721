from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from clickodds import objects
from clickodds.errors import Conflict, NotFound, Outage, Unavailable
from clickodds.jobs import publishing
from clickodds.schemas.options import TrainOptions
from clickodds.settings import Settings
from clickodds.store import database
from clickodds.store.queue import Upload
from clickodds.store.state import State
from clickodds.store.trouble import trouble
from tests.support.data import shop
from tests.support.local import fit

MODEL = fit(shop())


@pytest.fixture(autouse=True, params=["embedded", "shared"])
def backing(request, monkeypatch):
    """Each test runs on SQLite and the state folder, and again on PostgreSQL and S3."""
    for name, value in request.getfixturevalue("shared")().items() if request.param == "shared" else ():
        monkeypatch.setenv(f"CLICKODDS_{name.upper()}", value)
    return request.param


@pytest.fixture
def state():
    with closing(State.open(Settings())) as opened:
        yield opened


def kept(name):
    """The keys of a shelf's folders."""
    if url := Settings().storage_url:
        return {entry.url.split("/")[-2] for entry in objects.under(f"{url}/{name}")}
    return {path.name for path in (Settings().home / name).iterdir()}


def submit(state, model="a", key=None):
    with state.queue.shelf.new() as folder:
        (folder / "1").write_text("x,y")
        return state.queue.submit(TrainOptions(model=model), folder, [Upload(folder / "1", "log")], key).id


def publish(state, claim):
    def succeed(connection, number, verdict):
        state.queue.succeed(connection, claim, number, verdict, MODEL.report, [])

    return state.registry.publish("a", MODEL.version, MODEL.verdict, None, also=succeed)[0]


def expire(state):
    with state.engine.begin() as connection:
        connection.execute(database.jobs.update().values(lease_ends_at=0))


def test_the_migrations_build_the_declared_tables():
    engine = sa.create_engine(
        (Settings().database_url or "sqlite://").replace("postgresql:", "postgresql+psycopg:")
    )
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
    assert (
        state.registry.models() == [] and not kept("artifacts") and not list(Settings().home.rglob("*.npy"))
    )
    assert publish(state, heir) == 1


@pytest.mark.parametrize("backing", ["shared"], indirect=True)
def test_a_trainer_frozen_within_a_transaction_holds_up_nobody(backing, monkeypatch):
    monkeypatch.setattr(database, "LEASE_SECONDS", 1)
    with closing(State.open(Settings())) as state, ThreadPoolExecutor() as pool:
        job, lost = submit(state), state.queue.claim("one")

        def freeze(connection, number, verdict):
            state.queue.succeed(connection, lost, number, verdict, MODEL.report, [])
            assert pool.submit(state.queue.claim, "two").result(30).id == job

        expire(state)
        with pytest.raises(sa.exc.DBAPIError) as thawed:
            state.registry.publish("a", MODEL.version, MODEL.verdict, None, also=freeze)
        assert isinstance(trouble(thawed.value), Outage)
        assert state.queue.get(job).state == "running" and state.registry.models() == []


def test_a_job_that_kills_its_trainer_fails_in_the_end_and_orderly_stops_do_not_count(state):
    job = submit(state)
    for crashed in (False, True, False, False, True, True):
        assert state.queue.claim("one").id == job
        state.queue.release("one", crashed)
    assert state.queue.get(job).state == "failed" and "died 3 times" in state.queue.get(job).error


def test_only_abandoned_uploads_are_swept(state):
    waiting = submit(state)
    (abandoned := state.queue.shelf.path("abandoned")).mkdir()
    with state.queue.shelf.new() as arriving:
        state.tidy()
        assert arriving.exists() and not abandoned.exists()
    assert kept("uploads") == {waiting}


def test_an_artifact_is_swept_only_if_a_dead_process_was_changing_it(state):
    store(state)
    (stored,), shelf = kept("artifacts"), state.registry.shelf
    for name in ("half-written", "from-before-a-restore"):
        shelf.path(name).mkdir()
        (shelf.path(name) / "weights.npy").write_text("0")
        shelf.secure(shelf.path(name), shelf.path(name).iterdir())
    marks = shelf.path(stored).parents[1] / "changing" / "artifacts"
    for name in ("half-written", stored):
        (marks / name).touch()
    state.tidy()
    assert kept("artifacts") == {stored, "from-before-a-restore"} and not list(marks.iterdir())


def store(state, verdict=MODEL.verdict):
    return state.registry.publish("a", MODEL.version, verdict, state.registry.live_number("a"))[0]


def numbers(state):
    return [one.version for one in state.registry.model("a").versions]


def test_retention_spares_the_live_and_the_previous_version(monkeypatch):
    monkeypatch.setenv("CLICKODDS_KEEP_VERSIONS", "1")
    with closing(State.open(Settings())) as state:
        for promoted in (True, True, True, False, False):
            store(state, MODEL.verdict.model_copy(update={"promoted": promoted}))
        state.tidy()
        assert numbers(state) == [5, 3, 2] and len(kept("artifacts")) == 3
        assert state.registry.rollback("a").live_version == 2


def test_by_default_every_version_is_kept(state):
    for _ in range(4):
        store(state)
    state.tidy()
    assert numbers(state) == [4, 3, 2, 1]


def test_a_rollback_passes_over_deleted_versions_and_the_live_one(state):
    for _ in range(3):
        store(state)
    state.registry.promote("a", 2)
    state.delete("a", 3)
    assert state.registry.model("a").previous_version == state.registry.rollback("a").live_version == 1
    with pytest.raises(Conflict, match="no earlier"):
        state.registry.rollback("a")


def test_a_pass_against_a_version_that_is_live_no_more_does_not_count(state):
    store(state), store(state)
    _, verdict = state.registry.publish("a", MODEL.version, MODEL.verdict, 1)
    assert (verdict.reason_code, state.registry.live_number("a")) == ("live_changed", 2)


def test_a_rollback_during_training_makes_it_start_from_the_new_live_version(state):
    store(state), store(state)
    bases = []

    def make(live):
        bases.append(live.number)
        if len(bases) == 1:
            state.registry.rollback("a")
        return MODEL.version, MODEL.verdict

    assert publishing.publish(state.registry, TrainOptions(model="a"), make)[1].promoted and bases == [2, 1]


def test_old_jobs_go_and_their_counts_stay(monkeypatch):
    monkeypatch.setenv("CLICKODDS_KEEP_JOBS", "2")
    with closing(State.open(Settings())) as state:
        waiting, ended = submit(state), [state.queue.cancel(submit(state)).id for _ in range(4)]
        with state.engine.begin() as connection:
            connection.execute(database.jobs.update().values(finished_at=database.jobs.c.finished_at - 100))
        state.tidy()
        assert [job.id for job in state.queue.recent(9, 0, None)] == [ended[3], ended[2], waiting]
        assert state.queue.outcomes() == {("a", "cancelled"): 4}


def test_racing_submissions_with_one_key_make_one_job(state):
    with ThreadPoolExecutor(8) as pool:
        (job,) = set(pool.map(lambda _: submit(state, key="monday"), range(8)))
    assert kept("uploads") == {job}


def test_racing_trainers_take_each_job_once_and_in_order(state):
    jobs, taken = [(submit(state, model), model) for model in "abc" * 8], []

    def work(owner):
        while state.queue.unfinished():
            if claim := state.queue.claim(owner):
                taken.append((claim.id, claim.options["model"]))
                state.queue.fail(claim, "No\0 good.", [])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "1234"))
    assert sorted(taken, key=lambda job: job[1]) == sorted(jobs, key=lambda job: job[1])
    with pytest.raises(NotFound):
        state.queue.cancel("\0")


def test_racing_starts_and_publishers_agree():
    def publish_one(i):
        with closing(
            State.open(Settings(home=Settings().home / str(i * bool(Settings().database_url))))
        ) as state:
            return state.registry.publish("a", MODEL.version, MODEL.verdict, None)

    with ThreadPoolExecutor(4) as pool:
        found = sorted((number, verdict.promoted) for number, verdict in pool.map(publish_one, range(4)))
    assert found == [(1, True), (2, False), (3, False), (4, False)]
