"""Commands that write files: scores, plots and the sample log."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from clickodds.cli.backend import Url, client
from clickodds.cli.flags import Number, with_flags
from clickodds.errors import Conflict
from clickodds.output import writing
from clickodds.schemas.base import DEFAULT_MODEL, DEMO_MODEL
from clickodds.schemas.models import PlotKind
from clickodds.schemas.options import ReadOptions
from clickodds.settings import Settings

if TYPE_CHECKING:
    from clickodds.model.version import Version

Model = Annotated[str | None, typer.Option(help="Default: default, or until that exists the demo.")]
Artifact = Annotated[Path | None, typer.Option(exists=True, help="Use this artifact's folder or zip file.")]


def _version(
    settings: Settings, model: str | None, number: int | None, path: Path | None, url: str | None
) -> "Version":
    from clickodds.store import archive, artifact

    if url is not None:
        # Scoring a downloaded copy gives the same numbers, far sooner than sending the rows would.
        with client(url) as remote, TemporaryDirectory() as folder:
            standing_in = model is None and DEMO_MODEL in [info.name for info in remote.models()]
            remote.download(
                copy := Path(folder, "model.zip"), model=DEMO_MODEL if standing_in else model, version=number
            )
            return archive.open_artifact(copy, settings)
    if path := path or settings.artifact:
        return archive.open_artifact(path, settings)
    from clickodds.store.state import State

    with closing(State.open(settings)) as state:
        if (
            model is None
            and number is None
            and not settings.required_models
            and not state.registry.live_number(DEFAULT_MODEL)
        ):
            typer.echo("No default model has been trained, so this uses the demo.", err=True)
            model = DEMO_MODEL
        return (
            artifact.load_demo()
            if model == DEMO_MODEL
            else state.registry.version(model or DEFAULT_MODEL, number)
        )


@with_flags(ReadOptions)
def predict(
    file: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, help="Rows to score; a label column is passed over."),
    ],
    options: ReadOptions,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="CSV file to write. Default: standard output.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(help="A column to copy to the output. Repeatable.")
    ] = None,
    threshold: Annotated[
        float, typer.Option(min=0, max=1, help="A probability at or above it is positive.")
    ] = 0.5,
    model: Model = None,
    number: Number = None,
    artifact: Artifact = None,
    url: Url = None,
) -> None:
    """Score a file of any size: row number, prediction and probabilities, as CSV."""
    from clickodds.cli.predictions import write_predictions

    if output is not None and output.exists() and output.samefile(file):
        raise Conflict("The output would replace the input. Name another file.")
    settings = Settings()
    version = _version(settings, model, number, artifact, url)
    with writing(output) as out:
        write_predictions(file, options, version.model, keep or [], threshold, settings, out)


def plot(
    kind: Annotated[PlotKind, typer.Argument(help="What to draw.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="An .svg or .png file. Default: KIND.png.")
    ] = None,
    model: Model = None,
    number: Number = None,
    artifact: Artifact = None,
    url: Url = None,
) -> None:
    """Draw a plot of a stored version."""
    from clickodds.plots import render

    output = output or Path(f"{kind}.png")
    if output.suffix.lower() not in (".svg", ".png"):
        raise typer.BadParameter("The name must end in .svg or .png.", param_hint="--output")
    image = render(
        _version(Settings(), model, number, artifact, url),
        kind,
        "svg" if output.suffix.lower() == ".svg" else "png",
    )
    with writing(output) as out:
        out.write(image)
    typer.echo(f"Wrote {output}.", err=True)


def sample(
    file: Annotated[
        Path | None, typer.Argument(help="CSV file to write. Default: clicks.csv.", show_default=False)
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The same as FILE.")] = None,
    rows: Annotated[int, typer.Option(min=1, max=100_000_000, help="Impressions to write.")] = 50_000,
    seed: Annotated[
        int, typer.Option(min=0, help="Another seed gives other impressions of the same ads.")
    ] = 0,
) -> None:
    """Write a synthetic click log. With the defaults, it is the one that the demo was trained on."""
    from clickodds.datasets.synthetic import click_log

    path, content = file or output or Path("clicks.csv"), click_log(rows, seed).write_csv().encode()
    if path.is_file() and path.stat().st_size and path.read_bytes() != content:
        raise Conflict(f"{path} already holds something else. Name another file, or remove it.")
    with writing(path) as out:
        out.write(content)
    typer.echo(f"Wrote {rows:,} synthetic impressions to {path}.", err=True)
