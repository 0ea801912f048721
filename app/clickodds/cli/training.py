"""Commands that learn from files, or look into them."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from clickodds.cli.backend import Url, client
from clickodds.cli.flags import AsJson, with_flags
from clickodds.progress import progress_bar
from clickodds.schemas.models import Published
from clickodds.schemas.option_rules import resolve
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.report import Report
from clickodds.settings import Settings

Files = Annotated[
    list[Path], typer.Argument(exists=True, dir_okay=False, metavar="FILE...", help="Labelled data.")
]


@with_flags(TrainOptions)
def train(
    files: Files,
    options: TrainOptions,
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
        published, report = _train_here(files, options, output)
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
    from clickodds.datasets.source import Source
    from clickodds.jobs.publishing import publish
    from clickodds.store import artifact
    from clickodds.store.state import State
    from clickodds.training import pipeline
    from clickodds.training.monitor import Monitor

    settings, sources = (
        Settings(),
        [Source(path, str(path) if len(files) > 1 else path.name) for path in files],
    )
    with progress_bar() as advance:
        make = partial(pipeline.train, sources, options, settings=settings, monitor=Monitor(*advance))
        if output is not None:
            artifact.check_free(output)
            trained, verdict = make(None)
            artifact.save(trained, output, options.model)
            published = Published(model=options.model, version=1, **verdict.model_dump())
        else:
            with closing(State.open(settings)) as state:
                trained, published = publish(state.registry, options, make)
                state.registry.prune()
    return published, trained.record.report


@with_flags(TrainOptions)
def inspect(files: Files, options: TrainOptions, as_json: AsJson = False, url: Url = None) -> None:
    """Show the columns, label, click rate and warnings that training would find, and fit nothing."""
    from clickodds.cli import display

    if url is not None:
        with client(url) as remote:
            return display.inspection(remote.inspect(files, **options.given), as_json)
    from clickodds.datasets.source import Source
    from clickodds.store.state import State
    from clickodds.training.dataset import load

    settings = Settings()
    with closing(State.open(settings)) as state:
        live = state.registry.live(options.model) if options.inherit else None
    options = resolve(options, live.record.options if live else None)
    dataset = load(
        [Source(path, str(path)) for path in files], options, live.model.signature if live else None, settings
    )
    return display.inspection(dataset.inspection, as_json)
