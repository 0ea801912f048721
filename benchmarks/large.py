"""Logs held in blocks: memory, Dask against one machine, and the costs that docs/deployment.md builds on."""

import shutil
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn.metrics import log_loss

import clickodds
from benchmarks import data
from benchmarks.harness import WORK, command, table
from clickodds.datasets.source import Source
from clickodds.schemas.options import TrainOptions
from clickodds.settings import Settings
from clickodds.training import pipeline
from clickodds.training.blocks.crew import OneHolder
from clickodds.training.monitor import Monitor
from tests.support.systems import Dask

MILLION = 1_000_000


def _train(title, rows, *flags, **settings):
    """A row of the table, and the model's probabilities on fresh rows."""
    shutil.rmtree(WORK / "artifact", ignore_errors=True)
    seconds, peak = command("train", data.click_file(rows), "--output", WORK / "artifact", *flags, **settings)
    fresh = pl.read_csv(data.click_file(200_000, seed=99), infer_schema=False)
    clicks = clickodds.load(WORK / "artifact").predict_proba(fresh)[:, 1]
    return [title, seconds, peak, f"{log_loss(fresh['click'].cast(int), clicks):.4f}"], clicks


def engines():
    local, expected = _train("5M rows, two threads here", 5 * MILLION)
    with Dask() as cluster:
        flags, settings = (5 * MILLION, "--engine", "dask"), {"dask_scheduler": cluster.address}
        _train("", 1_000, *flags[1:], **settings)  # the workers import clickodds
        remote, clicks = _train("5M rows, two one-thread Dask workers", *flags, **settings)
        threading.Timer(0.7 * remote[1], cluster.workers[0].kill).start()
        killed, survived = _train("the same, with a worker killed mid-fit", *flags, **settings)
    rows = [
        [*local, ""],
        *(
            [*row, f"{row[1] / local[1]:.2f}x the time; {np.abs(found - expected).max():.0e} apart"]
            for row, found in ((remote, clicks), (killed, survived))
        ),
        [*_train("5M rows in memory, with no sampling", 5 * MILLION, sample_rows=10**9)[0], ""],
        [*_train("20M rows, two threads here", 20 * MILLION)[0], ""],
    ]
    table(
        "`clickodds train` with all defaults",
        ["", "seconds", "peak MB", "log loss on fresh rows", "against one machine"],
        rows,
    )


@contextmanager
def _timed_calls():
    calls, each = [], OneHolder.each

    def timed(crew, method, *arguments):
        started = time.perf_counter()
        result = each(crew, method, *arguments)
        calls.append((method.__name__, time.perf_counter() - started))
        return result

    OneHolder.each = timed
    yield calls
    OneHolder.each = each


def costs(rows=10 * MILLION):
    source, moments, sizes = Source(data.click_file(rows), "log"), {}, []
    with TemporaryDirectory(dir=WORK) as scratch, _timed_calls() as calls:

        def advance(stage, share):
            moments.setdefault(stage, time.perf_counter())
            sizes.append(sum(path.stat().st_size for path in Path(scratch).glob("*/*")))

        trained, _ = pipeline.train(
            [source], TrainOptions(), None, Settings(), Monitor(advance), Path(scratch)
        )
    passes, millions = [seconds for name, seconds in calls if name == "sums"], rows / MILLION
    preparing = (
        moments["encoding"]
        - moments["reading"]
        + sum(seconds for name, seconds in calls if name in ("survey", "encode"))
    )
    figures = {
        "core-seconds to read and encode 1M rows": 2 * preparing / millions,
        "core-seconds for one pass over 1M rows": 2 * float(np.mean(passes)) / millions,
        "passes, for both fits": len(passes),
        "bytes of encoded blocks for each row": max(sizes) / rows,
        "bytes of raw blocks for each row, until they are encoded": float(sizes[1]) / rows,
        "weights": trained.model.weights.size,
        "MB to and from each holder in a pass": 2 * trained.model.weights.nbytes / 1e6,
    }
    table("The costs of a 10M-row log", ["", ""], figures.items())


BENCHMARKS = [engines, costs]
