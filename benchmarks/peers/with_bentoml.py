import bentoml

from models import Models


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Service:
    def __init__(self):
        self.models = Models()

    @bentoml.api
    async def dense(self, instances: list[list[float]]) -> dict:
        return {"probabilities": self.models.dense(instances)}

    @bentoml.api
    async def named(self, instances: list[dict]) -> dict:
        return {"probabilities": self.models.named(instances)}
