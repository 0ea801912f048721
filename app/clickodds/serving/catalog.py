"""The models that one worker serves, kept in step with the registry."""

import logging
import threading
from functools import lru_cache

from clickodds.errors import ArtifactError, NotFound, Unavailable, quote
from clickodds.schemas.base import DEFAULT_MODEL, DEMO_MODEL
from clickodds.serving.scorer import Scorer
from clickodds.settings import Settings
from clickodds.store import artifact
from clickodds.store.registry import Registry

logger = logging.getLogger("clickodds")

_POLL = 0.1
_PINNED_VERSIONS = 16


class Catalog:
    """Without a registry, it serves the one artifact that the settings name, as the default model."""

    def __init__(self, settings: Settings, registry: Registry | None) -> None:
        self._settings, self._registry = settings, registry
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._follower = threading.Thread(target=self._follow, name="catalog", daemon=True)
        self._pinned = lru_cache(maxsize=_PINNED_VERSIONS)(self._load)
        self._pointers: dict[str, int] | None = None
        # Replaced whole and never changed, so requests read it without a lock. None is "no model named".
        self.live: dict[str | None, Scorer] = {}
        if settings.artifact is not None:
            self.fixed = Scorer(artifact.load(settings.artifact), settings).warm()
            self.live = dict.fromkeys((None, DEFAULT_MODEL, self.fixed.version.name), self.fixed)
        else:
            self.fixed = Scorer(artifact.load_demo(), settings).warm()
            self.refresh()

    def start(self) -> None:
        self._follower.start()

    def stop(self) -> None:
        self._stopping.set()
        self._follower.join()

    def _follow(self) -> None:
        while not self._stopping.wait(_POLL):
            try:
                self.refresh()
            except Exception:
                logger.exception("The registry could not be read. The loaded models keep serving.")
                self._stopping.wait(50 * _POLL)

    def refresh(self) -> None:
        """Load whatever has gone live, and only then swap it in."""
        if self._registry is None:
            return
        with self._lock:
            pointers = self._registry.live_versions()
            if pointers == self._pointers:
                return
            live = self.live | {DEMO_MODEL: self.fixed}
            for name, number in pointers.items() - (self._pointers or {}).items():
                try:
                    live[name] = self._load(name, number)
                except ArtifactError as error:
                    logger.error("Version %s of model %s is not served. %s", number, name, error)
            live.pop(None, None)
            standing_in = DEFAULT_MODEL not in pointers and not self._settings.required_models
            if (default := self.fixed if standing_in else live.get(DEFAULT_MODEL)) is not None:
                live[None] = default
            self.live, self._pointers = live, pointers

    def _load(self, name: str, number: int) -> Scorer:
        assert self._registry is not None
        return Scorer(artifact.load(self._registry.folder(name, number)), self._settings).warm()

    def loaded(self, name: str | None, number: int | None) -> Scorer | None:
        """Never blocks."""
        scorer = self.live.get(name)
        return scorer if number is None or (scorer is not None and scorer.version.number == number) else None

    def get(self, name: str | None, number: int | None) -> Scorer:
        """May read the registry and load a version."""
        self.refresh()
        if scorer := self.loaded(name, number):
            return scorer
        if self._registry is None or name == DEMO_MODEL:
            fixed = self.fixed.version
            raise NotFound(
                "There is no such model or version here. "
                f"There is version {fixed.number} of {quote(fixed.name)}."
            )
        name = name or DEFAULT_MODEL
        try:
            if number is None:
                self._registry.folder(name)
            return self._pinned(name, number or self._registry.live_versions()[name])
        except ArtifactError:
            raise Unavailable(
                f"This version of model {quote(name)} is damaged on disk. Promote another, "
                "or retrain with inherit=false."
            ) from None

    def not_ready(self) -> list[str]:
        """The models that ought to be serving and are not."""
        if self._settings.required_models:
            return [name for name in self._settings.required_models if name not in self.live]
        return [] if None in self.live else [DEFAULT_MODEL]
