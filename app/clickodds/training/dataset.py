"""Everything that is inferred before fitting: the label, the classes, the features and the examples."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from clickodds.datasets.source import Rules
from clickodds.datasets.table import Table
from clickodds.errors import DataError, listing, quote
from clickodds.kernels import Floats
from clickodds.model.binding import Binding, Bound, named_like
from clickodds.schemas.base import Label
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.report import Inspection
from clickodds.schemas.signature import Signature
from clickodds.settings import Settings
from clickodds.training import classes, labels
from clickodds.training.column_types import type_column
from clickodds.training.columns import find_features
from clickodds.training.doubts import warnings_about
from clickodds.training.examples import Examples, from_counts, from_labels, without_blank_labels

_START_AFRESH = " To train a different model under this name, give inherit=false."


@dataclass(frozen=True, eq=False)
class Dataset:
    table: Table
    binding: Binding
    signature: Signature
    examples: Examples
    inspection: Inspection


def _roles(options: TrainOptions) -> list[str]:
    return [name for name in (options.weight, options.impressions) if name is not None]


def reading_rules(
    options: TrainOptions, live: Signature | None, settings: Settings, scratch: Path | None
) -> Rules:
    """They may be sent to Dask's workers."""
    declared = [*options.categorical, *options.numeric, *options.ignore, *options.delimiters, *options.slices]
    named = filter(None, [options.label or (live.label if live else None), options.time])
    known = [*named, *_roles(options), *declared, *(live.columns if live else labels.LIKELY_NAMES)]
    return Rules(options, settings.without_secrets(), known, scratch=scratch)


def infer(whole: Table, options: TrainOptions, live: Signature | None, settings: Settings) -> Dataset:
    """`live` is the signature that the new version must stay true to."""
    whole, roles = (
        named_like(whole, live, options.label or (live.label if live else "label")),
        _roles(options),
    )
    for role in ("categorical", "numeric", "ignore", "delimiters", "slices"):
        for name in getattr(options, role):
            if not (live and name in (*live.names, *live.ignored)):
                whole.column(name, role)
    label = _label(whole, options, live, [*roles, *options.ignore])
    known = (
        live.classes
        if live and live.label == label
        else labels.worded_gaps(whole, whole.columns[label], bool(options.multi_class))
    )
    table = without_blank_labels(whole, label, known)
    class_labels, examples = _examples(table, label, options, live, settings)
    excluded = [label, *roles, *options.ignore]
    binding, columns = find_features(table, options, excluded, live)
    if not binding.features:
        raise DataError(
            f"There are no columns to learn from beside {listing(excluded)}. If there should be, "
            "give `separator`."
        )
    if options.time is not None:
        examples = replace(examples, times=times_of(table, binding, options.time, options)[examples.rows])
    signature = _signature(table, binding, class_labels, label, excluded, live)
    totals = np.bincount(examples.labels, examples.true_weight(options.negative_sample_rate))
    binary = len(class_labels) == 2
    inspection = Inspection(
        files=[file.reading for file in table.files],
        rows=table.rows,
        blank_labels=whole.rows - table.rows,
        label=label,
        classes=class_labels,
        positive=class_labels[1] if binary else None,
        click_rate=totals[1] / totals.sum() if binary else None,
        columns=columns,
        warnings=warnings_about(table, whole.rows - table.rows, class_labels, examples, columns),
    )
    return Dataset(table, binding, signature, examples, inspection)


def _label(table: Table, options: TrainOptions, live: Signature | None, taken: list[str]) -> str:
    name = options.label or (live.label if live else None)
    if not name:
        return labels.find_label(table, taken, counted=options.impressions is not None)
    if live and name == live.label and name not in table.columns:
        raise DataError(
            f"There is no column {quote(name)}, the live version's label; "
            f"the columns are {listing(table.columns)}. "
            f"If it was renamed, give `label`.{_START_AFRESH}"
        )
    return table.column(name, "label").name


def _examples(
    table: Table, label: str, options: TrainOptions, live: Signature | None, settings: Settings
) -> tuple[list[Label], Examples]:
    column = table.columns[label]
    if options.impressions is not None:
        found: list[Label] = live.classes if live and len(live.classes) == 2 else [0, 1]
        examples = from_counts(table, label, options.impressions, options.weight)
    else:
        found = (
            live.classes
            if live
            else labels.find_classes(table, column, settings, options.multi_class is not None)
        )
        found = classes.with_positive(found, options.positive, label)
        examples = from_labels(
            table, labels.read_labels(table, column, found, settings, _START_AFRESH), options.weight
        )
    present = np.bincount(examples.labels, minlength=len(found)) > 0
    if present.sum() == 1:
        raise labels.only_one_class(label, found[int(present.argmax())])
    if not present.all():
        raise DataError(
            "No row with any weight has the class "
            f"{quote(found[int(present.argmin())])}.{_START_AFRESH * bool(live)}"
        )
    if len(found) > 2 and options.negative_sample_rate not in (None, 1):
        raise DataError(f"negative_sample_rate needs two classes, but {quote(label)} holds {listing(found)}.")
    if len(found) > 2 and options.solver == "liblinear" and options.multi_class != "ovr":
        raise DataError(
            f"{quote(label)} holds {len(found)} classes, for which solver=liblinear needs multi_class=ovr."
        )
    return found, examples


def times_of(table: Table, binding: Binding, name: str, options: TrainOptions) -> Floats:
    column = table.column(name, "time")
    feature = type_column(
        table, column, options, next((one for one in binding.features if one.name == name), None)
    )
    if feature.type not in ("number", "time"):
        raise DataError(
            f"Column {quote(name)}, which `time` names, holds neither dates nor numbers. For dates, "
            "give `date_format`."
        )
    moments = Bound.of(table, feature, "").cells.view(np.float64)
    if np.isnan(moments).any():
        raise table.error(column, np.isnan(moments), "is not a time, and `time` needs one in every row.")
    return moments[column.codes]


def _signature(
    table: Table,
    binding: Binding,
    class_labels: list[Label],
    label: str,
    excluded: list[str],
    live: Signature | None,
) -> Signature:
    features = list(binding.features)
    index_names = ["", "Unnamed: 0"] if any(file.reading.index_column for file in table.files) else []
    ignored = dict.fromkeys([*excluded, *index_names, *(live.ignored if live else ())])
    lengths = sorted({*live.earlier_lengths, len(live.features)}) if live else []
    return Signature(
        features=features,
        classes=class_labels,
        label=label,
        columns=list(table.columns),
        ignored=[name for name in ignored if name not in {feature.name for feature in features}],
        earlier_lengths=[
            n for n in lengths if n < len(features) and all(feature.optional for feature in features[n:])
        ],
    )
