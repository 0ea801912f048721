"""Commands that learn from files, or look into them."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clickodds.cli.backend import Url, client
from clickodds.cli.flags import AsJson, with_flags
from clickodds.progress import progress_bar
from clickodds.schemas.models import Published
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.report import Report
from clickodds.settings import Settings

if TYPE_CHECKING:
    from clickodds.datasets.source import Source

Files = Annotated[
    list[Path] | None,
    typer.Argument(exists=True, dir_okay=False, metavar="FILE...", help="Labelled data; or give --source."),
]


@with_flags(TrainOptions)
def train(
    options: TrainOptions,
    files: Files = None,
    output: Annotated[
        Path | None, typer.Option(help="Write the artifact to this new folder, not to the registry.")
    ] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Train here, and publish to the registry that the service follows.

    Exits with 1 if the fit fails, and with 3 if the new version is held back.
    """
    from clickodds.cli import display

    if url is None:
        published, report = _train_here(files or [], options, output)
    elif output is not None:
        raise typer.BadParameter("A service publishes to its own registry.", param_hint="--output")
    else:
        with client(url) as remote:
            job = remote.train(files, **options.given)
        published, report = Published.model_validate(job, from_attributes=True), job.report
    display.outcome(published, report, output, as_json)


def _train_here(
    files: list[Path], options: TrainOptions, output: Path | None
) -> tuple[Published, Report | None]:
    from clickodds.jobs.publishing import publish
    from clickodds.store import artifact
    from clickodds.store.state import State
    from clickodds.training import pipeline
    from clickodds.training.monitor import Monitor

    settings = Settings()
    with progress_bar() as advance:
        sources = _sources(files, options, settings)
        make = partial(pipeline.train, sources, options, settings=settings, monitor=Monitor(*advance))
        if output is not None:
            artifact.check_free(output)
            trained, verdict = make(None)
            artifact.save(trained, output, options.model)
            published = Published(model=options.model, version=1, **verdict.model_dump())
        else:
            with closing(State.open(settings)) as state, state.scratch.new() as scratch:
                trained, published = publish(state.registry, options, partial(make, scratch=scratch))
                state.tidy()
    return published, trained.record.report


def _sources(files: list[Path], options: TrainOptions, settings: Settings) -> "list[Source]":
    from clickodds.datasets.source import Source
    from clickodds.jobs.inputs import with_sources

    given = [Source(path.absolute(), str(path) if len(files) > 1 else path.name) for path in files]
    return with_sources(given, options, settings)


@with_flags(TrainOptions)
def inspect(options: TrainOptions, files: Files = None, as_json: AsJson = False, url: Url = None) -> None:
    """Show the columns, label, click rate and warnings that training would find, and fit nothing."""
    from clickodds.cli import display

    if url is not None:
        with client(url) as remote:
            return display.inspection(remote.inspect(files, **options.given), as_json)
    from clickodds.store.state import State
    from clickodds.training import pipeline

    with closing(State.open(settings := Settings())) as state, state.scratch.new() as scratch:
        live = state.registry.live(options.model) if options.inherit else None
        found = pipeline.inspect(_sources(files or [], options, settings), options, live, settings, scratch)
    return display.inspection(found, as_json)
