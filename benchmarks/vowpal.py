"""Vowpal Wabbit on a click log."""

import subprocess

import numpy as np
import polars as pl

from benchmarks.data import COUNTS, IDS
from benchmarks.harness import WORK
from tests.support.peers import peer_python


def convert(path):
    """By Polars, the quickest way that we found. Counts go in as logarithms."""
    label = pl.when(pl.col("click") == "1").then(pl.lit("1 |")).otherwise(pl.lit("-1 |"))
    counts = [f"{name}:" + pl.col(name).cast(float).log1p().round(3).cast(str) for name in COUNTS]
    line = pl.concat_str(
        label, *counts, *(f"{name}=" + pl.col(name) for name in IDS), separator=" ", ignore_nulls=True
    )
    pl.scan_csv(path, infer_schema=False).select(line).sink_csv(
        path.with_suffix(".vw"), include_header=False, quote_style="never"
    )
    return path.with_suffix(".vw")


def _run(*arguments):
    subprocess.run(
        [peer_python("vowpalwabbit"), "-m", "vowpalwabbit", "--quiet", *map(str, arguments)], check=True
    )


def train(path, *flags, bits=22):
    _run("-d", path, "--loss_function", "logistic", "-b", bits, "-f", WORK / "model.vw", *flags)


def predict(path):
    _run("-d", path, "-t", "-i", WORK / "model.vw", "--link", "logistic", "-p", WORK / "predictions.txt")
    return np.loadtxt(WORK / "predictions.txt")
