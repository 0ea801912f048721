"""A version as a folder: a JSON manifest and plain arrays, which workers map and so share."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

import clickodds
from clickodds.checksum import checksum
from clickodds.errors import ArtifactError
from clickodds.features.encoder import Encoder, Texts
from clickodds.features.terms import Term
from clickodds.model.links import Link
from clickodds.model.model import Model
from clickodds.model.version import Record, Trained, Version
from clickodds.schemas.base import DEMO_MODEL, Schema
from clickodds.schemas.signature import Signature
from clickodds.store import disk

FORMAT = 1

_MANIFEST = "manifest.json"
_MANIFEST_CHECKSUM = "manifest.xxh128"
_ARRAYS = {
    "weights": ("<f8", 2),
    "keys": ("<u8", 1),
    "slots": ("<u4", 1),
    "level_text": ("|u1", 1),
    "level_offsets": ("<i8", 1),
    "curvature": ("<f8", 1),
    "standard_errors": ("<f8", 1),
}


class Manifest(Schema):
    format: int
    model: str
    version: int
    link: Link
    signature: Signature
    terms: list[Term]
    record: Record
    checksums: dict[str, str]


def write_arrays(trained: Trained, folder: Path) -> dict[str, str]:
    """The slow half of saving, which needs no version number yet. Returns the checksums."""
    encoder = trained.model.encoder
    arrays = (
        trained.model.weights,
        encoder.keys,
        encoder.slots,
        *encoder.levels,
        trained.curvature,
        trained.standard_errors,
    )
    paths = [folder / f"{name}.npy" for name in _ARRAYS]
    for path, array, (dtype, _) in zip(paths, arrays, _ARRAYS.values(), strict=True):
        np.save(path, np.ascontiguousarray(array, dtype), allow_pickle=False)
    disk.sync(*paths)
    return {path.name: checksum(path) for path in paths}


def write_manifest(trained: Trained, folder: Path, name: str, number: int, checksums: dict[str, str]) -> None:
    model = trained.model
    manifest = Manifest(
        format=FORMAT,
        model=name,
        version=number,
        link=model.link,
        signature=model.signature,
        terms=list(model.encoder.terms),
        record=trained.record,
        checksums=checksums,
    )
    (folder / _MANIFEST).write_bytes(
        manifest.model_dump_json(indent=1, exclude_defaults=True).encode() + b"\n"
    )
    (folder / _MANIFEST_CHECKSUM).write_text(checksum(folder / _MANIFEST) + "\n")
    disk.sync(folder / _MANIFEST, folder / _MANIFEST_CHECKSUM, folder)


def load(folder: Path, name: str | None = None) -> Version:
    """Under `name`, or else the name that it was trained under."""
    try:
        return _load(folder, name)
    except (OSError, ValueError, OverflowError) as error:
        cause = (
            f"{Path(error.filename).name}: {error.strerror}"
            if isinstance(error, OSError) and error.filename
            else error
        )
        raise ArtifactError(f"The artifact in {folder} cannot be used: {cause}.") from None


def _load(folder: Path, name: str | None) -> Version:
    text = (folder / _MANIFEST).read_bytes()
    if checksum(folder / _MANIFEST) != (folder / _MANIFEST_CHECKSUM).read_text().strip():
        raise ValueError(f"{_MANIFEST} does not match its checksum")
    document = from_json(text)
    if isinstance(document, dict) and document.get("format") != FORMAT:
        raise ValueError(
            f"it has format {document.get('format')}, and this release reads {FORMAT}. Upgrade clickodds"
        )
    manifest = Manifest.model_validate(document)
    weights, keys, slots, level_text, level_offsets, curvature, errors = (
        _array(folder, array, manifest) for array in _ARRAYS
    )
    encoder = Encoder(tuple(manifest.terms), keys, Texts(level_text, level_offsets), slots)
    classes = len(manifest.signature.classes)
    if flaw := encoder.flaw(
        [None if feature.unused else feature.type for feature in manifest.signature.features]
    ):
        raise ValueError(flaw)
    if weights.shape != (1 if classes == 2 else classes, encoder.width) or (manifest.link == "logistic") != (
        classes == 2
    ):
        raise ValueError("its weights do not match its terms and classes")
    if (
        len(curvature) != encoder.width
        or len(errors) not in (0, encoder.width)
        or len(manifest.record.strengths) != len(encoder.terms)
    ):
        raise ValueError("its arrays do not match its terms")
    if not np.isfinite(weights).all():
        raise ValueError("its weights are not finite")
    model = Model(manifest.signature, encoder, weights, manifest.link)
    return Version(
        model, manifest.record, curvature, errors, name or manifest.model, manifest.version, folder
    )


def _array(folder: Path, name: str, manifest: Manifest) -> NDArray[Any]:
    path = folder / f"{name}.npy"
    if checksum(path) != manifest.checksums.get(path.name):
        raise ValueError(f"{path.name} does not match its checksum")
    array = np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
    if (array.dtype.str, array.ndim) != _ARRAYS[name] or not array.flags.c_contiguous:
        raise ValueError(f"{path.name} has the wrong type or shape")
    return array


def load_demo() -> Version:
    """A wheel holds it inside the package; a checkout, in models/."""
    package = Path(clickodds.__file__).parent
    folder = package / "demo" if (package / "demo").is_dir() else package.parents[1] / "models" / "demo"
    return load(folder, DEMO_MODEL)
