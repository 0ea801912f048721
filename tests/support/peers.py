"""Other projects, each in an environment of its own, since their pins clash with ours and each other's."""

import subprocess
import sys
from pathlib import Path

from tests.support.data import ROOT

_COMMON = ["scikit-learn==1.9.1", "orjson"]
_SERVING = ["uvloop", "httptools"]
_ENVIRONMENTS = {
    "mlserver": ["mlserver==1.7.1", "mlserver-sklearn==1.7.1", "pandas<3", *_SERVING],
    "kserve": ["kserve==0.21.0"],
    "mlflow": ["mlflow==3.19.0"],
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
