"""A training run, from files to a model and a verdict."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from clickodds import memory
from clickodds.datasets.source import Source
from clickodds.model.version import Record, Trained, Version
from clickodds.schemas.jobs import Verdict
from clickodds.schemas.option_rules import resolve
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.report import Convergence, Report
from clickodds.settings import Settings
from clickodds.solvers.auto import own_threads
from clickodds.training import assessment, basis, fitting, gate, tuning, updating
from clickodds.training.dataset import Dataset, load
from clickodds.training.examples import Part
from clickodds.training.fitter import Fitter
from clickodds.training.monitor import Monitor
from clickodds.training.tuning import Setup

_MANY_ROWS = 2_000_000


def train(
    sources: Sequence[Source],
    options: TrainOptions,
    live: Version | None,
    settings: Settings,
    monitor: Monitor,
    scratch: Path | None = None,
) -> tuple[Trained, Verdict]:
    started, live = time.perf_counter(), live if options.inherit else None
    options = resolve(options, live.record.options if live else None)
    monitor.advance("reading")
    dataset = load(sources, options, live.model.signature if live else None, settings, scratch)
    updated = updating.base(options, live)
    if updated is not None:
        unseen = updating.unseen_part(dataset, updated)
        if unseen is None:
            return updated, updating.ALREADY_LEARNED
        dataset = unseen
    monitor.advance("encoding")
    with nullcontext() if options.solver not in ("auto", "gd", "adam") else own_threads():
        setup = set_up(dataset, options, updated)
        setup, tuned = (setup, updating.tuning(updated)) if updated else tuning.tune(setup, monitor)
        first = fitting.fit(setup, tuned, live, monitor)
        monitor.advance("evaluating")
        found = assessment.assess(first, setup)
        if setup.holds_out and not options.learns_curves and not updated:
            # Like a scikit-learn pipeline, the refit takes its means and scales from all rows.
            setup = Setup.of(
                dataset,
                setup.fitter,
                setup.examples,
                setup.training,
                basis.rescaled(setup.encoder, dataset, options),
            )
        final = first if first.complete else fitting.fit(setup, tuned, live, monitor, first)
        errors, deviance = fitting.statistics(setup, final)
        curvature = fitting.curvature(setup, final, live)
    monitor.advance("saving")
    report = Report(
        **dict(dataset.inspection)
        | {"warnings": [*dataset.inspection.warnings, *found.warnings, *tuned.warnings]},
        evaluated_on="held_out" if setup.holds_out else "training",
        metrics=found.metrics,
        slices=found.slices,
        importance=found.importance,
        leaks=found.leaks,
        convergence=Convergence(
            solver=options.solver, converged=final.solution.converged, iterations=final.solution.iterations
        ),
        C=tuned.C,
        crosses=final.model.contributors[len(dataset.signature.features) :],
        path=tuned.path,
        history=first.epochs,
        deviance=deviance,
        weights=final.model.weights.size,
        seconds=round(time.perf_counter() - started, 3),
    )
    digests = [
        *(updated.record.digests if updated else ()),
        *filter(None, (file.digest for file in report.files)),
    ]
    record = Record(
        options=options.given,
        strengths=tuned.strengths.tolist(),
        digests=list(dict.fromkeys(digests)),
        report=report,
        charts=found.charts,
    )
    trained = Trained(final.model, record, curvature, errors)
    return trained, gate.judge(trained, found.excess, options, live)


def set_up(dataset: Dataset, options: TrainOptions, updated: Version | None) -> Setup:
    examples, training = dataset.examples, len(dataset.examples)
    if split := examples.split(options.test_size, options.random_state):
        kept, held = split
        both = Part(
            np.concatenate([kept.positions, held.positions]), np.concatenate([kept.counts, held.counts])
        )
        examples, training = examples.take(both), len(kept.positions)
    fitter = Fitter(options, dataset.signature.classes)
    encoder = tuning.first_encoder(dataset, examples.at(slice(training)), fitter, updated)
    if dataset.table.rows > _MANY_ROWS:
        memory.release_freed()
    return Setup.of(dataset, fitter, examples, training, encoder)
