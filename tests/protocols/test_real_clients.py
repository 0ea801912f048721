"""The other servers' own clients, unmodified. They need a package index."""

import json
import os
import subprocess
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
import tritonclient.http as triton
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import clickodds
from tests.support.data import shop
from tests.support.peers import mlflow_server, peer_python

HERE = Path(__file__).parent
MATRIX = np.array([[0.5, 30, 2], [9, 20, np.nan], [2.5, 60, 7]])
COLUMNS = {"device": ["ios", "新", "web"], "price": [0.5, 9.0, None], "age": [30, 20, 60]}
ROWS = [[None if x != x else x for x in row] for row in MATRIX.tolist()]
DIRECT = os.environ | {"no_proxy": "*", "NO_PROXY": "*"}


def expected(dense, named):
    return {
        "dense": dense.proba(ROWS).tolist(),
        "dense labels": dense.ask("/predict", ROWS)["predictions"],
        "named": named.proba({"columns": COLUMNS}).tolist(),
        "named labels": named.ask("/predict", {"columns": COLUMNS})["predictions"],
    }


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
@pytest.mark.parametrize("binary", [True, False])
def test_tritonclient(server, dense, named, binary, compression):
    def tensor(name, array):
        made = triton.InferInput(name, list(array.shape), triton.np_to_triton_dtype(array.dtype))
        return made.set_data_from_numpy(array, binary_data=binary)

    def infer(model, inputs):
        outputs = [
            triton.InferRequestedOutput(name, binary_data=binary) for name in ("predict_proba", "predict")
        ]
        compressed = {
            "request_compression_algorithm": compression,
            "response_compression_algorithm": compression,
        }
        reply = client.infer(model.name, inputs, "1", outputs, request_id="mine", **compressed)
        assert reply.get_response()["id"] == "mine"
        labels = [
            one.decode() if isinstance(one, bytes) else one
            for one in reply.as_numpy("predict")[:, 0].tolist()
        ]
        return reply.as_numpy("predict_proba").tolist(), labels

    with closing(triton.InferenceServerClient(f"127.0.0.1:{server.port}")) as client:
        assert client.is_server_live() and client.is_server_ready() and client.is_model_ready(dense.name, "1")
        assert (
            not client.is_model_ready("absent")
            and "binary_tensor_data" in client.get_server_metadata()["extensions"]
        )
        assert [one["name"] for one in client.get_model_metadata(named.name)["inputs"]] == [
            "price",
            "age",
            "device",
        ]
        columns = [
            tensor("device", np.array(COLUMNS["device"], object)),
            tensor("price", np.array(COLUMNS["price"], np.float32)[:, None]),
            tensor("age", np.array(COLUMNS["age"], np.uint8)),
        ]
        found = [*infer(dense, [tensor("x", MATRIX)]), *infer(named, columns)]
        assert found == list(expected(dense, named).values())
        assert client.infer(dense.name, [tensor("x", MATRIX)]).as_numpy("predict").shape == (3, 1)
        with pytest.raises(triton.InferenceServerException, match=r"Send \[N, 3\]"):
            client.infer(dense.name, [tensor("x", MATRIX[:, :2])])


@pytest.mark.parametrize("peer", ["mlserver", "kserve"])
def test_mlservers_codecs_and_kserves_client(server, dense, named, peer):
    given = json.dumps({"dense": dense.name, "named": named.name, "matrix": ROWS, "columns": COLUMNS})
    command = [peer_python(peer), HERE / f"with_{peer}.py", server.url]
    done = subprocess.run(command, input=given, capture_output=True, text=True, env=DIRECT)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    assert found.pop("inputs", ["price", "age", "device"]) == ["price", "age", "device"]
    assert found == expected(dense, named)


def test_mlflows_forms_agree_with_its_server(server, tmp_path):
    frame = pd.DataFrame(shop())
    clicks, rows = frame.pop("click"), frame.head(4)
    columns = make_column_transformer((OneHotEncoder(), ["device"]), remainder=StandardScaler())
    pipeline = make_pipeline(columns, LogisticRegression()).fit(frame, clicks)
    with clickodds.Client(server.url, server.token, trust_env=False) as client:
        client.upload(clickodds.from_sklearn(pipeline), model="from-mlflow")
    bodies = [
        *({"json": {"dataframe_split": rows.to_dict("split", index=index)}} for index in (True, False)),
        {"json": {"dataframe_split": rows[rows.columns[::-1]].to_dict("split"), "params": {}}},
        *({"json": {form: rows.to_dict("records")}} for form in ("dataframe_records", "instances", "inputs")),
        {"json": {"inputs": rows.to_dict("list")}},
        {"json": {"inputs": rows.to_dict("records")[0]}},
        *(
            {"content": rows.to_csv(index=index), "headers": {"Content-Type": "text/csv"}}
            for index in (True, False)
        ),
    ]
    with (
        mlflow_server(pipeline, rows, tmp_path) as (url, _),
        httpx.Client(base_url=url, trust_env=False) as theirs,
    ):

        def both(**request):
            ours = server.anonymous.post("/invocations?model=from-mlflow&output=probabilities", **request)
            return ours, theirs.post("/invocations", **request)

        for body in bodies:
            found = (reply.raise_for_status().json()["predictions"] for reply in both(**body))
            np.testing.assert_allclose(*found, atol=1e-9)
        for body in ({"instances": [], "inputs": []}, {"dataframe_records": [{"price": 1.0}]}, []):
            for reply in both(json=body):
                assert reply.status_code == 400 and {"error_code", "message"} <= set(reply.json())
        for path in ("/ping", "/health", "/version"):
            assert server.anonymous.get(path).status_code == theirs.get(path).status_code == 200
