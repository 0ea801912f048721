import csv
import io
import json
import os
import pty
import subprocess

import numpy as np
import pytest

from clickodds.schemas.options import TrainOptions
from clickodds.store import artifact
from tests.support.cli import clickodds
from tests.support.data import as_csv, rows_of, shop
from tests.support.local import fit
from tests.support.server import BIN, wait_for

DATA = shop()


@pytest.fixture
def file(tmp_path):
    def write(data, name="data.csv"):
        (tmp_path / name).write_bytes(as_csv(data) if isinstance(data, dict) else data)
        return tmp_path / name

    return write


def table(text):
    return list(csv.reader(io.StringIO(text)))


def test_train_publishes_to_the_running_service_and_predict_agrees_with_it(server, file):
    flags = [
        "--model",
        "cli",
        "--C",
        "0.1",
        "--C",
        "10",
        "--no-fit-intercept",
        "--categorical",
        "age",
        "--class-weight",
        '{"1": 2}',
    ]
    result = json.loads(clickodds("train", file(DATA), *flags, "--json", home=server.home).stdout)
    assert (result["version"], result["promoted"], len(result["report"]["path"])) == (1, True, 2)
    reply = wait_for(
        lambda: (
            server.anonymous.post("/predict_proba?model=cli", json={"instances": rows_of(DATA)})
            .json()
            .get("probabilities")
        )
    )
    header, *rows = table(
        clickodds(
            "predict",
            file(DATA),
            "--model",
            "cli",
            "--keep",
            "device",
            "--threshold",
            "0.3",
            home=server.home,
        ).stdout
    )
    assert header == ["row", "prediction", "probability_0", "probability_1", "device"]
    assert [[float(p) for p in row[2:4]] for row in rows] == reply
    assert [(row[0], row[1], row[4]) for row in rows] == [
        (str(i + 1), str(int(p[1] >= 0.3)), DATA["device"][i]) for i, p in enumerate(reply)
    ]


def test_every_training_option_is_a_flag():
    text = clickodds("train", "--help").stdout
    assert not [name for name in TrainOptions.model_fields if f"--{name.replace('_', '-')} " not in text]


def test_train_exits_non_zero_when_it_fails_or_is_held_back(file):
    assert "only one class" in clickodds("train", file(DATA | {"click": [1] * 600}), status=1).stderr
    assert (
        "had not converged" in clickodds("train", file(DATA), "--max-iter", "1", "--C", "1", status=3).stdout
    )
    assert "CLICKODDS_MAX_ROWS" in clickodds("token", max_rows="many", status=1).stderr


def test_train_shows_a_progress_bar_on_a_terminal(file):
    reader, terminal = pty.openpty()
    process = subprocess.Popen(
        [BIN / "clickodds", "train", file(DATA)],
        stdout=terminal,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    )
    shown = b""
    while b"is live" not in shown:
        shown += os.read(reader, 9999)
    assert process.wait() == 0 and "━".encode() in shown
    os.close(reader)
    os.close(terminal)


def test_inspect_shows_what_training_would_find(file):
    text = clickodds("inspect", file(DATA | {"[bold]same": [1] * 600})).stdout
    assert f"{DATA['click'].mean():.3%}" in text and "Column '[bold]same' contributes nothing" in text


def test_predict_streams_a_long_file_with_no_header_and_no_label(file, tmp_path):
    clickodds("train", file(DATA), "--output", tmp_path / "model")
    body = as_csv({name: DATA[name] for name in ("price", "age", "device")}).partition(b"\n")[2]
    clickodds("predict", file(body * 1_500), "--artifact", tmp_path / "model", "-o", tmp_path / "out.csv")
    scored = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(scored[:, 0], np.arange(900_000) + 1)
    np.testing.assert_array_equal(scored[:, 3], np.tile(fit(DATA).clicks(rows_of(DATA)), 1_500))


def test_a_failed_predict_leaves_the_earlier_output(file, tmp_path):
    clickodds("train", file(DATA | {"price": ["", *DATA["price"][1:]]}))
    out = file(b"earlier", "out.csv")
    for data, words in (
        (b"price,age,device\n1,2,ios\n1,old,ios\n", "line 3, column 'age': 'old'"),
        (b"price,device\n1,ios\n", "lacks 'age'"),
        (b"prices,age,device\n1,2,ios\n", "If 'prices' is meant"),
    ):
        assert words in clickodds("predict", file(data), "-o", out, status=1).stderr
    assert "replace the input" in clickodds("predict", out, "-o", out, status=1).stderr
    assert out.read_bytes() == b"earlier"


def test_text_never_becomes_a_formula_and_numbers_stay_numbers(file):
    notes = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =A1", "-1.5", "+3", "-1e-5", "plain", ""] * 60
    path = file(DATA | {"click": np.where(DATA["click"], "=yes()", "-1"), "=note": notes})
    clickodds("train", path, "--ignore", "=note", "--positive", "=yes()")
    header, *rows = table(clickodds("predict", path, "--keep", "=note").stdout)
    assert header[-1] == "'=note" and {row[1] for row in rows} == {"'=yes()", "-1"}
    assert [row[-1] for row in rows[:10]] == [
        "'=1+1",
        "'+cmd|x",
        "'-2+3",
        "'@SUM(A1)",
        "'=A1",
        "-1.5",
        "+3",
        "-1e-5",
        "plain",
        "",
    ]


def test_plot_writes_an_image(tmp_path):
    clickodds("plot", "roc", "-o", tmp_path / "roc.png")
    assert (tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")


def test_the_demo_is_what_training_on_the_sample_gives(file, tmp_path):
    clickodds("sample", tmp_path / "clicks.csv")
    clickodds("train", tmp_path / "clicks.csv", "--output", tmp_path / "rebuilt")
    shipped, rebuilt = artifact.load_demo(), artifact.load(tmp_path / "rebuilt")
    assert (rebuilt.model.signature, rebuilt.record.digests) == (
        shipped.model.signature,
        shipped.record.digests,
    )
    np.testing.assert_array_equal(rebuilt.model.encoder.keys, shipped.model.encoder.keys)
    np.testing.assert_allclose(rebuilt.model.weights, shipped.model.weights, atol=1e-3)
    assert "already holds" in clickodds("sample", file(DATA), status=1).stderr
