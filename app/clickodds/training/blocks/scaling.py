"""From a model settled on the sample to the problem of fitting it to every row."""

from dataclasses import dataclass, replace

import numpy as np

from clickodds import memory
from clickodds.features.encoder import Encoder, Texts
from clickodds.kernels import Floats, Matrix
from clickodds.schemas.report import ColumnSummary
from clickodds.training.blocks.crew import Crew
from clickodds.training.blocks.holder import HeldOut, Holder, View, added, example_keys
from clickodds.training.blocks.survey import NewKeys, Plan, Survey
from clickodds.training.dataset import Dataset
from clickodds.training.doubts import with_blank_labels
from clickodds.training.setup import Portion, Setup, WholeLog


@dataclass(frozen=True, eq=False)
class _Sums:
    crew: Crew
    view: View

    def __call__(self, lookup: Matrix, diagonal: bool) -> tuple[float, Matrix]:
        return added(self.crew.each(Holder.sums, self.view, lookup, diagonal))

    def against_rest(self, label: int) -> "_Sums":
        return replace(self, view=replace(self.view, positive=label))

    def centred(self, center: Floats) -> "_Sums":
        return replace(self, view=replace(self.view, center=center))


def surveyed(
    dataset: Dataset, crew: Crew, plan: Plan, encoder: Encoder | None
) -> tuple[Dataset, Survey, Encoder | None]:
    """The dataset with the whole log's counts, and the encoder with all of its levels."""
    survey = Survey.merged(crew.each(Holder.survey, plan, encoder and _unnamed(encoder)))
    wider, survey.levels = encoder and survey.levels.added_to(encoder), NewKeys()

    def column(i: int, summary: ColumnSummary) -> ColumnSummary:
        if summary.unused:
            return summary.model_copy(
                update={"missing": round(summary.missing / dataset.table.rows * survey.rows)}
            )
        t = encoder.vocabularies.get(i) if encoder else None
        more = wider.terms[t].size - encoder.terms[t].size if encoder and wider and t is not None else 0
        return summary.model_copy(
            update={"missing": int(survey.missing[i]), "distinct": summary.distinct + more}
        )

    inspection, signature = dataset.inspection, dataset.signature
    weights = survey.true_weights(plan.options.negative_sample_rate)
    facts = {
        "rows": survey.rows,
        "sampled_rows": inspection.rows,
        "blank_labels": survey.blank_labels,
        "click_rate": inspection.click_rate and weights[1] / weights.sum(),
        "columns": [column(i, summary) for i, summary in enumerate(inspection.columns)],
        "warnings": with_blank_labels(
            inspection.warnings[bool(inspection.blank_labels) :], survey.blank_labels
        ),
    }
    features = [
        feature.model_copy(update={"optional": feature.optional or bool(missing)})
        for feature, missing in zip(signature.features, survey.missing, strict=True)
    ]
    whole = replace(
        dataset,
        inspection=inspection.model_copy(update=facts),
        signature=signature.model_copy(update={"features": features}),
    )
    return whole, survey, wider


def scaled_up(setup: Setup, crew: Crew, plan: Plan) -> Setup:
    """Its rows are still the sample's, and now stand in for those that the holders have encoded."""
    dataset, survey, encoder = surveyed(setup.dataset, crew, plan, setup.encoder)
    assert encoder is not None
    if any(term.kind == "cross" for term in encoder.terms):
        found, *others = crew.each(Holder.combinations, plan, _unnamed(encoder))
        for other in others:
            found.merge(other)
        encoder = found.added_to(encoder)
        del found, others
    memory.release_freed()
    occurrences, weights, counts = zip(
        *crew.each(Holder.encode, plan, _unnamed(encoder), _held_out(setup)), strict=True
    )

    def portion(name: str, totals: Floats, impressions: float) -> Portion:
        view = View(name, setup.fitter.class_weights(totals), float(plan.options.fit_intercept))
        return Portion(totals, impressions, _Sums(crew, view))

    whole = WholeLog(
        all=portion("all", survey.weights, survey.impressions),
        training=portion("training", np.sum(weights, axis=0), sum(counts)),
        observations=float(
            survey.true_weights(plan.options.negative_sample_rate).sum() ** 2 / survey.squares
        ),
        fingerprints=survey.fingerprints,
        seen_once=np.sum(occurrences, axis=0, dtype=np.uint32) == 1,
    )
    return replace(setup, dataset=dataset, whole=whole).with_encoder(encoder)


def _unnamed(encoder: Encoder) -> Encoder:
    """Holders need no names of levels, which are a third of its size."""
    return replace(encoder, levels=Texts.empty(0))


def _held_out(setup: Setup) -> HeldOut:
    held = setup.held_out
    keys = example_keys(setup.dataset.table, held.rows, held.labels)
    order = np.argsort(keys)
    return HeldOut(
        float(held.times.min()) if held and held.times is not None else None, keys[order], held.counts[order]
    )
