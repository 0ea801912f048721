"""What the commands act on: the state folder on this machine, or with --url a running service."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from clickodds.output import writing
from clickodds.schemas.jobs import JobSummary
from clickodds.schemas.models import History, ModelInfo, Published
from clickodds.schemas.options import Promote, UploadOptions
from clickodds.settings import Settings

if TYPE_CHECKING:
    from clickodds.client import Client
    from clickodds.store.state import State

Url = Annotated[
    str | None,
    typer.Option(help="Work against the service at this address, with the token in CLICKODDS_TOKEN."),
]


class Here:
    """The client's methods, on the state folder."""

    def __init__(self, state: "State", settings: Settings) -> None:
        self._state, self._registry, self._settings = state, state.registry, settings

    def models(self) -> list[ModelInfo]:
        return self._registry.models()

    def jobs(self, *, model: str | None, limit: int) -> list[JobSummary]:
        return self._state.queue.recent(limit, 0, model)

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


def client(url: str) -> "Client":
    """The token generated on this machine is sent only to this machine."""
    from clickodds.client import Client

    settings, host = Settings(), urlsplit(url if "://" in url else f"//{url}").hostname
    generated = settings.home / "token"
    here = host in ("localhost", "127.0.0.1", "::1")
    return Client(
        url,
        settings.token or (generated.read_text() if here and generated.exists() else None),
        trust_env=not here,
    )


@contextmanager
def backend(url: str | None) -> Iterator["Here | Client"]:
    if url is not None:
        with client(url) as remote:
            yield remote
        return
    from clickodds.store.state import State

    with closing(State.open(settings := Settings())) as state:
        yield Here(state, settings)
