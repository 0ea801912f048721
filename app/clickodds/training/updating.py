"""`mode=update`: what is new in today's files, and what stays as the live version has it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from clickodds.errors import DataError, quote
from clickodds.model.version import Version
from clickodds.schemas.jobs import Verdict
from clickodds.training.dataset import Dataset
from clickodds.training.tuning import Tuning

ALREADY_LEARNED = Verdict(
    promoted=False,
    reason_code="already_learned",
    reason="The live version has already learned from every file given, so this version is a copy of it.",
)


def tuning(live: Version) -> Tuning:
    return Tuning(np.array(live.record.strengths), live.record.report.C if live.record.report else None)


def repeated(digests: Sequence[str | None], live: Version) -> list[bool]:
    """Which files the live version has learned from, or come twice."""
    firsts = {digest: i for i, digest in reversed(list(enumerate(digests)))} | dict.fromkeys(
        live.record.digests, -1
    )
    return [firsts[digest] != i for i, digest in enumerate(digests)]


def unseen_part(dataset: Dataset, live: Version) -> Dataset | None:
    """The dataset less files that were sent before, using only the features that the live version does."""
    if live.record.report is None:
        raise DataError("The live version was converted, so it has no evidence to build on. Use mode=full.")
    files = dataset.table.files
    repeats = list(compress(files, repeated([file.reading.digest for file in files], live)))
    warnings = [f"{file.reading.name} was sent before, and is not counted again." for file in repeats]
    fresh = ~np.isin(dataset.table.row_files, [file.number for file in repeats])
    examples = dataset.examples.at(np.flatnonzero(fresh[dataset.examples.rows]))
    if not examples:
        return None
    if np.count_nonzero(np.bincount(examples.labels)) < len(live.model.signature.classes):
        raise DataError(
            "The files that were not sent before lack a class. An update needs rows of every class."
        )
    used, features = (
        {feature.name: feature for feature in live.model.signature.features if not feature.unused},
        [],
    )
    for feature in dataset.signature.features:
        if feature.name in used and feature.type != used[feature.name].type:
            raise DataError(
                f"mode=update cannot change the type of column {quote(feature.name)}. Use mode=full."
            )
        if feature.name not in used and not feature.unused:
            feature = feature.model_copy(
                update={"unused": "An update takes on no new columns.", "optional": True}
            )
            warnings.append(
                f"Column {quote(feature.name)} is not used by the live version. To learn from it, "
                "use mode=full."
            )
        features.append(feature)
    before = live.model.signature
    lengths = [n for n in (*before.earlier_lengths, len(before.features)) if n < len(features)]
    return replace(
        dataset,
        examples=examples,
        signature=dataset.signature.model_copy(update={"features": features, "earlier_lengths": lengths}),
        inspection=dataset.inspection.model_copy(
            update={"warnings": [*dataset.inspection.warnings, *warnings]}
        ),
    )
