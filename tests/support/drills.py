"""Rough treatment of a real service. The tests give it a little, and `benchmarks/drills.py` a lot."""

import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import httpx
import psutil

from tests.support.server import wait_for

# Of a small log, which has no stage of scaling.
STAGES = (
    "queued",
    "reading",
    "encoding",
    "tuning",
    "fitting",
    "evaluating",
    "refitting",
    "checking",
    "writing",
)


@contextmanager
def under_load(servers, path, body, clients=3, pause=0):
    """Yields a growing list of when each request was sent, and its reply. Any failed request raises."""
    stop, replies = threading.Event(), []

    def load(url):
        # A new connection for each request reaches every worker.
        with httpx.Client(
            base_url=url, headers={"Connection": "close"}, trust_env=False, timeout=30
        ) as client:
            while not stop.wait(pause):
                sent = time.monotonic()
                replies.append((sent, client.post(path, json=body).raise_for_status().json()))

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(load, servers[i % len(servers)].url) for i in range(clients)]
        try:
            yield replies
        finally:
            stop.set()
            for client in running:
                client.result()


def swap_versions(server, name, body, swaps, pause):
    """Promote version 1 and roll back to 2, in turn. Returns the replies, and the longest lag."""
    path = f"/predict_proba?model={name}"
    expected = {v: server.admin.post(f"{path}&version={v}", json=body).json() for v in (1, 2)}
    assert expected[1]["probabilities"] != expected[2]["probabilities"]
    spans = []
    with under_load([server], path, body) as replies:
        for i in range(swaps):
            action = server.admin.post(
                f"/models/{name}/{('promote', 'rollback')[i % 2]}", json={"version": 1}
            )
            assert action.json()["live_version"] == 1 + i % 2
            done = time.monotonic()
            time.sleep(pause)
            spans.append((done, done + pause - 0.05, 1 + i % 2))
    assert all(reply == expected[reply["version"]] for _, reply in replies)
    stale = [
        sent - start
        for start, end, version in spans
        for sent, reply in replies
        if start < sent < end and reply["version"] != version
    ]
    return len(replies), max(stale, default=0.0)


def _alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def kill_at(server, accepted, stage, victim):
    """kill -9 the "trainer" or the "server" once the job reaches `stage`. Returns the stage it was in."""
    (trainer,), marks = wait_for(server.trainers), server.home / "changing" / "artifacts"
    family = psutil.Process(server.process.pid).children(recursive=True)
    query, job = "SELECT coalesce(stage, state) FROM jobs WHERE id = ?", [accepted.json()["id"]]
    with closing(sqlite3.connect(server.home / "clickodds.db")) as database:
        while True:
            (now,) = database.execute(query, job).fetchone()
            now = (
                "writing"
                if any(marks.iterdir())
                else {"saving": "checking", "running": "reading"}.get(now, now)
            )
            if now not in STAGES or STAGES.index(now) >= STAGES.index(stage):
                break
            time.sleep(0.0005)
    (trainer if victim == "trainer" else server.process).kill()
    wait_for(lambda: not any(map(_alive, [trainer] if victim == "trainer" else family)), seconds=15)
    return now


def leftovers(server):
    """Files and folders that no version accounts for."""
    models = [one for one in server.admin.get("/models").json()["models"] if one["name"] != "demo"]
    paths = [f"/models/{one['name']}/versions/{v['version']}" for one in models for v in one["versions"]]
    wanted = {server.admin.get(path).raise_for_status().json()["artifact"] for path in paths}
    found = (
        path
        for pattern in ("uploads/*", "scratch/*", "changing/*/*", "artifacts/*")
        for path in server.home.glob(pattern)
    )
    return {str(path) for path in found} ^ wanted
