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


def sometimes(share, rows=6_000):
    return np.random.default_rng(99).random(rows) < share


@pytest.mark.parametrize(("share", "code"), [(0.97, "new_leak"), (0.5, "breaks_clients")])
def test_a_column_that_only_some_clicks_fill_is_held_back(share, code):
    def with_dwell(log):
        return log | {"dwell": np.where(log["click"] & sometimes(share), "long", "")}

    leaky = LIVE.retrain(with_dwell(TUESDAY))
    assert leaky.verdict.reason_code == code and "'dwell'" in leaky.verdict.reason
    assert code != "new_leak" or leaky.retrain(with_dwell(day(3, 6_000)), ignore=["dwell"]).verdict.promoted


def test_a_new_column_that_clients_can_do_without_passes():
    hint = np.where(
        sometimes(0.3), "", np.where(TUESDAY["click"] ^ (TUESDAY["price"] * 100 % 5 < 2), "a", "b")
    )
    assert LIVE.retrain(TUESDAY | {"hint": hint}).verdict.promoted


def test_mending_a_leak_in_a_column_that_stays_passes_but_shuffling_does_not():
    leaky = fit(MONDAY | {"price": MONDAY["price"] + 5_000 * MONDAY["click"]})
    assert leaky.retrain(TUESDAY).verdict.promoted
    assert leaky.retrain(logs.shuffled(TUESDAY)).verdict.reason_code == "lost_signal"


def test_a_class_that_all_but_vanishes_is_held_back():
    def three(log):
        return log | {"click": np.where(log["click"], np.where(sometimes(0.4), "buy", "view"), "skip")}

    live = fit(three(MONDAY))
    assert live.retrain(three(TUESDAY)).verdict.promoted
    verdict = live.retrain(three(logs.stalled(TUESDAY)), multi_class="multinomial").verdict
    assert verdict.reason_code == "click_rate_shift" and "The class 'buy'" in verdict.reason


@pytest.mark.parametrize("rows", [40, 500])
def test_a_file_cut_short_is_held_back_unless_it_is_an_update(rows):
    start = {name: values[:rows] for name, values in TUESDAY.items()}
    assert LIVE.retrain(start).verdict.reason_code in ("too_little_data", "worse_than_live")
    assert LIVE.retrain(start, mode="update").verdict.promoted


def test_chance_in_a_few_rows_seldom_holds_back_an_update():
    days = [log for rows in (12, 25, 40, 80) for seed in range(25) if (log := day(seed, rows))["click"].any()]
    passed = [LIVE.retrain(log, mode="update").verdict.promoted for log in days]
    assert len(passed) > 90 and np.mean(passed) >= 0.95


def test_a_feed_that_fades_is_caught_and_its_repair_passes():
    def faded(seed, share):
        log = day(seed, 6_000)
        return log | {"click": log["click"] * sometimes(share)}

    second = LIVE.retrain(faded(2, 0.45))
    assert second.verdict.promoted
    verdict = second.retrain(faded(3, 0.22)).verdict
    assert verdict.reason_code == "click_rate_shift" and "the last few live versions" in verdict.reason
    assert second.retrain(day(4, 6_000)).verdict.promoted
    # Once someone vouches for a new rate, it is the usual one.
    assert LIVE.retrain(faded(2, 0.15), promote="always").retrain(faded(3, 0.15)).verdict.promoted


@pytest.mark.parametrize("columns", [["user", "ad", "price", "device"], ["ad", "device"]], ids=len)
def test_a_feed_that_stalls_part_way_is_held_back_but_a_sorted_file_is_not(columns):
    monday, tuesday = ({name: log[name] for name in [*columns, "click"]} for log in (MONDAY, TUESDAY))
    live = fit(monday)
    verdict = live.retrain(tuesday | {"click": tuesday["click"] * (np.arange(6_000) < 4_500)}).verdict
    assert verdict.reason_code == "click_rate_shift" and re.search(r"data.csv, line 4[3-7]", verdict.reason)
    for key in ("click", "ad"):
        order = np.argsort(tuesday[key])
        assert live.retrain({name: values[order] for name, values in tuesday.items()}).verdict.promoted


def test_swapped_labels_are_held_back_where_sampling_hides_them_and_else_pointed_out():
    def even(log, swap):
        kept = (log["click"] == 1) | sometimes(0.22)
        return {name: values[kept] for name, values in log.items()} | {"click": log["click"][kept] ^ swap}

    live = fit(even(MONDAY, 0), negative_sample_rate=0.22)
    codes = [
        live.retrain(even(TUESDAY, swap), negative_sample_rate=0.22).verdict.reason_code for swap in (0, 1)
    ]
    assert codes == ["passed", "swapped_labels"]
    assert "not swapped" in fit(even(MONDAY, 0)).retrain(even(TUESDAY, 1)).verdict.reason


def test_the_reason_points_out_what_clients_must_follow():
    assert "unlike" not in LIVE.retrain(TUESDAY).verdict.reason
    assert "values of 'price' are" in LIVE.retrain(TUESDAY | {"price": TUESDAY["price"] * 100}).verdict.reason
    verdict = LIVE.retrain(dict(reversed(TUESDAY.items())), inherit=False).verdict
    assert verdict.promoted and "It takes 'device', 'price'" in verdict.reason
