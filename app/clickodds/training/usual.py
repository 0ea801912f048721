"""Each class's usual share over a model's recent versions, against which a feed that fades slowly shows."""

from clickodds.model.version import Version
from clickodds.schemas.base import Label

WILD_RATIO = 3.0
# How much of the usual share each version keeps.
_MEMORY = 0.75


def odds_ratio(one: float, other: float) -> float:
    """The larger odds over the smaller."""
    low, high = sorted((one * (1 - other), other * (1 - one)))
    return high / low if low else float("inf")


def usual_shares(shares: list[float], classes: list[Label], live: Version | None) -> list[float]:
    """A version with a wild share goes live only if someone vouches for it, and then sets what is usual."""
    if live is None or live.model.signature.classes != classes or not live.record.usual_shares:
        return shares
    return [
        share if odds_ratio(share, usual) > WILD_RATIO else _MEMORY * usual + (1 - _MEMORY) * share
        for share, usual in zip(shares, live.record.usual_shares, strict=True)
    ]
