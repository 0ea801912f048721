"""Array types, and the decorators that compile a function from its annotations.

A kernel is compiled, or loaded from Numba's cache, when its module is imported, for exactly the
annotated types. So no call ever waits on the compiler.

Numba notices a change only in the file that defines a kernel. A kernel therefore calls no compiled
function and reads no constant from another file, but for `prefetch`, which changes no result.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray


@contextmanager
def _without_scipy() -> Iterator[None]:
    """Numba imports SciPy to see if it is there. No kernel uses it, and it would cost each worker 20 MB."""
    modules: dict[str, Any] = sys.modules
    hidden = modules.setdefault("scipy", None) is None
    try:
        yield
    finally:
        if hidden:
            del modules["scipy"]


with _without_scipy():
    import numba
    from llvmlite import ir
    from numba.extending import intrinsic

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

Floats = Annotated[NDArray[np.float64], np.float64, 1]
Matrix = Annotated[NDArray[np.float64], np.float64, 2]
Bytes = Annotated[NDArray[np.uint8], np.uint8, 1]
Codes = Annotated[NDArray[np.uint32], np.uint32, 1]
# Columns with few values are held in half the space.
ShortCodes = Annotated[NDArray[np.uint16] | NDArray[np.uint32], (np.uint16, np.uint32), 1]
CodeMatrix = Annotated[NDArray[np.uint32], np.uint32, 2]
ScipyIndexes = Annotated[NDArray[np.int32], np.int32, 1]
Ints = Annotated[NDArray[np.int64], np.int64, 1]
Keys = Annotated[NDArray[np.uint64], np.uint64, 1]
KeyMatrix = Annotated[NDArray[np.uint64], np.uint64, 2]
Mask = Annotated[NDArray[np.bool_], np.bool_, 1]
Out = Annotated[T, "writable"]
Strided = Annotated[T, "strided"]

_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}


def _numba_types(annotation: Any) -> list[Any]:
    if get_origin(annotation) is not Annotated:
        return [_SCALARS[annotation]]
    _, dtypes, ndim, *flags = get_args(annotation)
    layout, readonly = "A" if "strided" in flags else "C", "writable" not in flags
    choices = dtypes if isinstance(dtypes, tuple) else [dtypes]
    return [numba.types.Array(numba.from_dtype(np.dtype(dtype)), ndim, layout, readonly) for dtype in choices]


def _compile(function: F, fastmath: set[str] | bool) -> F:
    hints = get_type_hints(function, include_extras=True)
    signatures = list(product(*(_numba_types(hint) for name, hint in hints.items() if name != "return")))
    jit = partial(numba.njit, signatures, nogil=True, error_model="numpy", fastmath=fastmath)
    with _without_scipy():
        try:
            return cast(F, jit(cache=True)(function))
        except RuntimeError:  # there is no folder that it may keep a cache in
            return cast(F, jit()(function))


def kernel(function: F) -> F:
    """Compile with strict floating point: the result does not depend on how rows are batched."""
    return _compile(function, fastmath=False)


def simd_kernel(function: F) -> F:
    """Compile with leave to reorder sums, which lets loops use vector instructions."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def unchecked(compiled: F) -> F:
    """A kernel of one signature, without the look at its arguments' types that is most of a small call.

    The caller answers for each array's type, dimensions and layout.
    """
    dispatcher: Any = compiled
    (signature,) = dispatcher.signatures
    return cast(F, dispatcher.get_overload(signature))


def inline(function: F) -> F:
    """Mark a helper that only kernels call. It takes its caller's floating-point rules."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, error_model="numpy")(function))


def borrowing(function: F) -> F:
    """Like `inline`, for a helper that makes no array. It skips the counting of references."""
    return cast(
        F, numba.njit(forceinline=True, no_cpython_wrapper=True, error_model="numpy", _nrt=False)(function)
    )


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a kernel: start loading an item of a flat array into cache. An index out of range is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), ir.IntType(8).as_pointer())
        flags = [ir.IntType(32)(flag) for flag in (0, 2, 1)]  # to read, into the second level, as data
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *flags)])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), [address, *flags]
        )

    return numba.void(array, numba.uint64), emit


prefetch: Callable[[NDArray[Any], Any], None] = intrinsic(_prefetch)


def sum_by(groups: ShortCodes | Ints, values: Floats, size: int = 0) -> Floats:
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """The ranges laid end to end, and where each begins and ends in the result."""
    ends = np.concatenate([[0], np.cumsum(stops - starts)])
    return np.repeat(starts - ends[:-1], stops - starts) + np.arange(ends[-1]), ends
