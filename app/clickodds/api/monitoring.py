"""Routes about live traffic."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from clickodds.api.auth import admin_router, may_score
from clickodds.api.errors import declared
from clickodds.api.service import CurrentService
from clickodds.schemas.base import ModelName
from clickodds.schemas.drift import Drift
from clickodds.serving.drift import drift

open_router = APIRouter(tags=["monitoring"])
router = admin_router("monitoring")

_PROMETHEUS = "text/plain; version=0.0.4; charset=utf-8"


@open_router.get("/metrics", response_class=Response, responses={200: {"content": {_PROMETHEUS: {}}}})
def metrics(request: Request, service: CurrentService) -> Response:
    """For Prometheus, summed over the workers. With a scoring token set, the series of columns need it."""
    from clickodds.serving.metrics import Metrics

    found = Metrics(
        service.ledger.totals(),
        service.catalog.served(),
        service.writable,
        service.settings.drift_window_seconds,
        may_score(request.scope, service.settings.scoring_token, service.admin_token),
    )
    return Response(found.text(), media_type=_PROMETHEUS)


@router.get("/models/{name}/drift", responses=declared(404, 503))
def get_drift(
    name: ModelName,
    service: CurrentService,
    version: Annotated[int | None, Query(ge=1, lt=2**31, description="Default: the live version.")] = None,
) -> Drift:
    """A sample of recent traffic against the training rows, for the score and for each column."""
    found = service.catalog.get(name, version).version
    return drift(found, service.ledger.totals(), service.settings.drift_window_seconds)
