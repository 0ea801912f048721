"""Seeded synthetic data whose true probabilities are known."""

import numpy as np
import polars as pl

from benchmarks.harness import WORK
from clickodds.solvers.design import Design
from tests.support.data import draw, sigmoid

COUNTS = [f"I{i}" for i in range(1, 14)]
IDS = [f"C{i}" for i in range(1, 27)]
PLANTED = ("C3", "C5")
_LEVELS = np.geomspace(4, 2_000_000, len(IDS)).astype(int)


def dense(rows, width, classes=2, seed=0):
    """Normal columns, each correlated with its neighbour. A third of them have no effect."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, width))
    X[:, 1:] += 0.5 * X[:, :-1]
    weights = random.normal(0, 1.5 / width**0.5, (width, classes)) * (np.arange(width) % 3 > 0)[:, None]
    if classes == 2:
        return X, draw(random, X @ weights[:, 0] - 1)
    return X, (X @ weights + random.gumbel(size=(rows, classes))).argmax(axis=1)


def click_log(rows, seed=0, pair=0.0, day=0):
    """A log shaped like Criteo's, and its true probabilities.

    13 heavy-tailed counts with gaps and curved effects, and 26 Zipf id columns of up to 2M levels that share
    six hidden causes. `pair` is the size of an effect of the PLANTED columns. Effects drift with the `day`.
    """
    random, world = np.random.default_rng([seed, day]), np.random.default_rng(12345)
    causes, logits, columns = random.random((6, rows)), np.full(rows, -1.6), {}
    for i, name in enumerate(COUNTS):
        values = np.exp(random.normal(0.5 + i / 4, 1.4, rows)).astype(np.int64)
        gaps, size = random.random(rows) < 0.05 * (i % 5), np.log1p(values) - 0.8 - i / 4
        slope, bend, gap_effect = world.normal(0, [0.12, 0.1, 0.3])
        logits += np.where(gaps, gap_effect, slope * size + bend * np.sin(1.5 * size))
        columns[name] = pl.Series(values).set(pl.Series(gaps), None)
    ranks = {}
    for i, (name, levels) in enumerate(zip(IDS, _LEVELS, strict=True)):
        uniform = np.where(random.random(rows) < 0.7, causes[i % 6], random.random(rows))
        ranks[name] = np.exp(uniform**1.5 * np.log(levels)).astype(np.int64)
        present, codes = np.unique(ranks[name], return_inverse=True)
        now, later = world.normal(0, (0.3, 0.05, 0.15)[i % 3], (2, levels + 1))[:, present]
        logits += (np.cos(0.03 * day) * now + np.sin(0.03 * day) * later)[codes]
        columns[name] = pl.Series(
            [f"{(rank * 2654435761 + i * 97) % 2**32:08x}" for rank in present.tolist()]
        ).gather(codes)
    logits += pair * world.normal(size=(50, 50))[ranks[PLANTED[0]], ranks[PLANTED[1]]]
    return pl.DataFrame({"click": draw(random, logits)} | columns), sigmoid(logits)


def click_file(rows, seed=0, pair=0.0, day=0):
    """`click_log` as a CSV file, written once."""
    path = WORK / f"log-{rows}-{seed}-{pair}-{day}.csv"
    if not path.exists():
        with path.with_suffix(".part").open("wb") as file:
            for start in range(0, rows, 1_000_000):
                click_log(min(1_000_000, rows - start), seed + start, pair, day)[0].write_csv(
                    file, include_header=not start
                )
        path.with_suffix(".part").rename(path)
    return path


def one_hot(log):
    """The textbook design of a click log: standardised logs of the counts, and one weight for each id."""
    numbers = np.log1p(log.select(pl.col(COUNTS).fill_null(0)).to_numpy(order="c"))
    codes = log.select(pl.col(IDS).rank("dense") - 1).to_numpy(order="c")
    starts = 1 + len(COUNTS) + np.cumsum([0, *(codes.max(axis=0) + 1)])
    indices = (codes + starts[:-1]).astype(np.uint32).ravel()
    return Design(
        (numbers - numbers.mean(axis=0)) / numbers.std(axis=0),
        np.arange(len(log) + 1) * len(IDS),
        indices,
        int(starts[-1]),
        groups=tuple(starts[:-1]),
    )
