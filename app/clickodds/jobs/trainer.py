"""The trainer process: takes jobs from the queue, one at a time, at a low priority."""

import logging
import os
import sys
import threading
import time

from clickodds.settings import Settings

_NICENESS = 19
_POLL = 0.03
_SWEEP_EVERY = 600


def main() -> None:
    os.nice(_NICENESS)
    logging.basicConfig(format="%(levelname)s:  trainer: %(message)s")
    settings = Settings.model_validate_json(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    # Imported after lowering the priority, since that takes seconds, and before a job has to wait for it.
    import sklearn.model_selection  # noqa: F401

    from clickodds import memory
    from clickodds.jobs.runner import run
    from clickodds.store.state import State

    state, swept = State.open(settings), 0.0
    while True:
        if time.time() - swept > _SWEEP_EVERY:
            swept = time.time()
            state.queue.sweep()
            state.registry.sweep()
        if claim := state.queue.claim(sys.argv[1]):
            run(claim, state, settings, abandon=lambda: os._exit(0))
            memory.release_freed()
        else:
            time.sleep(_POLL)


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
