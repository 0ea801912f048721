"""What the other servers' protocols say of the service and its models, and their errors."""

from typing import Literal

from pydantic import Field

from clickodds.schemas.base import Schema
from clickodds.schemas.scoring import ScoringQuery

Output = Literal["labels", "probabilities"]


class OutputQuery(Schema):
    output: Output | None = Field(None, description="Default: `CLICKODDS_PROTOCOL_OUTPUT`, or else labels.")


class InvocationQuery(OutputQuery, ScoringQuery):
    pass


class ProtocolError(Schema):
    error: str


class MlflowError(Schema):
    error_code: str
    message: str


class ServerMetadata(Schema):
    name: str
    version: str
    extensions: list[str]


class ServerHealth(Schema):
    live: bool
    ready: bool


class ModelReady(Schema):
    name: str
    ready: bool


class TensorMetadata(Schema):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(Schema):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class VersionStatus(Schema):
    version: str
    state: str = "AVAILABLE"
    status: dict[str, str] = {"error_code": "OK", "error_message": ""}


class ModelStatus(ModelReady):
    model_version_status: list[VersionStatus]


class ModelNames(Schema):
    models: list[str]
