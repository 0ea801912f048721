"""The other servers' protocols as routers: health, metadata, and scoring as /docs shows it."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute

from clickodds import __version__
from clickodds.api import protocol_scoring
from clickodds.api.answering import Route, respond
from clickodds.api.auth import BEARER, require_scorer
from clickodds.api.health import readyz
from clickodds.api.service import CurrentService
from clickodds.model.version import Version
from clickodds.protocols.v2 import label_datatype
from clickodds.schemas import protocols as schemas
from clickodds.schemas.base import checked
from clickodds.schemas.protocols import TensorMetadata
from clickodds.schemas.scoring import ScoringQuery

_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}}


def _router(tag: str, refuse: Callable[[Exception], Response], error: type) -> APIRouter:
    class OwnErrors(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handler = super().get_route_handler()

            async def handle(request: Request) -> Response:
                try:
                    return await handler(request)
                except Exception as failure:
                    return refuse(failure)

            return handle

    return APIRouter(
        tags=[tag], route_class=OwnErrors, responses={"default": {"model": error, "description": "An error."}}
    )


def _may_score(request: Request, service: CurrentService) -> None:
    require_scorer(request.scope, service.settings.scoring_token, service.admin_token)


def _version(request: Request, name: str, service: CurrentService) -> Version:
    target = {"model": name, "version": request.path_params.get("version")}
    query = checked(lambda: ScoringQuery.model_validate(target), "path")
    return (service.catalog.loaded(name, query.version) or service.catalog.get(name, query.version)).version


_Found = Annotated[Version, Depends(_version)]


def _for_models(router: APIRouter, method: str, path: str, endpoint: Callable[..., Any], **more: Any) -> None:
    """At `path`, and again with a version after the name."""

    async def numbered(name: str, version: str) -> None:
        pass

    async def named(name: str) -> None:
        pass

    guards = more.pop("dependencies", [])
    for each, parameters in ((path, named), (path.replace("{name}", "{name}/versions/{version}"), numbered)):
        router.add_api_route(
            each, endpoint, methods=[method], dependencies=[*guards, Depends(parameters)], **more
        )


def _scoring(route: Route, query: type, text: str) -> Callable[..., Any]:
    async def score(request: Request, given: Annotated[query, Query()]) -> Response:  # type: ignore[valid-type]
        return await respond(route, request)

    score.__doc__ = text
    return score


async def server_metadata() -> schemas.ServerMetadata:
    return schemas.ServerMetadata(name="clickodds", version=__version__, extensions=["binary_tensor_data"])


async def server_live(service: CurrentService) -> schemas.ServerHealth:
    return schemas.ServerHealth(live=True, ready=not service.catalog.not_ready())


async def server_ready(service: CurrentService) -> schemas.ServerHealth:
    await readyz(service)
    return schemas.ServerHealth(live=True, ready=True)


async def model_ready(found: _Found) -> schemas.ModelReady:
    return schemas.ModelReady(name=found.name, ready=True)


async def model_metadata(found: _Found) -> schemas.ModelMetadata:
    """The inputs are named columns. One `[N, features]` tensor of any name is taken too."""
    signature = found.model.signature
    inputs = [
        TensorMetadata(
            name=one.name,
            datatype="FP64" if one.type == "number" else "BYTES",
            shape=[-1, -1 if one.type == "list" else 1],
        )
        for one in signature.features
    ]
    outputs = [
        TensorMetadata(name="predict", datatype=label_datatype(signature.classes), shape=[-1, 1]),
        TensorMetadata(name="predict_proba", datatype="FP64", shape=[-1, len(signature.classes)]),
    ]
    return schemas.ModelMetadata(
        name=found.name, versions=[str(found.number)], platform="clickodds", inputs=inputs, outputs=outputs
    )


async def model_names(service: CurrentService) -> schemas.ModelNames:
    return schemas.ModelNames(models=sorted(version.name for version in service.catalog.served()))


async def model_status(found: _Found) -> schemas.ModelStatus:
    status = schemas.VersionStatus(version=str(found.number))
    return schemas.ModelStatus(name=found.name, ready=True, model_version_status=[status])


async def ping(service: CurrentService) -> Response:
    await readyz(service)
    return Response("\n", media_type="text/plain")


async def version() -> Response:
    return Response(__version__, media_type="text/plain")


def routers(guarded: bool) -> list[APIRouter]:
    """With a scoring token set, all but health needs it."""
    locked = [BEARER, Depends(_may_score)] if guarded else []
    scoring: dict[str, Any] = {"dependencies": locked, "openapi_extra": _BODY, "summary": "Score"}

    v2 = _router("Open Inference Protocol (V2)", protocol_scoring.refuse, schemas.ProtocolError)
    text = (
        "One `[N, features]` tensor, or one for each named column. "
        "The outputs are `predict` and `predict_proba`."
    )
    _for_models(
        v2,
        "POST",
        protocol_scoring.V2.path,
        _scoring(protocol_scoring.V2, schemas.OutputQuery, text),
        **scoring,
    )
    _for_models(v2, "GET", "/v2/models/{name}", model_metadata, dependencies=locked)
    _for_models(v2, "GET", "/v2/models/{name}/ready", model_ready)
    v2.get("/v2")(server_metadata)
    v2.get("/v2/health/live")(server_live)
    v2.get("/v2/health/ready")(server_ready)

    v1 = _router("TensorFlow Serving and KServe (V1)", protocol_scoring.refuse, schemas.ProtocolError)
    text = "`instances` is answered with `predictions`; `inputs`, with those and the same as `outputs`."
    _for_models(
        v1,
        "POST",
        protocol_scoring.V1.path,
        _scoring(protocol_scoring.V1, schemas.OutputQuery, text),
        **scoring,
    )
    _for_models(v1, "GET", "/v1/models/{name}", model_status)
    v1.get("/v1/models", dependencies=locked)(model_names)

    mlflow = _router("MLflow", protocol_scoring.refuse_as_mlflow, schemas.MlflowError)
    text = "`text/csv`, or JSON with one of `dataframe_split`, `dataframe_records`, `instances` and `inputs`."
    mlflow.post("/invocations", **scoring)(_scoring(protocol_scoring.MLFLOW, schemas.InvocationQuery, text))
    for path, endpoint in (("/ping", ping), ("/health", ping), ("/version", version)):
        mlflow.get(path, response_class=Response)(endpoint)
    return [v2, v1, mlflow]
