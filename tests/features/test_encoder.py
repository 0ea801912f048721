import math
from datetime import datetime, timedelta

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from clickodds.model.binding import Binding
from clickodds.training.tabulation import tabulate
from tests.support.data import as_csv, draw, rows_of, sigmoid
from tests.support.local import fit, read


def mixed(seed, rows):
    random = np.random.default_rng(seed)

    def gappy(values):
        return [None if random.random() < 0.1 else value for value in values]

    amount = random.lognormal(0, 2, rows)
    return {
        "amount": gappy(amount.tolist()),
        "count": gappy(random.integers(-2, 6, rows).tolist()),
        "site": gappy(random.choice(["a", "7", "007", "NA", "é"], rows).tolist()),
        "seen": gappy(
            str(datetime(2024, 1, 1) + timedelta(minutes=int(m))) for m in random.integers(0, 50_000, rows)
        ),
        "tags": [
            "|".join(random.choice(list("uvwxyz"), random.integers(0, 4), replace=False)) for _ in range(rows)
        ],
        "click": [0, 1, *draw(random, np.log(amount[2:])).tolist()],
    }


def by_hand(model, row):
    """The logit, from nothing but the published coefficients and the documented meaning of each term."""
    page, terms = (
        model.coefficients(),
        {(model.signature.names[t.feature], t.kind): t for t in model.version.model.encoder.terms},
    )
    total, steps = page.intercepts[0].coefficient, {}
    for c in page.coefficients:
        value, term = row[c.feature], terms[c.feature, c.term]
        number = term.fill if value is None else value
        if c.term in ("linear", "log"):
            x = min(max(number, term.low), term.high)
            total += c.coefficient * (x if c.term == "linear" else math.copysign(math.log1p(abs(x)), x))
        elif c.term == "steps":
            steps[c.feature] = c.coefficient if number >= float(c.level[3:]) else steps.get(c.feature, 0)
        elif c.term in ("hour", "weekday"):
            total += c.coefficient * (
                value is not None
                and datetime.fromisoformat(value).strftime("%H:00" if c.term == "hour" else "%A") == c.level
            )
        elif c.term == "items":
            total += c.coefficient * (c.level in value.split("|"))
        else:
            total += c.coefficient * (
                value is None if c.term == "missing" else ("" if value is None else str(value)) == c.level
            )
    return total + sum(steps.values())


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), preprocess=st.sampled_from(["auto", "standardize", "none"]))
def test_scores_follow_from_the_published_coefficients(seed, preprocess):
    model = fit(mixed(seed, 200), preprocess=preprocess, C=1, delimiters={"tags": "|"})
    rows = rows_of(mixed(seed + 1, 20), without=["click"])
    logits = [explanation["logit"] for explanation in model.ask("explain", rows)["explanations"]]
    np.testing.assert_allclose(logits, [by_hand(model, row) for row in rows], atol=1e-9)


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), rows=st.sampled_from([30, 129, 400]))
def test_training_files_and_requests_are_encoded_alike(seed, rows):
    data = mixed(seed, rows)
    model = fit(data, delimiters={"tags": "|"}, crosses=["site*amount", "count*seen"], C=5)
    inner, instances = model.version.model, rows_of(data, without=["click"])
    binding, everything = Binding(read(as_csv(data)), model.signature.features), np.arange(rows)
    design = tabulate(inner.encoder, binding, everything)
    np.testing.assert_allclose(
        design.logits(design.from_lookup(inner.weights)), inner.logits(binding.batch(everything)), atol=1e-12
    )
    together = model.proba(instances)
    np.testing.assert_array_equal(together, inner.probabilities(binding.batch(everything)))
    np.testing.assert_array_equal(together[:20], [model.proba([row])[0] for row in instances[:20]])


def test_levels_are_found_in_a_vocabulary_large_enough_to_prefetch():
    ids = [f"u{i % 15_000}" for i in range(30_000)]
    model = fit({"user": ids, "click": np.arange(30_000) % 7 // 5}, C=1, test_size=0)
    encoder, (weights,) = model.version.model.encoder, model.version.model.weights
    effect = {encoder.levels.at(i): weights[i] for i in range(1, encoder.width)}
    asked = [f"u{i}" for i in range(0, 20_000, 37)]
    logits = weights[0] + np.array([effect.get(name, 0) for name in asked])
    assert len(effect) == 15_000 and np.ptp(logits) > 0.3
    np.testing.assert_allclose(model.clicks({"columns": {"user": asked}}), sigmoid(logits), rtol=1e-12)
