"""Metrics of the HTTP traffic that this API process serves."""

import time
from functools import cache

from prometheus_client import CollectorRegistry, Gauge, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from livetally_stream.store.checkpoint import LATENCY_BOUNDS


class Traffic:
    """The requests and open event streams of this process, as Prometheus metrics."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.subscribers = 0
        self.requests = Histogram(
            "livetally_http_request_seconds",
            "The time until a response's headers.",
            ["route", "status"],
            buckets=LATENCY_BOUNDS,
            registry=self.registry,
        )
        streams = Gauge("livetally_subscribers", "Open event streams.", registry=self.registry)
        streams.set_function(lambda: self.subscribers)


class Timing:
    """Middleware that records the time until each response's headers."""

    def __init__(self, app: ASGIApp, traffic: Traffic) -> None:
        self._app = app
        self._histogram = cache(traffic.requests.labels)  # `labels` validates and locks each time

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", "none")
                self._histogram(route, message["status"]).observe(time.perf_counter() - began)
            await send(message)

        await self._app(scope, receive, timed)
