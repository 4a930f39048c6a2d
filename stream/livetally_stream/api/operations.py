"""Routes for probes and monitoring."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from livetally.kinds import KINDS
from livetally.kinds.classes import LabelKind
from livetally.methods import methods_for
from livetally_stream.api import schemas
from livetally_stream.api.dependencies import TheService
from livetally_stream.errors import NotFoundError, StorageError
from livetally_stream.service import Service

router = APIRouter(tags=["operations"])

_GAUGES = {
    "annotations": "Answers in force.",
    "items": "Items with an answer in force, gold or metadata.",
    "settled": "Items that are settled.",
    "disputed": "Items that are disputed.",
    "flagged": "Annotators with a flag.",
    "annotators": "Annotators with an answer in force.",
    "rejected": "Records refused.",
    "lag": "Messages in the log that are not yet counted.",
    "exact": "1 if every estimate equals the batch's.",
    "drift": "How far the last resync moved the estimates, from 0 to 1.",
}


@router.get("/v1/kinds", response_model=schemas.Kinds, tags=["projects"])
async def list_kinds() -> Any:
    """The built-in kinds, each with its methods, the default first."""
    kinds = [
        {
            "kind": name,
            "methods": [*dict.fromkeys([kind.default_method, *methods_for(kind)])],
            "has_classes": issubclass(kind, LabelKind),
        }
        for name, kind in KINDS.items()
    ]
    return {"kinds": kinds}


@router.get("/healthz")
async def health() -> dict[str, bool]:
    """The process is alive."""
    return {"healthy": True}


@router.get("/readyz")
def readiness(service: TheService) -> dict[str, bool]:
    """200 if the log and Redis both answer; otherwise 503."""
    service.connection.ping()
    service.projects.refresh()
    return {"ready": True}


@router.get("/metrics", response_class=Response)
def metrics(service: TheService) -> Response:
    """Each project's status, for Prometheus."""
    return Response(generate_latest(_StatusCollector(service)), media_type=CONTENT_TYPE_LATEST)


class _StatusCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[GaugeMetricFamily]:
        statuses = {}
        broken = GaugeMetricFamily(
            "livetally_broken", "1 if the project needs an operator.", labels=["project"]
        )
        for project in self._service.projects.refresh():
            with suppress(StorageError, NotFoundError):  # its own status route gives the cause
                statuses[project.name] = self._service.status(project.name)
            broken.add_metric([project.name], project.name not in statuses)
        yield broken
        for field, meaning in _GAUGES.items():
            gauge = GaugeMetricFamily(f"livetally_{field}", meaning, labels=["project"])
            for name, status in statuses.items():
                if status[field] is not None:
                    gauge.add_metric([name], status[field])
            yield gauge
