"""Vectors go to MLServer's own scikit-learn runtime. Named rows need this one, and come as one JSON text."""

import orjson
from mlserver import MLModel
from mlserver.types import InferenceResponse, ResponseOutput

from models import Models


class Named(MLModel):
    async def load(self):
        self.models = Models()
        return True

    async def predict(self, payload):
        rows = self.models.named(orjson.loads(payload.inputs[0].data[0]))
        output = ResponseOutput(
            name="predict_proba", shape=[len(rows), 2], datatype="FP64", data=[p for row in rows for p in row]
        )
        return InferenceResponse(model_name=self.name, outputs=[output])
