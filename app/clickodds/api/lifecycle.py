"""Routes that change which versions exist, and which is live."""

from typing import Annotated

from anyio import to_thread
from fastapi import Depends, Query, Request, Response
from fastapi.concurrency import contextmanager_in_threadpool
from fastapi.responses import StreamingResponse

from clickodds.api import uploads
from clickodds.api.auth import admin_router
from clickodds.api.bodies import json_body
from clickodds.api.errors import declared
from clickodds.api.helper_process import elsewhere
from clickodds.api.models import VERSION, Number
from clickodds.api.service import CurrentService
from clickodds.errors import ArtifactError, DataError
from clickodds.jobs import errands
from clickodds.schemas.base import ModelName, checked
from clickodds.schemas.models import History, ModelInfo, Promotion, Published
from clickodds.store import archive, artifact

router = admin_router("models")


async def _promotion(request: Request) -> Promotion:
    """Under any Content-Type, as for scoring: `curl -d` names none."""
    body = await request.body()
    return checked(
        lambda: Promotion.model_validate_json(body, strict=True), "body", names=lambda: ["version"]
    )


@router.post(
    "/models/{name}/promote",
    responses=declared(404, 409, 413),
    openapi_extra=json_body(Promotion),
    max_body_size=10_000,
)
def promote(
    name: ModelName, promotion: Annotated[Promotion, Depends(_promotion)], service: CurrentService
) -> ModelInfo:
    """Make a stored version live, whatever the gate said of it."""
    info = service.state.registry.promote(name, promotion.version)
    service.catalog.refresh()
    return info


@router.post("/models/{name}/rollback", responses=declared(404, 409))
def roll_back(name: ModelName, service: CurrentService) -> ModelInfo:
    """Go back to the version that was live before this one."""
    info = service.state.registry.rollback(name)
    service.catalog.refresh()
    return info


@router.get("/models/{name}/history", responses=declared(404, 409))
def get_history(
    name: ModelName,
    service: CurrentService,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> History:
    """Every version stored, promoted, rolled back to or deleted, and why."""
    return service.state.registry.history(name, limit, offset)


@router.get(
    f"{VERSION}/artifact",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}, **declared(404, 409, 503)},
)
def download_artifact(name: ModelName, version: Number, service: CurrentService) -> Response:
    """The version as a zip file, for another service or for `clickodds.load`."""
    folder = service.catalog.get(name, version).version.folder
    artifact.load(folder)  # it may have been damaged since it was loaded
    # A header holds only Latin-1, and a model's name may not.
    stem = name if name.isascii() else "model"
    return StreamingResponse(
        archive.zipped(folder),
        media_type="application/zip",
        headers={"Content-Disposition": f'attachment; filename="{stem}-{version}.zip"'},
    )


@router.post("/models/{name}/versions", status_code=201, responses=declared(409, 413, 503))
async def upload_artifact(name: ModelName, request: Request, service: CurrentService) -> Published:
    """Store an artifact's zip file as a new version. With `promote=auto` it goes live if it passes the
    checks that need no rows."""
    async with contextmanager_in_threadpool(service.state.scratch.new()) as folder:
        path, options = await uploads.receive_artifact(request, folder, service.settings)
        try:
            published = await elsewhere(errands.upload, path, name, options, service.settings)
        except ArtifactError as error:
            raise DataError(str(error)) from None
    await to_thread.run_sync(service.catalog.refresh)
    return published


@router.delete(VERSION, status_code=204, responses=declared(404, 409))
def delete_version(name: ModelName, version: Number, service: CurrentService) -> None:
    """Delete a version that is not live, for good."""
    service.state.delete(name, version)
    service.catalog.refresh()


@router.delete("/models/{name}", status_code=204, responses=declared(404, 409))
def delete_model(name: ModelName, service: CurrentService) -> None:
    """Delete a model and every version of it, for good. It stops being served."""
    service.state.delete(name)
    service.catalog.refresh()
