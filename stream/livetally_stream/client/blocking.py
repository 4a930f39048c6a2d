"""The blocking client. Do not edit it: it is generated from asynchronous.py.

To regenerate it, run `python -m scripts.generate_blocking_client`.
"""

import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date
from typing import Any, Self

import httpx
from httpx_sse import EventSource

from livetally.io.readers import python_data
from livetally.settings import Settings
from livetally_stream.client import protocol, retries
from livetally_stream.client.protocol import Json
from livetally_stream.client.subscription import Event, Position, Subscription
from livetally_stream.config import DEFAULT_URL


class Client:
    """A client of a running service.

    `Client` blocks, and `AsyncClient` has the same methods for asynchronous code. Close a client
    when you are done with it, or use it as a context manager.

    Calls return the HTTP API's objects as dicts; see docs/reference/http.md. A call raises
    `RequestError` if the service refuses it, and `UnavailableError` if the service cannot be
    reached. If the service is at one of its limits, the call waits and tries again, for up to ten
    minutes.

    Args:
        url: The address of the service.
        token: The access token, if the service needs one.
        timeout: The number of seconds to wait for each response.
    """

    def __init__(
        self, url: str = DEFAULT_URL, *, token: str | None = None, timeout: float = 60.0
    ) -> None:
        self._url = url
        with protocol.translating_errors(url):
            self._http = httpx.Client(
                base_url=url, headers=protocol.headers_for(token), timeout=timeout
            )
        self._requests = protocol.Requests(self._http)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the client's connections."""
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
        aliases: Mapping[Any, object] | None = None,
        use_confidence: bool | None = None,
        starting_quality: Any = None,
        partitions: int | None = None,
        working_set: int | None = None,
        play: Mapping[str, object] | None = None,
        rules: protocol.Rules | None = None,
        group: str | None = None,
    ) -> Json:
        """Create a project, or replace its settings, and return them. Repeating it is harmless.

        Each argument is the field of that name in the object `ProjectSettings`, which also says
        what happens if it is left out; see docs/reference/http.md. To change one setting, pass the
        rest as they are: `client.create_project(**client.project(name) | {"working_set": 200})`.
        """
        qualities = python_data.table_as_dicts(starting_quality)
        settings = Settings.of(
            kind, method, classes, positive, options, settle, aliases, use_confidence, qualities
        )
        others: Json = {"partitions": partitions, "working_set": working_set, "play": play}
        others |= {"rules": rules, "group": group}
        return self._call(self._requests.create_project(project, settings, **others))

    def project(self, project: str) -> Json:
        """Return all the project's settings, as keywords that `create_project` takes."""
        return self._call(self._requests.get(project))

    def send(
        self, project: str, data: Any, *, wait: bool = False, idempotency_key: str | None = None
    ) -> Json:
        """Send a record, records or a table, and return the receipt.

        The receipt has the number `accepted`, and lists any refused records under `rejected`. A
        request that fails is tried up to four times. See docs/reference/records.md.

        Args:
            wait: Return only once the records are applied. The receipt's `items` then has the new
                states, and its `scores` rates each answer.
            idempotency_key: Text that is unique to this call. Give the same text again to repeat
                the whole call safely.
        """
        return self._send_records(self._requests.send(project, data, wait, idempotency_key))

    def item(self, project: str, item: str | int, *, answers: bool = False) -> Json:
        """Return an item's state. With `answers`, it also lists each answer and its weight."""
        return self._call(self._requests.get(project, "items", item, answers=answers or None))

    def annotator(self, project: str, annotator: str | int) -> Json:
        """Return an annotator's state, with their confusion matrix."""
        return self._call(self._requests.get(project, "annotators", annotator))

    def items(
        self, project: str, *, state: str | None = None, where: protocol.Where | None = None
    ) -> Iterator[Json]:
        """Iterate over the items' states, in order of id.

        Args:
            state: Keep only the items that are `"open"`, `"settled"`, `"disputed"` or `"gold"`. The
                least sure then come first.
            where: Keep only the items that have these values in their metadata, as in `{"language":
                "fr"}`. A list allows any of its values.
        """
        return self._pages(project, "items", state=state, where=protocol.conditions(where))

    def annotators(self, project: str, *, only: str | None = None) -> Iterator[Json]:
        """Iterate over the annotators' states, in order of id.

        `only` keeps just the annotators who are `"flagged"`, `"banned"` or `"paused"`.
        """
        return self._pages(project, "annotators", only=only)

    def annotations(self, project: str, *, where: protocol.Where | None = None) -> Iterator[Json]:
        """Iterate over the current answers, gold and metadata, as records that `send` accepts.

        `where` keeps only the records of some items, as it does for `items`.
        """
        return self._pages(project, "annotations", where=protocol.conditions(where))

    def agreement(
        self, project: str, level: str | None = None, *, min_overlap: int = 10, pairs: int = 100
    ) -> Json:
        """Measure how far the annotators agree, and return what `livetally.agreement` would.

        `pairs` is the number of pairs of annotators to list, by greatest overlap.
        """
        query = {"level": level, "min_overlap": min_overlap, "pairs": pairs}
        return self._call(self._requests.get(project, "agreement", **query))

    def sample(self, project: str, size: int, *, seed: int = 0) -> list[str]:
        """Draw items at random to bring the project's audit up to `size`, and return their ids."""
        return list((self._call(self._requests.draw_audit(project, size, seed)))["items"])

    def totals(
        self,
        project: str,
        *,
        by: str | None = None,
        compare: Sequence[str] = (),
        width: float | None = None,
    ) -> Json:
        """Estimate accuracy, and shares or a mean, with intervals, as `livetally.totals` does.

        It returns a dict with the rows as `totals`, and any warnings as `notes`.
        """
        query = {"by": by, "compare": [*compare] or None, "width": width}
        return self._call(self._requests.get(project, "totals", **query))

    def register(self, project: str, items: Iterable[str | int] | Mapping[Any, Any]) -> Json:
        """Add items before their first answer, so that they can be handed out.

        `items` is a list of ids, or a mapping from each id to the item's metadata.
        """
        return self._send_records(self._requests.register(project, items))

    def next_items(
        self, project: str, annotator: str | int, *, limit: int = 1, gold: int = 0
    ) -> list[Json]:
        """Return up to `limit` open items that an annotator should answer next, best first.

        Up to `gold` of them are gold items. A paused or banned annotator gets no items, and
        `actions` says why and until when.
        """
        request = self._requests.get(project, "next", annotator=annotator, limit=limit, gold=gold)
        return list((self._call(request))["items"])

    def player_token(
        self, project: str, annotator: str | int, *, seconds: int | None = None
    ) -> Json:
        """Create a token with which a browser can play as this annotator, and do nothing else.

        It returns a dict with the `annotator`, the `token` and `expires_at`. The token lasts for
        `seconds`, which is a day by default.
        """
        path = "players", annotator, "token"
        return self._call(self._requests.without_body("POST", project, *path, seconds=seconds))

    def leaderboard(
        self, project: str, *, limit: int = 100, since: date | str | None = None
    ) -> list[Json]:
        """Return the annotators with the most points, of all time or since a date."""
        request = self._requests.get(project, "leaderboard", limit=limit, since=since)
        return list((self._call(request))["players"])

    def ban(
        self, project: str, annotator: str | int, *, reason: str = "", hours: float | None = None
    ) -> None:
        """Ban an annotator, and start a recomputation of the estimates without their answers.

        The ban lasts for `hours`, or by default has no end. A player is shown the `reason`.
        """
        query = {"reason": reason or None, "hours": hours}
        self._call(self._requests.without_body("PUT", project, "bans", annotator, **query))

    def unban(self, project: str, annotator: str | int) -> None:
        """Lift an annotator's ban."""
        self._call(self._requests.without_body("DELETE", project, "bans", annotator))

    def pause(
        self, project: str, annotator: str | int, *, reason: str = "", hours: float | None = None
    ) -> None:
        """Pause an annotator: hand them no more items, but go on counting their answers.

        The pause lasts for `hours`, or by default has no end. A player is shown the `reason`.
        """
        query = {"reason": reason or None, "hours": hours}
        self._call(self._requests.without_body("PUT", project, "pauses", annotator, **query))

    def resume(self, project: str, annotator: str | int) -> None:
        """Lift an annotator's pause, including one for a failed entry test or the daily cap."""
        self._call(self._requests.without_body("DELETE", project, "pauses", annotator))

    def actions(
        self, project: str, annotator: str | int | None = None, *, in_force: bool = False
    ) -> Iterator[Json]:
        """Iterate over what rules and admins have done to annotators, oldest first.

        `annotator` keeps only one annotator's actions, and `in_force` only those that still stand.
        """
        return self._pages(project, "actions", annotator=annotator, in_force=in_force or None)

    def preview_rules(self, project: str, rules: protocol.Rules) -> list[Json]:
        """Return the actions that some rules would take on the answers so far. Nothing changes."""
        return list((self._call(self._requests.preview_rules(project, rules)))["actions"])

    def delete_item(self, project: str, item: str | int) -> None:
        """Delete an item with its answers, gold and metadata. A newer record brings it back."""
        self._call(self._requests.without_body("DELETE", project, "items", item))

    def delete_project(self, project: str) -> None:
        """Erase a project for good, with its settings, its records and its results."""
        self._call(self._requests.without_body("DELETE", project))

    def erase_annotator(
        self,
        project: str | None,
        annotator: str | int,
        *,
        wait: bool = True,
        timeout: float = retries.TIMEOUT_SECONDS,
    ) -> list[str]:
        """Erase a person from a project, or from every project if `project` is None.

        It returns the names of the projects. With `wait`, it returns only once the erasure is done,
        and raises `UnavailableError` after `timeout` seconds. See docs/guides/privacy.md.
        """
        accepted = self._call(self._requests.erase_annotator(project, annotator))
        return self._once_erased(accepted["projects"], wait, timeout)

    def erase_item(
        self,
        project: str,
        item: str | int,
        *,
        wait: bool = True,
        timeout: float = retries.TIMEOUT_SECONDS,
    ) -> None:
        """Delete an item, and also erase its records and its decisions from the log.

        `wait` and `timeout` are as for `erase_annotator`.
        """
        self._call(self._requests.without_body("DELETE", project, "items", item, erase=True))
        self._once_erased([project], wait, timeout)

    def compact(
        self, project: str, *, wait: bool = True, timeout: float = retries.TIMEOUT_SECONDS
    ) -> None:
        """Drop the records that have been replaced, retracted or deleted from a project's log.

        `wait` and `timeout` are as for `erase_annotator`.
        """
        self._call(self._requests.without_body("POST", project, "compact"))
        self._once_erased([project], wait, timeout)

    def merge(self, project: str, annotator: str | int, into: str | int) -> Json:
        """Move an annotator's answers, quality and points to the id `into`, as at a sign-in.

        It returns a dict with the `annotator` that remains, and the number of answers `moved`.
        """
        return self._call(self._requests.merge(project, annotator, into))

    def personal_data(self, project: str | None, annotator: str | int) -> list[Json]:
        """Return all that is held about a person, as one dict for each project that knows them.

        If `project` is None, every project is searched.
        """
        names = [project] if project else self._project_names()
        requests = [self._requests.get(it, "personal-data", annotator=annotator) for it in names]
        found = [self._call(request) for request in requests]
        return [it for it in found if any(it[part] for part in it.keys() - {"project", "ids"})]

    def status(self, project: str) -> Json:
        """Return the project's counts, its lag, and whether its estimates are `exact`.

        `exact` means that there is no lag, and every estimate equals that of a full recomputation.
        """
        return self._call(self._requests.get(project, "status"))

    def chances(self, project: str, *items: str) -> list[Json]:
        """Return the chance that each of these competitors beats each other.

        With no competitors, it takes the best 20. The rows are those of `livetally.chances`.
        """
        request = self._requests.get(project, "chances", item=[*items] or None)
        return list((self._call(request))["chances"])

    def release(self, project: str, release: str) -> Json:
        """Return what is needed to repeat an export: the version, settings, bans and log position.

        `release` names a moment in the project's log, and is given with each export of items.
        """
        return self._call(self._requests.get(project, "releases", release))

    def resync(
        self, project: str, *, wait: bool = False, timeout: float = retries.TIMEOUT_SECONDS
    ) -> Json:
        """Have all estimates recomputed from all the answers, and return the project's status.

        With `wait`, it returns only once the status says `exact` (every estimate is up to date and
        equals the recomputed one), and raises `UnavailableError` after `timeout` seconds.
        """
        poll = retries.until_exact(project, timeout)(self.status) if wait else self.status
        self._call(self._requests.without_body("POST", project, "resync"))
        status: Json = poll(project)
        return status

    def subscribe(
        self,
        project: str,
        *,
        cursor: str | None = None,
        snapshot: bool = False,
        type: str | list[str] | None = None,
        state: str | list[str] | None = None,
        item: str | list[str] | None = None,
    ) -> Subscription:
        """Subscribe to a project's events, and return an iterator of `Event`.

        The subscription outlasts outages, and resumes where it left off. Close it, or use it as a
        context manager. See docs/reference/events.md.

        Args:
            cursor: The `cursor` of an event to resume after. By default, events start from now.
            snapshot: Whether to start with every current state.
            type: Keep only events of this type, or of these types.
            state: Keep only the events of items whose new state is this, or one of these.
            item: Keep only the events of this item, or of these items.
        """
        query = {"snapshot": snapshot, "type": type, "state": state, "item": item}
        return Subscription(self._follow(project, Position(cursor), query))

    def _project_names(self) -> list[str]:
        return [it["project"] for it in (self._call(self._requests.projects()))["projects"]]

    def _once_erased(self, projects: list[str], wait: bool, timeout: float) -> list[str]:
        poll = retries.until_erased(timeout)(self.status)
        for project in projects if wait else ():
            poll(project)
        return projects

    def _call(self, request: httpx.Request) -> Json:
        return protocol.parse_response(self._send(request))

    def _send_records(self, requests: Iterable[tuple[int, httpx.Request]]) -> Json:
        send = retries.while_in_doubt(self._send)
        return protocol.merge_receipts(
            [(at, protocol.parse_response(send(request))) for at, request in requests]
        )

    @retries.while_busy
    def _send(self, request: httpx.Request) -> httpx.Response:
        with protocol.translating_errors(self._url):
            return self._http.send(request)

    def _pages(self, project: str, plural: str, **query: Any) -> Iterator[Json]:
        cursor = ""
        while cursor is not None:
            page = self._call(self._requests.page(project, plural, cursor, query))
            yield from page[plural]
            cursor = page["next"]

    def _follow(
        self, project: str, position: Position, query: Json
    ) -> Generator[Event | None, None]:
        """Yield events, and None on connecting, until the client is closed."""
        connect = retries.through_outages(lambda: position.has_connected)(self._open_events)
        while response := connect(project, position.cursor, query):
            # httpx-sse types its blocking generator as an Iterator, which has no `close`.
            events: Any = EventSource(response).iter_sse()
            with protocol.translating_errors(self._url):
                try:
                    with closing(response), closing(events):
                        for raw in events:
                            yield position.advance(raw)
                except httpx.RequestError:
                    if not position.has_connected:
                        raise
            time.sleep(retries.PAUSE_SECONDS)

    def _open_events(self, project: str, cursor: str | None, query: Json) -> httpx.Response | None:
        """Open the event stream, or return None if the client is closed."""
        if self._http.is_closed:
            return None
        request = self._requests.events(project, cursor, query)
        with protocol.translating_errors(self._url):
            response = self._http.send(request, stream=True)
            if protocol.is_event_stream(response):
                return response
            with closing(response):
                response.read()
        raise protocol.error_of(response)
