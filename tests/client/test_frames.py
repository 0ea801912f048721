"""Whatever a frame trains, it scores, and to the same numbers through the client and in process."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import clickodds
from clickodds.errors import DataError

CLICKS = [0, 1] * 50
DAYS = pd.to_datetime(["2024-01-01", "2024-01-02"])
PAIRS = {
    "single": np.float32([0.1, 0.2]),
    "flag": [False, True],
    "moment": DAYS,
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "clock": [dt.time(1, 2, 3, 500_000), dt.time(4, 5, 6)],
    "wait": pd.to_timedelta([1, 90], unit="s"),
    "nested": [{"k": "a"}, {"k": "b"}],
    "band": pd.cut([1, 9], 2),
    "month": pd.period_range("2024-01", periods=2, freq="M"),
    "key": [uuid.UUID(int=1), uuid.UUID(int=2)],
    "money": [Decimal("1.10"), Decimal("2.50")],
    "huge": [2**130, 2**131],
    "gappy": pd.array([None, 3], dtype="Int64"),
    "tags": [["a"], ["b", "c"]],
}


@pytest.fixture(scope="module")
def client(server):
    with clickodds.Client(server.url, server.token, model="frames", trust_env=False) as made:
        yield made


def trained(client, folder, frame, **options):
    client.train(frame, inherit=False, promote="always", progress=False, **options)
    client.download(folder / "model.zip")
    return clickodds.load(folder / "model.zip")


@pytest.mark.parametrize(
    "levels", [[], ["single", "flag", "moment", "zoned", "money"]], ids=["inferred", "levels"]
)
def test_every_kind_of_column_counts_alike(client, tmp_path, levels):
    frame = pd.DataFrame({name: pd.Series(pair) for name, pair in PAIRS.items()}).iloc[CLICKS]
    model = trained(client, tmp_path, frame.assign(click=CLICKS), categorical=levels, C=0.01)
    rows = frame.head(2)
    np.testing.assert_allclose(
        client.predict_proba(rows).probabilities, model.predict_proba(rows), atol=1e-12
    )
    low, high = (one.contributions for one in client.explain(rows).explanations)
    assert len(low) == len(PAIRS) and all(high[name] > low[name] for name in low)
    assert client.predict(rows).predictions == [0, 1]


def test_a_single_precision_level_is_its_short_spelling(client, tmp_path):
    frame = pl.DataFrame({"bid": np.float32([0.1, 0.2] * 50), "click": CLICKS})
    model = trained(client, tmp_path, frame, categorical=["bid"])
    for rows in ([[0.1], [0.2]], [["0.1"], ["0.2"]], frame.lazy().head(2), np.float32([[0.1], [0.2]])):
        assert client.predict(rows).predictions == model.predict(rows).tolist() == [0, 1]


def test_values_that_pandas_numpy_and_scipy_hand_out(client, tmp_path):
    frame = pd.DataFrame({"a": CLICKS, "b": [0, 0, 1, 1] * 25, "click": CLICKS})
    options = {
        "C": np.logspace(0, 1, 2),
        "numeric": frame.columns[:2],
        "class_weight": dict.fromkeys(np.unique(CLICKS), 1.0),
    }
    model = trained(client, tmp_path, frame, **options)
    for rows, meant in (
        ([frame[["b", "a"]].iloc[1]], [[1, 0]]),
        ([{"a": pd.NA, "b": pd.NaT}], [[None, None]]),
        (sparse.csr_array([[1.0, 0.0]]), [[1, 0]]),
        (pd.DataFrame({"a": [True], "b": [False]}), [[1, 0]]),
    ):
        np.testing.assert_allclose(client.predict_proba(rows).probabilities, model.predict_proba(meant))
        np.testing.assert_allclose(model.predict_proba(rows), model.predict_proba(meant))
    with pytest.raises(DataError, match="2 columns named 'a'"):
        client.predict(frame[["a", "a", "b"]])
