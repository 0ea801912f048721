"""A training run, from files to a model and a verdict."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from clickodds.datasets.source import Source
from clickodds.model.version import Trained, Version
from clickodds.schemas.jobs import Verdict
from clickodds.schemas.option_rules import resolve
from clickodds.schemas.options import TrainOptions
from clickodds.schemas.report import Inspection
from clickodds.settings import Settings
from clickodds.solvers.auto import own_threads
from clickodds.solvers.design import Design
from clickodds.training import assessment, basis, fitting, gate, transfer, tuning, updating
from clickodds.training.blocks.crew import Crew
from clickodds.training.blocks.scaling import scaled_up, surveyed
from clickodds.training.blocks.survey import Plan
from clickodds.training.comparison import compare
from clickodds.training.dataset import Dataset, infer, reading_rules
from clickodds.training.log import open_log
from clickodds.training.monitor import Monitor
from clickodds.training.recording import recorded
from clickodds.training.setup import Setup
from clickodds.training.tuning import Tuning


def inspect(
    sources: Sequence[Source],
    options: TrainOptions,
    live: Version | None,
    settings: Settings,
    scratch: Path | None = None,
) -> Inspection:
    """What training would infer."""
    live = live if options.inherit else None
    options, signature = (
        resolve(options, live.record.options if live else None),
        live.model.signature if live else None,
    )
    with open_log(sources, reading_rules(options, signature, settings, scratch), options, None) as log:
        dataset = infer(log.table, options, signature, settings)
        if log.crew is not None:
            dataset = surveyed(
                dataset, log.crew, Plan(dataset.signature, options, settings.without_secrets()), None
            )[0]
    return dataset.inspection


def train(
    sources: Sequence[Source],
    options: TrainOptions,
    replaced: Version | None,
    settings: Settings,
    monitor: Monitor,
    scratch: Path | None = None,
) -> tuple[Trained, Verdict]:
    started, live = time.perf_counter(), replaced if options.inherit else None
    options, signature = (
        resolve(options, live.record.options if live else None),
        live.model.signature if live else None,
    )
    # The first run under a name is a full one, whatever its mode.
    updated = live if options.mode == "update" else None
    monitor.advance("reading")
    with (
        open_log(sources, reading_rules(options, signature, settings, scratch), options, updated) as log,
        own_threads() if options.solver in ("auto", "gd", "adam") else nullcontext(),
    ):
        dataset = infer(log.table, options, signature, settings)
        if updated is not None:
            if (unseen := updating.unseen_part(dataset, updated)) is None:
                return updated, updating.ALREADY_LEARNED
            dataset = unseen
        setup, tuned = _prepared(dataset, options, updated, log.crew, settings, monitor)
        first = fitting.fit(setup, tuned, live, monitor)
        monitor.advance("evaluating")
        found = assessment.assess(first, setup)
        if log.crew is None and _rescales(setup, updated):
            setup = setup.with_encoder(basis.rescaled(setup.encoder, dataset, options))
        final = first if first.complete else fitting.fit(setup, tuned, live, monitor, first)
        trained, evidence = recorded(setup, tuned, found, final, live, started), found.evidence

    monitor.advance("checking")
    if replaced and options.promote == "auto":
        evidence = replace(evidence, comparison=compare(replaced, trained, first, setup))
    verdict = gate.judge(trained, options, replaced, evidence)
    monitor.advance("saving")
    return trained, verdict


def _rescales(setup: Setup, updated: Version | None) -> bool:
    """Like a scikit-learn pipeline, the refit takes its means and scales from all rows."""
    return setup.holds_out and not setup.fitter.options.learns_curves and not updated


def _prepared(
    dataset: Dataset,
    options: TrainOptions,
    updated: Version | None,
    crew: Crew | None,
    settings: Settings,
    monitor: Monitor,
) -> tuple[Setup, Tuning]:
    monitor.advance("encoding")
    setup = Setup.of(dataset, options, updated)
    setup, tuned = (setup, updating.tuning(updated)) if updated else tuning.tune(setup, monitor)
    if crew is None:
        return setup, tuned
    monitor.advance("scaling")
    # Blocks are encoded once, for both fits. The sample's design is dropped, and made again for all levels.
    narrow = basis.rescaled(setup.encoder, dataset, options) if _rescales(setup, updated) else setup.encoder
    setup = replace(setup, encoder=narrow, design=Design.from_dense(np.empty((0, 0))))
    setup = scaled_up(setup, crew, Plan(dataset.signature, options, settings.without_secrets()))
    start = None if tuned.weights is None else transfer.padded(tuned.weights, narrow, setup.encoder)
    return setup, replace(tuned, weights=start)
