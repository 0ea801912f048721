"""Two replicas and two trainers, on PostgreSQL and S3."""

import json
import time
from contextlib import ExitStack
from datetime import datetime
from types import SimpleNamespace

import psutil
import pytest

from clickodds import objects
from tests.support.data import as_csv, shop
from tests.support.drills import under_load
from tests.support.server import Server, wait_for
from tests.support.worker import worker

BODY = {"instances": [[2.5, 30, "ios"]]}
SLOW = {"solver": "gd", "max_iter": 300_000, "tol": 0, "C": 1, "preprocess": "standardize", "test_size": 0}


@pytest.fixture(scope="module")
def fleet(shared, s3, tmp_path_factory):
    data = s3.new_folder()
    settings = shared() | {"token": "secret", "source_prefixes": data}
    with ExitStack() as stack:
        yield SimpleNamespace(
            trainers=[
                stack.enter_context(worker(tmp_path_factory.mktemp("trainer"), **settings)) for _ in range(2)
            ],
            replicas=[
                stack.enter_context(Server(tmp_path_factory.mktemp("replica"), "--no-trainer", **settings))
                for _ in range(2)
            ],
            data=data,
            settings=settings,
        )


def starts(trainer, job):
    lines = map(json.loads, trainer.log.read_text().splitlines())
    return sum(line["message"] == "A job started." and line["job"] == job for line in lines)


def version_on(replica, name):
    return (
        replica.anonymous.get(f"/v1/models/{name}").json().get("model_version_status", [{}])[0].get("version")
    )


def test_a_job_is_trained_once_and_is_live_on_both_replicas(fleet):
    first, second = fleet.replicas
    for version in (1, 2):
        model = first.train(shop(seed=version), model="ads")
        # Metrics show what a replica serves without making it look.
        wait_for(lambda version=version: second.metrics().get(("live_version", "ads")) == version)
        assert time.time() - datetime.fromisoformat(model.job["finished_at"]).timestamp() < 2
        assert sum(starts(trainer, model.job["id"]) for trainer in fleet.trainers) == 1
    assert second.anonymous.post("/predict_proba?model=ads", json=BODY).json() == model.ask(
        "/predict_proba", BODY
    )
    assert not first.trainers() and not list(first.home.rglob("*.db"))
    assert second.admin.get("/models/ads/versions/1/plots/roc").is_success
    assert second.admin.post("/models/copy/versions", content=model.get("/artifact").content).json()[
        "promoted"
    ]

    for name in ("ads", "copy"):
        assert second.admin.delete(f"/models/{name}").status_code == 204
    assert not objects.under(fleet.settings["storage_url"])
    wait_for(
        lambda: (
            not [
                path
                for one in fleet.replicas
                for path in one.home.glob("cache/*/*/*")
                if "changing" not in path.parts
            ]
        )
    )


def test_a_damaged_copy_is_fetched_again(fleet):
    first, _ = fleet.replicas
    model = first.train(shop())
    first.train(shop(seed=1), model=model.name)
    for copy in first.home.rglob("weights.npy"):
        copy.write_bytes(b"")
    assert first.admin.post(f"/models/{model.name}/rollback").json()["live_version"] == 1
    assert model.ask("/predict", BODY)["version"] == 1


def test_data_is_read_where_it_lies_in_the_bucket(fleet, tmp_path):
    (tmp_path / "log").write_bytes(as_csv(shop()))
    for name in ("day=1/a.csv", "day=1/_SUCCESS", "day=2/a.csv", "day=2/b.tsv", "day=21/a.csv"):
        objects.upload(tmp_path / "log", f"{fleet.data}/{name}")

    def send(source, query=""):
        return fleet.replicas[0].admin.post(f"/train{query}", json={"source": [source], "model": "in-place"})

    for pattern, files in (("", 4), ("/day=2", 2), ("/day=2/a.csv", 1), ("/*/a.csv", 3), ("/**/*.tsv", 1)):
        assert len(send(fleet.data + pattern, "?dry_run=true").json()["files"]) == files
    assert fleet.replicas[0].finish(send(f"{fleet.data}/day=1/"))["report"]["rows"] == 600
    assert "matches no file" in fleet.replicas[0].finish(send(f"{fleet.data}/*.csv"))["error"]
    for outside in (fleet.settings["storage_url"], f"{fleet.data}x", f"{fleet.data}/../x", f"{fleet.data}*"):
        assert send(outside).status_code == 422


@pytest.mark.parametrize("system", ["postgresql", "s3"])
def test_replicas_score_through_an_outage_and_jobs_wait_for_its_end(fleet, request, system):
    system, (first, second) = request.getfixturevalue(system), fleet.replicas
    name = first.train(shop()).name
    wait_for(lambda: version_on(second, name))
    accepted = first.upload("/train", shop(seed=1), model=name, promote="always", **SLOW)
    wait_for(lambda: first.admin.get(accepted.headers["location"]).json()["stage"] == "fitting")

    def interruptions():
        return sum(trainer.log.read_text().count("was interrupted") for trainer in fleet.trainers)

    earlier = interruptions()
    with under_load(fleet.replicas, f"/predict_proba?model={name}", BODY, clients=2, pause=0.05) as replies:
        system.stop()
        try:
            refused = second.upload("/train", shop())
            assert refused.status_code == 503 and "cannot be reached" in refused.text
            assert (
                second.anonymous.post(f"/predict?model={name}", json={"instances": [[]]}).status_code == 422
            )
            assert all(
                second.anonymous.get(path).is_success
                for path in ("/readyz", "/metrics", f"/v2/models/{name}/ready")
            )
            wait_for(lambda: interruptions() > earlier)
        finally:
            system.start()
        assert first.finish(accepted)["version"] == 2
        wait_for(lambda: {reply["version"] for _, reply in replies[-10:]} == {2})
    assert not [one for one in (*fleet.replicas, *fleet.trainers) if "Traceback" in one.log.read_text()]


def test_a_stalled_trainers_job_goes_to_the_other_and_it_cannot_publish(fleet):
    replica, _ = fleet.replicas
    accepted = replica.upload("/train", shop(), model="stalled", **SLOW)
    job = accepted.json()["id"]
    (stalled,) = wait_for(lambda: [one for one in fleet.trainers if job in one.log.read_text()])
    (process,) = psutil.Process(stalled.pid).children()
    process.suspend()
    try:
        assert replica.finish(accepted)["version"] == 1
    finally:
        process.resume()
    wait_for(lambda: not process.is_running() or "A job failed" in stalled.log.read_text())
    assert len(replica.admin.get("/models/stalled").json()["versions"]) == 1


def test_a_killed_trainers_job_goes_to_the_other(fleet):
    replica, _ = fleet.replicas
    accepted = replica.upload("/train", shop(), model="killed", **SLOW)
    job = accepted.json()["id"]
    (victim,) = wait_for(lambda: [one for one in fleet.trainers if job in one.log.read_text()])
    victim.kill()
    assert replica.finish(accepted)["version"] == 1
    assert all(job in trainer.log.read_text() for trainer in fleet.trainers)
