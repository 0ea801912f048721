"""Crashes, a full disk, too little memory and damage. The last good model must keep serving."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support import drills
from tests.support.cli import clickodds
from tests.support.data import ROOT, as_csv, shop
from tests.support.logs import day
from tests.support.server import BIN, Server, environment, free_port, wait_for

BODY = {"instances": [[2.5, 30, "ios"]]}
ENDLESS = {"solver": "gd", "max_iter": 10**9, "tol": 0, "C": 1}


def served(server):
    return server.anonymous.post("/predict_proba", json=BODY).raise_for_status().json()


def test_promotions_and_rollbacks_under_load(tmp_path):
    with Server(tmp_path, "--workers", "2") as server:
        server.workers(2)
        for seed in (0, 1):
            server.train(shop(seed=seed), model="shop")
        replies, stale = drills.swap_versions(server, "shop", BODY, swaps=4, pause=1.2)
        assert replies > 100 and stale < 1


def test_kills_lose_no_job_and_leave_nothing(tmp_path):
    log = as_csv(day(0, 60_000))
    with Server(tmp_path, "--workers", "2") as server:
        server.workers(2)
        accepted = server.upload("/train", log)
        drills.kill_at(server, accepted, "writing", "trainer")
        assert server.finish(accepted)["version"] == 1
        accepted = server.upload("/train", log)
        drills.kill_at(server, accepted, "tuning", "server")
    with Server(tmp_path) as server:
        assert server.finish(accepted)["version"] == 2
        wait_for(lambda: not drills.leftovers(server))


def test_a_job_that_kills_every_trainer_fails_and_the_next_one_runs(tmp_path):
    with Server(tmp_path) as server:
        accepted = server.upload("/train", shop(), **ENDLESS)
        for _ in range(3):
            drills.kill_at(server, accepted, "fitting", "trainer")
            wait_for(lambda: server.admin.get(accepted.headers["location"]).json()["stage"] != "fitting")
        assert "died 3 times" in server.finish(accepted)["error"]
        server.train(shop())


def test_a_trainer_out_of_memory(tmp_path):
    with Server(tmp_path, max_trainer_memory="1500MB") as server:
        server.train(shop(), model="default")
        before = served(server)
        # 100 classes of 3M levels need more than that for their weights alone.
        greedy = b"id,y\n" + b"".join(b"x%d,c%d\n" % (i, i % 100) for i in range(3_000_000))
        job = server.job(greedy, categorical="id", C=1, test_size=0)
        assert job["state"] == "failed" and "memory" in job["error"]
        assert served(server) == before and server.train(shop(seed=1), model="default")


def test_a_full_disk(tmp_path):
    """On a file system of 6 MB, which only the service's own mount namespace sees."""
    (tmp_path / "home").mkdir()
    mounted = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-ec",
        'mount -t tmpfs -o size=6m x "$0"; exec "$@"',
        tmp_path / "home",
    ]
    if subprocess.run(["sh", "-c", '"$@"', "-", *mounted, "true"], capture_output=True).returncode:
        pytest.skip("This system does not let a test mount a small file system.")
    with Server(tmp_path, command=(*mounted, BIN / "clickodds", "serve"), token="secret") as server:
        home = Path(f"/proc/{server.process.pid}/root{server.home}")
        server.train(shop(), model="default")
        before = served(server)
        refused = server.upload("/train", b"x,y\n" + b"1,0\n" * 2_000_000)
        assert refused.status_code == 507 and "is full" in refused.json()["detail"]
        # This upload fits, and its model does not.
        job = server.job(
            {"id": [f"x{i}" for i in range(150_000)], "y": [0, 1] * 75_000}, categorical="id", C=1
        )
        assert job["state"] == "failed" and "is full" in job["error"]
        assert subprocess.run(f"cat /dev/zero > {home}/filler", shell=True, capture_output=True).returncode
        assert server.upload("/train", shop()).status_code == 507
        assert served(server) == before and server.anonymous.get("/metrics").is_success
        (home / "filler").unlink()
        assert server.train(shop(seed=1), model="default").job["version"] == 2
        wait_for(lambda: len([*home.glob("artifacts/*"), *home.glob("uploads/*")]) == 2)
    assert "Traceback" not in server.log.read_text()


