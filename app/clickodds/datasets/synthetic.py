"""A made-up click log. No real person or advertiser is behind any of it."""

import numpy as np
import polars as pl

from clickodds.kernels import Floats, Ints

# Each level's share of the traffic, and its effect on the logit.
_DEVICES = {"android": (0.42, 0.0), "ios": (0.33, 0.3), "web": (0.25, -0.35)}
_PLACEMENTS = {"feed": (0.4, 0.35), "search": (0.2, 0.8), "sidebar": (0.25, -0.7), "story": (0.15, 0.0)}
_SEGMENTS = {"gamers": (0.3, 0.1), "parents": (0.25, -0.1), "students": (0.25, 0.2), "travellers": (0.2, 0.0)}
_ADS = 24


def click_log(rows: int, seed: int) -> pl.DataFrame:
    """Evenings, past clicks and low prices raise the click rate, and each ad appeals to one segment."""
    # Only uniform draws are used: NumPy keeps their stream the same from release to release.
    random = np.random.Generator(np.random.PCG64(seed)).random

    def draw(levels: dict[str, tuple[float, float]]) -> tuple[Ints, Floats]:
        shares, effects = np.array(list(levels.values())).T
        chosen = np.searchsorted(shares.cumsum()[:-1], random(rows))
        return chosen, effects[chosen]

    (device, by_device), (placement, by_placement), (segment, by_segment) = map(
        draw, (_DEVICES, _PLACEMENTS, _SEGMENTS)
    )
    hour, ad = (random(rows) * 24).astype(np.int64), (random(rows) ** 1.5 * _ADS).astype(np.int64)
    past_clicks = (random(rows) ** 4 * 30).astype(np.int64)
    price = np.round(2 * 100 ** random(rows), 2)
    new_user = random(rows) < 0.08
    logit = (
        -2.9
        + by_device
        + by_placement
        + by_segment
        + 0.35 * np.cos((hour - 20) * np.pi / 12)
        + 0.45 * np.sin(ad * 2.3)
        + 0.9 * (ad % len(_SEGMENTS) == (segment + 3) % len(_SEGMENTS))
        + np.where(new_user, 0.2, 0.4 * np.log1p(past_clicks))
        - 0.25 * np.log(price / 20)
    )
    return pl.DataFrame(
        {
            "device": pl.Series(list(_DEVICES)).gather(device),
            "placement": pl.Series(list(_PLACEMENTS)).gather(placement),
            "hour": hour,
            "segment": pl.Series(list(_SEGMENTS)).gather(segment),
            "ad_id": pl.Series([f"ad_{i:02}" for i in range(_ADS)]).gather(ad),
            "past_clicks": pl.Series(past_clicks).set(pl.Series(new_user), None),
            "price": price,
            "click": (random(rows) < 1 / (1 + np.exp(-logit))).astype(np.int64),
        }
    )
