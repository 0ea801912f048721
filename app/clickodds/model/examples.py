"""Typical values of a version's features, to fill a form with."""

import numpy as np

from clickodds.model.profile import OTHER
from clickodds.model.version import Version

_MOST = 20


def example_values(version: Version) -> dict[str, list[float | str]]:
    """For a number, one near the middle; for a category, its commonest levels, or else its first."""
    signature, encoder = version.model.signature, version.model.encoder
    centers = {term.feature: term for term in encoder.terms if term.kind == "linear"}
    found: dict[str, list[float | str]] = {}
    for i in signature.used:
        feature, bins = signature.features[i], version.record.profile.features[i]
        if i in centers:
            found[feature.name] = [
                centers[i].fill if centers[i].fill.is_integer() else float(f"{centers[i].fill:.4g}")
            ]
        elif feature.type in ("category", "list") and (t := encoder.vocabularies.get(i)) is not None:
            common = np.array(bins.keys, np.uint64)[np.argsort(bins.shares[OTHER + 1 :])[::-1]]
            places = [*encoder.find(t, common).tolist(), *range(encoder.width)[encoder.spans[t]][:_MOST]]
            levels: list[str] = [*dict.fromkeys(filter(None, map(encoder.levels.at, places)))]
            found[feature.name] = [*levels[:_MOST]]
    return found
