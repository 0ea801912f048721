from fastapi import APIRouter

from clickodds.api.errors import declared
from clickodds.api.service import CurrentService
from clickodds.errors import Unavailable, listing
from clickodds.schemas.models import Health

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def healthz() -> Health:
    """The process is up."""
    return Health(status="ok")


@router.get("/readyz", responses=declared(503))
async def readyz(service: CurrentService) -> Health:
    """A default model is loaded, or every model in `CLICKODDS_REQUIRED_MODELS`."""
    if absent := service.catalog.not_ready():
        raise Unavailable(f"No version of {listing(absent)} is being served. Train or promote one.")
    return Health(status="ready")
