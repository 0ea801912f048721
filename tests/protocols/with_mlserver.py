"""`with_mlserver.py URL`: requests made, and replies decoded, by MLServer's codecs."""

import json
import sys
from urllib.request import urlopen

import numpy as np
import pandas as pd
from mlserver.codecs import NumpyCodec, NumpyRequestCodec, PandasCodec, StringCodec
from mlserver.types import InferenceResponse, MetadataModelResponse, MetadataServerResponse, RequestOutput

url, given = sys.argv[1], json.load(sys.stdin)


def infer(model, request, *outputs):
    request.id, request.outputs = "mine", [RequestOutput(name=name) for name in outputs] or None
    reply = urlopen(f"{url}/v2/models/{model}/infer", request.model_dump_json().encode())
    response = InferenceResponse.model_validate_json(reply.read())
    assert response.id == "mine"
    return response


MetadataServerResponse.model_validate_json(urlopen(f"{url}/v2").read())
metadata = MetadataModelResponse.model_validate_json(urlopen(f"{url}/v2/models/{given['named']}").read())
matrix = NumpyRequestCodec.encode_request(np.array(given["matrix"], float))
frame = PandasCodec.encode_request(pd.DataFrame(given["columns"]), use_bytes=False)
probabilities, labels = infer(given["named"], frame, "predict_proba", "predict").outputs
found = {
    "inputs": [tensor.name for tensor in metadata.inputs],
    "dense": NumpyRequestCodec.decode_response(infer(given["dense"], matrix, "predict_proba")).tolist(),
    "dense labels": NumpyRequestCodec.decode_response(infer(given["dense"], matrix)).ravel().tolist(),
    "named": NumpyCodec.decode_output(probabilities).tolist(),
    "named labels": StringCodec.decode_output(labels),
}
print(json.dumps(found))
