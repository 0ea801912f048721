import hashlib
from pathlib import Path
from typing import Any, cast

from xxhash import xxh3_128


def checksum(path: Path) -> str:
    """XXH3-128 of the file, in hexadecimal."""
    with path.open("rb") as file:
        return str(hashlib.file_digest(file, cast(Any, xxh3_128)).hexdigest())
