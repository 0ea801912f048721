"""The final fit, with the record of how it came about."""

import time

from clickodds.kernels import sum_by
from clickodds.model.version import Record, Trained, Version
from clickodds.schemas.report import Convergence, Report
from clickodds.training import fingerprints, fitting
from clickodds.training.assessment import Assessment
from clickodds.training.dataset import Dataset
from clickodds.training.fitting import Fit
from clickodds.training.profiling import profile
from clickodds.training.setup import Setup
from clickodds.training.tuning import Tuning
from clickodds.training.usual import usual_shares


def recorded(
    setup: Setup, tuned: Tuning, found: Assessment, final: Fit, live: Version | None, started: float
) -> Trained:
    dataset, whole, options = setup.dataset, setup.whole, setup.fitter.options
    updated = live if options.mode == "update" else None
    inspection, rate, solution = dataset.inspection, options.negative_sample_rate, final.solution
    (errors, deviance), curvature = fitting.statistics(setup, final), fitting.curvature(setup, final, updated)
    learned = (
        whole.fingerprints
        if whole
        else fingerprints.of_rows(dataset.binding, dataset.signature, dataset.table.rows)
    )
    digests = [*(updated.record.digests if updated else ()), *(file.digest for file in inspection.files)]
    record = Record(
        profile=profile(
            final.model,
            dataset,
            rate,
            updated.model.encoder if updated else None,
            whole.seen_once if whole else None,
        ),
        options=options.given,
        strengths=tuned.strengths.tolist(),
        digests=list(dict.fromkeys(filter(None, digests))),
        observations=whole.observations if whole else dataset.examples.observations(rate),
        class_shares=(shares := _class_shares(dataset)),
        usual_shares=usual_shares(shares, dataset.signature.classes, live),
        auc_error=found.auc_error,
        charts=found.charts,
        report=Report(
            **dict(inspection, warnings=[*inspection.warnings, *found.warnings, *tuned.warnings]),
            engine=options.engine,
            evaluated_on="held_out" if setup.holds_out else "training",
            metrics=found.metrics,
            slices=found.slices,
            importance=found.importance,
            leaks=found.leaks,
            convergence=Convergence(
                solver=options.solver, converged=solution.converged, iterations=solution.iterations
            ),
            C=tuned.C,
            crosses=final.model.contributors[len(inspection.columns) :],
            path=tuned.path,
            history=final.epochs,
            deviance=deviance,
            weights=final.model.weights.size,
            seconds=round(time.perf_counter() - started, 3),
        ),
    )
    return Trained(
        final.model,
        record,
        curvature,
        errors,
        fingerprints.kept(learned, *([updated.fingerprints] if updated else [])),
    )


def _class_shares(dataset: Dataset) -> list[float]:
    if (rate := dataset.inspection.click_rate) is not None:
        return [1 - rate, rate]
    totals = sum_by(dataset.examples.labels, dataset.examples.sample_weight)
    return list(totals / totals.sum())
