import subprocess
from contextlib import contextmanager

from tests.support.server import BIN, environment, wait_for


@contextmanager
def worker(folder, **settings):
    """`clickodds worker`, with a state folder of its own. Its `log` is a file."""
    folder.mkdir(exist_ok=True)
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [BIN / "clickodds", "worker"], env=environment(folder / "home", **settings), stderr=log
        )
    process.log = folder / "log"
    try:
        wait_for(lambda: "Waiting for jobs" in process.log.read_text())
        yield process
    finally:
        process.terminate()
        process.wait(30)
