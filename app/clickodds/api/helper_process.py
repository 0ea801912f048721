"""Run an errand in a helper process, and wait for it."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from anyio import BrokenWorkerProcess, to_process

from clickodds.errors import Unavailable

# Beyond this many bytes, one call of a JSON parser would hold the GIL long enough to stall other requests.
LARGE_JSON = 5_000_000

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")


async def elsewhere(errand: Callable[[*Arguments], R], *arguments: *Arguments) -> R:
    try:
        return await to_process.run_sync(errand, *arguments, cancellable=True)
    except (BrokenWorkerProcess, MemoryError):
        raise Unavailable(
            "The helper process died, most likely for want of memory. Send less data."
        ) from None
