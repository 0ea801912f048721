"""Workers, restarts and crashes, with real processes."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil
import pytest

from clickodds.settings import Settings
from tests.support.cli import clickodds
from tests.support.data import ROOT, as_csv, shop
from tests.support.server import BIN, Server, wait_for

BODY = {"instances": [[2.5, 30, "ios"]]}
SLOW = {"solver": "gd", "max_iter": 200_000, "tol": 0, "C": 1, "preprocess": "standardize", "test_size": 0}


def test_no_worker_refuses_the_columns_of_a_version_that_a_job_reports_live(tmp_path):
    with Server(tmp_path, "--workers", "2") as server, ExitStack() as stack:
        server.workers(2)
        clients = [stack.enter_context(httpx.Client(base_url=server.url, trust_env=False)) for _ in range(12)]
        for version, name in enumerate("abcd", 1):
            server.train({name: shop()["price"], "click": shop()["click"]}, model="default", inherit=False)
            replies = [client.post("/predict", json={"instances": [{name: 1}]}).json() for client in clients]
            assert {reply.get("version") for reply in replies} == {version}


def test_every_worker_swaps_with_no_failed_request(tmp_path):
    with Server(tmp_path, "--workers", "4") as server:
        server.workers(4)
        server.train(shop(), model="default")
        stop, replies = threading.Event(), []

        def load():
            with httpx.Client(
                base_url=server.url, headers={"Connection": "close"}, trust_env=False
            ) as client:
                while not stop.is_set():
                    replies.append(
                        (time.monotonic(), client.post("/predict_proba", json=BODY).raise_for_status().json())
                    )

        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(load) for _ in range(4)]
            try:
                server.train(shop(seed=1), model="default")
                due = time.monotonic() + 1
                wait_for(
                    lambda: (
                        sum(sent > due for sent, _ in replies) > 200
                        or any(client.done() for client in clients)
                    )
                )
            finally:
                stop.set()
        assert [client.result() for client in clients] == [None] * 4
        assert {reply["version"] for sent, reply in replies if sent > due} == {2}
        assert len({(reply["version"], str(reply["probabilities"])) for _, reply in replies}) == 2
        assert len(server.trainers()) == 1
        # Without TCP_NODELAY, each reply on a kept connection would stall for 40 ms.
        assert (
            min(server.anonymous.post("/predict", json=BODY).elapsed.total_seconds() for _ in range(40))
            < 0.035
        )


def test_a_job_outlives_its_trainer_and_its_server(tmp_path):
    def fitting():
        return server.admin.get(job).json()["stage"] == "fitting"

    with Server(tmp_path) as server:
        accepted = server.upload("/train", shop(), **SLOW)
        job = accepted.headers["location"]
        wait_for(fitting)
        (trainer,) = server.trainers()
        assert trainer.nice() > psutil.Process(server.process.pid).nice()
        trainer.kill()
        wait_for(lambda: not fitting())
        wait_for(fitting)
        (trainer,) = server.trainers()
        server.process.kill()
        wait_for(lambda: not trainer.is_running() or trainer.status() == psutil.STATUS_ZOMBIE)
    with Server(tmp_path) as server:
        assert (
            server.finish(accepted)["version"],
            server.anonymous.post("/predict", json=BODY).json()["model"],
        ) == (1, "default")
        (trainer,) = server.trainers()
    assert not trainer.is_running()


def test_uvicorn_runs_the_same_service_and_scoring_loads_no_training_code(tmp_path):
    with Server(tmp_path, command=(BIN / "uvicorn", "app.main:app")) as server:
        model = server.train(shop())
        assert model.score(shop())["auc"] > 0.7 and 0 < model.clicks(BODY) < 1
        if (maps := Path(f"/proc/{server.process.pid}/maps")).exists():
            assert not [
                name for name in ("polars", "sklearn", "pandas", "matplotlib") if name in maps.read_text()
            ]


def test_middleware_that_an_operator_adds_sees_scoring(tmp_path):
    (tmp_path / "wrapped.py").write_text(
        "from starlette.middleware.cors import CORSMiddleware\n"
        "from clickodds.api.asgi import app\n"
        "app.add_middleware(CORSMiddleware, allow_origins=['*'])\n"
    )
    with Server(tmp_path, command=(BIN / "uvicorn", "wrapped:app"), cwd=tmp_path) as server:
        good, bad = (
            server.anonymous.post("/predict", json=body, headers={"Origin": "http://a.test"})
            for body in ({"instances": []}, BODY)
        )
        assert (good.json()["predictions"], good.headers["access-control-allow-origin"], bad.status_code) == (
            [],
            "*",
            422,
        )


def test_required_models_keep_the_demo_from_standing_in(tmp_path):
    with Server(tmp_path, required_models="default,ads") as server:
        assert server.anonymous.post("/predict", json={"instances": []}).status_code == 404
        for name in ("ads", "default"):
            waiting = server.anonymous.get("/readyz")
            assert waiting.status_code == 503 and f"'{name}'" in waiting.text
            server.train(shop(), model=name)
        assert server.anonymous.get("/readyz").status_code == 200


def test_a_damaged_default_is_never_replaced_by_the_demo(tmp_path):
    data = tmp_path / "shop.csv"
    data.write_bytes(as_csv(shop()))
    clickodds("train", data, home=tmp_path / "home")
    next((tmp_path / "home").rglob("weights.npy")).write_bytes(b"damaged")
    with Server(tmp_path) as server:
        assert [
            server.anonymous.get("/readyz").status_code,
            server.anonymous.post("/predict", json=BODY).status_code,
        ] == [503, 503]
        clickodds("train", data, "--no-inherit", home=server.home)
        wait_for(lambda: server.anonymous.get("/readyz").is_success)


def test_one_artifact_is_served_read_only(tmp_path):
    with Server(tmp_path, "--artifact", ROOT / "models" / "demo") as server:
        assert server.anonymous.post("/predict", json={"instances": []}).json()["model"] == "default"
        assert server.admin.get("/models/default/versions/1").json()["label"] == "click"
        assert server.upload("/train", shop()).status_code == 409
        assert not server.trainers() and not (server.home / "clickodds.db").exists()


@pytest.mark.parametrize("path", ["/train", "/predict"])
def test_a_client_that_leaves_mid_body_leaves_nothing(server, path):
    head = (
        f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: "
        f"Bearer {server.token}\r\nContent-Length: 999999\r\n"
    )
    part = '--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + "1,0\n" * 999
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(f"{head}Content-Type: multipart/form-data; boundary=b\r\n\r\n{part}".encode())
        wait_for(lambda: path != "/train" or list((server.home / "uploads").glob("*/*")))
    wait_for(lambda: not server.uploads())
    files = Path(f"/proc/{server.process.pid}/fd")
    wait_for(lambda: "uploads" not in str([path.resolve() for path in files.iterdir()]))
    assert server.anonymous.get("/healthz").is_success and "Traceback" not in server.log.read_text()


def test_an_idle_connection_is_kept_longer_than_a_proxy_keeps_it(server):
    assert Settings().keep_alive_seconds > 90
    with socket.create_connection(("127.0.0.1", server.port), timeout=6) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
        with pytest.raises(TimeoutError):  # uvicorn's own default would close it after 5 s
            list(iter(lambda: connection.recv(999), b""))
