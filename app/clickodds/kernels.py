"""Array types, and the decorators that compile a function from its annotations.

A kernel is compiled, or loaded from Numba's cache, when its module is imported, for exactly the
annotated types. So no call ever waits on the compiler.

Numba notices a change only in the file that defines a kernel. A kernel therefore calls no compiled
function and reads no constant from another file.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

Floats = Annotated[NDArray[np.float64], np.float64, 1]
Matrix = Annotated[NDArray[np.float64], np.float64, 2]
Bytes = Annotated[NDArray[np.uint8], np.uint8, 1]
Codes = Annotated[NDArray[np.uint32], np.uint32, 1]
CodeMatrix = Annotated[NDArray[np.uint32], np.uint32, 2]
ScipyIndexes = Annotated[NDArray[np.int32], np.int32, 1]
Ints = Annotated[NDArray[np.int64], np.int64, 1]
Keys = Annotated[NDArray[np.uint64], np.uint64, 1]
KeyMatrix = Annotated[NDArray[np.uint64], np.uint64, 2]
Mask = Annotated[NDArray[np.bool_], np.bool_, 1]
Out = Annotated[T, "writable"]
Strided = Annotated[T, "strided"]

_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}


def _numba_type(annotation: Any) -> Any:
    if get_origin(annotation) is not Annotated:
        return _SCALARS[annotation]
    _, dtype, ndim, *flags = get_args(annotation)
    layout = "A" if "strided" in flags else "C"
    return numba.types.Array(
        numba.from_dtype(np.dtype(dtype)), ndim, layout, readonly="writable" not in flags
    )


def _compile(function: F, fastmath: set[str] | bool) -> F:
    hints = get_type_hints(function, include_extras=True)
    arguments = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
    jit = numba.njit([arguments], cache=True, nogil=True, error_model="numpy", fastmath=fastmath)
    return cast(F, jit(function))


def kernel(function: F) -> F:
    """Compile with strict floating point: the result does not depend on how rows are batched."""
    return _compile(function, fastmath=False)


def simd_kernel(function: F) -> F:
    """Compile with leave to reorder sums, which lets loops use vector instructions."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def inline(function: F) -> F:
    """Mark a helper that only kernels call. It takes its caller's floating-point rules."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, error_model="numpy")(function))


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), thread_name_prefix="kernel")


def in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map over one thread per core; kernels release the GIL. `function` must not call this itself."""
    work = list(items)
    return list(_pool().map(function, work) if len(work) > 1 else map(function, work))


def keep_freed_memory() -> None:
    """Freeing one large block teaches glibc to reuse smaller ones, and not fault each one in afresh."""
    np.empty(30 << 20, np.uint8)


def sum_by(groups: Codes | Ints, values: Floats, size: int = 0) -> Floats:
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def spans(total: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
