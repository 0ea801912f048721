import gzip
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clickodds
from clickodds.errors import InvalidInput
from clickodds.protocols import v2
from clickodds.protocols.common import Call
from clickodds.serving.scorer import Scorer
from clickodds.settings import Settings
from tests.support.data import as_csv, shop
from tests.support.local import fit
from tests.support.server import Server

PROBABILITIES = {"outputs": [{"name": "predict_proba"}]}
NUMBERS = st.none() | st.floats(-1e6, 1e6) | st.integers(-99, 99)
LEVELS = st.sampled_from(["ios", "web", " ios", "", None, "NaN", 'a"NaN', "新"])


def tensor(name, shape, data, datatype="FP64"):
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


def framed(*tensors, **fields):
    """Each tensor's data is bytes."""
    inputs = [{**one, "data": None, "parameters": {"binary_data_size": len(one["data"])}} for one in tensors]
    head = json.dumps({"inputs": inputs, **fields}).encode()
    return {
        "content": b"".join([head, *(one["data"] for one in tensors)]),
        "headers": {"Inference-Header-Content-Length": str(len(head))},
    }


def texts(values):
    return b"".join(
        len(text).to_bytes(4, "little") + text for text in ((value or "").encode() for value in values)
    )


def infer(model, **request):
    return model.server.anonymous.post(f"/v2/models/{model.name}/infer", **request)


def by_v2(model, **request):
    reply = infer(model, **request)
    assert reply.status_code == 200, reply.text
    return np.reshape(reply.json()["outputs"][0]["data"], (-1, 2))


def by_others(model, columns):
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    records = [dict(zip(columns, row, strict=True)) for row in rows]
    with_nan = [[np.nan if value is None else value for value in row] for row in rows]
    v1, mlflow = f"/v1/models/{model.name}/versions/1:predict?", f"/invocations?model={model.name}&"
    bodies = [
        *(
            (path, {form: given})
            for path in (v1, mlflow)
            for form in ("instances", "inputs")
            for given in (rows, with_nan, records)
        ),
        (v1, {"signature_name": "serving_default", "inputs": columns}),
        (v1, {"inputs": {name: [[value] for value in values] for name, values in columns.items()}}),
        (v1, {"instances": [columns]}),
        (mlflow, {"dataframe_split": {"columns": list(columns), "data": with_nan}}),
        (mlflow, {"dataframe_split": {"columns": [0, 1, 2], "data": rows}}),
        (mlflow, {"dataframe_records": records}),
    ]
    requests = [(path, {"content": json.dumps(body)}) for path, body in bodies]
    requests.append(
        (mlflow, {"content": as_csv(columns), "headers": {"Content-Type": "text/csv; charset=utf-8"}})
    )
    for path, request in requests:
        reply = model.server.anonymous.post(f"{path}output=probabilities", **request)
        assert reply.status_code == 200, (request, reply.text)
        yield reply.json()["predictions"]


@pytest.fixture(scope="module")
def downloaded(named, tmp_path_factory):
    (path := tmp_path_factory.mktemp("download") / "model.zip").write_bytes(named.get("/artifact").content)
    return clickodds.load(path)


@settings(max_examples=30)
@given(rows=st.lists(st.tuples(NUMBERS, NUMBERS, LEVELS), min_size=1, max_size=4))
def test_a_row_has_one_probability_through_every_protocol(named, downloaded, rows):
    columns, n = (
        dict(zip(("price", "age", "device"), map(list, zip(*rows, strict=True)), strict=True)),
        len(rows),
    )
    as_json = [
        tensor(name, [n, 1], values, "BYTES" if name == "device" else "FP64")
        for name, values in columns.items()
    ]
    as_bytes = [tensor(name, [n], np.array(columns[name], float).tobytes()) for name in ("age", "price")]
    found = [
        by_v2(named, json={"inputs": as_json, **PROBABILITIES}),
        by_v2(named, json={"inputs": [tensor("x", [n, 3], rows, "BYTES")], **PROBABILITIES}),
        by_v2(
            named,
            **framed(tensor("device", [n], texts(columns["device"]), "BYTES"), *as_bytes, **PROBABILITIES),
        ),
        *by_others(named, columns),
        downloaded.predict_proba(rows),
    ]
    np.testing.assert_array_equal(found, [named.proba(rows)] * len(found))


