"""The service left running: swaps under load, kills, the gate over many nights, and a soak."""

import subprocess
import time
from collections import Counter
from itertools import cycle, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks import data
from benchmarks.harness import WORK, service, table
from benchmarks.load import wrk
from tests.support import drills, logs
from tests.support.data import as_csv, rows_of
from tests.support.server import Server, wait_for

BODY = {"instances": rows_of(logs.day(9, 5))}


def swaps():
    with service("--workers", "2") as server:
        server.workers(2)
        for seed in (0, 1):
            server.train(logs.day(seed), model="ads")
        replies, lag = drills.swap_versions(server, "ads", BODY, swaps=100, pause=1.1)
    table(
        "100 promotions and rollbacks on two workers",
        ["requests, all answered wholly by one version", "longest that a worker was behind, s"],
        [[replies, lag]],
    )


def kills():
    log, hits = as_csv(logs.day(0, 150_000)), Counter()
    with TemporaryDirectory(dir=WORK) as folder:
        for version, (stage, victim) in enumerate(
            islice(cycle(product(drills.STAGES, ("trainer", "server"))), 54), 1
        ):
            server = Server(Path(folder), "--workers", "2").__enter__()
            if stage != "queued":
                server.train(logs.day(0, 100), model="warm", promote="always")
            accepted = server.upload("/train", log)
            hits[drills.kill_at(server, accepted, stage, victim), victim] += 1
            if victim == "server":
                server.__exit__()
                server = Server(Path(folder)).__enter__()
            assert server.finish(accepted)["version"] == version
            wait_for(lambda server=server: not drills.leftovers(server), seconds=15)
            server.__exit__()
    stages = [*drills.STAGES, *{stage for stage, _ in hits} - {*drills.STAGES}]
    table(
        "kill -9, by the stage that it struck",
        ["", *stages],
        [[victim, *(hits[stage, victim] for stage in stages)] for victim in ("trainer", "server")],
    )


def gate():
    def wide(kind, count):
        days = [data.click_log(20_000, day=i)[0] for i in range(count + 3)]
        for end in range(4, count + 4):
            part = days[{"fresh": end - 1, "rolling": end - 4, "cumulative": 0}[kind] : end]
            yield b"".join(one.write_csv(include_header=not i).encode() for i, one in enumerate(part))

    def passed(name, uploads):
        jobs = [server.job(upload, model=name) for upload in uploads][1:]
        return f"{sum(job['promoted'] for job in jobs)} of {len(jobs)}"

    kinds = ("fresh", "rolling", "cumulative")
    with service() as server:
        rows = [
            [
                f"honest, {size:,} rows a day",
                *(passed(f"{kind}{size}", logs.uploads(kind, 101, size)) for kind in kinds),
            ]
            for size in (500, 5_000)
        ]
        rows.append(
            ["honest, 20,000 rows of 39 columns a day", *(passed(kind, wide(kind, 21)) for kind in kinds)]
        )
        for fault in logs.FAULTS:
            counts = []
            for kind in kinds:
                first, *later = logs.uploads(kind, 11, 5_000)
                counts.append(passed(f"{kind}-{fault.__name__}", [first, *map(fault, later)]))
            rows.append([f"{fault.__name__}, 5,000 rows a day", *counts])
    table("Retrains that the gate passed", ["", *kinds], rows)


def soak(minutes=10):
    """wrk scores all the while. A retrain, a scrape and a rollback follow each other without pause."""
    rows, days = [], [as_csv(logs.day(i, 50_000)) for i in range(8)]
    with service("--workers", "2", keep_versions=3, keep_jobs=20) as server:
        server.train(days[0], model="default")
        started, jobs, requests = time.monotonic(), 0, 0
        for mark in range(1, 6):
            readings = []
            while time.monotonic() - started < 12 * minutes * mark:
                jobs += 1
                accepted = server.upload("/train", days[jobs % 8], promote="always")
                requests += 2 * wrk(f"{server.url}/predict_proba", BODY, seconds=2, pause_ms=2).rate
                assert server.finish(accepted)["promoted"] and server.metrics()
                server.admin.post("/models/default/rollback").raise_for_status()
                (trainer,), parent = server.trainers(), psutil.Process(server.process.pid)
                others = [parent, *(child for child in parent.children(recursive=True) if child != trainer)]
                disk = subprocess.run(["du", "-sk", server.home], capture_output=True).stdout.split()[0]
                readings.append(
                    [
                        sum(process.memory_info().rss for process in others) / 1e6,
                        trainer.memory_info().rss / 1e6,
                        sum(process.num_fds() for process in (trainer, *others)),
                        int(disk) / 1e3,
                    ]
                )
            rows.append([minutes * mark / 5, jobs, round(requests), *np.median(readings, axis=0).tolist()])
    header = ["minute", "jobs", "requests", "server, MB", "trainer, MB", "open files", "disk, MB"]
    table("A soak on two workers, with medians since the row before", header, rows)


BENCHMARKS = [swaps, kills, gate, soak]
