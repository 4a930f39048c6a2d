"""The route for Prometheus. Projects' metrics come from Redis and the log, on any replica."""

from collections.abc import Iterator
from itertools import accumulate

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from livetally.errors import LivetallyError
from livetally_stream.api.access import TheToken
from livetally_stream.api.dependencies import TheService
from livetally_stream.control.tokens import Token
from livetally_stream.errors import StorageError
from livetally_stream.runtime.threads import run_reserved
from livetally_stream.service import Service
from livetally_stream.store.checkpoint import LATENCY_BOUNDS
from livetally_stream.store.queues.deliveries import Deliveries

router = APIRouter(tags=["operations"])

_GAUGES = {
    "annotations": "Answers in force.",
    "items": "Items with an answer in force, gold or metadata.",
    "settled": "Items that are settled.",
    "disputed": "Items that are disputed.",
    "flagged": "Annotators with a flag.",
    "annotators": "Annotators with an answer in force.",
    "lag": "Messages in the log that are not yet counted.",
    "lag_seconds": "The age of the oldest of them.",
    "relay_lag_bytes": "Events that are not yet on the output topics.",
    "webhook_failures": "Events that a webhook's receiver has failed to take.",
    "exact": "1 if every estimate equals the batch's.",
    "drift": "How far the last resync moved the estimates, from 0 to 1.",
    "resync_seconds": "How long the last resync took.",
    "readable": "1 if the project's other figures could be read.",
    "broken": "1 if the project needs an operator.",
}
_COUNTERS = {
    "processed": "Records counted, revisions included.",
    "rejected": "Records refused.",
    "resyncs": "Resyncs that ran to their end.",
}


@router.get("/metrics", response_class=Response)
async def metrics(service: TheService, token: TheToken, request: Request) -> Response:
    """Report metrics in Prometheus's text format, even while the log or Redis is down.

    It covers only the projects that the token may read.
    """
    text = await run_reserved("metrics", generate_latest, _Projects(service, token))
    return Response(
        text + generate_latest(request.app.state.traffic.registry), media_type=CONTENT_TYPE_LATEST
    )


class _Projects(Collector):
    def __init__(self, service: Service, token: Token) -> None:
        self._service, self._token = service, token

    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("livetally_up", "1 if the server is usable.", labels=["server"])
        for server, is_up in (servers := self._service.health.servers()).items():
            up.add_metric([server], is_up)
        families: dict[str, GaugeMetricFamily | CounterMetricFamily] = {
            name: family(f"livetally_{name}", meaning, labels=["project"])
            for family, meanings in ((GaugeMetricFamily, _GAUGES), (CounterMetricFamily, _COUNTERS))
            for name, meaning in meanings.items()
        }
        latency = HistogramMetricFamily(
            "livetally_latency_seconds", "From the log to Redis, by message.", labels=["project"]
        )
        can_read = all(servers.values())
        if can_read:
            try:
                self._service.projects.refresh()
            except LivetallyError:
                can_read = False
        for project in self._service.projects.known():
            if self._token.allows("read", project.name):
                figures = self._figures(project.name, latency) if can_read else {"readable": False}
                for name, figure in figures.items():
                    if name in families and figure is not None:
                        families[name].add_metric([project.name], figure)
        yield from (up, latency, *families.values())

    def _figures(self, name: str, latency: HistogramMetricFamily) -> dict[str, float | None]:
        try:
            status, opened = self._service.status(name), self._service.open(name)
            waited = self._service.lag_seconds(opened)
            webhooks = opened.project.webhooks.values()
            failing = sum(len(Deliveries(opened.store, it).progress().failures) for it in webhooks)
        except LivetallyError as error:  # its own status route gives the cause
            return {"readable": False, "broken": isinstance(error, StorageError)}
        checkpoint = opened.checkpoint
        bounds = [*map(str, map(float, LATENCY_BOUNDS)), "+Inf"]
        counts = (checkpoint.latencies.get(at, 0) for at in range(len(bounds)))
        buckets = list(zip(bounds, accumulate(counts), strict=True))
        latency.add_metric([name], buckets, checkpoint.latency_ms / 1000)
        return status | {
            "readable": True,
            "broken": checkpoint.failure is not None,
            "lag_seconds": waited,
            "relay_lag_bytes": checkpoint.unrelayed_bytes,
            "webhook_failures": failing,
            "resyncs": checkpoint.resyncs,
            "resync_seconds": (checkpoint.last_resync or {}).get("seconds"),
        }
