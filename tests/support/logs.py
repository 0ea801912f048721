"""Days of a small click log with many ids, on which a model that has seen a row scores it too well."""

import numpy as np

from tests.support.data import draw

_WORLD = np.random.default_rng(5)
_USERS, _ADS = _WORLD.normal(0, 0.7, 5_000), _WORLD.normal(0, 0.6, 60)


def day(seed, rows=3_000):
    random = np.random.default_rng(seed)
    user, ad = (random.random(rows) ** 2 * len(_USERS)).astype(int), random.integers(0, len(_ADS), rows)
    price, device = random.lognormal(2, 0.8, rows).round(2), random.choice(["android", "ios", "web"], rows)
    logits = -0.2 + _USERS[user] + _ADS[ad] - 0.9 * np.log(price) + 0.5 * (device == "ios")
    ids = {"user": np.char.add("u", user.astype(str)), "ad": np.char.add("ad", ad.astype(str))}
    return ids | {"price": price, "device": device, "click": draw(random, logits)}


def joined(days):
    return {name: np.concatenate([one[name] for one in days]) for name in days[0]}


def uploads(kind, count, rows=3_000, seed=0):
    """What a nightly job sends: each `fresh` day, a `rolling` window of four, or a `cumulative` log."""
    days = [day([seed, i], rows) for i in range(count + 3)]
    for end in range(4, count + 4):
        yield joined(days[{"fresh": end - 1, "rolling": end - 4, "cumulative": 0}[kind] : end])


def shuffled(log):
    return log | {"click": np.random.default_rng(0).permutation(log["click"])}


def stalled(log):
    return log | {"click": log["click"] * (np.random.default_rng(0).random(len(log["click"])) < 0.03)}


def renamed(log):
    return {"cost" if name == "price" else name: values for name, values in log.items()}


def leaking(log):
    return log | {"landing_page": np.where(log["click"], "seen", "")}


FAULTS = {
    shuffled: "lost_signal",
    stalled: "click_rate_shift",
    renamed: "breaks_clients",
    leaking: "new_leak",
}
