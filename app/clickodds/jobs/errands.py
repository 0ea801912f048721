"""Work that a request waits for. It runs in a helper process, which is where these imports happen."""

from collections.abc import Sequence
from pathlib import Path

from clickodds.schemas.models import PlotFormat, PlotKind
from clickodds.schemas.options import ScoreOptions, TrainOptions
from clickodds.schemas.report import Inspection, Score
from clickodds.schemas.signature import Signature
from clickodds.settings import Settings
from clickodds.store import artifact
from clickodds.store.queue import Upload


def inspect(
    files: Sequence[Upload], options: TrainOptions, live: Signature | None, settings: Settings
) -> Inspection:
    from clickodds.datasets.source import Source
    from clickodds.training.dataset import load

    return load([Source(*file) for file in files], options, live, settings, files[0].path.parent).inspection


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


def plot(folder: Path, name: str, kind: PlotKind, format: PlotFormat) -> bytes:
    from clickodds.plots import render

    return render(artifact.load(folder, name), kind, format)
