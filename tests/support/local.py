"""Training and scoring in this process, for tests of what is learned."""

import json
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from clickodds.datasets.reader import read_table
from clickodds.datasets.source import Rules, Source
from clickodds.model.coefficients import Coefficients
from clickodds.model.version import Trained, Version
from clickodds.schemas.option_text import validated
from clickodds.schemas.options import ReadOptions, ScoreOptions, TrainOptions
from clickodds.schemas.scoring import PredictQuery
from clickodds.serving.scorer import Scorer
from clickodds.settings import Settings
from clickodds.training import pipeline, scoring
from clickodds.training.monitor import Monitor
from tests.support.data import content


@contextmanager
def sources(*files):
    with TemporaryDirectory() as folder:
        made = [Source(Path(folder, str(i)), f"data{i or ''}.csv") for i in range(len(files))]
        for source, data in zip(made, files, strict=True):
            source.path.write_bytes(content(data))
        yield made


def read(*files, settings=None, **options):
    with sources(*files) as made:
        return read_table(made, Rules(ReadOptions(**options), settings or Settings(), ["click"]))


def texts(table):
    return {name: column.texts.gather(column.codes).to_list() for name, column in table.columns.items()}


class Local:
    def __init__(self, trained, verdict):
        self.version = Version(
            *(getattr(trained, field.name) for field in fields(Trained)), "local", 1, Path(), "local"
        )
        self.verdict, self.report, self.signature = verdict, trained.record.report, trained.model.signature
        self.scorer = Scorer(self.version, Settings()).warm()
        self.types = {feature.name: feature.type for feature in self.signature.features}

    def ask(self, route, body):
        body = body if isinstance(body, dict) else {"instances": body}
        return json.loads(getattr(self.scorer, route)(json.dumps(body).encode(), PredictQuery()))

    def proba(self, body):
        return np.array(self.ask("predict_proba", body)["probabilities"])

    def clicks(self, body):
        return self.proba(body)[:, 1]

    def score(self, data, **options):
        with sources(data) as made:
            return scoring.score(made, ScoreOptions(**options), self.version, Settings())

    def coefficients(self):
        return Coefficients(self.version).page(0, 10**6)

    def retrain(self, *files, **options):
        return fit(*files, live=self.version, **options)


def fit(*files, live=None, monitor=None, **options):
    with sources(*files) as made:
        return Local(
            *pipeline.train(made, validated(TrainOptions, options), live, Settings(), monitor or Monitor())
        )
