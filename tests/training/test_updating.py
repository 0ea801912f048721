import gzip

import numpy as np
import pytest

from clickodds.errors import DataError, InvalidInput
from tests.support.data import as_csv, draw, rows_of
from tests.support.local import fit

EFFECTS = np.random.default_rng(99).normal(0, 0.8, 60)


def day(seed, ads=range(40), rows=8_000):
    random = np.random.default_rng(seed)
    ad, x, slot = (
        random.choice(list(ads), rows),
        random.normal(size=rows).round(3),
        random.integers(0, 3, rows),
    )
    logits = -1 + EFFECTS[ad] + 0.5 * np.abs(x) + 0.8 * (slot == ad % 3)
    return {"ad": [f"ad{i}" for i in ad], "x": x, "slot": slot, "click": draw(random, logits)}


def test_updates_come_close_to_a_full_retrain():
    days, model = [day(seed) for seed in range(4)], None
    for data in days:
        model = fit(data, live=model and model.version, mode="update")
    updated, full, last_day = (
        m.score(day(9, rows=50_000)).log_loss for m in (model, fit(*days), fit(days[-1]))
    )
    assert updated < min(last_day, 1.003 * full)


def test_new_ids_enter_and_absent_ones_are_remembered():
    live = fit(day(0), crosses=["ad*slot"])
    updated = live.retrain(day(1, range(20, 60)), mode="update")
    for ads in (range(20), range(40, 60)):
        scores = updated.clicks([[f"ad{i}", 0, slot] for i in ads for slot in range(3)]).reshape(-1, 3)
        assert np.corrcoef(scores.mean(axis=1), EFFECTS[list(ads)])[0, 1] > 0.9
        assert np.mean(scores.argmax(axis=1) == np.array(ads) % 3) > 0.7


def test_a_file_sent_twice_counts_once():
    live, rows = fit(day(0)), rows_of(day(5, rows=50))
    once = live.retrain(day(1), mode="update", test_size=0)
    for files in ((day(1), day(1)), (gzip.compress(as_csv(day(0))), day(1))):
        np.testing.assert_allclose(
            live.retrain(*files, mode="update", test_size=0).clicks(rows), once.clicks(rows), atol=1e-6
        )
    again = once.retrain(day(1), mode="update")
    assert again.verdict.reason_code == "already_learned"
    np.testing.assert_array_equal(again.clicks(rows), once.clicks(rows))


def test_an_update_keeps_the_shape_of_the_model():
    live = fit(day(0))
    wider = live.retrain(day(1) | {"extra": day(2)["slot"]}, mode="update")
    assert wider.verdict.promoted and wider.clicks([["ad1", 0, 1]]) == wider.clicks([["ad1", 0, 1, 2]])
    with pytest.raises(DataError, match="needs column 'x'"):
        live.retrain({name: values for name, values in day(1).items() if name != "x"}, mode="update")
    with pytest.raises(InvalidInput, match="keeps the live version's preprocess"):
        live.retrain(day(1), mode="update", preprocess="none")
