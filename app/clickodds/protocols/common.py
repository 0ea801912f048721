"""What the translators share."""

from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from clickodds.errors import InvalidInput
from clickodds.features.cells import Batch
from clickodds.schemas.signature import Signature
from clickodds.serving.scorer import Scorer
from clickodds.spelling import nan_as_null

T = TypeVar("T")


class Call(NamedTuple):
    """What a request's path, query and headers say."""

    model: str | None
    version: int | None
    probabilities: bool  # whether a protocol that does not say gets them, or labels
    media_type: bytes = b""
    json_length: bytes | None = None


def wrong(*loc: str | int, msg: str) -> InvalidInput:
    return InvalidInput.at("body", *loc, msg=msg)


def parsed(body: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """These clients write NaN for a missing number."""
    try:
        return decoder.decode(nan_as_null(body))
    except (msgspec.MsgspecError, RecursionError, ValueError) as error:
        raise wrong(msg=f"This is not a valid request: {error}.") from None


def batch_of(scorer: Scorer, request: dict[str, Any]) -> Batch:
    """`request` is as our own routes take it, so the same schema checks it."""
    return scorer.decoder.decode(msgspec.json.encode(request))[0]


def predictions(scorer: Scorer, batch: Batch, call: Call) -> object:
    probabilities = scorer.probabilities(batch)
    return np.ascontiguousarray(probabilities) if call.probabilities else scorer.labels(probabilities)


def from_tensors(given: object, signature: Signature, field: str) -> dict[str, Any]:
    """The `instances` or `inputs` of TensorFlow Serving and MLflow: rows, or a tensor for each name."""
    if isinstance(given, dict):
        return _from_named(given, signature)
    if not isinstance(given, list):
        raise wrong(field, msg="This is a list of rows, or an object with a list for each column.")
    if given and not any(isinstance(row, list | dict) for row in given):
        return {"instances": [[value] for value in given] if len(signature.features) == 1 else [given]}
    rows = []
    for row in given:
        # KServe takes an object of columns where one row would be.
        if isinstance(row, dict) and _holds_columns(row, signature):
            if len(set(map(len, row.values()))) > 1:
                raise wrong(field, msg="The lists of one object differ in length.")
            rows += [dict(zip(row, values, strict=True)) for values in zip(*row.values(), strict=True)]
        else:
            rows.append(row)
    return {"instances": rows}


def _holds_columns(row: dict[str, Any], signature: Signature) -> bool:
    if not all(isinstance(values, list) for values in row.values()):
        return False
    return any(name in signature.by_name and signature.by_name[name].type != "list" for name in row)


def _from_named(given: dict[str, Any], signature: Signature) -> dict[str, Any]:
    if len(given) == 1 and not given.keys() & signature.names:
        (tensor,) = given.values()
        if isinstance(tensor, list) and tensor and isinstance(tensor[0], list):
            return {"instances": tensor}
    if not all(isinstance(values, list) for values in given.values()):
        return {"instances": [given]}
    lists = {feature.name for feature in signature.features if feature.type == "list"}
    columns = {
        name: values
        if name in lists
        else [v[0] if isinstance(v, list) and len(v) == 1 else v for v in values]
        for name, values in given.items()
    }
    return {"columns": columns}
