"""S3-compatible storage. Credentials, region and endpoint come from the usual AWS_* variables."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from clickodds.errors import NotFound, Outage, needs_extra, quote

SCHEME = "s3://"


class Entry(NamedTuple):
    url: str
    modified: float


@cache
def _bucket(name: str) -> Any:
    with needs_extra("s3"):
        from obstore.store import S3Store
    # Whoever waits for us has retries of their own. A large file may take any time, so long as it moves.
    return S3Store(
        name,
        client_options={"connect_timeout": "3s", "read_timeout": "30s", "timeout": "1d", "allow_http": True},
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
    )


@contextmanager
def _at(url: str) -> Iterator[tuple[Any, str]]:
    name, _, key = url.removeprefix(SCHEME).partition("/")
    bucket = _bucket(name)
    from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError

    try:
        yield bucket, key
    except FileNotFoundError:
        raise NotFound(f"There is nothing at {quote(url)}.") from None
    except (PermissionDeniedError, UnauthenticatedError):
        raise Outage(f"The storage refused access to {SCHEME}{name}. Check the AWS_* variables.") from None
    except BaseError:
        raise Outage(f"The storage at {SCHEME}{name} cannot be reached, or has no such bucket.") from None


def upload(path: Path, url: str) -> None:
    with _at(url) as (bucket, key):
        bucket.put(key, path, chunk_size=16 << 20, max_concurrency=4)


def download(url: str, path: Path) -> None:
    with path.open("wb") as file, _at(url) as (bucket, key):
        file.writelines(bucket.get(key).stream(4 << 20))


def under(url: str) -> list[Entry]:
    """Everything below that folder."""
    with _at(url.rstrip("/")) as (bucket, key):
        root = SCHEME + url.removeprefix(SCHEME).partition("/")[0]
        return [
            Entry(f"{root}/{one['path']}", one["last_modified"].timestamp())
            for one in bucket.list(key or None).collect()
        ]


def remove(url: str) -> None:
    """A folder, with all that is below it."""
    for entry in under(url):
        with _at(entry.url) as (bucket, key):
            bucket.delete(key)


def exists(url: str) -> bool:
    try:
        with _at(url) as (bucket, key):
            return bool(key and not key.endswith("/") and bucket.head(key)["size"])
    except NotFound:
        return False
