"""Helps commands get fully recomputed results from a project that may still be changing."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from livetally_stream.cli.terminal import progress
from livetally_stream.log.base import lag

if TYPE_CHECKING:
    from livetally_stream.client import Client

Status: TypeAlias = dict[str, Any]


def wait_for_resync(client: "Client", project: str) -> Status:
    """Request a full recomputation (a resync), and return the project's status once it is done.

    It waits until the recomputation covers every record that was sent before the request.
    """
    from livetally_stream.client.retries import until_exact

    earlier = client.status(project)["last_resync"]
    first = client.resync(project)
    if first["exact"]:
        return first
    backlog = first["lag"]

    def is_done(status: Status) -> bool:
        summary = status["last_resync"]
        if summary and summary != earlier:
            return status["exact"] or not lag(summary["positions"], first["ends"])
        return bool(status["exact"])

    with progress("counting and resyncing", " messages", backlog) as bar:

        @until_exact(project, is_done=is_done)
        def poll() -> Status:
            status = client.status(project)
            bar.update(max(backlog - status["lag"] - bar.n, 0))
            return status

        last: Status = poll()
    return last


def is_still_exact(before: Status, after: Status) -> bool:
    """Return whether the project was fully recomputed at both statuses, and unchanged between."""
    same = (before[field] == after[field] for field in ("epoch", "release"))
    return bool(before["exact"] and after["exact"]) and all(same)


def exported_rows(
    url: str, token: str | None, project: str, **query: Any
) -> Iterator[dict[str, Any]]:
    """Yield the rows that the service's export gives for this query."""
    from livetally_stream.client.transfers import transfer

    with transfer(url, token, project, "export", format="jsonl", **query) as response:
        yield from map(json.loads, response.iter_lines())
