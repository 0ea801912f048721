"""The files that the `source` option names. Only those under the operator's prefixes can be named."""

import glob
import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from clickodds import objects
from clickodds.errors import DataError, InvalidInput, listing, quote
from clickodds.schemas.options import TrainOptions
from clickodds.settings import Settings

_MOST_FILES = 100_000


def check_run(options: TrainOptions, settings: Settings) -> None:
    """Refuse what the operator has not provided for."""
    _check(options.source, settings)
    if options.engine == "dask" and settings.dask_scheduler is None:
        raise InvalidInput.at("body", "engine", msg="engine=dask needs CLICKODDS_DASK_SCHEDULER to be set.")


def _check(patterns: Sequence[str], settings: Settings) -> None:
    """It says nothing of what exists outside the prefixes."""
    for pattern in patterns:
        if not _is_allowed(pattern, settings):
            allowed = listing(settings.source_prefixes) or "none"
            msg = (
                f"{quote(pattern)} is not under a prefix in CLICKODDS_SOURCE_PREFIXES, "
                f"which allows {allowed}. Give it in full, with no . or .. in it."
            )
            raise InvalidInput.at("body", "source", msg=msg, type="source_not_allowed")


def _is_allowed(location: str, settings: Settings) -> bool:
    if "\0" in location or {".", ".."} & set(location.split("/")):
        return False
    if location.startswith(objects.SCHEME):
        return any(f"{location}/".startswith(f"{prefix.rstrip('/')}/") for prefix in settings.source_prefixes)
    folders = [
        Path(os.path.realpath(prefix)) for prefix in settings.source_prefixes if prefix.startswith("/")
    ]
    # Links are followed first, so none leads out.
    return location.startswith("/") and any(map(Path(os.path.realpath(location)).is_relative_to, folders))


def expand(patterns: Sequence[str], settings: Settings) -> list[str]:
    """Each is a file, a folder or a glob. Files such as _SUCCESS are passed over."""
    _check(patterns, settings)
    found: dict[str, None] = {}
    for pattern in patterns:
        matches = _objects(pattern) if pattern.startswith(objects.SCHEME) else _files(pattern)
        if not matches:
            raise DataError(f"The source {quote(pattern)} matches no file.")
        found |= dict.fromkeys(sorted(matches))
        if len(found) > _MOST_FILES:
            raise DataError(f"The sources match more than the limit of {_MOST_FILES:,} files.")
    _check(list(found), settings)
    return list(found)


def _is_data(inside: str) -> bool:
    return not any(part.startswith(("_", ".")) for part in inside.split("/"))


def _files(pattern: str) -> list[str]:
    if (path := Path(pattern)).is_file():
        return [pattern]
    root = pattern if path.is_dir() else _fixed_part(pattern)
    matches = map(str, path.rglob("*")) if path.is_dir() else glob.iglob(pattern, recursive=True)  # noqa: PTH207
    return [one for one in matches if Path(one).is_file() and _is_data(one[len(root) :])]


def _objects(pattern: str) -> list[str]:
    root = _fixed_part(pattern)
    if root == pattern and objects.exists(pattern):
        return [pattern]

    def matches(url: str) -> bool:
        # As on a disk, * stops at a slash and ** does not.
        deep = "**" in pattern or url.count("/") == pattern.count("/")
        return root == pattern or (deep and fnmatchcase(url, pattern.replace("**/", "*")))

    return [one.url for one in objects.under(root) if matches(one.url) and _is_data(one.url[len(root) :])]


def _fixed_part(pattern: str) -> str:
    """Up to the folder that holds the first wildcard."""
    first = min((pattern.index(mark) for mark in "*?[" if mark in pattern), default=None)
    return pattern if first is None else pattern[:first].rpartition("/")[0]
