"""Scratch space, the peers' environments, timing and tables."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.server import BIN, Server, environment

HERE = Path(__file__).parent
PEERS = HERE / "peers"
WORK = HERE / ".work"
WORK.mkdir(exist_ok=True)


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


def command(*arguments, **settings):
    """Seconds and peak megabytes of a `clickodds` command, from a parent too small to lend it any."""
    measure = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, "
        "stdout=-3); print(r.getrusage(-1).ru_maxrss)"
    )
    line = [sys.executable, "-c", measure, BIN / "clickodds", *arguments]
    seconds, peak = best_of(
        lambda: subprocess.check_output(line, env=environment(WORK / "home", **settings)), 1
    )
    return seconds, int(peak) * 1024 / 1e6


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
