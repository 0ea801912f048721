"""Commands about stored models."""

from pathlib import Path
from typing import Annotated

import typer

from clickodds.cli.backend import Url, backend
from clickodds.cli.flags import AsJson, Number, with_flags
from clickodds.errors import quote
from clickodds.schemas.base import DEFAULT_MODEL
from clickodds.schemas.jobs import JobList
from clickodds.schemas.models import ModelInfo, ModelList
from clickodds.schemas.options import UploadOptions

Limit = Annotated[int, typer.Option(min=1, max=1000, help="How many of the latest to show.")]
Name = Annotated[str, typer.Option("--model", help="The model's name.")]


def _now_live(info: ModelInfo) -> None:
    typer.echo(f"Version {info.live_version} of {quote(info.name)} is live.")


def models(as_json: AsJson = False, url: Url = None) -> None:
    """List the models, with their live versions."""
    from clickodds.cli import display

    with backend(url) as store:
        found = store.models()
    rows = [(info.name, info.live_version, info.previous_version, len(info.versions)) for info in found]
    display.listed(ModelList(models=found), as_json, ("model", "live", "previous", "versions"), rows)


def jobs(
    model: Annotated[str | None, typer.Option(help="Only this model's.")] = None,
    limit: Limit = 100,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List the training jobs, newest first."""
    from clickodds.cli import display

    with backend(url) as store:
        found = store.jobs(model=model, limit=limit)
    rows = [
        (job.id, job.model, job.state, job.version, job.error or job.reason or job.stage) for job in found
    ]
    display.listed(JobList(jobs=found), as_json, ("id", "model", "state", "version", ""), rows)


def history(
    model: Name = DEFAULT_MODEL, limit: Limit = 100, as_json: AsJson = False, url: Url = None
) -> None:
    """Show every version stored, promoted, rolled back to or deleted, and why."""
    from clickodds.cli import display

    with backend(url) as store:
        found = store.history(model=model, limit=limit)
    rows = [(f"{one.at:%Y-%m-%d %H:%M:%S}", one.version, one.action, one.reason) for one in found.events]
    display.listed(found, as_json, ("time (UTC)", "version", "action", "reason"), rows)


def promote(
    version: Annotated[int, typer.Argument(min=1, max=2**31 - 1)],
    model: Name = DEFAULT_MODEL,
    url: Url = None,
) -> None:
    """Make a stored version live, whatever the gate said of it."""
    with backend(url) as store:
        _now_live(store.promote(version, model=model))


def rollback(model: Name = DEFAULT_MODEL, url: Url = None) -> None:
    """Go back to the version that was live before this one."""
    with backend(url) as store:
        _now_live(store.rollback(model=model))


def delete(
    model: Name,
    number: Annotated[
        int | None, typer.Option("--version", min=1, max=2**31 - 1, help="Only this version.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    url: Url = None,
) -> None:
    """Delete a version that is not live, or a whole model, for good."""
    what = f"{'every version' if number is None else f'version {number}'} of {quote(model)}"
    if not yes:
        typer.confirm(f"Delete {what}?", abort=True)
    with backend(url) as store:
        store.delete_model(model) if number is None else store.delete_version(number, model=model)
    typer.echo(f"Deleted {what}.")


def export(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The zip file to write.")],
    model: Name = DEFAULT_MODEL,
    number: Number = None,
    url: Url = None,
) -> None:
    """Write a version as a zip file, for another service or for `clickodds.load`."""
    with backend(url) as store:
        store.download(file, model=model, version=number)
    typer.echo(f"Wrote {file}.", err=True)


@with_flags(UploadOptions)
def import_(
    artifact: Annotated[Path, typer.Argument(exists=True, help="An artifact's zip file or folder.")],
    options: UploadOptions,
    model: Name = DEFAULT_MODEL,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Store an artifact as a new version. Exits with 3 if it is held back."""
    from clickodds.cli import display

    with backend(url) as store:
        display.outcome(store.upload(artifact, model=model, promote=options.promote), None, as_json=as_json)
