"""Commands that learn from files, or look into them."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from clickodds.cli.flags import with_flags
from clickodds.errors import Conflict
from clickodds.schemas.option_rules import resolve
from clickodds.schemas.options import TrainOptions
from clickodds.settings import Settings

Files = Annotated[
    list[Path], typer.Argument(exists=True, dir_okay=False, metavar="FILE...", help="Labelled data.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@with_flags(TrainOptions)
def train(
    files: Files,
    options: TrainOptions,
    output: Annotated[
        Path | None, typer.Option(help="Write the artifact to this new folder, not to the registry.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train here, and publish to the registry that the service follows.

    Exits with 1 if the fit fails, and with 3 if the new version is held back.
    """
    from clickodds.cli import display
    from clickodds.datasets.source import Source
    from clickodds.store import artifact
    from clickodds.store.state import State
    from clickodds.training import pipeline

    settings, sources = (
        Settings(),
        [Source(path, str(path) if len(files) > 1 else path.name) for path in files],
    )
    if output is not None:
        if output.exists() and any(output.iterdir()):
            raise Conflict(f"{output} is not empty, and an artifact is never overwritten. Name a new folder.")
        with display.progress() as monitor:
            trained, verdict = pipeline.train(sources, options, None, settings, monitor)
        output.mkdir(parents=True, exist_ok=True)
        artifact.write_manifest(
            trained, output, options.model, number := 1, artifact.write_arrays(trained, output)
        )
    else:
        with closing(State.open(settings)) as state, display.progress() as monitor:
            live = state.registry.live(options.model) if options.inherit else None
            trained, verdict = pipeline.train(sources, options, live, settings, monitor)
            number = state.registry.publish(options.model, trained, verdict)
    display.outcome(options.model, number, trained.record.report, verdict, output, as_json)
    if not verdict.promoted and verdict.reason_code not in ("not_requested", "already_learned"):
        raise typer.Exit(3)


@with_flags(TrainOptions)
def inspect(files: Files, options: TrainOptions, as_json: AsJson = False) -> None:
    """Show the columns, label, click rate and warnings that training would find, and fit nothing."""
    from clickodds.cli import display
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
    display.inspection(dataset.inspection, as_json)
