"""Start each serving peer, and speak its protocol."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress

import httpx

from benchmarks.harness import PEERS, WORK
from benchmarks.load import pin
from tests.support.peers import peer_python
from tests.support.server import free_port, wait_for

FOLDER = WORK / "serving"
NAMES = ("FastAPI", "MLServer", "BentoML", "LitServe")
CEILING = "empty ASGI app"
_QUIET = ["--no-access-log", "--no-proxy-headers", "--no-server-header", "--lifespan", "off"]


def _command(name, port):
    python = peer_python(name.lower())
    if name == "MLServer":
        quiet = {"debug": False, "metrics_endpoint": None, "gzip_enabled": False}
        settings = {
            "parallel_workers": 0,
            "host": "127.0.0.1",
            "http_port": port,
            "grpc_port": free_port(),
            **quiet,
        }
        (FOLDER / "settings.json").write_text(json.dumps(settings))
        for model, runtime in (("dense", "mlserver_sklearn.SKLearnModel"), ("named", "with_mlserver.Named")):
            (FOLDER / model).mkdir(exist_ok=True)
            described = {
                "name": model,
                "implementation": runtime,
                "parameters": {"uri": str(FOLDER / "dense.joblib")},
            }
            (FOLDER / model / "model-settings.json").write_text(json.dumps(described))
        return [python.with_name("mlserver"), "start", FOLDER]
    if name == "BentoML":
        return [
            python.with_name("bentoml"),
            "serve",
            "with_bentoml:Service",
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
        ]
    if name == "LitServe":
        return [python, PEERS / "with_litserve.py", str(port)]
    return [
        python,
        "-m",
        "uvicorn",
        f"with_{'fastapi' if name == 'FastAPI' else 'nothing'}:app",
        "--port",
        str(port),
        *_QUIET,
    ]


def request(name, rows):
    """The path and the body that score `rows`."""
    kind = "named" if isinstance(rows[0], dict) else "dense"
    if name != "MLServer":
        return f"/{kind}", {"instances": rows}
    tensor = {"shape": [1], "datatype": "BYTES", "data": [json.dumps(rows)]}
    if kind == "dense":
        tensor = {
            "shape": [len(rows), len(rows[0])],
            "datatype": "FP64",
            "data": [x for row in rows for x in row],
        }
    return f"/v2/models/{kind}/infer", {
        "inputs": [{"name": "x", **tensor}],
        "outputs": [{"name": "predict_proba"}],
    }


def clicks(name, url, rows):
    path, body = request(name, rows)
    reply = httpx.post(url + path, json=body, trust_env=False).raise_for_status().json()
    return (
        reply["outputs"][0]["data"][1::2]
        if name == "MLServer"
        else [p for _, p in reply.get("probabilities", ())]
    )


@contextmanager
def running(name, samples):
    """Yields the URL, once each of `samples` has been scored."""
    port = free_port()
    url, env = (
        f"http://127.0.0.1:{port}",
        os.environ
        | {
            "PYTHONPATH": str(PEERS),
            "OMP_NUM_THREADS": "1",
            "BENTOML_DO_NOT_TRACK": "true",
            "BENTOML_HOME": str(FOLDER / "bentoml"),
        },
    )

    def answers():
        with suppress(httpx.HTTPError):
            return [clicks(name, url, rows) for rows in samples]

    with (FOLDER / "peer.log").open("wb") as log:
        process = subprocess.Popen(
            _command(name, port), cwd=FOLDER, env=env, stdout=log, stderr=log, process_group=0
        )
    try:
        wait_for(answers)
        pin(process.pid)
        yield url
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
