"""The trainer process: takes jobs from the queue, one at a time, at a low priority."""

import logging
import math
import os
import resource
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from clickodds import logs
from clickodds.settings import Settings

_NICENESS = 19
_POLL = 0.03
_TIDY_EVERY = 10
_PAUSE_AFTER_TROUBLE = 1


def main() -> None:
    os.nice(_NICENESS)
    logs.configure()
    settings = Settings.model_validate_json(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # If the machine runs out of memory, Linux should end this process and not one that scores.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")

    # Imported after lowering the priority, since that takes seconds, and before a job has to wait for it.
    import sklearn.model_selection  # noqa: F401

    from clickodds import memory
    from clickodds.jobs.runner import run
    from clickodds.store.state import State
    from clickodds.store.trouble import trouble

    if limit := settings.max_trainer_memory:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    state, tidied = State.open(settings), -math.inf
    while True:
        try:
            if time.monotonic() - tidied > _TIDY_EVERY:
                tidied = time.monotonic()
                state.tidy()
            if claim := state.queue.claim(sys.argv[1]):
                run(claim, state, settings, abandon=lambda: os._exit(0))
                memory.release_freed()
                tidied = -math.inf
            else:
                time.sleep(_POLL)
        except Exception as error:
            if (known := trouble(error)) is None:
                logging.getLogger("clickodds").exception("The trainer met a bug.")
                sys.exit(1)
            logging.getLogger("clickodds").error("The trainer is waiting.", extra={"cause": str(known)})
            time.sleep(_PAUSE_AFTER_TROUBLE)


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
