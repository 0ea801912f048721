"""Input past a limit is refused, by a service that may not take much more memory than it has at rest."""

import gzip
import itertools
import sys

import psutil
import pytest

from tests.support.data import shop
from tests.support.server import Server, wait_for

ROW = '["ios","feed",20,"gamers","ad_07",3,19.99]'


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("Only Linux can cap the memory of a running process.")
    limits = {
        "max_upload_size": "5MB",
        "max_json_size": "1MB",
        "max_inflated_size": "20MB",
        "max_queued_jobs": 2,
    }
    with Server(tmp_path_factory.mktemp("capped"), **limits) as server:
        server.train(shop())
        worker = psutil.Process(server.process.pid)
        for process in (worker, *worker.children()):  # helper processes will inherit the worker's
            process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 900 * 2**20,) * 2)
        yield server
        assert "Traceback" not in server.log.read_text()


def refused(response, status, setting):
    return response.status_code == status and setting in response.text


def test_scoring_bodies(capped):
    assert refused(
        capped.anonymous.post("/predict", content=b" " * 16_000_001), 413, "CLICKODDS_MAX_BODY_SIZE"
    )
    assert refused(
        capped.anonymous.post("/predict", content=itertools.repeat(b" " * 2**20, 20)),
        413,
        "CLICKODDS_MAX_BODY_SIZE",
    )
    assert (
        capped.anonymous.post(
            "/predict", content=f'{{"instances":[{",".join([ROW] * 100_000)}]}}'
        ).status_code
        == 200
    )


@pytest.mark.parametrize(
    ("row", "count"), [(ROW, 100_001), ("{}", 5_000_000), ("[]", 5_000_000), ("0", 7_000_000)]
)
def test_scoring_rows(capped, row, count):
    assert refused(
        capped.anonymous.post("/predict", content=f'{{"instances":[{",".join([row] * count)}]}}'),
        413,
        "CLICKODDS_MAX_ROWS",
    )


def test_many_faults_give_a_short_reply(capped):
    for body in (
        {"instances": [["x"] * 7] * 100_000},
        {"instances": [{f"k{i}": 1 for i in range(200_000)}]},
        {"context": {f"k{i}": 1 for i in range(200_000)}, "instances": []},
    ):
        response = capped.anonymous.post("/predict", json=body)
        assert response.status_code == 422 and len(response.content) < 5_000


@pytest.mark.parametrize("path", ["/predict", "/train", "/score"])
def test_nesting(capped, path):
    assert (
        capped.admin.post(path, content='{"instances":' + "[" * 400_000 + "]" * 400_000 + "}").status_code
        == 422
    )


def test_uploads(capped):
    assert refused(capped.upload("/train", b"1,0\n" * 1_300_000), 413, "CLICKODDS_MAX_UPLOAD_SIZE")
    assert refused(capped.admin.post("/train", content=b" " * 1_000_001), 413, "CLICKODDS_MAX_JSON_SIZE")
    assert "CLICKODDS_MAX_INFLATED_SIZE" in capped.job(gzip.compress(b"1,0\n" * 2_500_000) * 300)["error"]
    assert "CLICKODDS_MAX_COLUMNS" in capped.job(b"1," * 2_000_000 + b"0\n")["error"]
    assert (
        "CLICKODDS_MAX_CLASSES"
        in capped.job({"x": range(99_999), "y": [f"c{i}" for i in range(99_999)]})["error"]
    )
    wait_for(lambda: not capped.uploads())


def test_queued_jobs(capped):
    def submit():
        return capped.upload("/train", shop(), model="slow", solver="gd", max_iter=10**9, tol=0, C=1)

    running = submit().headers["location"]
    wait_for(lambda: capped.admin.get(running).json()["state"] == "running")
    queued, full = [submit().headers["location"] for _ in range(2)], submit()
    assert refused(full, 429, "CLICKODDS_MAX_QUEUED_JOBS") and "retry-after" in full.headers
    for job in (*queued, running):
        capped.admin.delete(job)
