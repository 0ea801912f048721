import mmap
from dataclasses import replace

import numpy as np
import pytest

from clickodds.errors import ArtifactError
from clickodds.store import artifact
from tests.support.data import shop
from tests.support.local import Local, fit

MODEL = fit(shop(), crosses=["age*device"])


def save(version, folder):
    artifact.write_manifest(version, folder, "shop", 3, artifact.write_arrays(version, folder))
    return folder


def test_a_saved_version_maps_its_arrays_and_scores_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(artifact, "_MAPPED_BYTES", 100)
    loaded = artifact.load(save(MODEL.version, tmp_path))
    assert (loaded.name, loaded.number, loaded.record) == ("shop", 3, MODEL.version.record)
    assert isinstance(loaded.model.weights.base.base, mmap.mmap)
    np.testing.assert_array_equal(Local(loaded, None).proba([[1, 30, "ios"]]), MODEL.proba([[1, 30, "ios"]]))


def test_any_damaged_or_missing_file_is_found(tmp_path):
    for path in sorted(save(MODEL.version, tmp_path).iterdir()):
        whole = path.read_bytes()
        path.write_bytes(whole[:-3] + bytes([whole[-3] ^ 1]) + whole[-2:])
        with pytest.raises(ArtifactError, match="checksum"):
            artifact.load(tmp_path)
        path.unlink()
        with pytest.raises(ArtifactError, match=path.name):
            artifact.load(tmp_path)
        path.write_bytes(whole)


def with_encoder(**changes):
    return {"encoder": replace(MODEL.version.model.encoder, **changes)}


def with_term(kind, **changes):
    terms = MODEL.version.model.encoder.terms
    return with_encoder(
        terms=tuple(term.model_copy(update=changes) if term.kind == kind else term for term in terms)
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"weights": MODEL.version.model.weights[:, 1:]},
        {"weights": MODEL.version.model.weights * np.nan},
        {"link": "softmax"},
        with_encoder(slots=MODEL.version.model.encoder.slots + 10**6),
        with_encoder(slots=np.ones_like(MODEL.version.model.encoder.slots)),
        with_term("level", feature=99),
        with_term("level", size=10**6),
        with_term("cross", parents=(0, 999)),
    ],
)
def test_what_would_lead_a_kernel_out_of_bounds_is_refused_whatever_its_checksums(tmp_path, changes):
    with pytest.raises(ArtifactError):
        artifact.load(save(replace(MODEL.version, model=replace(MODEL.version.model, **changes)), tmp_path))


def test_a_later_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(artifact, "FORMAT", 2)
        save(MODEL.version, tmp_path)
    with pytest.raises(ArtifactError, match=r"format 2.*Upgrade"):
        artifact.load(tmp_path)
