from fastapi import APIRouter, Request
from fastapi.responses import RedirectResponse

from clickodds.api.errors import declared
from clickodds.api.service import CurrentService
from clickodds.errors import Unavailable, listing
from clickodds.schemas.models import Health

router = APIRouter(tags=["health"])


@router.get("/", include_in_schema=False, response_model=None)
async def root(request: Request) -> Health | RedirectResponse:
    """A browser goes to the console. KServe's client asks here whether the service is alive."""
    if "text/html" in request.headers.get("accept", ""):
        return RedirectResponse("console", headers={"Vary": "Accept"})
    return Health(status="alive")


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
