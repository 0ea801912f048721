"""A version as a folder: a JSON manifest and plain arrays, which workers map and so share."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from pydantic_core import from_json

import clickodds
from clickodds.checksum import checksum
from clickodds.errors import ArtifactError, Conflict, InvalidInput
from clickodds.features.encoder import Encoder, Texts
from clickodds.features.terms import Term
from clickodds.model.flaws import flaws
from clickodds.model.links import Link
from clickodds.model.model import Model
from clickodds.model.version import Record, Trained, Version
from clickodds.schemas.base import DEMO_MODEL, ModelName, Schema, VersionNumber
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
    "fingerprints": ("<u4", 1),
}
# A smaller array is copied: sharing it would save little, and a copy outlives damage to its file.
_MAPPED_BYTES = 1 << 20

FILES = (_MANIFEST, _MANIFEST_CHECKSUM, *(f"{name}.npy" for name in _ARRAYS))


class Manifest(Schema):
    format: int
    model: ModelName
    version: VersionNumber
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
        trained.fingerprints,
    )
    paths = [folder / f"{name}.npy" for name in _ARRAYS]
    for path, array, (dtype, _) in zip(paths, arrays, _ARRAYS.values(), strict=True):
        np.save(path, np.ascontiguousarray(array, dtype), allow_pickle=False)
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


def check_free(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise Conflict(f"{folder} is not empty, and an artifact is never overwritten. Name a new folder.")


def save(trained: Trained, folder: Path, name: str) -> None:
    """As a stand-alone artifact."""
    check_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_manifest(trained, folder, name, 1, write_arrays(trained, folder))
    disk.sync(*folder.iterdir(), folder)


def load(folder: Path, name: str | None = None, called: str | None = None) -> Version:
    """Under `name`, or else the name that it was trained under. An error speaks of it as `called`."""
    try:
        return _load(folder, name)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{_MANIFEST} is wrong at {'.'.join(map(str, fault['loc']))}: {fault['msg']}"
    except OSError as error:
        cause = f"{Path(error.filename or folder).name}: {error.strerror}"
    except (ValueError, OverflowError, EOFError, InvalidInput) as error:
        cause = str(error).removesuffix(".")
    raise ArtifactError(f"{called or f'The artifact in {folder}'} cannot be used: {cause}.")


def _load(folder: Path, name: str | None) -> Version:
    identity = checksum(folder / _MANIFEST)
    if identity != (folder / _MANIFEST_CHECKSUM).read_text().strip():
        raise ValueError(f"{_MANIFEST} does not match its checksum")
    document = from_json((folder / _MANIFEST).read_bytes())
    if isinstance(document, dict) and document.get("format") != FORMAT:
        raise ValueError(
            f"it has format {document.get('format')}, and this release reads {FORMAT}. Upgrade clickodds"
        )
    manifest = Manifest.model_validate(document)
    weights, keys, slots, level_text, level_offsets, *others = (
        _array(folder, array, manifest) for array in _ARRAYS
    )
    encoder = Encoder(tuple(manifest.terms), keys, Texts(level_text, level_offsets), slots)
    model = Model(manifest.signature, encoder, weights, manifest.link)
    curvature, errors, fingerprints = others
    version = Version(
        model,
        manifest.record,
        curvature,
        errors,
        fingerprints,
        name or manifest.model,
        manifest.version,
        folder,
        identity,
    )
    if flaw := next(flaws(version), None):
        raise ValueError(flaw)
    return version


def _array(folder: Path, name: str, manifest: Manifest) -> NDArray[Any]:
    path = folder / f"{name}.npy"
    if checksum(path) != manifest.checksums.get(path.name):
        raise ValueError(f"{path.name} does not match its checksum")
    array = np.asarray(np.lib.format.open_memmap(path, "r"))
    if (array.dtype.str, array.ndim) != _ARRAYS[name] or not array.flags.c_contiguous:
        raise ValueError(f"{path.name} has the wrong type or shape")
    return array if array.nbytes > _MAPPED_BYTES else array.copy()


def load_demo() -> Version:
    """A wheel holds it inside the package; a checkout, in models/."""
    package = Path(clickodds.__file__).parent
    folder = package / "demo" if (package / "demo").is_dir() else package.parents[1] / "models" / "demo"
    return load(folder, DEMO_MODEL)
