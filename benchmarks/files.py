"""From a CSV file of 13 counts and 26 ids: reading it, training on it and scoring it."""

import json
import shutil
import subprocess
import sys
import time
from functools import partial

import numpy as np
import polars as pl
from sklearn.metrics import log_loss

from benchmarks import data, vowpal
from benchmarks.harness import PEERS, WORK, best_of, command, service, table, times
from clickodds.datasets.reader import read_table
from clickodds.datasets.source import Source
from clickodds.schemas.options import TrainOptions
from clickodds.settings import Settings
from clickodds.training import dataset
from clickodds.training.setup import Setup

MILLION = 1_000_000


def _pandas(*arguments):
    return float(subprocess.check_output([sys.executable, PEERS / "pipeline.py", *arguments]))


def _encode(path):
    options = TrainOptions(test_size=0)
    table = read_table([Source(path, "log")], dataset.reading_rules(options, None, Settings(), None))
    Setup.of(dataset.infer(table, options, None, Settings()), options)


def reading():
    path = data.click_file(MILLION)
    ours, theirs = best_of(lambda: _encode(path), 5)[0], min(_pandas("encode", path) for _ in range(2))
    large = data.click_file(10 * MILLION)
    tenfold = best_of(lambda: _encode(large), 2)[0]
    rows = [
        ["clickodds, 1M rows", ours, ""],
        ["pandas + OneHotEncoder, 1M rows", theirs, times(theirs / ours)],
    ]
    table("Reading and encoding", ["", "seconds", "our lead"], [*rows, ["clickodds, 10M rows", tenfold, ""]])


def _upload(server, path, **options):
    """From curl's start until the new version answers."""
    fields = [
        flag for name, value in (options | {"file": f"@{path}"}).items() for flag in ("-F", f"{name}={value}")
    ]
    started = time.perf_counter()
    curl = [
        "curl",
        "--silent",
        "--fail",
        "--noproxy",
        "*",
        "-H",
        f"Authorization: Bearer {server.token}",
        *fields,
        f"{server.url}/train",
    ]
    job = f"/jobs/{json.loads(subprocess.check_output(curl))['id']}"
    while not (state := server.admin.get(job).json())["finished_at"]:
        time.sleep(0.05)
    assert server.anonymous.post("/predict", json={"instances": []}).json()["version"] == state["version"]
    return time.perf_counter() - started


def _vowpal(path):
    """Seconds in all, and for converting."""
    converting, converted = best_of(lambda: vowpal.convert(path), 1)
    return converting + best_of(lambda: vowpal.train(converted, "-l", 0.2), 1)[0], converting


def training():
    path, later = data.click_file(MILLION), data.click_file(200_000, seed=99)
    clicks = pl.read_csv(later, columns=["click"])["click"]
    with service() as server:

        def ours(path=path, first=True, **options):
            server.train(data.click_file(1_000))  # waits for a warm trainer
            server.admin.delete("/models/default")
            if not first:
                server.train(data.click_file(MILLION, seed=5), model="default")
            return _upload(server, path, **options), server.upload("/score", later).json()["log_loss"]

        runs = {
            "`C=0.03 test_size=0`": partial(ours, C=0.03, test_size=0),
            "the same with `tol=1`": partial(ours, C=0.03, test_size=0, tol=1),
            "all defaults": ours,
            "all defaults, as a retrain that the gate compares": partial(ours, first=False),
            "1,000 rows, all defaults": partial(ours, data.click_file(1_000)),
        }
        # A virtual machine's speed drifts, so they take turns. Each runs twice in its turn, since memory
        # that has lain free is slow to touch, and that would fall on whichever follows a small run.
        rounds = [[min(run(), run()) for run in (*runs.values(), partial(_vowpal, path))] for _ in range(3)]
    *best, (total, converting) = map(min, zip(*rounds, strict=True))
    rows = [
        [f"clickodds, {title}", seconds, f"{loss:.4f}", ""]
        for title, (seconds, loss) in zip(runs, best, strict=True)
    ]
    given, loose, default = (seconds for seconds, _ in best[:3])
    loss = log_loss(clicks, vowpal.predict(vowpal.convert(later)))
    lead = f"{times(total / given)}; with `tol=1`, {times(total / loose)}"
    rows.append(
        [f"Vowpal Wabbit, one pass ({converting:.1f} s of it converting)", total, f"{loss:.4f}", lead]
    )
    seconds = _pandas("fit", path, WORK / "pipeline.joblib")
    _pandas("predict", later, WORK / "pipeline.joblib", WORK / "theirs.csv")
    loss = log_loss(clicks, pl.read_csv(WORK / "theirs.csv")["1"])
    rows.append(
        [
            "pandas + OneHotEncoder + scikit-learn, untuned",
            seconds,
            f"{loss:.4f}",
            times(seconds / default),
        ]
    )
    table("From a 1M-row CSV to a live model", ["", "seconds", "log loss on fresh rows", "our lead"], rows)


def scale():
    rows = []
    for count in (10 * MILLION, MILLION):
        shutil.rmtree(WORK / "artifact", ignore_errors=True)
        path = data.click_file(count)
        rows.append(
            [
                f"`clickodds train`, {count:,} rows ({path.stat().st_size / 1e6:,.0f} MB)",
                *command("train", path, "--output", WORK / "artifact"),
                "",
            ]
        )
    for count in (10 * MILLION, MILLION):
        arguments = (
            "predict",
            data.click_file(count),
            "--artifact",
            WORK / "artifact",
            "-o",
            WORK / "ours.csv",
        )
        rows.append(
            [
                f"`clickodds predict`, {count:,} rows",
                *min(command(*arguments) for _ in range(1 + (count == MILLION))),
                "",
            ]
        )
    if not (WORK / "pipeline.joblib").exists():
        _pandas("fit", path, WORK / "pipeline.joblib")
    theirs = best_of(lambda: _pandas("predict", path, WORK / "pipeline.joblib", WORK / "theirs.csv"), 2)[0]
    assert (
        np.corrcoef(pl.read_csv(WORK / "ours.csv")["probability_1"], pl.read_csv(WORK / "theirs.csv")["1"])[
            0, 1
        ]
        > 0.7
    )
    rows.append(["pandas + scikit-learn predict, 1,000,000 rows", theirs, "", times(theirs / rows[-1][1])])
    table("Whole commands, start-up included", ["", "seconds", "peak MB", "our lead"], rows)


BENCHMARKS = [reading, training, scale]
