"""Other people's files, as they saved them."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.support.cli import clickodds
from tests.support.data import public
from tests.support.server import Server

# Each file's label, and how pandas reads it.
FILES = {
    "clicks/avazu_head_10k.csv": (None, {}),
    "clicks/criteo_train_10k.tsv": (
        "column_1",
        {"sep": "\t", "header": None, "dtype": dict.fromkeys(range(14, 40), str)},
    ),
    "clicks/obd_random_men.csv": (None, {}),
    "libsvm/a9a": (None, None),
    "libsvm/a9a.t": (None, None),
    "libsvm/heart_scale": (None, None),
    "reference/ex2data1.txt": (None, {"header": None}),
    "reference/ucla_binary.csv": (None, {}),
    "tables/Social_Network_Ads.xlsx": ("Purchased", {}),
    "tables/Telco-Customer-Churn.csv": ("Churn", {}),
    "tables/adult.data": ("column_15", {"header": None}),
    "tables/adult.test": ("column_15", {"header": None}),
    "tables/bank-additional.csv": (None, {"sep": ";"}),
    "tables/bankloan_fr_decimal_comma.csv": (None, {"sep": ";", "decimal": ","}),
    "tables/watermelon_gbk.csv": ("好瓜", {"encoding": "gbk"}),
}


def json_rows(path, how):
    if how is None:
        return [
            {index: float(amount) for index, amount in (pair.split(":") for pair in line.split()[1:])}
            for line in path.read_text().splitlines()
        ]
    frame = pd.read_excel(path, engine="openpyxl") if path.suffix == ".xlsx" else pd.read_csv(path, **how)
    frame.columns = [name if isinstance(name, str) else f"column_{name + 1}" for name in frame.columns]
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


@pytest.mark.parametrize("name", FILES)
def test_a_file_trains_and_its_rows_score_alike_as_json_and_as_a_file(server, name):
    path, (label, how) = public(name), FILES[name]
    model, rows = server.train(path, **({"label": label} if label else {})), json_rows(path, how)
    scored = pd.read_csv(
        io.StringIO(clickodds("predict", path, "--model", model.name, home=server.home).stdout),
    )
    assert model.report["rows"] == len(rows)
    np.testing.assert_allclose(
        np.vstack([model.proba(rows[i : i + 5_000]) for i in range(0, len(rows), 5_000)]),
        scored.iloc[:, 2:],
        atol=1e-12,
        rtol=0,
    )


def test_adult_is_scored_on_its_test_file_whose_labels_end_in_a_full_stop(server):
    model = server.train(public("tables/adult.data"), label="column_15")
    assert model.report["classes"] == ["<=50K", ">50K"]
    assert model.score(public("tables/adult.test"))["log_loss"] <= 0.275


def test_criteo_from_upload_to_scores_that_survive_a_restart(tmp_path):
    path = public("clicks/criteo_train_10k.tsv")
    rows = [list(row.values()) for row in json_rows(path, FILES["clicks/criteo_train_10k.tsv"][1])[8_000:]]
    body, clicked = json.dumps({"instances": [row[1:] for row in rows]}), np.array([row[0] for row in rows])
    with Server(tmp_path) as server:
        first = b"".join(path.read_bytes().splitlines(keepends=True)[:8_000])
        assert server.finish(server.upload("/train", first, label="column_1"))["promoted"]
        before = server.anonymous.post("/predict_proba", content=body).json()
    with Server(tmp_path) as server:
        assert server.anonymous.post("/predict_proba", content=body).json() == before
    assert before["model"] == "default"
    assert -np.log(np.array(before["probabilities"])[np.arange(2_000), clicked]).mean() <= 0.473
