"""What the commands about stored models act on."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from clickodds.output import writing
from clickodds.schemas.models import History, ModelInfo, Published
from clickodds.schemas.options import Promote, UploadOptions
from clickodds.settings import Settings

if TYPE_CHECKING:
    from clickodds.store.state import State


class Here:
    """The state folder on this machine."""

    def __init__(self, state: "State", settings: Settings) -> None:
        self._state, self._registry, self._settings = state, state.registry, settings

    def models(self) -> list[ModelInfo]:
        return self._registry.models()

    def history(self, *, model: str, limit: int) -> History:
        return self._registry.history(model, limit)

    def promote(self, version: int, *, model: str) -> ModelInfo:
        return self._registry.promote(model, version)

    def rollback(self, *, model: str) -> ModelInfo:
        return self._registry.rollback(model)

    def delete_version(self, version: int, *, model: str) -> None:
        self._state.delete(model, version)

    def delete_model(self, model: str) -> None:
        self._state.delete(model)

    def download(self, path: Path, *, model: str, version: int | None) -> None:
        from clickodds.store.archive import zipped

        with writing(path) as out:
            out.writelines(zipped(self._registry.version(model, version).folder))

    def upload(self, artifact: Path, *, model: str, promote: Promote) -> Published:
        from clickodds.jobs.publishing import upload

        return upload(self._registry, artifact, model, UploadOptions(promote=promote), self._settings)


@contextmanager
def backend() -> Iterator[Here]:
    from clickodds.store.state import State

    with closing(State.open(settings := Settings())) as state:
        yield Here(state, settings)
