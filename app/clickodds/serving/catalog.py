"""The models that one worker serves, kept in step with the registry."""

import logging
import threading
import time
from contextlib import suppress

from clickodds.errors import ArtifactError, NotFound, Unavailable, quote
from clickodds.model.version import Version
from clickodds.schemas.base import DEFAULT_MODEL, DEMO_MODEL
from clickodds.serving.meter import Meter
from clickodds.serving.scorer import Scorer
from clickodds.settings import Settings
from clickodds.store import artifact
from clickodds.store.registry import Pointer, Registry
from clickodds.store.trouble import KINDS, log_failure

logger = logging.getLogger("clickodds")

_POLL = 0.1
_PAUSE_AFTER_TROUBLE = 1.0
_PAUSE_AFTER_DAMAGE = 30.0
_PINNED_VERSIONS = 16


class Catalog:
    """Without a registry, it serves the one artifact that the settings name, as the default model."""

    def __init__(self, settings: Settings, registry: Registry | None, meter: Meter) -> None:
        self._settings, self._registry, self._meter = settings, registry, meter
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._follower = threading.Thread(target=self._follow, name="catalog", daemon=True)
        self._troubled = False
        self._pointers: dict[str, Pointer] = {}
        self._retry_at: dict[tuple[str, Pointer], float] = {}
        self.fixed = self._scorer(
            artifact.load(settings.artifact) if settings.artifact else artifact.load_demo()
        )
        # Each is replaced whole, so requests read it without a lock. None is "no model named".
        self.live: dict[str | None, Scorer] = {self.fixed.version.name: self.fixed}
        self._pinned: dict[tuple[str, int], Scorer] = {}
        if registry is None:
            self.live |= dict.fromkeys((None, DEFAULT_MODEL), self.fixed)
        self.refresh()

    def _scorer(self, version: Version) -> Scorer:
        return Scorer(version, self._settings, self._meter).warm()

    def start(self) -> None:
        self._follower.start()

    def stop(self) -> None:
        self._stopping.set()
        self._follower.join()

    def _follow(self) -> None:
        while not self._stopping.wait(_POLL):
            try:
                self.refresh()
                self._troubled = False
            except Exception as error:
                self._troubled = True
                log_failure("The registry could not be followed. The loaded models keep serving.", error)
                self._stopping.wait(_PAUSE_AFTER_TROUBLE)

    def refresh(self) -> None:
        """Load whatever has gone live, and only then swap it in."""
        if self._registry is None:
            return
        with self._lock:
            pointers = self._registry.pointers()
            for name, pointer in pointers.items() - self._pointers.items():
                if self._retry_at.get((name, pointer), 0) < time.monotonic():
                    self._try(self._registry, name, pointer)
            standing_in = not self._settings.required_models and not pointers.get(DEFAULT_MODEL, (None,))[0]
            self._serve(None, self.fixed if standing_in else self.live.get(DEFAULT_MODEL))

    def _try(self, registry: Registry, name: str, pointer: Pointer) -> None:
        """A version that cannot be had is tried again later. Meanwhile, whatever is loaded keeps serving."""
        self._retry_at = {key: moment for key, moment in self._retry_at.items() if key[0] != name}
        try:
            if self._update(registry, name, pointer):
                self._pointers[name] = pointer
                return
            pause = _PAUSE_AFTER_DAMAGE
        except NotFound:  # it was deleted while it loaded
            pause = 0.0
        except ArtifactError:
            pause = _PAUSE_AFTER_DAMAGE
        except Exception as error:
            log_failure("A version could not be loaded.", error)
            pause = _PAUSE_AFTER_TROUBLE
        self._retry_at[name, pointer] = time.monotonic() + pause

    def _update(self, registry: Registry, name: str, pointer: Pointer) -> bool:
        """Whether the live version is now the one being served."""
        if any(pinned == name for pinned, _ in self._pinned):
            stored = {one.version for info in registry.models(name) for one in info.versions}
            self._pinned = {
                key: one for key, one in self._pinned.items() if key[0] != name or key[1] in stored
            }
        served = self.live[name].version.number if name in self.live else None
        if served == pointer.live:
            return True
        version = registry.live(name)
        if (number := version.number if version else None) != served:
            self._serve(name, self._scorer(version) if version else None)
            logger.info("The served version changed.", extra={"model": name, "version": number})
        return number == pointer.live

    def _serve(self, name: str | None, scorer: Scorer | None) -> None:
        if self.live.get(name) is not scorer:
            changed = self.live | dict.fromkeys([name, None] if name == DEFAULT_MODEL else [name], scorer)
            self.live = {key: one for key, one in changed.items() if one is not None}

    def loaded(self, name: str | None, number: int | None) -> Scorer | None:
        """Never blocks."""
        scorer = self.live.get(name)
        if number is None or (scorer is not None and scorer.version.number == number):
            return scorer
        return self._pinned.get((name or DEFAULT_MODEL, number))

    def latest(self, name: str | None, number: int | None) -> Scorer | None:
        """As `loaded`, after a look at the registry unless that is out of reach."""
        if number is None and not self._troubled:
            with suppress(*KINDS, Unavailable):
                self.refresh()
        return self.loaded(name, number)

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
            scorer = self._scorer(self._registry.version(name, number))
        except ArtifactError:
            raise Unavailable(
                f"This version of model {quote(name)} is damaged on disk. Promote another, "
                "or retrain with inherit=false."
            ) from None
        with self._lock:
            self._pinned = dict(
                [*self._pinned.items(), ((name, scorer.version.number), scorer)][-_PINNED_VERSIONS:]
            )
            self._pointers.pop(name, None)  # it may have been deleted while it loaded
        return scorer

    def served(self) -> list[Version]:
        """The demo counts while it stands in."""
        live = self.live
        return list(
            {one.version: None for name, one in live.items() if name != DEMO_MODEL or self._registry is None}
        )

    def not_ready(self) -> list[str]:
        """The models that ought to be serving and are not."""
        if self._settings.required_models:
            return [name for name in self._settings.required_models if name not in self.live]
        return [] if None in self.live else [DEFAULT_MODEL]
