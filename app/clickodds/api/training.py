"""Routes that take labelled data, and the jobs that they start."""

from typing import Annotated

from anyio import to_thread
from fastapi import Header, Query, Request, Response

from clickodds.api import uploads
from clickodds.api.auth import admin_router
from clickodds.api.errors import declared
from clickodds.api.helper_process import elsewhere
from clickodds.api.service import CurrentService, Service
from clickodds.jobs import errands
from clickodds.model.version import Version
from clickodds.schemas.base import ModelName
from clickodds.schemas.jobs import Job, JobList
from clickodds.schemas.option_rules import resolve
from clickodds.schemas.options import ScoreOptions, TrainOptions
from clickodds.schemas.report import Inspection, Score
from clickodds.store import sources

router = admin_router("training")


@router.post(
    "/train",
    status_code=202,
    response_model=Job,
    responses={
        200: {"model": Inspection, "description": "The result of a dry run."},
        **declared(409, 413, 429, 503),
    },
)
async def train(
    request: Request,
    service: CurrentService,
    dry_run: Annotated[
        bool, Query(description="Show what is inferred from the data, and fit nothing.")
    ] = False,
    idempotency_key: Annotated[
        str | None,
        Header(max_length=255, description="Sent again for the same model, it returns the first job."),
    ] = None,
) -> Response:
    """Train a new version in the background. Follow the job at the `Location` of the reply.

    Only the data is required: the label, the column types and the penalty are worked out.
    """
    queue, key = service.state.queue, idempotency_key or None
    if not dry_run:
        await to_thread.run_sync(queue.check_room, key)
    async with service.reception(for_job=not dry_run) as folder:
        files, options = await uploads.receive(request, folder, TrainOptions, service.settings)
        await to_thread.run_sync(sources.check_run, options, service.settings)
        if dry_run or not (job := await to_thread.run_sync(queue.repeated, options.model, key)):
            live = await to_thread.run_sync(_inherited_version, service, options)
            resolve(options, live.record.options if live else None, "body")
            if dry_run:
                found = await elsewhere(
                    errands.inspect, files, options, live.folder if live else None, folder, service.settings
                )
                return Response(found.model_dump_json(), media_type="application/json")
            job = await to_thread.run_sync(queue.submit, options, folder, files, key)
    location = f"{request.scope.get('root_path', '')}/jobs/{job.id}"
    return Response(job.model_dump_json(), 202, {"Location": location}, "application/json")


def _inherited_version(service: Service, options: TrainOptions) -> Version | None:
    inherits = options.inherit and service.state.registry.live_number(options.model)
    return service.catalog.get(options.model, None).version if inherits else None


@router.post("/score", responses=declared(404, 413, 503))
async def score(request: Request, service: CurrentService) -> Score:
    """Measure a stored version on labelled data, sent as to `/train`."""
    async with service.reception() as folder:
        files, options = await uploads.receive(request, folder, ScoreOptions, service.settings)
        version = (await to_thread.run_sync(service.catalog.get, options.model, options.version)).version
        return await elsewhere(errands.score, files, options, version.folder, version.name, service.settings)


@router.get(
    "/sample.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}, **declared(503)}
)
async def sample() -> Response:
    """A synthetic click log to train on: the one that the demo learned from."""
    return Response(await elsewhere(errands.sample), media_type="text/csv")


@router.get("/jobs", responses=declared(409))
def list_jobs(
    service: CurrentService,
    model: ModelName | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> JobList:
    """Jobs, newest first, without their reports."""
    return JobList(jobs=service.state.queue.recent(limit, offset, model))


@router.get("/jobs/{id}", responses=declared(404, 409))
def get_job(id: str, service: CurrentService) -> Job:
    """A job's state and progress and, once it has succeeded, its report."""
    job = service.state.queue.get(id)
    if job.promoted:
        # Whoever is told that a version is live must be answered by it.
        service.catalog.refresh()
    return job


@router.delete("/jobs/{id}", responses=declared(404, 409))
def cancel_job(id: str, service: CurrentService) -> Job:
    """Cancel a job that is queued or running."""
    return service.state.queue.cancel(id)
