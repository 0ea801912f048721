"""What columns are taken to be, and what is then learned from them."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from clickodds.errors import DataError, InvalidInput
from tests.support.data import draw, rows_of, shop
from tests.support.local import fit


def clicked_only(levels, favourite, repeats=100):
    return {"id": levels * repeats, "click": [int(level == favourite) for level in levels] * repeats}


@pytest.mark.parametrize("order", [list, sorted])
def test_integers_learn_as_ids(order):
    ids = order([1, 2, 3] * 100)
    low, high, also_low = fit({"ad_id": ids, "click": [int(i == 2) for i in ids]}).clicks([[1], [2], [3]])
    assert high > 0.9 and max(low, also_low) < 0.1


def test_many_integer_ids_in_no_order():
    random = np.random.default_rng(0)
    effects, ids = random.normal(0, 1.5, 200), random.integers(0, 200, 20_000)
    model = fit({"ad_id": 1000 + 37 * ids, "click": draw(random, effects[ids])})
    assert np.corrcoef(model.clicks([[1000 + 37 * i] for i in range(200)]), effects)[0, 1] > 0.95


@pytest.mark.parametrize("options", [{}, {"categorical": ["id"]}])
def test_one_id_in_every_spelling(options):
    model = fit(clicked_only(["7", "", "8", "7.0"], "8"), **options)
    scores = model.clicks([[7], [7.0], ["7"], ["7.0"], [" 7"], [8]])
    assert len(set(scores[:-1])) == 1 and scores[0] < 0.1 < 0.9 < scores[-1]


@pytest.mark.parametrize(
    "levels",
    [
        ["00123", "123"],
        ["9007199254740993", "9007199254740992"],
        ["12e45678", "12e45679"],
        ["430548_1007", "4305481007"],
        ["NA", "", "US"],
        ["NA", ""],
        ["null", "None", "nan"],
        ["18446744073709551617", "18446744073709551616"],
    ],
)
def test_ids_are_text(levels):
    model = fit(clicked_only(levels, levels[0]))
    scores = model.clicks([[level or None] for level in levels])
    assert model.types == {"id": "category"}
    assert scores[0] > 0.9 and scores[1:].max() < 0.1
    if levels[0][0] in "19" and levels[0].isdigit():
        np.testing.assert_array_equal(model.clicks([[int(level)] for level in levels]), scores)


def test_an_id_that_went_through_a_float_is_refused():
    with pytest.raises(InvalidInput, match="not exact enough"):
        fit(clicked_only(["9007199254740993", "1"], "1")).proba([[9007199254740993.0]])


@pytest.mark.parametrize("spelling", [("True", "False"), ("TRUE", "FALSE"), ("true", "false"), ("1", "0")])
@pytest.mark.parametrize("declared", [False, True])
def test_json_booleans_reach_however_the_file_spelled_them(spelling, declared):
    data = clicked_only(list(spelling), spelling[0])
    model = fit(data, categorical=list(data)[:declared])
    clicks = model.clicks([[True], [False]])
    assert clicks[0] > clicks[1] + 0.5
    np.testing.assert_array_equal(clicks, model.clicks([[text] for text in spelling]))
    assert declared or (clicks == model.clicks([[1], [0]])).all()


def test_booleans_beside_a_word_are_levels():
    assert fit({"seen": ["True", "False"] * 200 + ["unsure"], "click": np.arange(401) % 3 == 0}).types == {
        "seen": "category"
    }


def test_infinity_among_numbers_is_an_error_however_common():
    with pytest.raises(DataError, match=r"line 2, column 'ratio': '-?[Ii]nf.*' is not a finite number"):
        fit({"ratio": ["inf", *map(str, range(1, 5))] * 20, "click": [0, 1] * 50})


def test_a_small_update_keeps_a_column_whose_ids_happen_not_to_repeat():
    users = [f"u{i}" for i in range(40)]
    live = fit({"user": users * 5, "click": [0, 1] * 100})
    assert live.retrain({"user": users, "click": [0, 1] * 20}, mode="update").signature.used == [0]


def late(value):
    return {"n": [*(np.arange(100_000) % 50).tolist(), value], "click": np.arange(100_001) % 2}


def test_a_late_decimal_is_a_number():
    assert fit(late("3.5"), C=1).types == {"n": "number"}


def test_a_stray_word_is_an_error_unless_the_column_is_declared():
    with pytest.raises(DataError, match=r"data\.csv, line 100002, column 'n': 'abc'.*`categorical`"):
        fit(late("abc"))
    assert fit(late("abc"), categorical=["n"], C=1).types == {"n": "category"}


def test_a_real_share_of_text_is_a_category():
    assert fit(clicked_only(["1", "2", "3", "5+"], "5+")).types == {"id": "category"}


def test_an_ambiguous_comma_names_the_option():
    data = {"n": ["1,234", "5", "2,500"] * 10, "click": [0, 1] * 15}
    with pytest.raises(DataError, match=r"line 2, column 'n': '1,234'.*`decimal`"):
        fit(data)
    assert fit(data, decimal=",").types == {"n": "number"}


def test_an_unseen_level_contributes_nothing():
    model = fit(clicked_only(["a", "b"], "a"))
    a, z = model.ask("explain", [["a"], ["z"]])["explanations"]
    assert z["contributions"] == {"id": 0} and z["logit"] == z["intercept"] != a["logit"]


def test_useless_columns_contribute_nothing_and_are_named():
    useless = {
        "blank": [""] * 600,
        "constant": [4] * 600,
        "row": np.arange(600),
        "uuid": [f"u{i}" for i in range(600)],
        "user_id": np.arange(600)[::-1] * 7,
    }
    model = fit(shop() | useless)
    assert {column.name for column in model.report.columns if column.unused} == set(useless)
    assert all(f"'{name}'" in " ".join(model.report.warnings) for name in useless)
    np.testing.assert_array_equal(
        model.clicks(rows_of(shop() | useless)), fit(shop()).clicks(rows_of(shop()))
    )


def test_nothing_useful_gives_the_base_rate():
    for solver in ("auto", "lbfgs", "gd"):
        assert fit({"x": [1] * 40, "click": [0, 0, 0, 1] * 10}, solver=solver).clicks([[1]]) == pytest.approx(
            0.25
        )


def test_a_lone_counting_column_is_a_feature():
    assert fit({"x": np.arange(100), "y": (np.arange(100) > 50).astype(int)}).clicks([[90]]) > 0.9


@pytest.mark.parametrize("preprocess", ["auto", "standardize", "none"])
@pytest.mark.parametrize("unit", [1, 1000])
def test_a_timestamp_does_not_hide_a_flag(preprocess, unit):
    random = np.random.default_rng(0)
    flag, stamps = (
        random.integers(0, 2, 3_000),
        unit * (1_700_000_000 + np.sort(random.integers(0, 86_400, 3_000))),
    )
    model = fit({"ts": stamps, "flag": flag, "click": draw(random, 3 * flag - 2.0)}, preprocess=preprocess)
    assert model.report.convergence.converged
    np.testing.assert_allclose(
        model.clicks([[int(stamps[-1]), 0], [int(stamps[-1]), 1]]), [0.12, 0.73], atol=0.06
    )


MOMENTS = [datetime(2024, 1, 1) + timedelta(hours=7 * i) for i in range(300)]
EVENINGS = [int(moment.hour >= 18 or moment.weekday() == 6) for moment in MOMENTS]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%d-%b-%Y %H:%M",
        "%b %d, %Y %H:%M",
        "%m/%d/%y %H:%M",
        "%Y年%m月%d日 %H:%M",
        "%d/%b/%Y:%H:%M:%S +0000",
    ],
)
def test_dates_give_hour_and_weekday(spelling):
    iso, spelled = [[str(moment)] for moment in MOMENTS], [moment.strftime(spelling) for moment in MOMENTS]
    model, expected = (fit({"at": texts, "click": EVENINGS}) for texts in (spelled, list(map(str, MOMENTS))))
    assert model.report.metrics.auc > 0.99
    for rows in (iso, [[text] for text in spelled]):
        np.testing.assert_array_equal(model.clicks(rows), expected.clicks(iso))


def test_one_instant_scores_alike_in_any_zone():
    model = fit({"at": list(map(str, MOMENTS)), "click": EVENINGS})
    assert (
        len(
            set(model.clicks([["2024-01-02T20:00:00Z"], ["2024-01-03T05:00:00+09:00"], ["2024-01-02 20:00"]]))
        )
        == 1
    )


def test_ambiguous_and_impossible_dates_name_the_option():
    data = {"day": ["01/01/2024", "01/02/2024", "03/04/2024", "05/06/2024"] * 10, "click": [0, 1] * 20}
    with pytest.raises(DataError, match=r"line 3, column 'day': '01/02/2024' could be.*`date_format`"):
        fit(data)
    assert fit(data, date_format="%d/%m/%Y").signature.features[0].time_format == "%d/%m/%Y"
    with pytest.raises(DataError, match="line 301, column 'at': '2024-02-30' is not a date"):
        fit({"at": [*map(str, MOMENTS[1:]), "2024-02-30"], "click": EVENINGS})


def test_huge_numbers_are_clipped_by_the_click_model_and_refused_by_the_plain_one():
    data = shop() | {"price": [1e308, -1e308, *shop()["price"][2:]]}
    assert np.isfinite(fit(data).proba([[1e308, -1e308, "ios"]])).all()
    with pytest.raises(DataError, match=r"line 2, column 'price'.*too large"):
        fit(data, preprocess="none")


def test_doubtful_levels_are_pointed_out():
    data = shop(60) | {"device": ["iOS", "ios", "web"] * 20, "size": [f"{i % 30}.5 kg" for i in range(60)]}
    alike, amounts = fit(data).report.warnings
    assert "'iOS', 'ios'" in alike and "'size' mixes amounts with text" in amounts


def test_a_date_format_of_digits_takes_only_whole_dates():
    data = {
        "hour": [m.strftime("%y%m%d%H") for m in MOMENTS],
        "zip": [24111 + i % 3 for i in range(300)],
        "click": EVENINGS,
    }
    model = fit(data, date_format="%y%m%d%H")
    assert model.types == {"hour": "time", "zip": "number"}
    assert model.clicks([[24010219, 24111]]) == model.clicks([["2024-01-02T19:00", 24111]]) > 0.9
