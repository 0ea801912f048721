from collections.abc import Callable
from dataclasses import dataclass

# The share of a typical run that is over when each stage starts and ends.
_STAGES = {
    "reading": (0.0, 0.15),
    "encoding": (0.15, 0.25),
    "tuning": (0.25, 0.55),
    "scaling": (0.55, 0.6),  # only for a large log
    "fitting": (0.6, 0.75),
    "evaluating": (0.75, 0.8),
    "refitting": (0.8, 0.94),
    "checking": (0.94, 0.97),
    "saving": (0.97, 1.0),
}


@dataclass(frozen=True)
class Monitor:
    """Where a run's progress and log lines go."""

    on_progress: Callable[[str, float], None] = lambda stage, progress: None
    log: Callable[[str], None] = lambda line: None

    def advance(self, stage: str, share: float = 0.0) -> None:
        start, end = _STAGES[stage]
        self.on_progress(stage, start + (end - start) * share)
