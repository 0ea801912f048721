"""The files that a run reads."""

from collections.abc import Sequence
from pathlib import Path

from clickodds import objects
from clickodds.datasets.source import Source
from clickodds.errors import InvalidInput
from clickodds.schemas.options import TrainOptions
from clickodds.settings import Settings
from clickodds.store import sources


def with_sources(files: Sequence[Source], options: TrainOptions, settings: Settings) -> list[Source]:
    """`files`, and then those that the `source` option names."""
    sources.check_run(options, settings)
    named = [
        Source(Path(), one, one) if one.startswith(objects.SCHEME) else Source(Path(one), one)
        for one in sources.expand(options.source, settings)
    ]
    if not files and not named:
        raise InvalidInput.at("source", msg="Give a file, or a source.", type="missing")
    return [*files, *named]
