"""Work that a request waits for. It runs in a helper process, which is where these imports happen."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from clickodds.schemas.models import PlotFormat, PlotKind, PlotTheme, Published
from clickodds.schemas.options import ScoreOptions, TrainOptions, UploadOptions
from clickodds.schemas.report import Inspection, Score
from clickodds.settings import Settings
from clickodds.store import artifact
from clickodds.store.queue import Upload
from clickodds.store.state import State


def inspect(
    files: Sequence[Upload], options: TrainOptions, live: Path | None, scratch: Path, settings: Settings
) -> Inspection:
    from clickodds.datasets.source import Source
    from clickodds.jobs.inputs import with_sources
    from clickodds.training import pipeline

    sources = with_sources([Source(*file) for file in files], options, settings)
    return pipeline.inspect(sources, options, artifact.load(live) if live else None, settings, scratch)


def score(
    files: Sequence[Upload], options: ScoreOptions, folder: Path, name: str, settings: Settings
) -> Score:
    from clickodds.datasets.source import Source
    from clickodds.training import scoring

    return scoring.score(
        [Source(*file) for file in files],
        options,
        artifact.load(folder, name),
        settings,
        files[0].path.parent,
    )


def plot(folder: Path, name: str, kind: PlotKind, format: PlotFormat, theme: PlotTheme) -> bytes:
    from clickodds.plots import render

    return render(artifact.load(folder, name), kind, format, theme)


def upload(path: Path, name: str, options: UploadOptions, settings: Settings) -> Published:
    from clickodds.jobs import publishing

    with closing(State.open(settings)) as state:
        return publishing.upload(state.registry, path, name, options, settings, path.parent)


def sample() -> bytes:
    from clickodds.datasets.synthetic import click_log

    return click_log(50_000, 0).write_csv().encode()
