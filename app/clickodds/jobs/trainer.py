"""The trainer process: takes jobs from the queue, one at a time, at a low priority."""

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
    from clickodds.store.trouble import log_failure, trouble

    if limit := settings.max_trainer_memory:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    state, owner, interrupted = State.open(settings), sys.argv[1], False
    while True:
        try:
            if interrupted:
                state.queue.release(owner, crashed=False)
                interrupted = False
            if claim := state.queue.claim(owner):
                run(claim, state, settings, abandon=lambda: os._exit(0))
                memory.release_freed()
                state.tidy()
            else:
                time.sleep(_POLL)
        except Exception as error:
            log_failure("The trainer was interrupted.", error)
            if not (interrupted := trouble(error) is not None):
                sys.exit(1)
            time.sleep(_PAUSE_AFTER_TROUBLE)


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
