"""A training run, from files to a model and a verdict."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from clickodds.datasets.source import Source
from clickodds.model.version import Record, Trained, Version
from clickodds.schemas.jobs import Verdict
from clickodds.schemas.option_rules import resolve
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.report import Convergence, Deviance, Report
from clickodds.settings import Settings
from clickodds.solvers.auto import own_threads
from clickodds.training import assessment, basis, fingerprints, fitting, gate, tuning, updating
from clickodds.training.assessment import Assessment
from clickodds.training.comparison import compare
from clickodds.training.dataset import load
from clickodds.training.fitting import Fit
from clickodds.training.monitor import Monitor
from clickodds.training.profiling import profile
from clickodds.training.setup import Setup
from clickodds.training.tuning import Tuning


def train(
    sources: Sequence[Source],
    options: TrainOptions,
    live: Version | None,
    settings: Settings,
    monitor: Monitor,
    scratch: Path | None = None,
) -> tuple[Trained, Verdict]:
    started, replaced, live = time.perf_counter(), live, live if options.inherit else None
    options = resolve(options, live.record.options if live else None)
    monitor.advance("reading")
    dataset = load(sources, options, live.model.signature if live else None, settings, scratch)
    # The first run under a name is a full one, whatever its mode.
    if updated := live if options.mode == "update" else None:
        if (unseen := updating.unseen_part(dataset, updated)) is None:
            return updated, updating.ALREADY_LEARNED
        dataset = unseen

    monitor.advance("encoding")
    with own_threads() if options.solver in ("auto", "gd", "adam") else nullcontext():
        setup = Setup.of(dataset, options, updated)
        setup, tuned = (setup, updating.tuning(updated)) if updated else tuning.tune(setup, monitor)
        first = fitting.fit(setup, tuned, live, monitor)
        monitor.advance("evaluating")
        found = assessment.assess(first, setup)
        if setup.holds_out and not options.learns_curves and not updated:
            # Like a scikit-learn pipeline, the refit takes its means and scales from all rows.
            setup = setup.with_encoder(basis.rescaled(setup.encoder, dataset, options))
        final = first if first.complete else fitting.fit(setup, tuned, live, monitor, first)
        errors, deviance = fitting.statistics(setup, final)
        curvature = fitting.curvature(setup, final, live)

    digests = [
        *(updated.record.digests if updated else ()),
        *(file.digest for file in dataset.inspection.files),
    ]
    rate, learned = (
        options.negative_sample_rate,
        fingerprints.of_rows(dataset.binding, dataset.signature, dataset.table.rows),
    )
    record = Record(
        profile=profile(final.model, dataset, rate, updated.model.encoder if updated else None),
        options=options.given,
        strengths=tuned.strengths.tolist(),
        digests=list(dict.fromkeys(filter(None, digests))),
        observations=dataset.examples.observations(rate),
        auc_error=found.auc_error,
        report=_report(setup, tuned, found, final, deviance, time.perf_counter() - started),
        charts=found.charts,
    )
    known = fingerprints.kept(learned, *([updated.fingerprints] if updated else []))
    trained, evidence = Trained(final.model, record, curvature, errors, known), found.evidence
    monitor.advance("checking")
    if replaced and options.promote == "auto":
        evidence = replace(evidence, comparison=compare(replaced, trained, first, setup))
    verdict = gate.judge(trained, options, replaced, evidence)
    monitor.advance("saving")
    return trained, verdict


def _report(
    setup: Setup, tuned: Tuning, found: Assessment, final: Fit, deviance: Deviance | None, seconds: float
) -> Report:
    inspection, solution = setup.dataset.inspection, final.solution
    return Report(
        **dict(inspection, warnings=[*inspection.warnings, *found.warnings, *tuned.warnings]),
        evaluated_on="held_out" if setup.holds_out else "training",
        metrics=found.metrics,
        slices=found.slices,
        importance=found.importance,
        leaks=found.leaks,
        convergence=Convergence(
            solver=setup.fitter.options.solver, converged=solution.converged, iterations=solution.iterations
        ),
        C=tuned.C,
        crosses=final.model.contributors[len(inspection.columns) :],
        path=tuned.path,
        history=final.epochs,
        deviance=deviance,
        weights=final.model.weights.size,
        seconds=round(seconds, 3),
    )
