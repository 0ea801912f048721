import csv
import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
_PUBLIC = ROOT.parent / "shared" / "data"


def public(name):
    if not _PUBLIC.is_dir():
        pytest.skip("The public data sets are not in ../shared/data.")
    return _PUBLIC / name


def program(name):
    if not shutil.which(name) and not os.environ.get("CI"):
        pytest.skip(f"{name} is not installed.")
    return shutil.which(name) or pytest.fail(f"{name} is not installed.")


def as_csv(columns, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n"} | dialect)
    writer.writerow(columns)
    writer.writerows(
        zip(
            *(np.asarray(v).tolist() if isinstance(v, np.ndarray) else v for v in columns.values()),
            strict=True,
        )
    )
    return text.getvalue().encode()


def content(data):
    """The bytes of a dict of columns, a text, a file or bytes."""
    if isinstance(data, dict):
        return as_csv(data)
    return data.read_bytes() if isinstance(data, Path) else data.encode() if isinstance(data, str) else data


def rows_of(columns, without=()):
    plain = {
        name: v.tolist() if isinstance(v, np.ndarray) else v
        for name, v in columns.items()
        if name not in without
    }
    return [dict(zip(plain, values, strict=True)) for values in zip(*plain.values(), strict=True)]


def matrix_columns(X, y):
    return {f"x{i}": column for i, column in enumerate(np.asarray(X).T)} | {"y": np.asarray(y)}


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def draw(random, logits):
    return (random.random(len(logits)) < sigmoid(logits)).astype(int)


def shop(rows=600, seed=0):
    """A small log with a float, an integer and a category."""
    random = np.random.default_rng(seed)
    price, age = random.uniform(0.5, 9.5, rows).round(2), random.integers(18, 70, rows)
    device = random.choice(["android", "ios", "web"], rows)
    click = draw(random, 1 - 0.5 * price + 0.02 * age + (device == "ios"))
    return {"price": price, "age": age, "device": device, "click": click}
