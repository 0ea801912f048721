"""What a stored version must satisfy. The kernels check no bounds, and an artifact may come from anywhere."""

from collections.abc import Iterator

import numpy as np

from clickodds.features.encoder import Encoder
from clickodds.features.terms import DENSE, KEYED
from clickodds.model.model import Model
from clickodds.model.version import Trained
from clickodds.schemas.signature import Signature

_SIZES = {"linear": 1, "log": 1, "missing": 1, "hour": 24, "weekday": 7}
_READS = {
    "level": ("category",),
    "cross": ("number", "category", "time"),
    "items": ("list", "sparse"),
    "hour": ("time",),
    "weekday": ("time",),
}


def flaws(trained: Trained) -> Iterator[str]:
    """Only the first is meaningful: each check relies on those before it."""
    model = trained.model
    yield from _of_signature(model.signature)
    yield from _of_encoder(model.encoder, model.signature)
    yield from _of_weights(model)
    yield from _of_record(trained)


def _of_signature(signature: Signature) -> Iterator[str]:
    names = [*signature.names, *signature.ignored]
    if not signature.features or len(set(names)) < len(names):
        yield "it has no features, or names one twice"
    if len(set(signature.classes)) < len(signature.classes):
        yield "it names a class twice"
    if any(isinstance(label, int) and abs(label) >= 2**63 for label in signature.classes):
        yield "one of its classes is too large a number"
    if any(feature.type == "blank" and not feature.unused for feature in signature.features):
        yield "it uses a feature of no type"


def _of_encoder(encoder: Encoder, signature: Signature) -> Iterator[str]:
    offsets = encoder.levels.offsets
    if encoder.width != 1 + sum(term.size for term in encoder.terms) or len(offsets) != encoder.width + 1:
        yield "its arrays do not match its terms"
    if len(encoder.slots) != encoder.slot_count:
        yield "its lookup table has the wrong size"
    if offsets[0] != 0 or offsets[-1] != len(encoder.levels.data) or (offsets[1:] < offsets[:-1]).any():
        yield "the names of its levels are damaged"
    types = {i: signature.features[i].type for i in signature.used}
    for t, (term, row) in enumerate(zip(encoder.terms, encoder.table, strict=True)):
        if types.get(term.feature) not in _READS.get(term.kind, ("number",)):
            yield f"term {t} does not suit its feature"
        if term.size != _SIZES.get(term.kind, term.size) or (term.kind in DENSE) != (t < encoder.dense_width):
            yield f"term {t} has the wrong size or place"
        if term.kind == "cross" and not all(
            encoder.dense_width <= parent < t and encoder.terms[parent].kind not in ("cross", "items")
            for parent in term.parents
        ):
            yield f"term {t} crosses terms that do not precede it, or that cannot cross"
        if term.kind == "steps" and not np.isfinite(encoder.keys[encoder.spans[t]].view(np.float64)).all():
            yield f"the edges of term {t} are not finite"
        if term.kind in KEYED:
            slots = encoder.slots[row["slot"] : row["slot"] + (1 << row["bits"])]
            if slots.max() >= row["start"] + term.size or np.count_nonzero(slots) > term.size:
                yield f"the lookup table of term {t} is damaged"


def _of_weights(model: Model) -> Iterator[str]:
    binary = len(model.signature.classes) == 2
    outputs = 1 if binary else len(model.signature.classes)
    if model.weights.shape != (outputs, model.encoder.width) or (model.link == "logistic") != binary:
        yield "its weights do not match its terms and classes"
    if not np.isfinite(model.weights).all():
        yield "its weights are not finite"


def _of_record(trained: Trained) -> Iterator[str]:
    record, encoder = trained.record, trained.model.encoder
    learned = (encoder.width, len(encoder.terms)) if record.report else (0, 0)
    if (len(trained.curvature), len(record.strengths)) != learned or len(trained.standard_errors) not in (
        0,
        encoder.width,
    ):
        yield "its arrays do not match its terms"
    if {len(record.class_shares), len(record.usual_shares)} not in (
        {0},
        {len(trained.model.signature.classes)},
    ):
        yield "its shares do not match its classes"
    if len(record.profile.features) != len(trained.model.signature.features) or any(
        len(bins.shares) not in (0, bins.size) or (bins.edges and bins.keys)
        for bins in (record.profile.score, *record.profile.features)
    ):
        yield "its profile does not match its features"
