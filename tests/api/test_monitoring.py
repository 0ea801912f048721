import httpx
import numpy as np
import pytest

from tests.support.data import rows_of, shop
from tests.support.logs import day, shuffled
from tests.support.server import Server, wait_for


def drift(model):
    found = model.server.admin.get(f"/models/{model.name}/drift").raise_for_status().json()
    return found, {column["name"]: column for column in found["columns"]}


def test_metrics_are_summed_over_workers_and_outlive_one(tmp_path):
    with Server(tmp_path, "--workers", "2") as server:
        server.workers(2)
        model = server.train(shop(), model="shop")
        server.job(shuffled(shop()), model="shop"), server.job(b"", model="shop")
        rows = [[2.5, 30, "ios"], [None, 30, "new"], [2.5, 30, "new"], [1, 30, "web"]]

        def send(path, instances):
            url = f"{server.url}{path}?model=shop"
            return httpx.post(url, json={"instances": instances}, trust_env=False).json()

        replies = [send("/predict_proba", rows) for _ in range(60)]
        send("/predict", [[1]])
        wait_for(lambda: server.metrics().get(("requests_total", "shop", "/predict", "422")))
        wait_for(lambda: server.metrics()["rows_total", "shop"] == 240)
        metrics = server.metrics()
        expected = {
            ("requests_total", "shop", "/predict_proba", "200"): 60,
            ("request_seconds_bucket", "+Inf", "shop", "/predict_proba"): 60,
            ("live_version", "shop"): 1,
            ("missing_rate", "price", "shop"): 0.25,
            ("unseen_rate", "device", "shop"): 0.5,
            ("unseen_values_total", "device", "shop"): 120,
            ("mean_prediction", "shop"): np.mean(replies[0]["probabilities"], axis=0)[1],
            **{("jobs_total", "shop", outcome): 1 for outcome in ("promoted", "held_back", "failed")},
            ("jobs_total", "shop", "cancelled"): 0,
        }
        assert {key: metrics[key] for key in expected} == pytest.approx(expected)
        assert 0 < metrics["live_version_age_seconds", "shop"] < 90
        assert metrics["request_seconds_sum", "shop", "/predict_proba"] > 0
        server.trainers()[0].parent().kill()
        server.workers(3)
        assert drift(model)[0]["rows"] == 240
        assert {server.metrics()["rows_total", "shop"] for _ in range(10)} == {240}


def test_requests_cannot_invent_series_and_names_stay_text(server):
    name = 'a"} 1\nb\\'
    model = server.train(shop() | {name: shop(seed=1)["price"]})
    model.clicks([[1, 2, "secret-level", None]])
    server.anonymous.post("/predict?model=invented", json={}), server.anonymous.get("/invented")
    assert server.metrics()["missing_rate", name, model.name] == 1
    assert not [word for word in ("invented", "secret") if word in server.anonymous.get("/metrics").text]


def test_a_scoring_token_hides_the_names_of_columns(tmp_path):
    with Server(tmp_path, scoring_token="scoring") as server:
        server.train(shop()).clicks([[1, 2, "ios"]])
        assert "price" in server.admin.get("/metrics").text
        assert "price" not in server.anonymous.get("/metrics").raise_for_status().text


def test_like_traffic_has_not_drifted_though_it_brings_new_ids(server):
    model = server.train(day(0))
    assert drift(model)[0]["score"]["psi"] is None
    fresh = day(1, 1_500)
    model.clicks(rows_of(fresh))
    found, columns = drift(model)
    assert found["rows"] == 1_500 and max(part["psi"] for part in (found["score"], *columns.values())) < 0.1
    unseen = 1 - np.isin(fresh["user"], day(0)["user"]).mean()
    assert columns["user"]["unseen_rate"] == pytest.approx(unseen) and unseen > 0.4
    assert columns["user"]["expected_unseen_rate"] == pytest.approx(unseen, abs=0.04)


def test_drift_is_found_in_the_columns_that_moved(server):
    training, model = day(0), server.train(day(0))
    traffic = day(1, 1_500)
    traffic |= {
        "price": traffic["price"] * 3,
        "device": np.where(np.arange(1_500) % 10, "ios", traffic["device"]),
    }
    model.clicks(rows_of(traffic))
    found, columns = drift(model)
    assert found["score"]["drifted"] and [name for name in columns if columns[name]["drifted"]] == [
        "price",
        "device",
    ]

    def psi(before, after):
        before, after = (np.maximum(counts / counts.sum(), 1e-4) for counts in (before, after))
        return ((after - before) * np.log(after / before)).sum()

    levels = (np.unique(log["device"], return_counts=True)[1] for log in (training, traffic))
    deciles = [-np.inf, *np.quantile(training["price"], np.arange(1, 10) / 10), np.inf]
    prices = (np.histogram(log["price"], deciles)[0] for log in (training, traffic))
    assert columns["device"]["psi"] == pytest.approx(psi(*levels), rel=1e-4)
    assert columns["price"]["psi"] == pytest.approx(psi(*prices), rel=0.02)


@pytest.mark.parametrize("rows", [20_000, 90_000], ids=["a thread", "a helper process"])
def test_a_large_batch_is_sampled_evenly(server, rows):
    model = server.train(shop())
    model.clicks(
        [
            {"price": 2.5, "age": 30 + i % 9, "device": "new" if i > rows * 0.75 else "android", "click": 0}
            for i in range(rows)
        ]
    )
    found, columns = drift(model)
    assert found["rows"] < 5_000 and columns["device"]["unseen_rate"] == pytest.approx(0.25, abs=0.01)
    assert server.metrics()["rows_total", model.name] == rows


def test_lists_times_and_reference_levels(server):
    data = shop() | {
        "tags": ["a|b", "", "b"] * 200,
        "at": [f"2024-01-{1 + i % 28:02} 10:00" for i in range(600)],
    }
    model = server.train(data, delimiters={"tags": "|"}, penalty="none")
    model.clicks([[1, 30, "android", ["a", "z", "z"], None], [1, 30, "ios", [], "2030-01-01"]])
    rates = {
        name: (column["missing_rate"], column["unseen_rate"]) for name, column in drift(model)[1].items()
    }
    assert rates == {"price": (0, 0), "age": (0, 0), "device": (0, 0), "tags": (0.25, 0.5), "at": (0.5, 0)}
