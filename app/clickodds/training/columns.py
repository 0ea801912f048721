"""A new version's features: typed, in vector order, and true to what the live version promised."""

from collections.abc import Collection

import numpy as np

from clickodds.datasets.column import Column
from clickodds.datasets.table import Table
from clickodds.features.cells import MISSING_LEVEL
from clickodds.kernels import Mask
from clickodds.model.binding import Binding, Bound
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.report import ColumnSummary
from clickodds.schemas.signature import Feature, Signature
from clickodds.threads import in_parallel
from clickodds.training.column_types import KEEP_AS_TEXT, is_row_id, type_column

_BLANK = "It is blank in every row."


def find_features(
    table: Table, options: TrainOptions, excluded: Collection[str], live: Signature | None
) -> tuple[Binding, list[ColumnSummary]]:
    """The live version's features keep their places, even if gone. New ones follow, in the file's order."""
    earlier = {feature.name: feature for feature in live.features} if live else {}
    present = [column for name, column in table.columns.items() if name not in excluded]

    def typed(column: Column) -> Feature:
        feature = type_column(table, column, options, earlier.get(column.name))
        declared = (
            column.name in (*options.categorical, *options.numeric) or options.weight or options.impressions
        )
        if feature.type == "blank":
            return feature.model_copy(update={"unused": _BLANK})
        # In a small batch, the ids that the live version knows may happen not to repeat.
        kept = options.mode == "update" and column.name in earlier and not earlier[column.name].unused
        if (
            not declared
            and not kept
            and is_row_id(table, column, feature, alone=len(present) == 1 or not options.learns_curves)
        ):
            return feature.model_copy(update={"unused": "It is a row id: no two rows share a value."})
        return feature

    gone = {
        name: feature.model_copy(update={"unused": "It is not in the training data."})
        for name, feature in earlier.items()
    }
    features = list((gone | {feature.name: feature for feature in in_parallel(typed, present)}).values())
    binding = Binding(table, features, KEEP_AS_TEXT)
    summaries = in_parallel(
        lambda pair: _summary(table, *pair, options), zip(features, binding.bound, strict=True)
    )
    binding.features = [
        feature.model_copy(
            update={"unused": summary.unused, "optional": _is_optional(summary, earlier.get(feature.name))}
        )
        for feature, summary in zip(features, summaries, strict=True)
    ]
    return binding, summaries


def _is_optional(summary: ColumnSummary, earlier: Feature | None) -> bool:
    return bool(
        summary.missing or summary.unused or summary.type == "sparse" or (earlier and earlier.optional)
    )


def _absent(feature: Feature, bound: Bound) -> Mask:
    numeric = feature.type in ("number", "time")
    absent: Mask = np.isnan(bound.cells.view(np.float64)) if numeric else bound.cells == MISSING_LEVEL
    return absent


def missing_rows(feature: Feature, bound: Bound) -> int:
    column, absent = bound.column, _absent(feature, bound)
    if column.ends is None:
        return int(column.counts[absent].sum()) if absent.any() else 0
    filled = np.concatenate([[0], np.cumsum(~absent[column.codes])])
    return int(np.count_nonzero(np.diff(filled[column.ends]) == 0))


def _summary(table: Table, feature: Feature, bound: Bound | None, options: TrainOptions) -> ColumnSummary:
    unused = feature.unused
    if bound is None:
        missing, distinct = (
            (table.rows, 0) if feature.type == "blank" or "row id" not in (unused or "") else (0, table.rows)
        )
    else:
        cells = np.sort(bound.cells[~_absent(feature, bound)])
        distinct = int(np.count_nonzero(cells[1:] != cells[:-1])) + bool(len(cells))
        missing = missing_rows(feature, bound)
        # Without an intercept, a column of ones is the user's own. An update keeps yesterday's weights.
        if options.mode == "full" and not distinct:
            unused = _BLANK
        elif (
            options.mode == "full"
            and distinct == 1
            and not missing
            and options.fit_intercept
            and feature.type != "sparse"
        ):
            unused = "It is the same in every row."
    return ColumnSummary(
        name=feature.name, type=feature.type, unused=unused, missing=missing, distinct=distinct
    )
