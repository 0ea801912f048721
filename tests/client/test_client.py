import asyncio
import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import polars as pl
import pytest

import clickodds
from tests.support.cli import clickodds as command
from tests.support.data import as_csv, rows_of, shop
from tests.support.logs import shuffled
from tests.support.server import BIN, free_port

DATA = shop()
ROWS = rows_of(shop(5, seed=1), ["click"])


@pytest.fixture
def client(server, request):
    with clickodds.Client(
        server.url, server.token, model=request.node.originalname[:60], trust_env=False
    ) as made:
        yield made


def test_importing_it_loads_no_numpy():
    code = (
        "import sys, clickodds; clickodds.Client(); print({'numpy', 'polars', 'fastapi'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_its_methods_are_typed(tmp_path):
    (tmp_path / "use.py").write_text(
        "import clickodds\n"
        "reveal_type(clickodds.Client().predict_proba([]).probabilities)\n"
        "async def f() -> None: reveal_type((await clickodds.AsyncClient().promote(2)).live_version)\n"
        "clickodds.Client().promote('two')\n"
    )
    said = subprocess.run(
        [BIN / "mypy", "--follow-imports=silent", tmp_path / "use.py"], capture_output=True, text=True
    ).stdout
    assert (
        "list[list[float]]" in said.replace("builtins.", "")
        and "int | None" in said
        and "Found 1 error" in said
    )


def test_a_models_life(server, client, tmp_path):
    (tmp_path / "log.csv").write_bytes(as_csv(DATA))
    assert client.inspect(tmp_path / "log.csv").label == "click"
    first = client.train(str(tmp_path / "log.csv"), categorical=["age"], C=[0.1, 1], fit_intercept=True)
    assert (first.version, first.promoted, len(first.report.path)) == (1, True, 2)
    reply = client.predict_proba(ROWS)
    assert (
        reply.model_dump()
        == server.admin.post(f"/predict_proba?model={first.model}", json={"instances": ROWS}).json()
    )
    clicks = np.array(reply.probabilities)[:, 1]
    assert client.predict(ROWS, threshold=0.3).predictions == (clicks >= 0.3).tolist()
    assert client.rank(ROWS, top_k=2, bids=np.ones(5)).indices == np.argsort(-clicks)[:2].tolist()
    assert (
        client.explain(
            {"price": [ROWS[0]["price"]]}, context={"age": ROWS[0]["age"], "device": ROWS[0]["device"]}
        )
        .explanations[0]
        .probability
        == clicks[0]
    )
    assert client.score(pl.DataFrame(DATA)).rows == 600 and client.drift().rows == 20

    held = client.train(pd.DataFrame(shuffled(DATA)))
    assert (held.promoted, held.reason_code) == (False, "lost_signal")
    assert [job.id for job in client.jobs()] == [held.id, first.id]
    assert (client.promote(2).live_version, client.rollback().live_version) == (2, 1)
    client.download(tmp_path / "model.zip")
    np.testing.assert_array_equal(
        clickodds.load(tmp_path / "model.zip").predict_proba(ROWS), reply.probabilities
    )
    assert client.upload(tmp_path / "model.zip", promote="never").version == 3
    client.delete_version(3)
    assert client.history().events[0].action == "deleted"
    client.delete_model(first.model)
    assert first.model not in [info.name for info in client.models()]


def test_frames_and_arrays_give_what_plain_rows_do(client, tmp_path):
    moments = pd.date_range("2024-01-01", periods=600, freq="37min", tz="Asia/Tokyo")
    frame = pd.DataFrame(DATA | {"at": moments, "id": [2**60, 2**60 + 1, None] * 200}, dtype=object).astype(
        {
            "price": float,
            "age": "Int64",
            "device": "category",
            "click": bool,
            "id": "Int64",
            "at": moments.dtype,
        }
    )
    frame.iloc[0, [0, 1, 2, 4]] = None
    job = client.train(frame)
    assert job.report.classes == [False, True]
    assert [(one.type, one.missing) for one in job.report.columns] == [
        ("number", 1),
        ("number", 1),
        ("category", 1),
        ("time", 1),
        ("category", 200),
    ]
    rows = [
        [None, None, None, None, 2**60],
        [DATA["price"][1], DATA["age"][1], DATA["device"][1], "2023-12-31T15:37:00Z", 2**60 + 1],
    ]
    expected, head = client.predict_proba(rows).probabilities, frame.head(2).drop(columns="click")
    client.download(tmp_path / "model.zip")
    local = clickodds.load(tmp_path / "model.zip")
    polars = pl.DataFrame(rows, list(head), orient="row")
    for given in (head, polars, dict(head.items()), head.set_axis(range(5), axis=1), np.array(rows, object)):
        assert client.predict_proba(given).probabilities == local.predict_proba(given).tolist() == expected


def test_errors_carry_the_services_words(server, client):
    with pytest.raises(clickodds.JobFailed, match="only one class") as failed:
        client.train(pl.DataFrame(DATA | {"click": [1] * 600}))
    assert failed.value.job.state == "failed"
    with pytest.raises(clickodds.ServiceError, match="Did you mean 'label'"):
        client.train(pl.DataFrame(DATA), lable="click")
    client.train(pl.DataFrame(DATA))
    with pytest.raises(clickodds.ServiceError, match=r"instances\.0\.0: 'price' takes a finite") as refused:
        client.predict([[np.inf, 30, "NaN"]])
    assert (refused.value.status, refused.value.detail[0]["loc"]) == (422, ["body", "instances", 0, 0])
    with (
        clickodds.Client(server.url, trust_env=False) as stranger,
        pytest.raises(clickodds.ServiceError, match="clickodds token"),
    ):
        stranger.jobs()
    with (
        clickodds.Client(f"127.0.0.1:{free_port()}", trust_env=False) as lost,
        pytest.raises(clickodds.ServiceError, match="no answer"),
    ):
        lost.models()


def test_the_async_client_does_the_same(server, tmp_path):
    async def use():
        async with clickodds.AsyncClient(server.url, server.token, model="async", trust_env=False) as client:
            assert (await client.train(pl.DataFrame(DATA))).promoted
            await client.download(tmp_path / "model.zip")
            with pytest.raises(clickodds.ServiceError, match="no version 7"):
                await client.download(tmp_path / "other.zip", version=7)
            return await asyncio.gather(*(client.predict_proba([row]) for row in ROWS))

    found = [reply.probabilities[0] for reply in asyncio.run(use())]
    assert found == clickodds.load(tmp_path / "model.zip").predict_proba(ROWS).tolist()
    assert not (tmp_path / "other.zip").exists()
    assert {name for name in vars(clickodds.Client) if name[0] != "_"} - {"close"} < set(
        vars(clickodds.AsyncClient)
    )


@contextmanager
def losing_replies(server, losses):
    """A proxy that passes each POST on, and then loses its reply in the next of these ways."""

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            reply = server.anonymous.request(
                self.command, self.path, content=body, headers=dict(self.headers)
            )
            loss = losses.pop(0) if losses and self.command == "POST" else None
            time.sleep(3.2 * (loss == "slow"))
            if loss in (None, 502):
                self.send_response(loss or reply.status_code)
                self.end_headers()
                self.wfile.write(b"<html>" if loss else reply.content)

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        with clickodds.Client(
            f"127.0.0.1:{proxy.server_port}", server.token, model="proxied", timeout=3, trust_env=False
        ) as client:
            try:
                yield client
            finally:
                proxy.shutdown()


def test_it_retries_only_what_is_safe_to_repeat(server):
    losses = ["dropped", 502]
    with losing_replies(server, losses) as client:
        assert client.train(pl.DataFrame(DATA)).version == 1 and len(client.jobs()) == 1
        losses += [502, "dropped"]
        assert len(client.predict(ROWS).predictions) == 5
        for _ in range(3):
            client.train(pl.DataFrame(DATA))
        for loss, words, live in (
            ("dropped", "no answer", 3),
            (502, "502 Bad Gateway", 2),
            ("slow", "ReadTimeout", 1),
        ):
            losses.append(loss)
            with pytest.raises(clickodds.ServiceError, match=words):
                client.rollback()
            assert server.admin.get("/models/proxied").json()["live_version"] == live


def test_the_commands_work_against_a_running_service(server, tmp_path):
    def run(*arguments, **options):
        return command(
            *arguments, "--model", "remote", "--url", server.url, **{"token": server.token} | options
        ).stdout

    (file := tmp_path / "log.csv").write_bytes(as_csv(DATA))
    assert "clickodds token" in command("models", "--url", server.url, status=1).stderr
    assert "600 rows" in run("inspect", file)
    trained = json.loads(run("train", file, "--C", "0.1", "--C", "1", "--no-fit-intercept", "--json"))
    assert (trained["version"], len(trained["report"]["path"])) == (1, 2)
    assert "not live" in run("train", file, "--promote", "always", "--max-iter", "1", status=3)
    assert run("predict", file) == command("predict", file, "--model", "remote", home=server.home).stdout
    assert "Version 2" in run("promote", 2) and "Version 1" in run("rollback", token="", home=server.home)
    assert "rolled_back" in run("history") and run("jobs").count("succeeded") == 2
    assert not list(tmp_path.rglob("*.db"))
