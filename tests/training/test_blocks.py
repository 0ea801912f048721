"""Logs that are held in blocks on disk: here, and on Dask's workers."""

import subprocess

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from clickodds.errors import DataError, InvalidInput, Unavailable
from clickodds.training.monitor import Monitor
from tests.support import logs
from tests.support.data import as_csv, program, rows_of, shop
from tests.support.local import fit
from tests.support.server import Server, wait_for
from tests.support.systems import Dask

DAYS = [logs.day(i, 5_000) for i in range(4)]
LOG, ROWS = logs.joined(DAYS), rows_of(logs.day(9, 500), ["click"])
TEXTBOOK = {"preprocess": "none", "C": 0.5}


@pytest.fixture(scope="module")
def dask():
    with Dask() as cluster:
        yield cluster


@pytest.fixture
def on_dask(dask, monkeypatch):
    monkeypatch.setenv("CLICKODDS_DASK_SCHEDULER", dask.address)


@pytest.fixture
def sampled(monkeypatch):
    monkeypatch.setenv("CLICKODDS_SAMPLE_ROWS", "4000")


def whole(*files, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CLICKODDS_SAMPLE_ROWS", raising=False)
        return fit(*files, **options)


def agree(first, second, rows=ROWS):
    np.testing.assert_allclose(first.proba(rows), second.proba(rows), atol=1e-4, rtol=0)


def test_blocks_reach_scikit_learns_optimum(sampled):
    model = fit(*DAYS, **TEXTBOOK)
    rows = rows_of(LOG, ["click"])
    X = DictVectorizer().fit_transform(rows)
    oracle = LogisticRegression(C=0.5, solver="newton-cg", tol=1e-9).fit(X, LOG["click"])
    np.testing.assert_allclose(model.clicks(rows), oracle.predict_proba(X)[:, 1], atol=1e-4, rtol=0)
    assert 3_700 < model.report.sampled_rows < 4_300 and model.report.metrics.weight < 900


def changed(change):
    return [day | change(day) for day in DAYS]


CASES = {
    "weights": (
        changed(lambda day: {"w": day["price"].round() % 3}),
        {"weight": "w", "class_weight": "balanced"},
    ),
    "impressions": (
        changed(lambda day: {"n": day["click"] + day["price"].round()}),
        {"impressions": "n", "negative_sample_rate": 0.5},
    ),
    "three classes": (
        changed(lambda day: {"click": day["click"] + (day["price"] > 20) * (2 - day["click"])}),
        {"ignore": ["user", "price"]},
    ),
    "one versus rest": (
        changed(lambda day: {"click": day["click"] + 2 * (day["price"] * 100 % 3 < 1) * (1 - day["click"])}),
        {"multi_class": "ovr"},
    ),
    "lists": (
        changed(lambda day: {"user": np.char.add(np.char.add(day["user"], "|"), day["ad"])}),
        {"delimiters": {"user": "|"}},
    ),
    "a cross": (DAYS, {"crosses": ["user*device"], "fit_intercept": False}),
    "far from zero": (changed(lambda day: {"price": day["price"] + 1.7e9}), {}),
    "a time": (changed(lambda day: {"at": np.arange(5_000) // 7}), {"time": "at", "ignore": ["at"]}),
    "a row count": ([LOG | {"n": np.arange(20_000)}], {"preprocess": "auto", "ignore": ["price"]}),
    "gaps": (
        [*DAYS[:3], DAYS[3] | {"click": [""] * 5_000}, DAYS[3] | {"device": ["", *DAYS[3]["device"][1:]]}],
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_blocks_give_what_memory_gives(sampled, case):
    files, options = CASES[case]
    blocks, memory = (train(*files, **TEXTBOOK | options) for train in (fit, whole))
    agree(blocks, memory, rows_of(files[-1], ["click"]))
    facts = {"rows", "blank_labels", "files", "weights", "warnings", "classes"}
    assert blocks.report.model_dump(include=facts) == memory.report.model_dump(include=facts)
    assert blocks.signature == memory.signature and blocks.report.click_rate == pytest.approx(
        memory.report.click_rate
    )
    assert [one.missing for one in blocks.report.columns] == [one.missing for one in memory.report.columns]
    assert blocks.version.record.observations == pytest.approx(memory.version.record.observations)
    np.testing.assert_array_equal(blocks.version.fingerprints, memory.version.fingerprints)


def test_the_click_model_from_blocks_is_as_good_and_is_judged_honestly(sampled):
    blocks, memory, fresh = fit(*DAYS), whole(*DAYS), logs.day(9, 30_000)
    assert blocks.score(fresh).log_loss < 1.004 * memory.score(fresh).log_loss
    assert blocks.report.columns[0].distinct == len(set(LOG["user"]))
    unseen = 1 - np.isin(fresh["user"], LOG["user"]).mean()
    assert blocks.version.record.profile.features[0].shares[1] == pytest.approx(unseen, abs=0.015)
    # Had the first fit seen the held-out rows, it would know each one's click by its id.
    memorising = fit(LOG | {"user": np.arange(20_000)}, categorical=["user"], preprocess="none", C=100)
    assert memorising.report.metrics.auc < 0.8
    assert blocks.retrain(*DAYS[1:], logs.day(4, 5_000)).verdict.reason.startswith("On ")
    assert blocks.retrain(*map(logs.shuffled, DAYS)).verdict.reason_code == "lost_signal"


def test_an_update_in_blocks_passes_over_files_sent_before(sampled):
    live = whole(DAYS[0])
    updated = live.retrain(*DAYS, DAYS[1], mode="update")
    agree(updated, whole(*DAYS[1:], live=live.version, mode="update"))
    assert updated.retrain(*DAYS, mode="update").verdict.reason_code == "already_learned"


@pytest.mark.parametrize("engine", ["local", "dask"])
def test_what_the_sample_missed_is_an_error_with_its_line(sampled, on_dask, engine):
    for value, words in (("abc", "is not a finite number"), ("007", "would lose digits")):
        with pytest.raises(DataError, match=f"data3.csv, line 4, column 'price': '{value}' {words}"):
            fit(*DAYS[:3], DAYS[3] | {"price": [1, 2, value, *DAYS[3]["price"][3:]]}, engine=engine)
    with pytest.raises(DataError, match=r"data3\.csv: its columns are not those of data\.csv"):
        fit(*DAYS[:3], logs.renamed(DAYS[3]), engine=engine)
    with pytest.raises(InvalidInput, match="engine=dask needs solver=auto"):
        fit(shop(), engine="dask", penalty="l1")
    with pytest.raises(DataError, match="no rows of data"):
        fit(b"a,click\n", engine=engine)


@pytest.mark.parametrize(
    "options", [{}, {"preprocess": "standardize"}, {"penalty": "none", "ignore": ["user"]}], ids=str
)
def test_dask_agrees_on_a_small_log(on_dask, options):
    remote, local = fit(*DAYS, engine="dask", **options), fit(*DAYS, **options)
    agree(remote, local)
    assert (remote.report.engine, local.report.engine) == ("dask", "local")
    assert remote.report.metrics.log_loss == pytest.approx(local.report.metrics.log_loss, abs=1e-3)


@pytest.mark.parametrize("kind", ["csv", "quoted csv", "parquet"])
def test_workers_share_one_large_file(dask, on_dask, sampled, tmp_path, kind):
    """A wide text makes a few rows fill several blocks."""
    frame = pl.DataFrame(logs.day(0, 40_000))
    if kind == "parquet":
        frame.with_columns(pl.lit(0).alias(f"pad{i}") for i in range(495)).write_parquet(tmp_path / "log")
    else:
        frame.with_columns(pad=pl.lit("x" * 3_000 + "\n" * (kind != "csv"))).write_csv(tmp_path / "log")
    remote = fit(tmp_path / "log", engine="dask", preprocess="standardize")
    agree(remote, fit(tmp_path / "log", preprocess="standardize"))
    assert remote.report.rows == 40_000
    wait_for(lambda: not list(dask.folder.rglob("*.npy")))


def test_a_worker_killed_mid_fit_changes_nothing(sampled, monkeypatch):
    with Dask() as cluster:
        monkeypatch.setenv("CLICKODDS_DASK_SCHEDULER", cluster.address)
        victim = cluster.workers[0]
        monitor = Monitor(log=lambda line: "refitting: iteration 2" in line and victim.kill())
        agree(fit(*DAYS, engine="dask", verbose=1, monitor=monitor), fit(*DAYS))
        assert victim.poll() is not None
    monkeypatch.setenv("CLICKODDS_DASK_SCHEDULER", "nonsense://127.0.0.1:1")
    with pytest.raises(Unavailable, match="CLICKODDS_DASK_SCHEDULER"):
        fit(shop(), engine="dask")


def test_a_job_runs_on_dask_over_tls(tmp_path, monkeypatch):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "certificate.pem")
    make = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
        "-keyout",
        key,
        "-out",
        certificate,
    ]
    subprocess.run([program("openssl"), *make], check=True, capture_output=True)
    tls = {"CA_FILE": certificate}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        tls |= {f"{role}__CERT": certificate, f"{role}__KEY": key}
    for name, value in tls.items():
        monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{name}", value)
    with Dask("tls") as cluster, Server(tmp_path, dask_scheduler=cluster.address) as server:
        model = server.train(as_csv(LOG), engine="dask")
        assert model.report["engine"] == "dask"
        agree(model, fit(LOG))