@pytest.mark.parametrize("count", [1, 500, 100_000])
def test_a_matrix_scores_the_same_flat_nested_and_binary(dense, count):
    matrix = np.random.default_rng(0).uniform(0, 50, (count, 3)).astype(np.float32)
    requests = [
        *(
            {"json": {"inputs": [tensor("x", [count, 3], data.tolist())], **PROBABILITIES}}
            for data in (matrix, matrix.ravel())
        ),
        framed(tensor("x", [count, 3], matrix.tobytes(), "FP32"), **PROBABILITIES),
        framed(tensor("price", [count, 3], matrix.astype(float).tobytes()), **PROBABILITIES),
    ]
    np.testing.assert_array_equal(
        [by_v2(dense, **request) for request in requests], [dense.proba(matrix.tolist())] * 4
    )


LOCAL = fit(shop() | {"device": shop(seed=1)["price"]})
GENERAL = Scorer(LOCAL.version, Settings())
GENERAL.decoder.all_numbers = False
ODD = st.sampled_from([None, True, "1", [], [1], [1, 2], {}, 2**70, 1e308])


@given(
    rows=st.integers(0, 3),
    nested=st.booleans(),
    spoilt=st.none() | st.tuples(st.integers(0, 9), ODD),
    shape=st.none() | st.lists(st.integers(-1, 9), max_size=3),
    more=st.sampled_from([{}, {"id": "["}, {"outputs": []}, {"parameters": {"a": [1]}}, {"id": 7}]),
    extra=st.sampled_from(
        [{}, {"parameters": {"binary_data_size": 0}}, {"datatype": "FP99"}, {"name": "price"}]
    ),
)
@settings(max_examples=400)
def test_the_quick_reading_of_a_matrix_takes_only_what_the_general_one_does(
    rows, nested, spoilt, shape, more, extra
):
    matrix = np.arange(rows * 3.0).reshape(rows, 3)
    data = (matrix if nested else matrix.ravel()).tolist()
    if spoilt and data:
        data[spoilt[0] % len(data)] = spoilt[1]
    request = {"inputs": [tensor("x", shape or [rows, 3], data) | extra], **more}
    arguments = LOCAL.scorer, json.dumps(request).encode().ljust(5_000), Call(None, None, False)

    def read(scorer):
        with suppress(InvalidInput):
            return v2._read(scorer, *arguments[1:])[1].cells.tolist()

    general, large = read(GENERAL), v2._large_matrix(*arguments)
    assert large or spoilt or shape or more or extra
    assert read(LOCAL.scorer) == general and (large is None or large[1].cells.tolist() == general)


ONE = np.ones(3).tobytes()


