"""`with_kserve.py URL`: KServe's REST client, in V1 and V2."""

import asyncio
import json
import sys

import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig
from kserve.protocol.infer_type import RequestedOutput

url, given = sys.argv[1], json.load(sys.stdin)


def tensor(name, array, datatype, binary):
    made = InferInput(name, list(array.shape), datatype)
    made.set_data_from_numpy(array, binary_data=binary)
    return made


async def main():
    v1, v2 = (InferenceRESTClient(RESTConfig(protocol=protocol)) for protocol in ("v1", "v2"))
    for client in (v1, v2):
        assert await client.is_server_live(url) and await client.is_model_ready(url, given["dense"])
    assert await v2.is_server_ready(url) and not await v2.is_model_ready(url, "absent")

    async def infer(model, inputs, output, binary):
        asked = [RequestedOutput(output, parameters={"binary_data": binary})]
        reply = await v2.infer(url, InferRequest(model, inputs, request_outputs=asked), model_name=model)
        return reply.get_output_by_name(output).as_numpy().tolist()

    def named(binary):
        return [
            tensor(name, np.array(values, object), "BYTES", binary)
            if isinstance(values[0], str)
            else tensor(name, np.array(values, float), "FP64", binary)
            for name, values in given["columns"].items()
        ]

    dense = [tensor("input-0", np.array(given["matrix"], float), "FP64", True)]
    found = {
        "dense": await infer(given["dense"], dense, "predict_proba", True),
        "dense labels": await infer(given["dense"], dense, "output-0", False),
        "named": await infer(given["named"], named(False), "predict_proba", False),
        "named labels": (await v1.infer(url, {"instances": [given["columns"]]}, given["named"]))[
            "predictions"
        ],
    }
    assert found["named"] == await infer(given["named"], named(True), "predict_proba", True)
    print(json.dumps(found))


asyncio.run(main())
