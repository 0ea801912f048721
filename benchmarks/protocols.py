"""The same scikit-learn model here and in MLServer, in MLflow and in process; and the Python client."""

import json
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import joblib
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import clickodds
from benchmarks import data, serving_peers
from benchmarks.harness import WORK, best_of, service, table, times
from benchmarks.load import pin, warmed
from benchmarks.serving import VECTORS, X, Y, peer_models
from tests.support.data import matrix_columns
from tests.support.peers import mlflow_server


def _binary(rows, datatype):
    raw = np.array(rows, {"FP32": "<f4", "FP64": "<f8"}[datatype]).tobytes()
    tensor = {
        "name": "x",
        "shape": np.shape(rows),
        "datatype": datatype,
        "parameters": {"binary_data_size": len(raw)},
    }
    outputs = [{"name": "predict_proba", "parameters": {"binary_data": True}}]
    head = json.dumps({"inputs": [tensor], "outputs": outputs}).encode()
    return head + raw, {"Inference-Header-Content-Length": str(len(head))}


def v2():
    (_, expected), _ = peer_models()
    (path, one), (_, many) = (serving_peers.request("MLServer", rows) for rows in (VECTORS[:1], VECTORS))
    cases = [(one, {}), (many, {}), *(_binary(VECTORS, datatype) for datatype in ("FP32", "FP64"))]

    def measure(url, cases, path=path):
        return [warmed(url + path, body, headers=headers).rate for body, headers in cases]

    with service() as server, clickodds.Client(server.url, server.token, trust_env=False) as client:
        client.upload(
            clickodds.from_sklearn(joblib.load(serving_peers.FOLDER / "dense.joblib")), model="dense"
        )
        server.train(matrix_columns(X, Y), model="curves")
        np.testing.assert_allclose(serving_peers.clicks("MLServer", server.url, VECTORS), expected, atol=1e-9)
        for body, headers in cases[2:]:
            reply = server.anonymous.post(path, content=body, headers=headers).content
            np.testing.assert_allclose(np.frombuffer(reply[-16_000:])[1::2], expected, atol=1e-6)
        pin(server.process.pid)
        ours, curves = measure(server.url, cases), measure(server.url, cases, path.replace("dense", "curves"))
    with serving_peers.running("MLServer", [VECTORS[:1]]) as url:
        theirs = measure(url, cases[:2])
    with serving_peers.running(serving_peers.CEILING, [VECTORS[:1]]) as url:
        ceiling = measure(url, cases)
    table(
        "V2 requests a second, with rows of 20 numbers",
        ["", "1 row, JSON", "1,000 rows, JSON", "1,000 rows, binary FP32", "1,000 rows, binary FP64"],
        [
            ["clickodds, MLServer's model converted", *ours],
            ["clickodds, its own click model", *curves],
            ["MLServer", *theirs, "", ""],
            [serving_peers.CEILING, *ceiling],
            [
                "the same model, over MLServer's JSON",
                *(times(rate / theirs[i > 0]) for i, rate in enumerate(ours)),
            ],
        ],
    )


def mlflow():
    """Its server, on the same model. Both answer with probabilities."""
    frame = pd.DataFrame(VECTORS).add_prefix("x")
    model = LogisticRegression().fit(pd.DataFrame(X).add_prefix("x"), Y)
    cases = {
        "1 row, `dataframe_split`": ({"dataframe_split": frame.head(1).to_dict("split", index=False)}, {}),
        "1,000 rows, `dataframe_split`": ({"dataframe_split": frame.to_dict("split", index=False)}, {}),
        "1,000 rows, `instances`": ({"instances": frame.to_dict("records")}, {}),
        "1,000 rows, CSV": (frame.to_csv(index=False).encode(), {"Content-Type": "text/csv"}),
    }

    def measure(url, pid):
        found = httpx.post(url, json=cases["1,000 rows, `instances`"][0], trust_env=False).json()[
            "predictions"
        ]
        np.testing.assert_allclose(found, model.predict_proba(frame), atol=1e-9)
        pin(pid)
        return [warmed(url, body, headers=headers).rate for body, headers in cases.values()]

    with service(protocol_output="probabilities") as server:
        with clickodds.Client(server.url, server.token, trust_env=False) as client:
            client.upload(clickodds.from_sklearn(model))
        ours = measure(f"{server.url}/invocations", server.process.pid)
    with TemporaryDirectory(dir=WORK) as folder, mlflow_server(model, frame, Path(folder)) as (url, pid):
        theirs = measure(f"{url}/invocations", pid)
    leads = [times(mine / other) for mine, other in zip(ours, theirs, strict=True)]
    table(
        "/invocations, requests a second",
        ["", *cases],
        [["clickodds", *ours], ["MLflow", *theirs], ["our lead", *leads]],
    )


def in_process():
    log, rows = data.click_log(200_000)[0].fill_null(0), []
    frame = pd.DataFrame(log.drop("click").to_dict(as_series=False))
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), data.IDS), remainder=StandardScaler()
    )
    named = make_pipeline(columns, LogisticRegression(C=0.01, solver="liblinear")).fit(frame, log["click"])
    dense = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, Y)
    for title, pipeline, given in (
        ("an array of 1 x 20", dense, X[:1]),
        ("an array of 1,000,000 x 20", dense, X.repeat(50, axis=0)),
        ("a pandas frame of 1 x 39", named, frame.head(1)),
        ("a pandas frame of 200,000 x 39", named, frame),
    ):
        models = clickodds.from_sklearn(pipeline), pipeline
        (ours, found), (theirs, expected) = (
            best_of(partial(model.predict_proba, given), 5) for model in models
        )
        np.testing.assert_allclose(found, expected, atol=1e-9)
        rows.append([title, 1e3 * ours, 1e3 * theirs, times(theirs / ours)])
    table("`predict_proba` in process, ms", ["", "converted", "the scikit-learn pipeline", "our lead"], rows)


def client():
    """The two take turns, call by call."""
    rows = []
    with (
        service() as server,
        clickodds.Client(server.url, trust_env=False) as ours,
        httpx.Client(base_url=server.url, trust_env=False) as bare,
    ):
        server.train(matrix_columns(X, Y), model="default")
        for count, repeats in ((1, 3_000), (1_000, 300)):
            seconds = np.empty((repeats, 2))
            for i in range(repeats):
                started = time.perf_counter()
                plain = bare.post("/predict_proba", json={"instances": VECTORS[:count]}).json()
                between = time.perf_counter()
                typed = ours.predict_proba(VECTORS[:count])
                seconds[i] = between - started, time.perf_counter() - between
            assert typed.probabilities == plain["probabilities"]
            theirs, mine = (1e3 * np.median(seconds, axis=0)).tolist()
            rows.append([count, theirs, mine, f"{mine / theirs - 1:+.0%}"])
    table("One call, median ms", ["rows", "bare httpx", "`clickodds.Client`", "difference"], rows)


BENCHMARKS = [v2, mlflow, client, in_process]