def lying(length):
    return framed(tensor("x", [1, 3], ONE)) | {"headers": {"Inference-Header-Content-Length": length}}


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"json": {"inputs": [tensor("x", [2, 3], [1, 2, 3])]}}, "not the shape [2, 3]"),
        ({"json": {"inputs": [tensor("x", [2**40, 3], [1, 2, 3])]}}, "not the shape"),
        ({"json": {"inputs": [tensor("x", [2, 3], [[1, 2], [3, 4, 5, 6]])]}}, "do not have the shape"),
        ({"json": {"inputs": [tensor("x", [-1, 3], [1, 2, 3])]}}, "shape"),
        ({"json": {"inputs": [tensor("x", [2**40, 0], [])]}}, "Send [N, 3]"),
        ({"json": {"inputs": [tensor("x", [1, 3], [1, 2, "a"])]}}, "'device' takes a finite number"),
        (
            {
                "json": {
                    "inputs": [
                        tensor("price", [1], [1]),
                        tensor("age", [2], [1, 2]),
                        tensor("device", [1], [1]),
                    ]
                }
            },
            "has 2 values",
        ),
        ({"json": {"inputs": [tensor("price", [1], [1])] * 2}}, "given twice"),
        ({"json": {"inputs": [tensor("prise", [1], [1]), tensor("age", [1], [1])]}}, "Did you mean 'price'"),
        (
            {"json": {"inputs": [tensor("x", [3], [1, 2, 3])], "outputs": [{"name": "proba"}]}},
            "no output 'proba'",
        ),
        (
            {"content": json.dumps({"inputs": [tensor("x", [3], [1, 2, np.inf])]})},
            "not a valid",
        ),
        ({"content": "[" * 100_000}, "not a valid"),
        (framed(tensor("x", [2, 3], ONE)), "24 bytes are not FP64 of shape [2, 3]"),
        (framed(tensor("x", [1, 3], ONE, "FP32")), "are not FP32"),
        (framed(tensor("x", [1, 3], np.full(3, np.inf).tobytes())), "finite number"),
        (
            framed(tensor("x", [1, 3], ONE)) | {"content": framed(tensor("x", [1, 3], ONE))["content"][:-1]},
            "only 23 bytes",
        ),
        (
            framed(tensor("x", [1, 3], ONE))
            | {"content": framed(tensor("x", [1, 3], ONE))["content"] + b"x"},
            "follow the last",
        ),
        (framed(tensor("x", [1, 3], b"\xff\xff\xff\xff1", "BYTES")), "exactly 3 BYTES"),
        (framed(tensor("x", [1, 3], texts("1234"), "BYTES")), "exactly 3 BYTES"),
        (framed(tensor("x", [1, 3], b"\x01\0\0\0\xff", "BYTES")), "not UTF-8"),
        *((lying(length), "Content-Length") for length in ("9999", "-1", "x")),
        (lying("5"), "not a valid"),
        ({"content": gzip.compress(b"{}")[:-4], "headers": {"Content-Encoding": "gzip"}}, "whole gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_v2_request_is_a_400_that_says_why(dense, request_, words):
    reply = infer(dense, **request_)
    assert reply.status_code == 400 and words in reply.json()["error"]


def test_ids_that_came_as_floats_are_their_levels_unless_digits_are_lost(server):
    model = server.train(shop() | {"device": ["7", "4.1", "16777217"] * 200}, categorical=["device"])

    def sent(*ids):
        return framed(
            tensor("x", [len(ids), 3], np.array([[1, 30, one] for one in ids], "<f4").tobytes(), "FP32"),
            **PROBABILITIES,
        )

    np.testing.assert_array_equal(
        by_v2(model, **sent(7, 4.1, np.nan)), model.proba([[1, 30, one] for one in ("7", "4.1", None)])
    )
    assert "lost digits" in infer(model, **sent(16777217)).text


def test_lists_come_as_padded_tensors(server):
    model = server.train(shop() | {"device": ["a|b", "b", "c"] * 200}, delimiters={"device": "|"})
    inputs = [
        tensor("price", [2], [1, 2]),
        tensor("age", [2], [30, 40]),
        tensor("device", [2, 2], ["a", "b", "c", ""], "BYTES"),
    ]
    expected = model.proba([[1, 30, ["a", "b"]], [2, 40, ["c"]]])
    np.testing.assert_array_equal(by_v2(model, json={"inputs": inputs, **PROBABILITIES}), expected)


def test_v1_status_and_replies(server, dense):
    path, rows = f"/v1/models/{dense.name}", [[0.5, 30, 1], [9, 30, 1]]
    status = server.anonymous.get(path).json()
    assert (status["ready"], status["model_version_status"][0]["state"]) == (True, "AVAILABLE")
    assert dense.name in server.anonymous.get("/v1/models").json()["models"]
    replies = [
        server.anonymous.post(f"{path}:predict", json={form: rows}).json() for form in ("instances", "inputs")
    ]
    assert replies == [{"predictions": [1, 0]}, {"predictions": [1, 0], "outputs": [1, 0]}]
    for target, code in (
        ("/v1/models/absent", 404),
        (f"{path}/versions/9", 404),
        (f"{path}/versions/x", 400),
    ):
        for reply in (
            server.anonymous.get(target),
            server.anonymous.post(f"{target}:predict", json={"instances": rows}),
        ):
            assert (reply.status_code, list(reply.json())) == (code, ["error"])


def test_the_same_tokens_limits_and_metrics_apply(tmp_path):
    bodies = {
        "/v2/models/default/infer": lambda n: framed(tensor("x", [n, 2], np.ones((n, 2)).tobytes())),
        "/v1/models/default:predict": lambda n: {"json": {"instances": [[1, 2]] * n}},
        "/invocations": lambda n: {"json": {"dataframe_split": {"data": [[1, 2]] * n}}},
    }
    with Server(
        tmp_path, scoring_token="scoring", max_rows=5, max_body_size="10kB", protocol_output="probabilities"
    ) as server:
        model = server.train(shop(), model="default", ignore=["device"])
        bomb = {"content": gzip.compress(b" " * 10**6), "headers": {"Content-Encoding": "gzip"}}
        for path, body in bodies.items():
            replies = [
                server.anonymous.post(path, **body(1)),
                *(server.admin.post(path, **one) for one in (body(5), body(6), bomb)),
            ]
            assert [reply.status_code for reply in replies] == [401, 200, 413, 413]
            assert list(replies[0].json()) == (
                ["error_code", "message"] if path == "/invocations" else ["error"]
            )
        assert replies[1].json()["predictions"][0] == model.proba([[1, 2]])[0].tolist()
        assert server.metrics()["rows_total", "default"] == 16
        paths = ("/v2/models/default", "/v1/models", "/v2/models/default/ready", "/v2/health/ready", "/ping")
        assert [server.anonymous.get(path).status_code for path in paths] == [401, 401, 200, 200, 200]
