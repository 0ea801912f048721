"""The V1 `:predict` API of TensorFlow Serving and KServe."""

from typing import Any

import msgspec
import orjson

from clickodds.protocols.common import Call, batch_of, from_tensors, parsed, predictions, wrong
from clickodds.serving.scorer import Scorer


class Request(msgspec.Struct):
    """Other fields, such as `signature_name`, are passed over."""

    instances: Any = None
    inputs: Any = None


_DECODER = msgspec.json.Decoder(Request)


def predict(scorer: Scorer, body: bytes, call: Call) -> bytes:
    # With `instances` alone, this is our own format.
    if plain := scorer.decoder.in_bulk(body):
        batch, field = plain[0], "instances"
    else:
        request = parsed(body, _DECODER)
        if (request.instances is None) == (request.inputs is None):
            raise wrong(msg='Send the rows as either "instances" or "inputs".')
        field = "inputs" if request.instances is None else "instances"
        batch = batch_of(scorer, from_tensors(getattr(request, field), scorer.version.model.signature, field))
    # To `inputs`, TensorFlow Serving answers with `outputs` and KServe with `predictions`.
    names = ("predictions", "outputs") if field == "inputs" else ("predictions",)
    return orjson.dumps(
        dict.fromkeys(names, predictions(scorer, batch, call)), option=orjson.OPT_SERIALIZE_NUMPY
    )
