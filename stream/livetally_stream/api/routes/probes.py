"""Routes for an orchestrator's probes. They need no token."""

from fastapi import APIRouter

from livetally_stream.api import schemas
from livetally_stream.api.dependencies import TheService

router = APIRouter(
    tags=["operations"],
    responses={503: {"model": schemas.Problem, "description": "The check failed."}},
)


@router.get("/healthz")
async def health(service: TheService) -> dict[str, bool]:
    """Check liveness. It answers 503 if the process is stuck and needs a restart."""
    return service.health.check_alive()


@router.get("/readyz")
async def readiness(service: TheService) -> dict[str, bool]:
    """Check readiness. It answers 503 unless records can be taken, which needs only the log."""
    return service.health.check_ready(optional=["redis"])
