"""The blocking client. asynchronous.py mirrors it, method for method."""

import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from typing import Any, Self

import httpx
from httpx_sse import EventSource

from livetally_stream.client import protocol
from livetally_stream.client.protocol import Event, Json
from livetally_stream.config import DEFAULT_URL


class Client:
    """Talks to a running service. Raises `RequestError` or `UnavailableError`."""

    def __init__(
        self, url: str = DEFAULT_URL, *, token: str | None = None, timeout: float = 60.0
    ) -> None:
        self._url = url
        with protocol.reaching(url):
            self._http = httpx.Client(
                base_url=url, headers=protocol.headers_for(token), timeout=timeout
            )
        self._requests = protocol.Requests(self._http)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def create_project(
        self,
        project: str,
        kind: str,
        method: str | None = None,
        *,
        classes: Sequence[object] | None = None,
        positive: object = None,
        options: Mapping[str, object] | None = None,
        settle: Mapping[str, object] | None = None,
    ) -> Json:
        """Create a project, or replace its settings. Repeating it is harmless."""
        request = self._requests.create_project(
            project, kind, method, classes, positive, options, settle
        )
        return self._call(request)

    def project(self, project: str) -> Json:
        return self._call(self._requests.get(project))

    def send(self, project: str, data: Any, *, wait: bool = False) -> Json:
        """Send a record, records or a table. The receipt's `rejected` lists any that were refused.

        With `wait`, its `items` has the new states, and its `scores` rates each answer.
        """
        requests = self._requests.send(project, data, wait)
        return protocol.merge_receipts((start, self._call(request)) for start, request in requests)

    def item(self, project: str, item: str | int, *, answers: bool = False) -> Json:
        """With `answers`, the state lists them, each with its present weight."""
        return self._call(self._requests.get(project, "items", item, answers=answers or None))

    def annotator(self, project: str, annotator: str | int) -> Json:
        return self._call(self._requests.get(project, "annotators", annotator))

    def items(self, project: str, *, state: str | None = None) -> Iterator[Json]:
        """By id or, with `state`, only those in it, least sure first."""
        return self._pages(project, "items", state=state)

    def annotators(self, project: str, *, only: str | None = None) -> Iterator[Json]:
        """By id. `only` is flagged or banned."""
        return self._pages(project, "annotators", only=only)

    def annotations(self, project: str) -> Iterator[Json]:
        """Every answer that stands, with gold and metadata, as records that `send` takes back."""
        return self._pages(project, "annotations")

    def register(self, project: str, items: Iterable[str | int] | Mapping[Any, Any]) -> Json:
        """Make items known before their first answer: ids, or a mapping of metadata by id."""
        requests = self._requests.register(project, items)
        return protocol.merge_receipts((start, self._call(request)) for start, request in requests)

    def next_items(
        self, project: str, annotator: str | int, *, limit: int = 1, gold: int = 0
    ) -> list[Json]:
        """The open items that this annotator could help most, with `gold` gold ones mixed in."""
        request = self._requests.get(project, "next", annotator=annotator, limit=limit, gold=gold)
        return list((self._call(request))["items"])

    def ban(self, project: str, annotator: str | int) -> None:
        """Their answers stop counting at the resync that this starts."""
        self._call(self._requests.act("PUT", project, "bans", annotator))

    def unban(self, project: str, annotator: str | int) -> None:
        self._call(self._requests.act("DELETE", project, "bans", annotator))

    def delete_item(self, project: str, item: str | int) -> None:
        self._call(self._requests.act("DELETE", project, "items", item))

    def delete_project(self, project: str) -> None:
        """Erase it, with its annotations, for good."""
        self._call(self._requests.act("DELETE", project))

    def status(self, project: str) -> Json:
        return self._call(self._requests.get(project, "status"))

    def resync(
        self, project: str, *, wait: bool = False, timeout: float = protocol.PATIENCE_SECONDS
    ) -> Json:
        """Ask for the exact batch, and return the status: with `wait`, once it says `exact`."""
        deadline = time.monotonic() + timeout
        self._call(self._requests.act("POST", project, "resync"))
        while not (status := self.status(project))["exact"] and wait:
            protocol.check_patience(project, deadline)
            time.sleep(protocol.POLL_SECONDS)
        return status

    def subscribe(
        self, project: str, *, cursor: str | None = None, snapshot: bool = False
    ) -> "Subscription":
        """Every event from now on, or from an earlier event's `cursor`, across reconnections."""
        return Subscription(self._follow(project, protocol.Position(cursor), snapshot))

    def _call(self, request: httpx.Request) -> Json:
        deadline = time.monotonic() + protocol.PATIENCE_SECONDS
        while True:
            with protocol.reaching(self._url):
                response = self._http.send(request)
            if (pause := protocol.pause_asked(response, deadline)) is None:
                return protocol.answer(response)
            time.sleep(pause)

    def _pages(self, project: str, plural: str, **query: Any) -> Iterator[Json]:
        cursor = ""
        while cursor is not None:
            page = self._call(self._requests.page(project, plural, cursor, query))
            yield from page[plural]
            cursor = page["next"]

    def _follow(
        self, project: str, position: protocol.Position, snapshot: bool
    ) -> Generator[Event | None, None, None]:
        while not self._http.is_closed:
            request = self._requests.events(project, position.cursor, snapshot)
            with (
                position.outlasting_outages(),
                protocol.reaching(self._url),
                closing(self._http.send(request, stream=True)) as response,
            ):
                if not protocol.is_event_stream(response):
                    response.read()
                    raise protocol.refusal(response)
                for raw in EventSource(response).iter_sse():
                    yield position.advance(raw)
            time.sleep(position.next_pause())


class Subscription:
    """An iterator of events, connected from the moment it is made. Close it, or use `with`."""

    def __init__(self, source: Generator[Event | None, None, None]) -> None:
        self._source = source
        self._events = filter(None, chain([next(source)], source))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        return next(self._events)

    def close(self) -> None:
        self._source.close()
