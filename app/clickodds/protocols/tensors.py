"""Tensors of the Open Inference Protocol, as JSON or as little-endian bytes. Every size is checked."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from clickodds.protocols.common import wrong

DTYPES = {
    "BOOL": np.dtype("?"),
    **{
        f"{name}{bits}": np.dtype(f"<{code}{bits // 8}")
        for name, code in (("INT", "i"), ("UINT", "u"))
        for bits in (8, 16, 32, 64)
    },
    **{f"FP{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
}

_Size = Annotated[int, msgspec.Meta(ge=0, le=2**40)]
_Datatype: Any = Literal[(*DTYPES, "BYTES")]


class Parameters(msgspec.Struct, gc=False):
    """Of a request, an input or an output. Others, such as `content_type`, are passed over."""

    binary_data_size: _Size | None = None
    binary_data: bool | None = None
    binary_data_output: bool | None = None


class Input(msgspec.Struct, gc=False):
    name: str
    shape: Annotated[list[_Size], msgspec.Meta(min_length=1, max_length=2)]
    datatype: _Datatype
    data: list[Any] | None = None
    parameters: Parameters | None = None


Values = list[Any] | NDArray[Any]


def flat_values(inputs: Sequence[Input], binary: memoryview) -> list[Values]:
    """Of each input, in row order. `binary` is what follows the JSON."""
    found: list[Values] = []
    for i, tensor in enumerate(inputs):
        size, count = (
            tensor.parameters.binary_data_size if tensor.parameters else None,
            math.prod(tensor.shape),
        )
        if (size is None) == (tensor.data is None):
            raise wrong("inputs", i, msg="An input has either `data` or `parameters.binary_data_size`.")
        if size is None:
            found.append(_from_json(tensor.data or [], tensor.shape, i))
            continue
        if size > len(binary):
            raise wrong(
                "inputs", i, msg=f"binary_data_size is {size:,}, but only {len(binary):,} bytes are left."
            )
        part, binary = binary[:size], binary[size:]
        if tensor.datatype == "BYTES":
            found.append(_texts(bytes(part), count, i))
        elif size != count * DTYPES[tensor.datatype].itemsize:
            raise wrong("inputs", i, msg=f"{size:,} bytes are not {tensor.datatype} of shape {tensor.shape}.")
        else:
            found.append(np.frombuffer(part, DTYPES[tensor.datatype]))
    if len(binary):
        raise wrong(msg=f"{len(binary):,} bytes follow the last input's.")
    return found


def _from_json(data: list[Any], shape: list[int], i: int) -> list[Any]:
    if data and isinstance(data[0], list):
        if len(data) != shape[0] or any(
            not isinstance(row, list) or len(row) != math.prod(shape[1:]) for row in data
        ):
            raise wrong("inputs", i, msg=f"The rows of `data` do not have the shape {shape}.")
        return [value for row in data for value in row]
    if len(data) != math.prod(shape):
        raise wrong("inputs", i, msg=f"`data` holds {len(data):,} values, which is not the shape {shape}.")
    return data


def _texts(data: bytes, count: int, i: int) -> list[str]:
    """Each is a 4-byte length and its bytes."""
    texts: list[str] = []
    end = 0
    try:
        while end < len(data) and len(texts) < count:
            start, end = end + 4, end + 4 + int.from_bytes(data[end : end + 4], "little")
            texts.append(data[start:end].decode())
    except UnicodeDecodeError:
        raise wrong("inputs", i, msg=f"Element {len(texts)} is not UTF-8 text.") from None
    if end != len(data) or len(texts) != count:
        raise wrong("inputs", i, msg=f"Its {len(data):,} bytes do not hold exactly {count:,} BYTES elements.")
    return texts


def as_bytes(values: Values) -> bytes:
    if isinstance(values, np.ndarray):
        return values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
    return b"".join(len(text).to_bytes(4, "little") + text for text in map(str.encode, values))
