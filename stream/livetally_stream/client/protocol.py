"""Builds the clients' requests and reads their responses, with no I/O."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import Any, TypeAlias
from urllib.parse import quote
from uuid import uuid4

import httpx
import numpy as np
from msgspec.structs import asdict

from livetally.errors import InputError, SettingsError, quoted
from livetally.io.readers import python_data
from livetally.records.comparisons import with_vote_ids
from livetally.records.metadata import metadata_text
from livetally.settings import Settings
from livetally_stream.config import DEFAULT_URL
from livetally_stream.errors import RequestError, UnavailableError

Json: TypeAlias = dict[str, Any]
Where: TypeAlias = Mapping[str, object]  # by field of metadata: a value, or a list of values
Rules: TypeAlias = str | Sequence[Mapping[str, object]]  # "default", or a list of rules

POSITION_HEADER = "Livetally-Position"
RELEASE_HEADER = "Livetally-Release"
KEY_HEADER = "Idempotency-Key"
AGE_HEADER = "Livetally-Retry-Age"

_RECORDS_A_REQUEST = 2000
_BYTES_A_REQUEST = 4 * 2**20
_PAGE_SIZE = 1000
_EVENTS_TIMEOUT_SECONDS = 35.0  # the service sends a keep-alive every 10 s


class Requests:
    """Builds the HTTP requests that the blocking and the asynchronous client both send."""

    def __init__(self, http: httpx.Client | httpx.AsyncClient) -> None:
        self._http = http

    def create_project(self, project: str, settings: Settings, **others: Any) -> httpx.Request:
        return self._with_body("PUT", _path(project), _encode(asdict(settings) | others))

    def send(
        self, project: str, data: Any, wait: bool, key: str | None = None
    ) -> Iterator[tuple[int, httpx.Request]]:
        """Split records among requests, and yield each with the index of its first record.

        One request is made even if there are no records, so that a missing project is noticed.
        """
        path = _path(project, "annotations") + "?wait=true" * wait
        records, start = with_vote_ids(python_data.records(data), key or uuid4().hex), 0
        while (chunk := [*islice(records, _RECORDS_A_REQUEST)]) or not start:
            for count, body in _bodies(chunk):
                request = self._with_body("POST", path, body)
                if key is not None:
                    request.headers[KEY_HEADER] = f"{quote(key)}:{start}"
                yield start, request
                start += count
            if not chunk:
                return

    def register(self, project: str, items: Any) -> Iterator[tuple[int, httpx.Request]]:
        if isinstance(items, str):
            raise InputError(f"expected ids, or metadata by id, not the text {quoted(items)}")
        known: Mapping[Any, Any] = items if isinstance(items, Mapping) else {it: {} for it in items}
        return self.send(
            project, ({"item": item, "metadata": data} for item, data in known.items()), True
        )

    def draw_audit(self, project: str, size: int, seed: int) -> httpx.Request:
        body = _encode({"size": size, "seed": seed})
        return self._with_body("POST", _path(project, "audits"), body)

    def preview_rules(self, project: str, rules: Rules) -> httpx.Request:
        body = _encode({"rules": rules})
        return self._with_body("POST", _path(project, "rules", "preview"), body)

    def projects(self) -> httpx.Request:
        return self._http.build_request("GET", "/v1/projects")

    def erase_annotator(self, project: str | None, annotator: str | int) -> httpx.Request:
        scope = "/v1" if project is None else _path(project)
        return self._http.build_request("DELETE", f"{scope}/annotators/{_escaped(annotator)}")

    def merge(self, project: str, annotator: str | int, into: str | int) -> httpx.Request:
        path = _path(project, "annotators", annotator, "merge")
        return self._with_body("POST", path, _encode({"into": into}))

    def get(self, project: str, *parts: str | int, **query: Any) -> httpx.Request:
        return self.without_body("GET", project, *parts, **query)

    def page(self, project: str, plural: str, cursor: str, query: Json) -> httpx.Request:
        return self.get(project, plural, limit=_PAGE_SIZE, cursor=cursor, **query)

    def without_body(
        self, method: str, project: str, *parts: str | int, **query: Any
    ) -> httpx.Request:
        given = {name: value for name, value in query.items() if value is not None}
        return self._http.build_request(method, _path(project, *parts), params=given or None)

    def events(self, project: str, cursor: str | None, query: Json) -> httpx.Request:
        return self._http.build_request(
            "GET",
            _path(project, "events"),
            params={name: value for name, value in query.items() if value} or None,
            headers={"Last-Event-ID": cursor} if cursor else {},
            timeout=_EVENTS_TIMEOUT_SECONDS,
        )

    def _with_body(self, method: str, path: str, content: str) -> httpx.Request:
        headers = {"Content-Type": "application/json"}
        return self._http.build_request(method, path, content=content, headers=headers)


@contextmanager
def translating_errors(url: object) -> Iterator[None]:
    """Raise httpx's errors as livetally's."""
    try:
        yield
    except (httpx.UnsupportedProtocol, httpx.InvalidURL):
        raise SettingsError(f"{quoted(str(url))} is not a URL such as {DEFAULT_URL}") from None
    except httpx.RequestError as error:
        cause = str(error) or type(error).__name__
        raise UnavailableError(f"cannot reach livetally at {url}: {cause}") from error


def conditions(where: Where | None) -> list[str] | None:
    """Turn a mapping of metadata into the `FIELD=VALUE` texts that the parameter `where` takes."""
    listed = ((field, it if isinstance(it, list) else [it]) for field, it in (where or {}).items())
    return [f"{field}={metadata_text(it)}" for field, values in listed for it in values] or None


def headers_for(token: str | None) -> dict[str, str]:
    secret = (token or "").strip()
    if not (secret.isascii() and secret.isprintable()):  # httpx's own error would quote it
        raise SettingsError("the token holds characters that no token has")
    return {"Authorization": f"Bearer {secret}"} if secret else {}


def parse_response(response: httpx.Response) -> Json:
    """Return a successful response's JSON body, or raise an error.

    A response that only lists every sent record as rejected is returned too.
    """
    body = _body(response)
    if response.status_code in (202, 204) and not response.content:
        return {}
    if body and (response.is_success or "rejected" in body):
        return body
    raise error_of(response)


def is_event_stream(response: httpx.Response) -> bool:
    return str(response.headers.get("Content-Type")).startswith("text/event-stream")


def error_of(response: httpx.Response) -> RequestError | UnavailableError:
    status = response.status_code
    detail = str(_body(response).get("detail", f"{response.url} answered {status} unexpectedly"))
    return UnavailableError(detail) if status >= 500 else RequestError(detail, status)


def merge_receipts(receipts: Iterable[tuple[int, Json]]) -> Json:
    """Merge the service's responses to the several requests that one `send` was split into.

    Each comes with the index of its request's first record. The result has `items` and `scores`
    only if the service applied every request's records to the estimates before it responded.
    """
    accepted, scores, counted = 0, [], True
    faults: Json = {"rejected": []}
    states: Json | None = None
    for start, receipt in receipts:
        accepted += receipt["accepted"]
        for field in receipt.keys() & {"rejected", "warnings"}:
            moved = ({**it, "index": start + it["index"]} for it in receipt[field])
            faults.setdefault(field, []).extend(moved)
        if "items" in receipt:
            states = states or {}
            scores += receipt["scores"]
            states.update((state["item"], state) for state in receipt["items"])
        elif receipt["accepted"]:
            counted = False
    merged: Json = {"accepted": accepted, **faults}
    if counted and states is not None:
        merged |= {"items": list(states.values()), "scores": scores}
    return merged


def _bodies(records: list[object]) -> Iterator[tuple[int, str]]:
    """Encode records as JSON lists that each fit in a request, and yield (count, JSON) for each."""
    body = _encode(records)
    if len(body) <= _BYTES_A_REQUEST or len(records) == 1:
        yield len(records), body
        return
    step = max(len(records) * _BYTES_A_REQUEST // (2 * len(body)), 1)
    for start in range(0, len(records), step):
        yield from _bodies(records[start : start + step])


def _body(response: httpx.Response) -> Json:
    try:
        return dict(response.json())
    except (ValueError, TypeError):
        return {}


def _path(*parts: str | int) -> str:
    return "/v1/projects/" + "/".join(map(_escaped, parts))


def _escaped(part: str | int) -> str:
    # Dots are escaped too, or the ids "." and ".." would be read as steps along the path.
    return quote(str(part), safe="").replace(".", "%2E")


def _to_json(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, bytes):  # a mask's counts, as pycocotools gives them
        return value.decode("latin-1")
    if isinstance(value, Mapping):
        return dict(value)
    raise InputError(f"{quoted(value)} cannot be sent as JSON")


_encode = json.JSONEncoder(default=_to_json).encode
