"""Scratch space, the peers' environments, timing and tables."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.server import Server

HERE = Path(__file__).parent
PEERS = HERE / "peers"
WORK = HERE / ".work"
WORK.mkdir(exist_ok=True)

_COMMON = ["scikit-learn==1.9.1", "orjson"]
_SERVING = ["uvloop", "httptools"]
_ENVIRONMENTS = {
    "mlserver": ["mlserver==1.7.1", "mlserver-sklearn==1.7.1", *_SERVING],
    "bentoml": ["bentoml==1.4.40", *_SERVING],
    "litserve": ["litserve==0.2.19", *_SERVING],
    "liblinear": ["liblinear-official==2.50.0"],
    "liblinear-multicore": ["liblinear-multicore==2.50.0"],
    "glum": ["glum==3.4.1"],
    "snapml": ["snapml==1.17.2"],
    "vowpalwabbit": ["vowpalwabbit==9.11.9"],
}


def peer_python(name):
    """The interpreter of a peer's own environment, made on first use. scikit-learn and FastAPI use ours."""
    if name not in _ENVIRONMENTS:
        return Path(sys.executable)
    folder = WORK / "environments" / name
    if not (folder / "installed").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run(
            [*uv, "pip", "install", "--python", folder, *_ENVIRONMENTS[name], *_COMMON], check=True
        )
        (folder / "installed").touch()
    return folder / "bin" / "python"


@contextmanager
def service(*flags, **settings):
    """Our service, with an empty state folder."""
    with TemporaryDirectory(dir=WORK) as folder, Server(Path(folder), *flags, **settings) as server:
        yield server


def best_of(function, repeats=3):
    """The shortest time, and the last result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return min(times), result


def figure(value):
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else str(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def times(ratio):
    return f"**{ratio:.1f}x**"


def table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(figure, row))} |", flush=True)
