"""V2 against MLServer on the same scikit-learn model, and the Python client against bare httpx."""

import json
import time

import httpx
import joblib
import numpy as np

import clickodds
from benchmarks import serving_peers
from benchmarks.harness import service, table, times
from benchmarks.load import pin, warmed
from benchmarks.serving import VECTORS, X, Y, peer_models
from tests.support.data import matrix_columns


def _binary(rows, datatype):
    data = np.array(rows, {"FP32": "<f4", "FP64": "<f8"}[datatype]).tobytes()
    tensor = {
        "name": "x",
        "shape": np.shape(rows),
        "datatype": datatype,
        "parameters": {"binary_data_size": len(data)},
    }
    outputs = [{"name": "predict_proba", "parameters": {"binary_data": True}}]
    head = json.dumps({"inputs": [tensor], "outputs": outputs}).encode()
    return head + data, {"Inference-Header-Content-Length": str(len(head))}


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


BENCHMARKS = [v2, client]
