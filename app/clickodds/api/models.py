"""Routes about stored models."""

from typing import Annotated, Literal

from anyio import to_thread
from fastapi import Path, Query, Response

from clickodds.api.auth import admin_router
from clickodds.api.errors import declared
from clickodds.api.helper_process import elsewhere
from clickodds.api.service import CurrentService, Service
from clickodds.errors import NotFound, quote
from clickodds.jobs import errands
from clickodds.model.coefficients import Coefficients
from clickodds.model.examples import example_values
from clickodds.schemas.base import DEMO_MODEL, ModelName
from clickodds.schemas.models import (
    CoefficientPage,
    ModelInfo,
    ModelList,
    PlotFormat,
    PlotKind,
    PlotTheme,
    VersionInfo,
    VersionSummary,
)

router = admin_router("models")

Number = Annotated[int, Path(ge=1, lt=2**31)]
VERSION = "/models/{name}/versions/{version}"
_MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}


def _fixed(service: Service) -> ModelInfo:
    """The demo, or the one artifact being served."""
    version = service.catalog.fixed.version
    summary = VersionSummary(version=version.number, created_at=None, reason=None, reason_code=None)
    return ModelInfo(
        name=version.name, live_version=version.number, previous_version=None, versions=[summary]
    )


@router.get("/models")
def list_models(service: CurrentService) -> ModelList:
    """Every model with its versions. The demo is listed while it answers for `default`."""
    stored = service.writable.registry.models() if service.writable else []
    service.catalog.refresh()
    return ModelList(
        models=[*stored, _fixed(service)]
        if service.catalog.live.get(None) is service.catalog.fixed
        else stored
    )


@router.get("/models/{name}", responses=declared(404))
def get_model(name: ModelName, service: CurrentService) -> ModelInfo:
    """A model's versions, and which is live."""
    if service.writable is not None and name != DEMO_MODEL:
        return service.writable.registry.model(name)
    if name not in service.catalog.live:
        raise NotFound(f"There is no model {quote(name)}. This service serves one artifact.")
    return _fixed(service)


@router.get(VERSION, responses=declared(404, 503))
def get_version(name: ModelName, version: Number, service: CurrentService) -> VersionInfo:
    """A version's features, classes, options and report."""
    found = service.catalog.get(name, version).version
    signature, record = found.model.signature, found.record
    return VersionInfo(
        model=found.name,
        version=found.number,
        artifact=str(found.folder),
        label=signature.label,
        classes=signature.classes,
        features=signature.features,
        examples=example_values(found),
        options=record.options,
        plots=record.plots,
        report=record.report,
    )


@router.get(f"{VERSION}/coefficients", responses=declared(404, 503))
def get_coefficients(
    name: ModelName,
    version: Number,
    service: CurrentService,
    feature: Annotated[str | None, Query(description="Only this feature or cross.")] = None,
    search: Annotated[
        str, Query(max_length=200, description="Only where the feature or level holds this, in any case.")
    ] = "",
    order: Annotated[
        Literal["features", "largest"], Query(description="`largest` compares them as fitted.")
    ] = "features",
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1_000,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> CoefficientPage:
    """Coefficients in the units of your columns, with odds ratios. Unpenalised fits add R's statistics."""
    return Coefficients(service.catalog.get(name, version).version).page(
        offset, limit, feature, order == "largest", search
    )


@router.get(
    f"{VERSION}/plots/{{kind}}",
    response_class=Response,
    responses={
        200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}},
        **declared(404, 503),
    },
)
async def get_plot(
    name: ModelName,
    version: Number,
    kind: PlotKind,
    service: CurrentService,
    format: PlotFormat = "svg",
    theme: PlotTheme = "light",
) -> Response:
    """A plot. The version's `plots` lists the kinds that it has."""
    found = (await to_thread.run_sync(service.catalog.get, name, version)).version
    return Response(
        await elsewhere(errands.plot, found.folder, found.name, kind, format, theme),
        media_type=_MEDIA_TYPES[format],
    )
