"""A stored version's metrics on labelled files."""

from collections.abc import Sequence
from pathlib import Path

from clickodds.datasets.reader import read_table
from clickodds.datasets.source import Rules, Source
from clickodds.model.binding import bind_for_scoring, named_like
from clickodds.model.version import Version
from clickodds.schemas.options import ScoreOptions
from clickodds.schemas.report import Score
from clickodds.settings import Settings
from clickodds.training.assessment import predict
from clickodds.training.examples import labelled


def score(
    sources: Sequence[Source],
    options: ScoreOptions,
    version: Version,
    settings: Settings,
    scratch: Path | None = None,
) -> Score:
    signature, label = version.model.signature, options.label or version.model.signature.label
    rules = Rules(options, settings, [label, *signature.columns], scratch=scratch)
    whole = named_like(read_table(sources, rules), signature, label)
    weight, impressions = (
        getattr(options, role)
        or next(filter(whole.columns.__contains__, [version.record.options.get(role, "")]), None)
        for role in ("weight", "impressions")
    )
    table, examples = labelled(whole, signature, label, weight, impressions, settings)
    predictions = predict(
        version.model, table, bind_for_scoring(table, signature), examples, options.negative_sample_rate
    )
    return Score(
        **dict(predictions.metrics()),
        model=version.name,
        version=version.number,
        classes=signature.classes,
        rows=table.rows,
        blank_labels=whole.rows - table.rows,
    )
