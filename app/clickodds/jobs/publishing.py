"""Train, or take an uploaded artifact, and publish the result against the version that is live by then."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy import Connection

from clickodds.errors import ArtifactError, InvalidInput
from clickodds.model.version import Trained, Version
from clickodds.schemas.jobs import Verdict
from clickodds.schemas.models import Action, Published
from clickodds.schemas.option_rules import resolve
from clickodds.schemas.option_text import validated
from clickodds.schemas.options import TrainOptions, UploadOptions
from clickodds.settings import Settings
from clickodds.store import archive
from clickodds.store.registry import Registry
from clickodds.training import gate

_MOST_RUNS = 3


def _replaced_version(registry: Registry, options: TrainOptions, action: Action) -> Version | None:
    try:
        return registry.live(options.model)
    except ArtifactError:
        if options.inherit and action == "trained":
            raise
        return None


def publish(
    registry: Registry,
    options: TrainOptions,
    make: Callable[[Version | None], tuple[Trained, Verdict]],
    action: Action = "trained",
    also: Callable[[Connection, int, Trained, Verdict], None] = lambda *_: None,
) -> tuple[Trained, Published]:
    """`make` is given the live version. If another goes live meanwhile, as by a rollback, it runs again."""
    for _ in range(_MOST_RUNS):
        against = registry.live_number(options.model)
        trained, verdict = make(_replaced_version(registry, options, action))
        if options.promote == "never" or registry.live_number(options.model) == against:
            break
    number, verdict = registry.publish(
        options.model,
        trained,
        verdict,
        against,
        action,
        lambda connection, number, verdict: also(connection, number, trained, verdict),
    )
    return trained, Published(model=options.model, version=number, **verdict.model_dump())


def upload(
    registry: Registry,
    path: Path,
    name: str,
    given: UploadOptions,
    settings: Settings,
    scratch: Path | None = None,
) -> Published:
    """`path` is an artifact's zip file or folder."""
    options = resolve(validated(TrainOptions, {"model": name, "promote": given.promote}), None)
    version = archive.open_artifact(path, settings, scratch)
    try:
        validated(TrainOptions, version.record.options)
    except InvalidInput as error:
        raise ArtifactError(f"The artifact's options are wrong: {error}") from None
    return publish(
        registry, options, lambda live: (version, gate.judge(version, options, live, None)), "uploaded"
    )[1]
