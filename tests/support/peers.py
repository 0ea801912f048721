"""Other projects, each in an environment of its own, since their pins clash with ours and each other's."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import joblib

from tests.support.data import ROOT
from tests.support.server import free_port, wait_for

_COMMON = ["scikit-learn==1.9.1", "orjson"]
_SERVING = ["uvloop", "httptools"]
_ENVIRONMENTS = {
    "mlserver": ["mlserver==1.7.1", "mlserver-sklearn==1.7.1", "pandas<3", *_SERVING],
    "kserve": ["kserve==0.21.0"],
    "mlflow": ["mlflow==3.19.0", *_SERVING],
    "bentoml": ["bentoml==1.4.40", *_SERVING],
    "litserve": ["litserve==0.2.19", *_SERVING],
    "liblinear": ["liblinear-official==2.50.0"],
    "liblinear-multicore": ["liblinear-multicore==2.50.0"],
    "glum": ["glum==3.4.1"],
    "snapml": ["snapml==1.17.2"],
    "vowpalwabbit": ["vowpalwabbit==9.11.9"],
}


def peer_python(name):
    """The interpreter of a peer's environment, made on first use. scikit-learn and FastAPI use ours."""
    if name not in _ENVIRONMENTS:
        return Path(sys.executable)
    folder = ROOT / ".peers" / name
    if not (folder / "installed").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run(
            [*uv, "pip", "install", "--python", folder, *_ENVIRONMENTS[name], *_COMMON], check=True
        )
        (folder / "installed").touch()
    return folder / "bin" / "python"


@contextmanager
def mlflow_server(pipeline, rows, folder):
    """Yields its URL and its process id. It answers with probabilities; `rows` give its signature."""
    joblib.dump(pipeline, folder / "pipeline")
    rows.to_csv(folder / "rows.csv", index=False)
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [peer_python("mlflow"), ROOT / "tests" / "protocols" / "with_mlflow.py", folder, str(port)]
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    ) as process:

        def is_up():
            assert process.poll() is None
            with suppress(httpx.TransportError):
                return httpx.get(f"{url}/ping", trust_env=False)

        try:
            wait_for(is_up)
            yield url, process.pid
        finally:
            process.kill()
