"""Start-up, memory, and latency while the service has other things to do."""

import json
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil

from benchmarks import data
from benchmarks.harness import WORK, service, table
from benchmarks.load import wrk
from tests.support.browser import chromium, sign_in
from tests.support.data import matrix_columns
from tests.support.server import Server, wait_for


def start_up():
    def start(folder):
        started = time.perf_counter()
        with Server(folder) as server:
            seconds = time.perf_counter() - started
            assert server.anonymous.get("/readyz").is_success
            first = server.anonymous.post(
                "/predict", json={"instances": [["ios", "feed", 20, "gamers", "ad_07", 3, 20]]}
            )
            return (
                seconds,
                1e3 * first.raise_for_status().elapsed.total_seconds(),
                psutil.Process(server.process.pid).memory_info().rss / 1e6,
            )

    runs = []
    for _ in range(5):
        with TemporaryDirectory(dir=WORK) as folder:
            runs.append([start(Path(folder)), start(Path(folder))])
    rows = [
        [title, *medians]
        for title, medians in zip(
            ("a new state folder", "a restart"), np.median(runs, axis=0).tolist(), strict=True
        )
    ]
    table(
        "Start-up with the demo, median of five",
        ["", "seconds to ready", "first request, ms", "resident MB"],
        rows,
    )


def shared_memory():
    """Proportional set size counts a page that n processes share as 1/n for each."""
    ids = pl.int_range(10_000_000, eager=True).cast(str) + "x"
    with TemporaryDirectory(dir=WORK) as name:
        folder, totals = Path(name), []
        pl.DataFrame({"id": ids, "click": np.arange(len(ids)) % 5 == 0}).write_parquet(folder / "ids")
        with Server(folder) as server:
            server.train(folder / "ids", model="default", categorical="id", C=1, test_size=0)
        body = json.dumps({"columns": {"id": ids.gather_every(100).to_list()}})
        for workers in (2, 4):
            with Server(folder, "--workers", str(workers)) as server:
                wait_for(
                    lambda server=server, workers=workers: (
                        server.log.read_text().count("startup complete") >= 1 + sum(range(2, workers + 1, 2))
                    )
                )
                for _ in range(20 * workers):
                    server.anonymous.post(
                        "/predict", content=body, headers={"Connection": "close"}
                    ).raise_for_status()
                scoring = set(psutil.Process(server.process.pid).children()) - set(server.trainers())
                totals.append(sum(process.memory_full_info().pss for process in scoring) / 1e6)
    table(
        "A model of 10M levels",
        ["2 workers, MB", "4 workers, MB", "each extra worker, MB"],
        [[*totals, (totals[1] - totals[0]) / 2]],
    )


@contextmanager
def _meanwhile(action):
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    yield
    stop.set()
    thread.join()


def latency():
    """Nothing is pinned but wrk. Each connection pauses between requests, to give about half of full load."""
    X, y = data.dense(100_000, 20)
    one, largest = (
        {"instances": X[:1].round(6).tolist()},
        json.dumps({"instances": X.round(3).tolist()}, separators=(",", ":")),
    )
    named = json.dumps(
        {"instances": data.click_log(25_000)[0].drop("click").to_dicts()}, separators=(",", ":")
    )
    with service() as server:
        server.train(matrix_columns(X[:20_000], y[:20_000]), model="default")
        server.train(data.click_file(100_000), model="named")
        url = f"{server.url}/predict_proba"
        full = wrk(url, one)

        def measure(title):
            return [title, *wrk(url, one, 5, connections=round(full.rate / 2 * 0.0045), pause_ms=4)]

        rows = [["full load", *full], measure("half load")]
        loops = [subprocess.Popen(["nice", "-n", "19", "sh", "-c", "while :; do :; done"]) for _ in range(2)]
        try:
            rows.append(measure("half load, beside two empty loops at the trainer's priority"))
        finally:
            for loop in loops:
                loop.kill()
                loop.wait()
        job = server.upload("/train", *[data.click_file(1_000_000)] * 3, model="large").headers["location"]
        for stage in ("reading", "tuning"):
            wait_for(lambda stage=stage: server.admin.get(job).json()["stage"] == stage)
            rows.append(measure(f"half load, from when a 3M-row job starts {stage}"))
        assert server.admin.delete(job).is_success
        server.train(data.click_file(1_000))
        for title, body, query in (
            ("100,000 vectors", largest, ""),
            ("25,000 named rows", named, "?model=named"),
        ):
            (WORK / "largest.json").write_text(body)
            command = [
                "curl",
                "--silent",
                "--fail",
                "--noproxy",
                "*",
                "-o",
                "/dev/null",
                "--data-binary",
                f"@{WORK / 'largest.json'}",
                url + query,
            ]
            with _meanwhile(lambda command=command: subprocess.run(command, check=True)):
                rows.append(
                    measure(f"half load, beside non-stop batches of {title} ({len(body) / 1e6:.0f} MB)")
                )
    table("Latency of one-row requests", ["", "requests a second", "p50, ms", "p99, ms"], rows)


def console():
    """From the click, or from a reload, until the content shows."""
    with service() as server, chromium() as browser:
        weights = server.train(data.click_file(1_000_000), model="default").report["weights"]
        sign_in(page := browser.new_page(), server)
        page.get_by_role("img", name="ROC curve").wait_for()
        steps = {
            "reload the model's page": (page.reload, ".bars"),
            "its plots": (lambda: None, ".plot img >> nth=1"),
            "coefficients": (page.get_by_role("link", name="Coefficients").click, f"text=of {weights - 1:,}"),
            "search them": (lambda: page.get_by_label("Search").fill("a1b"), "td:has-text('a1b') >> nth=20"),
            "try it": (page.get_by_role("link", name="Try it").click, "output"),
        }
        seconds = []
        for act, shown in steps.values():
            started = time.perf_counter()
            act()
            page.locator(shown).wait_for()
            seconds.append(time.perf_counter() - started)
    table(f"The console on a model of {weights:,} weights, in seconds", list(steps), [seconds])


BENCHMARKS = [start_up, shared_memory, latency, console]
