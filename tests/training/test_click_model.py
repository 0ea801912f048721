"""What `preprocess=auto` learns from logs whose truth is known."""

import json

import numpy as np
import pytest

from clickodds.errors import DataError
from tests.support.data import draw, matrix_columns, rows_of, shop, sigmoid
from tests.support.local import fit


def test_rare_clicks_and_a_useless_feature_give_the_base_rate():
    furthest = []
    for seed in range(20):
        x = np.random.default_rng(seed).normal(size=1_000)
        clicks = fit({"x": x, "click": [1] * 20 + [0] * 980}).clicks(x[:, None].tolist())
        assert clicks.mean() == pytest.approx(0.02, abs=1e-4)
        furthest.append(np.abs(clicks - 0.02).max())
    # In a few samples, twenty clicks line up with x by chance.
    assert np.quantile(furthest, 0.75) < 0.007


def test_a_rare_id_is_learned_beside_millions_of_impressions():
    data = {
        "ad": ["a", "a", "b", "b", "rare", "rare"],
        "w": [9.9e6, 1e5, 9.9e6, 1e5, 900, 100],
        "click": [0, 1] * 3,
    }
    np.testing.assert_allclose(
        fit(data, weight="w", C=1, test_size=0).clicks([["a"], ["rare"]]), [0.01, 0.098], atol=6e-4
    )