def test_a_damaged_version_gives_way_to_the_last_good_one(tmp_path):
    with Server(tmp_path) as server:
        server.train(shop(), model="default")
        good = served(server)
        folder = Path(server.train(shop(seed=1), model="default").get().json()["artifact"])
        (folder / "weights.npy").write_bytes(b"")
        assert served(server)["version"] == 2  # what is loaded is unharmed
        assert "weights.npy" in server.admin.get("/models/default/versions/2/artifact").json()["detail"]
    with Server(tmp_path) as server:
        assert served(server) == good and server.anonymous.get("/readyz").is_success
        assert server.metrics()["live_version_unserved", "default"] == 1
        refused = server.admin.post("/models/default/promote", json={"version": 2})
        assert refused.status_code == 409 and "weights.npy does not match" in refused.text
        assert server.anonymous.post("/predict?version=2", json=BODY).status_code == 503
        assert server.train(shop(seed=2), model="default").job["version"] == served(server)["version"] == 3


def test_a_stop_finishes_requests_and_keeps_the_job(tmp_path):
    with Server(tmp_path) as server, socket.create_connection(("127.0.0.1", server.port)) as connection:
        job = server.upload("/train", shop(), **ENDLESS).headers["location"]
        body = b'{"instances": []}'
        connection.sendall(b"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n{" % len(body))
        wait_for(lambda: server.admin.get(job).json()["stage"] == "fitting")
        children = psutil.Process(server.process.pid).children(recursive=True)
        os.kill(server.process.pid, signal.SIGTERM)
        wait_for(lambda: "Shutting down" in server.log.read_text())
        connection.sendall(body[1:])
        assert connection.recv(12) == b"HTTP/1.1 200"
    assert not any(child.is_running() for child in children)
    with Server(tmp_path) as server:
        wait_for(lambda: server.admin.get(job).json()["stage"] == "fitting")


def test_the_log_is_json_and_holds_no_value_or_token(tmp_path):
    with Server(tmp_path, access_log=True, scoring_token="scoring-secret") as server:
        model = server.train(shop() | {"device": ["secret-a", "secret-b"] * 300})
        assert "secret-c" in server.job(shop() | {"price": ["secret-c"] * 600}, model=model.name)["error"]
        for row in ([1, 2, "secret-d"], ["secret-e", 2, 3], {"secret-f": 1}):
            model.post("/predict", [row])
        server.anonymous.post("/predict?token=secret-g", headers={"Authorization": "Bearer secret-h"})
        server.anonymous.get("/secret-i")
    text = server.log.read_text()
    lines = list(map(json.loads, text.splitlines()))
    assert "secret" not in text and server.token not in text
    assert [line["status"] for line in lines if line.get("route") == "/predict"] == [200, 422, 422, 401]
    assert [line["message"] for line in lines if "job" in line][1::2] == ["A job succeeded.", "A job failed."]


def test_a_bug_is_logged_without_its_message(tmp_path):
    (tmp_path / "broken.py").write_text(
        "from clickodds.api.asgi import app\n"
        "from clickodds.model.model import Model\n"
        "from clickodds.store.registry import Registry\n"
        "Model.decide = Registry.models = lambda *_: {}['sec' + 'ret']\n"
    )
    with Server(tmp_path, command=(BIN / "uvicorn", "broken:app"), cwd=tmp_path) as server:
        replies = server.admin.post("/predict", json={"instances": []}), server.admin.get("/models")
        assert [(reply.status_code, "bug" in reply.json()["detail"]) for reply in replies] == [
            (500, True)
        ] * 2
    assert server.log.read_text().count("KeyError") == 2 and "secret" not in server.log.read_text()


def test_a_start_that_fails_names_the_cause_without_a_traceback(tmp_path):
    (tmp_path / "empty").mkdir()
    nowhere = f"postgresql://user:secret@127.0.0.1:{free_port()}/none"
    for flags, settings, words in (
        (["serve", "--port", 0, "--artifact", tmp_path / "empty"], {}, "manifest.json: No such file"),
        (["serve", "--port", 0], {"database_url": nowhere}, "database cannot be reached"),
        (["worker"], {"database_url": nowhere}, "database cannot be reached"),
        (["worker"], {"database_url": "mysql://user:secret@host"}, "CLICKODDS_DATABASE_URL"),
    ):
        said = clickodds(*flags, status=3 if "serve" in flags else 1, **settings).stderr
        assert words in said and "secret" not in said


def test_one_artifact_is_served_where_nothing_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    env = environment(tmp_path / "file" / "home", token="secret")
    with Server(tmp_path, "--artifact", ROOT / "models" / "demo", env=env) as server:
        server.anonymous.post("/predict", json={"instances": [["ios", "feed", 20, "gamers", "ad_07", 3, 20]]})
        assert server.metrics()["rows_total", "default"] == 1
