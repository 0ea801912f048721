"""The Open Inference Protocol (V2) over REST, with the binary tensor extension."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import orjson

from clickodds.errors import listing, quote, suggestion
from clickodds.features.cells import Batch
from clickodds.kernels import Matrix
from clickodds.protocols.common import Call, batch_of, parsed, wrong
from clickodds.protocols.tensors import DTYPES, Input, Parameters, Values, as_bytes, flat_values
from clickodds.schemas.base import Label
from clickodds.schemas.signature import Feature, Signature
from clickodds.serving import bulk
from clickodds.serving.scorer import Scorer
from clickodds.spelling import spelled

OUTPUTS = ("predict", "predict_proba", "output-0")

_LARGE_JSON = 3_000
_LABEL_TYPES = {bool: "BOOL", int: "INT64", float: "FP64"}


class Output(msgspec.Struct, gc=False):
    name: str
    parameters: Parameters | None = None


class Request(msgspec.Struct, gc=False):
    inputs: Annotated[list[Input], msgspec.Meta(min_length=1)]
    id: str | None = None
    outputs: Annotated[list[Output], msgspec.Meta(max_length=len(OUTPUTS))] | None = None
    parameters: Parameters | None = None


class Framed(NamedTuple):
    """A reply whose JSON is followed by binary tensors."""

    body: bytes
    json_length: int


_DECODER = msgspec.json.Decoder(Request)
_DEFAULT_OUTPUTS = [Output("predict")]


def infer(scorer: Scorer, body: bytes, call: Call) -> bytes | Framed:
    request, batch = _large_matrix(scorer, body, call) or _read(scorer, body, call)
    for output in request.outputs or ():
        if output.name not in OUTPUTS:
            raise wrong(
                "outputs", msg=f"There is no output {quote(output.name)}. {suggestion(output.name, OUTPUTS)}"
            )
    return _reply(scorer, request, scorer.probabilities(batch), call)


def _read(scorer: Scorer, body: bytes, call: Call) -> tuple[Request, Batch]:
    length, signature = len(body), scorer.version.model.signature
    if call.json_length is not None:
        if not (
            call.json_length.isdigit() and len(call.json_length) < 20 and int(call.json_length) <= length
        ):
            raise wrong(
                msg=f"Inference-Header-Content-Length is not a length within the body's {length:,} bytes."
            )
        length = int(call.json_length)
    request = parsed(body[:length], _DECODER)
    values, first = flat_values(request.inputs, memoryview(body)[length:]), request.inputs[0]
    if len(values) > 1 or _is_column(first, signature):
        scorer.decoder.check_rows(max(tensor.shape[0] for tensor in request.inputs))
        return request, batch_of(scorer, {"columns": _named_columns(request.inputs, values, signature)})
    flat, width = values[0], _width(first, signature)
    if isinstance(flat, list):
        if (batch := scorer.decoder.of_json_numbers(flat, width)) is not None:
            return request, batch
        return request, batch_of(
            scorer, {"instances": [flat[i : i + width] for i in range(0, len(flat), width)]}
        )
    matrix = flat.reshape(-1, width)
    if (batch := scorer.decoder.of_matrix(matrix)) is not None:
        return request, batch
    scorer.decoder.check_rows(len(matrix))
    columns = {
        one.name: _plain(column, one) for one, column in zip(signature.features, matrix.T, strict=False)
    }
    return request, batch_of(scorer, {"columns": columns})


def _is_column(tensor: Input, signature: Signature) -> bool:
    feature = signature.by_name.get(tensor.name)
    return feature is not None and (tensor.shape[1:] in ([], [1]) or feature.type == "list")


def _width(tensor: Input, signature: Signature) -> int:
    """A tensor of one dimension is one row, unless the model has one feature."""
    features = len(signature.features)
    width = 1 if features == len(tensor.shape) == 1 else tensor.shape[-1]
    if width != features and width not in signature.earlier_lengths:
        raise wrong(
            "inputs",
            0,
            msg=f"The shape is {tensor.shape}. Send [N, "
            f"{features}] in the order {listing(signature.names, 60)}, "
            "or one input for each of those names.",
        )
    return width


def _named_columns(inputs: Sequence[Input], values: Sequence[Values], signature: Signature) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for i, (tensor, flat) in enumerate(zip(inputs, values, strict=True)):
        feature, width = signature.by_name.get(tensor.name), tensor.shape[1] if tensor.shape[1:] else 1
        if tensor.name in columns:
            raise wrong("inputs", i, msg=f"{quote(tensor.name)} is given twice.")
        if width != 1 and not (width and feature and feature.type == "list"):
            raise wrong("inputs", i, msg=f"A named input has the shape [N] or [N, 1], not {tensor.shape}.")
        plain = _plain(flat, feature)
        columns[tensor.name] = (
            plain if width == 1 else [plain[j : j + width] for j in range(0, len(plain), width)]
        )
    return columns


def _plain(values: Values, feature: Feature | None) -> list[Any]:
    """NaN is left in, and is encoded as null."""
    if isinstance(values, list):
        return values
    if values.dtype.kind == "f" and feature is not None and not feature.unused:
        if np.isinf(values).any():
            raise wrong("inputs", msg=f"{quote(feature.name)} takes a finite number, or NaN for missing.")
        if feature.type in ("category", "list"):
            if (np.abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)).any():
                msg = f"An id in {quote(feature.name)} has lost digits as a float. Send it as INT64 or BYTES."
                raise wrong("inputs", msg=msg)
            # The shortest text that gives the float: 4.1, and not 4.099999904632568.
            return [None if text == "nan" else spelled(float(text)) for text in values.astype(str).tolist()]
    plain: list[Any] = values.tolist()
    return plain


def _large_matrix(scorer: Scorer, body: bytes, call: Call) -> tuple[Request, Batch] | None:
    """One JSON tensor of numbers, read without making a Python float of each. `_read` gives the same."""
    if len(body) < _LARGE_JSON or call.json_length is not None or not scorer.decoder.all_numbers:
        return None
    try:
        document = bulk.parse(body)
        (tensor,) = document["inputs"]
        outline = bulk.without(document, "inputs") | {"inputs": [bulk.without(tensor, "data")]}
        request = msgspec.convert(outline, Request)
        shape, parameters, data = request.inputs[0].shape, request.inputs[0].parameters, tensor["data"]
        lists = bulk.count(body, "[") - 3 - (request.outputs is not None)
        flat = not lists and len(data) == shape[0] * shape[1]
        if not (flat or (lists == len(data) == shape[0] and set(map(len, data)) == {shape[1]})):
            return None
        matrix = np.frombuffer(data.as_buffer(of_type="d")).reshape(shape)
    except (*bulk.DECLINED, LookupError, AttributeError):
        return None
    batch = (
        None if parameters and parameters.binary_data_size is not None else scorer.decoder.of_matrix(matrix)
    )
    return None if batch is None else (request, batch)


def label_datatype(classes: Sequence[Label]) -> str:
    kinds = set(map(type, classes))
    return (
        "FP64"
        if kinds == {int, float}
        else _LABEL_TYPES.get(kinds.pop(), "BYTES")
        if len(kinds) == 1
        else "BYTES"
    )


def _reply(scorer: Scorer, request: Request, probabilities: Matrix, call: Call) -> bytes | Framed:
    version, outputs, tails = scorer.version, [], []
    for output in request.outputs or _DEFAULT_OUTPUTS:
        values: Values
        if output.name == "predict_proba" or (output.name == "output-0" and call.probabilities):
            datatype, shape, values = "FP64", list(probabilities.shape), probabilities.ravel()
        else:
            classes, chosen = version.model.signature.classes, version.model.decide(probabilities)
            datatype, shape = label_datatype(classes), [len(chosen), 1][: 1 + (output.name == "predict")]
            if datatype == "BYTES":
                values = list(map(list(map(spelled, classes)).__getitem__, chosen.tolist()))
            else:
                values = np.array(classes, DTYPES[datatype])[chosen]
        parameters: dict[str, object] = {"content_type": "str" if datatype == "BYTES" else "np"}
        tensor = {"name": output.name, "shape": shape, "datatype": datatype, "parameters": parameters}
        binary = output.parameters.binary_data if output.parameters else None
        if binary or (binary is None and request.parameters and request.parameters.binary_data_output):
            tails.append(as_bytes(values))
            parameters["binary_data_size"] = len(tails[-1])
        else:
            tensor["data"] = values
        outputs.append(tensor)
    reply = {"model_name": version.name, "model_version": str(version.number), "outputs": outputs}
    head = orjson.dumps(
        reply if request.id is None else {"id": request.id, **reply}, option=orjson.OPT_SERIALIZE_NUMPY
    )
    return Framed(b"".join([head, *tails]), len(head)) if tails else head