def test_separable_rows_give_finite_weights_and_a_named_leak():
    model = fit({"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]})
    assert model.report.leaks == ["x"]
    assert model.ask("predict", [[-2], [-1], [1], [2]])["predictions"] == [0, 0, 1, 1]
    assert np.isfinite(model.version.model.weights).all()


def test_curves_and_missing_values_are_learned():
    random = np.random.default_rng(0)
    x, spend, gap = random.uniform(-3, 3, 30_000), random.lognormal(0, 2, 30_000), random.random(30_000) < 0.1
    logits = np.where(gap, 1.5, -0.4 * x**2) + 0.5 * np.log1p(spend)
    data = {
        "x": [None if g else v for g, v in zip(gap, x.tolist(), strict=True)],
        "spend": spend,
        "click": draw(random, logits),
    }
    model = fit(data)
    assert np.abs(model.clicks(rows_of(data)) - sigmoid(logits)).mean() < 0.02
    assert model.report.metrics.predicted_over_observed == pytest.approx(1, abs=0.02)


def pairs(effect, rows=20_000, seed=0):
    random = np.random.default_rng(seed)
    columns = {
        name: random.integers(0, size, rows)
        for name, size in (("segment", 5), ("ad", 12), ("site", 30), ("slot", 3))
    }
    logits = (
        -1 + 0.1 * columns["ad"] - 0.3 * columns["slot"] + effect * (columns["segment"] == columns["ad"] % 5)
    )
    return {name: [f"{name}{i}" for i in values] for name, values in columns.items()} | {
        "x": random.normal(size=rows),
        "click": draw(random, logits),
    }


def test_a_planted_pair_is_found_and_none_is_invented():
    found, without = fit(pairs(1.0)), fit(pairs(1.0), crosses=["none"])
    assert (found.report.crosses, without.report.crosses) == (["segment*ad"], [])
    assert found.score(pairs(1.0, seed=1)).log_loss < without.score(pairs(1.0, seed=1)).log_loss - 0.01
    assert [fit(pairs(0.0, seed=seed)).report.crosses for seed in range(3)] == [[]] * 3


@pytest.mark.parametrize("preprocess", ["auto", "none"])
def test_a_declared_cross_gives_each_segment_its_own_order(preprocess):
    model = fit(pairs(1.5), crosses=["segment*ad", "x * slot"], preprocess=preprocess)
    context = {"site": "site0", "slot": "slot0", "x": 0}
    for i in range(5):
        ranked = model.ask(
            "rank",
            {
                "context": context | {"segment": f"segment{i}"},
                "columns": {"ad": [f"ad{j}" for j in range(5)]},
            },
        )
        assert ranked["indices"][0] == i
    assert "segment2 * ad7" in {
        item.level for item in model.coefficients().coefficients if item.feature == "segment*ad"
    }


def test_a_cross_must_name_features():
    with pytest.raises(DataError, match=r"names 'segmnt'.*Did you mean 'segment'"):
        fit(pairs(0, 100), crosses=["segmnt*ad"])


def test_lists_learn_each_item_in_any_order_and_any_form():
    random = np.random.default_rng(0)
    tags = [random.permutation(list("abcdef"))[: random.integers(0, 4)].tolist() for _ in range(3_000)]
    clicks = draw(random, np.array([2.0 * ("a" in row) - 2.0 * ("b" in row) for row in tags])).tolist()
    listed = fit("\n".join(map(json.dumps, rows_of({"tags": tags, "click": clicks}))))
    delimited = fit({"tags": [" | ".join(row) for row in tags], "click": clicks}, delimiters={"tags": "|"})
    rows = [[["a", "c", "d"]], [["d", "unseen", "c", "a"]], [["b"]], [[]], [None]]
    np.testing.assert_allclose(listed.clicks(rows), [0.88, 0.88, 0.12, 0.5, 0.5], atol=0.05)
    np.testing.assert_allclose(
        delimited.clicks([["d|c|a"], *rows[1:]]), listed.clicks(rows)[[1, 0, 2, 3, 4]], atol=1e-12
    )


def aggregated(seed=0):
    random = np.random.default_rng(seed)
    columns = {
        "ad": random.choice(list("abcdefgh"), 300),
        "position": random.integers(1, 9, 300),
        "bid": random.lognormal(0, 1, 300).round(1),
    }
    shown = random.integers(0, 60, 300)
    clicks = random.binomial(
        shown, sigmoid(-0.3 * columns["position"] + (columns["ad"] == "a") + 0.2 * np.log1p(columns["bid"]))
    )
    expanded = {name: values.repeat(shown) for name, values in columns.items()}
    return columns | {"shown": shown, "clicks": clicks}, expanded | {
        "click": np.concatenate([np.arange(n) < k for n, k in zip(shown, clicks, strict=True)]).astype(int)
    }


@pytest.mark.parametrize("options", [{}, {"C": 1, "preprocess": "standardize"}], ids=str)
def test_aggregated_rows_give_the_model_of_the_expanded_rows(options):
    counted, expanded = aggregated()
    model, expected = (
        fit(counted, impressions="shown", test_size=0, **options),
        fit(expanded, test_size=0, **options),
    )
    rows = rows_of(expanded, without=["click"])
    np.testing.assert_allclose(model.clicks(rows), expected.clicks(rows), atol=2e-4)
    assert model.score(counted).log_loss == pytest.approx(expected.score(expanded).log_loss, abs=1e-5)


def test_aggregated_rows_are_split_by_their_counts():
    counted, _ = aggregated()
    assert fit(counted, impressions="shown").report.metrics.weight == pytest.approx(
        0.2 * counted["shown"].sum(), rel=0.1
    )
    with pytest.raises(DataError, match="line 3: 'clicks' is 7, more than the 5 in 'shown'"):
        fit({"ad": ["a", "b"], "shown": [9, 5], "clicks": [1, 7]}, impressions="shown")


def test_down_sampled_logs_give_true_probabilities_and_metrics():
    random = np.random.default_rng(0)
    x = random.normal(size=300_000)
    clicks = draw(random, x - 4)
    kept = (clicks == 1) | (random.random(len(x)) < 0.05)
    sampled = {"x": x[kept], "click": clicks[kept]}
    model = fit(sampled, negative_sample_rate=0.05)
    again = model.retrain(
        {name: values[::-1] for name, values in sampled.items()}, negative_sample_rate=0.05, mode="update"
    )
    truth = model.score({"x": x, "click": clicks})
    for version in (model, again):
        np.testing.assert_allclose(
            version.clicks([[-1], [0], [1]]), sigmoid(np.array([-5, -4, -3])), rtol=0.1
        )
    assert truth.predicted_over_observed == pytest.approx(1, abs=0.03)
    assert model.report.click_rate == pytest.approx(clicks.mean(), rel=0.03)
    assert model.report.metrics.log_loss == pytest.approx(truth.log_loss, rel=0.05)
    assert model.score(sampled, negative_sample_rate=0.05).log_loss == pytest.approx(truth.log_loss, rel=0.03)


@pytest.mark.parametrize("spell", [int, lambda day: f"2024-05-{day + 10}"])
def test_time_holds_out_the_latest_rows(spell):
    days = np.arange(600) * 7 % 10
    report = fit(shop() | {"day": list(map(spell, days))}, time="day", slices=["day"]).report
    assert set(report.slices["day"]) == {str(spell(8)), str(spell(9))}
    assert sum(metrics.weight for metrics in report.slices["day"].values()) == report.metrics.weight == 120


def test_held_out_labels_do_not_reach_the_model_that_is_reported_on():
    data = pairs(1.0, 5_000) | {"t": np.arange(5_000) // 10}
    flipped = data | {"click": np.where(data["t"] < 400, data["click"], 1 - data["click"])}
    first, second = (fit(log, time="t") for log in (data, flipped))
    assert first.version.record.strengths == second.version.record.strengths
    assert [part.predicted for part in first.report.metrics.reliability] == [
        part.predicted for part in second.report.metrics.reliability
    ]
    assert first.report.metrics.auc == pytest.approx(1 - second.report.metrics.auc)


def test_importance_follows_the_effects():
    importance = fit(pairs(0.0)).report.importance
    assert list(importance)[:2] == ["ad", "slot"]
    assert sum(importance.values()) == pytest.approx(1, abs=1e-4) and importance["x"] < 0.1


def test_the_scale_of_fractional_weights_does_not_change_the_tuned_model():
    data, rows = shop(3_000), rows_of(shop(50))
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 3_000)
    tiny, huge = (fit(data | {"w": weights * scale}, weight="w").clicks(rows) for scale in (1e-6, 1e6))
    np.testing.assert_allclose(tiny, huge, atol=1e-3)
    np.testing.assert_allclose(tiny, fit(data).clicks(rows), atol=0.05)


@pytest.mark.parametrize("options", [{}, {"penalty": "none"}], ids=str)
def test_many_separable_rows(options):
    random = np.random.default_rng(0)
    X = random.normal(size=(60_000, 10)).round(4)
    model = fit(matrix_columns(X, (X @ random.normal(size=10) > 0).astype(int)), **options)
    assert model.verdict.promoted and model.report.metrics.accuracy > 0.998


def test_hundreds_of_mostly_useless_columns_do_not_overfit():
    random = np.random.default_rng(0)
    X = random.normal(size=(2_000, 300)).round(3)
    data = matrix_columns(X, draw(random, 0.5 * X[:, :10].sum(axis=1)))
    assert fit(data).report.metrics.log_loss < fit(data, preprocess="standardize").report.metrics.log_loss
