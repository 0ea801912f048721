"""Requests a second over HTTP: one worker on one core, wrk on the other, 16 connections."""

import joblib
import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import data, serving_peers
from benchmarks.harness import service, table, times
from benchmarks.load import pin, warmed
from benchmarks.peers.models import hashed
from tests.support.data import matrix_columns
from tests.support.server import BIN

X, Y = data.dense(20_000, 20)
VECTORS = X[:1_000].round(6).tolist()
LOG = data.click_log(30_000, seed=7)[0]
ROWS = LOG.drop("click").head(500).to_dicts()
CANDIDATE_FIELDS = [*data.COUNTS[:3], *data.IDS[2::3][:7]]
CONTEXT = {name: value for name, value in ROWS[0].items() if name not in CANDIDATE_FIELDS}
CASES = {
    "1 row of 20 numbers": VECTORS[:1],
    "1,000 rows of 20 numbers": VECTORS,
    "1 row of 39 named fields": ROWS[:1],
    "500 rows of 39 named fields": ROWS,
    "rank 500 candidates": [row | CONTEXT for row in ROWS],
}


def peer_models():
    serving_peers.FOLDER.mkdir(exist_ok=True)
    dense = LogisticRegression(tol=1e-8).fit(X, Y)
    named = LogisticRegression(C=0.1, solver="liblinear").fit(
        hashed(LOG.drop("click").to_dicts()), LOG["click"]
    )
    for name, model in (("dense", dense), ("named", named)):
        joblib.dump(model, serving_peers.FOLDER / f"{name}.joblib")
    return [(VECTORS, dense.predict_proba(VECTORS)[:, 1]), (ROWS, named.predict_proba(hashed(ROWS))[:, 1])]


def _ours(expected):
    with service() as server:
        textbook = server.train(matrix_columns(X, Y), preprocess="none", C=1)
        np.testing.assert_allclose(textbook.clicks(VECTORS), expected[0][1], atol=1e-4)
        server.train(matrix_columns(X, Y), model="default")
        named = server.train(data.click_file(1_000_000), model="named", crosses=["C2*C3", "C4*C6"])
        assert (
            named.report["weights"] > 1_000_000
            and np.corrcoef(named.clicks(ROWS), expected[1][1])[0, 1] > 0.7
        )
        ranked = {
            "context": CONTEXT,
            "columns": {name: [row[name] for row in ROWS] for name in CANDIDATE_FIELDS},
            "top_k": 10,
        }
        assert (
            named.ask("/rank", ranked)["scores"]
            == sorted(named.clicks(CASES["rank 500 candidates"]), reverse=True)[:10]
        )
        pin(server.process.pid)
        paths = ["/predict_proba"] * 2 + ["/predict_proba?model=named"] * 2 + ["/rank?model=named"]
        bodies = [*({"instances": rows} for rows in list(CASES.values())[:-1]), ranked]
        return [warmed(server.url + path, body) for path, body in zip(paths, bodies, strict=True)]


def _peer(name, expected):
    with serving_peers.running(name, [rows[:1] for rows, _ in expected]) as url:
        for rows, probabilities in expected if name != serving_peers.CEILING else ():
            np.testing.assert_allclose(serving_peers.clicks(name, url, rows), probabilities, atol=1e-9)
        return [
            warmed(url + path, body)
            for path, body in (serving_peers.request(name, rows) for rows in CASES.values())
        ]


def against_peers():
    expected = peer_models()
    loads = {"clickodds": _ours(expected)} | {
        name: _peer(name, expected) for name in (*serving_peers.NAMES, serving_peers.CEILING)
    }
    rows = [
        [
            name,
            *(
                f"{load.rate:,.0f} ({load.p50:.2g} / {load.p99:.2g})"
                if load.p99 < 100
                else f"{load.rate:,.0f} ({load.p50:.0f} / {load.p99:.0f})"
                for load in results
            ),
        ]
        for name, results in loads.items()
    ]
    leads = [
        times(ours.rate / max(loads[name][i].rate for name in serving_peers.NAMES))
        for i, ours in enumerate(loads["clickodds"])
    ]
    table(
        "Requests a second (p50 / p99 in ms)",
        ["", *CASES],
        [*rows, ["clickodds over the fastest peer", *leads]],
    )


def cliffs():
    """Every way of asking, at small batch sizes."""
    sizes, rows = (1, 2, 10, 100), []

    def measure(title, server, path, instances=VECTORS, **options):
        pin(server.process.pid)
        rows.append(
            [
                title,
                *(
                    warmed(server.url + path, {"instances": instances[:size]}, 1, **options).rate
                    for size in sizes
                ),
            ]
        )

    with service() as server:
        for name, labels in (("default", Y), ("five", data.dense(20_000, 20, classes=5)[1])):
            server.train(matrix_columns(X, labels), model=name)
        for path in ("/predict_proba", "/predict", "/predict_proba?model=default&version=1"):
            measure(f"`{path}`", server, path)
        measure("`/explain`", server, "/explain", token=server.token)
        measure("five classes", server, "/predict_proba?model=five")
        measure("numbers sent as text", server, "/predict_proba", [list(map(str, row)) for row in VECTORS])
    uvicorn = (BIN / "uvicorn", "app.main:app")
    for title, settings in (
        ("a scoring token", {"scoring_token": "secret"}),
        ("`uvicorn app.main:app`", {"command": uvicorn}),
    ):
        with service(**settings) as server:
            server.train(matrix_columns(X, Y), model="default")
            measure(title, server, "/predict_proba", token=settings.get("scoring_token"))
    table("Requests a second, by rows of 20 numbers", ["", *map(str, sizes)], rows)


BENCHMARKS = [against_peers, cliffs]
