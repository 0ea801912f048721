import re
from itertools import product

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from clickodds.training import fingerprints
from tests.support import logs
from tests.support.data import rows_of, shop
from tests.support.local import fit
from tests.support.logs import day, joined

MONDAY, TUESDAY = day(1, 6_000), day(2, 6_000)
LIVE = fit(MONDAY)


def compared_rows(model):
    found = re.match(r"On ([\d,]+) held-out rows that the live version never saw", model.verdict.reason)
    return int(found[1].replace(",", "")) if found else 0


@pytest.mark.parametrize("log", [MONDAY, TUESDAY], ids=["the same day", "the next day"])
@pytest.mark.parametrize(
    ("fault", "options"),
    [
        *product(logs.FAULTS, [{}, {"test_size": 0}]),
        *product([logs.shuffled, logs.stalled], [{"mode": "update"}]),
    ],
)
def test_a_bad_upload_is_held_back_with_figures_and_a_way_out(fault, log, options):
    verdict = LIVE.retrain(fault(log), **options).verdict
    assert (verdict.promoted, verdict.reason_code) == (False, logs.FAULTS[fault])
    assert "promote=always" in verdict.reason and re.search(r"\d|'cost'", verdict.reason)


@pytest.mark.parametrize("first", [{}, {"test_size": 0}], ids=str)
def test_shuffled_labels_are_caught_on_a_small_log(first):
    live = fit(shop(), **first)
    assert live.retrain(logs.shuffled(shop(seed=1))).verdict.reason_code == "lost_signal"
    assert live.retrain(logs.shuffled(shop(seed=1)), inherit=False).verdict.reason_code == "lost_signal"


def test_one_stalled_day_is_found_in_a_long_window():
    days = [day(i) for i in range(6)]
    verdict = fit(joined(days[:5])).retrain(joined([*days[1:5], logs.stalled(days[5])])).verdict
    assert verdict.reason_code == "click_rate_shift" and "new since the live version" in verdict.reason


@pytest.mark.parametrize("kind", ["fresh", "rolling", "cumulative"])
def test_honest_retrains_pass(kind):
    live = None
    for upload in logs.uploads(kind, 6):
        live = fit(upload, live=live and live.version)
        assert live.verdict.promoted, live.verdict.reason
    assert 500 < compared_rows(live) < 700  # a fifth of one day


def test_the_figures_are_those_of_the_held_out_rows():
    held = train_test_split(np.arange(6_000), test_size=0.2, random_state=0, stratify=TUESDAY["click"])[1]
    seen = {tuple(row.values()) for row in rows_of(MONDAY, ["click"])}
    rows = [row for row in np.array(rows_of(TUESDAY))[held] if tuple(row.values())[:-1] not in seen]
    model = LIVE.retrain(TUESDAY)
    assert compared_rows(model) == len(rows)
    assert (
        f"live version's {log_loss([row['click'] for row in rows], LIVE.clicks(rows)):.4f}"
        in model.verdict.reason
    )


def test_a_worse_model_is_held_back():
    verdict = LIVE.retrain(TUESDAY, ignore=["ad", "user"]).verdict
    assert verdict.reason_code == "worse_than_live" and "standard error" in verdict.reason


def test_a_badly_calibrated_model_is_held_back_unless_the_live_one_is_as_bad():
    weighted = LIVE.retrain(TUESDAY, class_weight="balanced")
    assert weighted.verdict.reason_code == "badly_calibrated"
    assert weighted.retrain(day(3, 6_000)).verdict.promoted


def test_the_reason_says_when_there_was_no_comparison():
    without = {name: values for name, values in TUESDAY.items() if name != "device"}
    for model, words in (
        (LIVE.retrain(MONDAY), "too few held-out rows are new"),
        (LIVE.retrain(TUESDAY, test_size=0), "no rows were held out"),
        (LIVE.retrain(without), "the data lacks 'device'"),
        (LIVE.retrain(shop(), inherit=False), "other columns or classes"),
    ):
        assert (
            model.verdict.promoted
            and "not compared" in model.verdict.reason
            and words in model.verdict.reason
        )


def test_removing_a_leak_is_never_stuck():
    leaky = fit(logs.leaking(MONDAY))
    for mended in (leaky.retrain(logs.leaking(TUESDAY), ignore=["landing_page"]), leaky.retrain(TUESDAY)):
        assert mended.verdict.promoted and "a suspected leak" in mended.verdict.reason


def test_rows_are_recognised_in_another_order_format_and_precision(tmp_path):
    frame = pl.DataFrame(MONDAY).sample(fraction=1, shuffle=True, seed=0).with_row_index("id")
    frame.select(reversed(frame.columns)).cast({"price": pl.Float32}).write_parquet(tmp_path / "log")
    assert not compared_rows(LIVE.retrain(tmp_path / "log"))


def test_lists_are_recognised_in_any_order():
    def tagged(log, order):
        return log | {
            "device": [f"{a}|{b}" for a, b in zip(*[log["device"], log["ad"]][::order], strict=True)]
        }

    live = fit(tagged(MONDAY, 1), delimiters={"device": "|"})
    assert [bool(compared_rows(live.retrain(tagged(log, -1)))) for log in (MONDAY, TUESDAY)] == [False, True]


def test_an_update_remembers_earlier_days():
    updated = LIVE.retrain(TUESDAY, mode="update")
    assert updated.verdict.promoted and not compared_rows(updated.retrain(joined([MONDAY, TUESDAY])))


def test_on_a_large_log_a_sample_of_the_rows_is_compared(monkeypatch):
    monkeypatch.setattr(fingerprints, "MOST", 1_500)
    live = fit(MONDAY)
    assert len(live.version.fingerprints) == 1_500 and not compared_rows(live.retrain(MONDAY))
    assert 240 < compared_rows(live.retrain(joined([MONDAY, TUESDAY]))) < 360
