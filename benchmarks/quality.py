"""Log loss on rows that no model saw, with our defaults against tuned peers."""

import io
import warnings

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from benchmarks import data, vowpal
from benchmarks.harness import best_of, table, times
from benchmarks.peers.pipeline import encoder
from tests.support.data import public
from tests.support.local import fit

# The files, the label, and how pandas reads them.
_PUBLIC = {
    "Criteo 10k": (["clicks/criteo_train_10k.tsv"], "column_1", {"sep": "\t", "header": None}),
    "Avazu 10k": (["clicks/avazu_head_10k.csv"], "click", {"dtype": str}),
    "Adult": (["tables/adult.data", "tables/adult.test"], "column_15", {"header": None}),
    "Bank": (["tables/bank-additional.csv"], "y", {"sep": ";"}),
    "Telco": (["tables/Telco-Customer-Churn.csv"], "Churn", {"na_values": " "}),
}


def _halves(names, has_header):
    """A separate test file, or else the last fifth of the rows."""
    if len(names) == 2:
        return [public(name).read_bytes() for name in names]
    lines = public(names[0]).read_bytes().splitlines(keepends=True)
    header, rows = lines[:has_header], lines[has_header:]
    return [b"".join(header + part) for part in (rows[: int(0.8 * len(rows))], rows[int(0.8 * len(rows)) :])]


def _peer_losses(halves, label, how):
    frames = [
        pd.read_csv(io.BytesIO(half), **how).rename(
            columns=lambda name: name if isinstance(name, str) else f"column_{name + 1}"
        )
        for half in halves
    ]
    y, y_test = (frame.pop(label).astype(str).str.rstrip(".") for frame in frames)
    numbers = list(frames[0].select_dtypes("number"))
    texts = [name for name in frames[0] if name not in numbers]
    scaled = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    linear = make_column_transformer((scaled, numbers), (OneHotEncoder(handle_unknown="ignore"), texts))
    ordinal = make_column_transformer(
        (OrdinalEncoder(max_categories=250, handle_unknown="use_encoded_value", unknown_value=-1), texts),
        remainder="passthrough",
    )
    models = [
        make_pipeline(linear, LogisticRegression(max_iter=1000)),
        make_pipeline(
            linear, LogisticRegressionCV(Cs=np.logspace(-3, 2, 11), scoring="neg_log_loss", max_iter=1000)
        ),
        make_pipeline(
            ordinal,
            HistGradientBoostingClassifier(
                learning_rate=0.05,
                max_iter=1000,
                max_leaf_nodes=15,
                early_stopping=True,
                categorical_features=list(range(len(texts))),
                random_state=0,
            ),
        ),
    ]
    with warnings.catch_warnings(action="ignore"):
        return [log_loss(y_test, model.fit(frames[0], y).predict_proba(frames[1])) for model in models]


def public_data():
    rows = []
    for title, (names, label, how) in _PUBLIC.items():
        halves = _halves(names, "header" not in how)
        losses = [fit(halves[0], label=label).score(halves[1]).log_loss, *_peer_losses(halves, label, how)]
        rows.append([title, *(f"{loss:.4f}" for loss in losses)])
    table(
        "Held-out log loss on public data",
        ["", "clickodds", "scikit-learn, C=1", "C cross-validated", "gradient boosting"],
        rows,
    )


def known_truth():
    """Each peer is given its best setting as judged on the test rows themselves, which flatters it."""
    path, later = data.click_file(1_000_000, pair=0.3), data.click_file(1_000_000, seed=99, pair=0.3)
    log, truth = data.click_log(1_000_000, seed=99, pair=0.3)
    clicks, model = log["click"].to_numpy(), fit(path)
    ours = model.score(later)

    def row(title, probabilities):
        return [title, f"{log_loss(clicks, probabilities):.4f}", f"{probabilities.sum() / clicks.sum():.4f}"]

    def vowpal_wabbit(flags):
        vowpal.train(text, *flags.split(), bits=24)
        return row(f"Vowpal Wabbit, `{flags}`", vowpal.predict(later_text))

    text, later_text, frame, encoding = (
        vowpal.convert(path),
        vowpal.convert(later),
        pd.read_csv(path),
        encoder(),
    )
    X, X_test = encoding.fit_transform(frame), encoding.transform(pd.read_csv(later))
    scikit = [
        row(
            f"scikit-learn, C={C}",
            LogisticRegression(C=C, solver="liblinear", dual=True, tol=0.01)
            .fit(X, frame["click"])
            .predict_proba(X_test)[:, 1],
        )
        for C in (0.01, 0.02, 0.04)
    ]
    settings = ["-l 0.05", "-l 0.1", "-l 0.2", "-l 0.5", "--ftrl --ftrl_alpha 0.05 --ftrl_beta 1 --l2 1"]
    rows = [
        row("the true probabilities", truth),
        [
            f"clickodds (found {', '.join(model.report.crosses)}; planted {'*'.join(data.PLANTED)})",
            f"{ours.log_loss:.4f}",
            f"{ours.predicted_over_observed:.4f}",
        ],
        *(min(results, key=lambda result: result[1]) for results in (scikit, map(vowpal_wabbit, settings))),
    ]
    table("1M synthetic rows with a planted pair", ["", "log loss", "predicted / observed"], rows)


def daily_updates():
    """Effects drift from day to day. Each model is measured on the day after its last."""
    days, rows, model = [data.click_file(150_000, day=day) for day in range(8)], [], None
    for day in range(1, 8):
        seconds, model = best_of(
            lambda live=model, today=days[day - 1]: fit(today, live=live and live.version, mode="update"), 2
        )
        full_seconds, full = best_of(lambda seen=days[:day]: fit(*seen), 1)
        updated, retrained = (each.score(days[day]).log_loss for each in (model, full))
        rows.append(
            [
                day,
                f"{updated:.4f}",
                f"{retrained:.4f}",
                f"{updated / retrained - 1:+.2%}",
                seconds,
                full_seconds,
                times(full_seconds / seconds),
            ]
        )
    table(
        "Seven days of 150,000 rows",
        ["day", "update", "full retrain", "difference", "update, s", "retrain, s", "lead"],
        rows,
    )


BENCHMARKS = [public_data, known_truth, daily_updates]
