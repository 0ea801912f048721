"""wrk on the second core, against a server on the first."""

import json
import subprocess
from typing import NamedTuple

import psutil

from benchmarks.harness import WORK

_SCRIPT = """
wrk.method, wrk.body = "POST", io.open("%s", "rb"):read("*a")
wrk.headers["Content-Type"] = "application/json"
%s
function done(summary, latency)
  local e = summary.errors
  print(string.format("[%%f, %%f, %%f, %%d]", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    e.status + e.connect + e.read + e.write + e.timeout))
end
"""


class Load(NamedTuple):
    rate: float
    p50: float  # milliseconds
    p99: float


def pin(pid, core=0):
    process = psutil.Process(pid)
    for member in (process, *process.children(recursive=True)):
        if "clickodds.jobs.trainer" not in member.cmdline():
            subprocess.run(
                ["taskset", "--all-tasks", "--pid", "--cpu-list", str(core), str(member.pid)],
                check=True,
                capture_output=True,
            )


def wrk(url, body, seconds=3, connections=16, token=None, pause_ms=0, headers=()):
    (WORK / "body.json").write_bytes(
        body if isinstance(body, bytes) else json.dumps(body, separators=(",", ":")).encode()
    )
    headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
    extras = "".join(f'wrk.headers["{name}"] = "{value}"\n' for name, value in headers.items())
    extras += f"function delay() return math.random(0, {2 * pause_ms}) end" if pause_ms else ""
    (WORK / "post.lua").write_text(_SCRIPT % (WORK / "body.json", extras))
    command = [
        "taskset",
        "--cpu-list",
        "1",
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{seconds}",
        "--timeout=20s",
        "-s",
        WORK / "post.lua",
        url,
    ]
    *figures, errors = json.loads(subprocess.check_output(command).splitlines()[-1])
    if errors:
        raise RuntimeError(f"{errors} requests to {url} failed.")
    return Load(*figures)


def warmed(url, body, seconds=2, **options):
    """The better of two runs; the first also warms the server."""
    return max(wrk(url, body, seconds, **options) for _ in range(2))
