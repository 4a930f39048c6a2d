"""Pages of a project's decisions, newest first, read backwards from its decisions topic.

A decision is a change of an item's state, such as settling or reopening.
"""

import heapq
import re
from collections.abc import Iterator
from operator import itemgetter
from typing import Literal, TypeAlias

import msgspec

from livetally.errors import InputError, quoted
from livetally_stream import limits
from livetally_stream.control.actions import as_date
from livetally_stream.log.base import READ_BYTES, Log, Message, Positions, Slice
from livetally_stream.log.decisions import decisions_in
from livetally_stream.queries.paging import Page, State
from livetally_stream.runtime.threads import check_wanted
from livetally_stream.service import OpenProject

Change: TypeAlias = Literal["settled", "corrected", "confirmed", "disputed", "reopened"]

MOST_SEARCHED = 20_000  # decisions that one page looks at

_MOST_BYTES_SEARCHED = 32 * 2**20
_FIRST_READ = 32  # messages, whose size shows how many to read at a time
_FIELDS = ("item", "decision", "change", "state", "estimate", "confidence", "n", "gold", "audit")


def latest_decisions(
    log: Log, opened: OpenProject, change: Change | None, item: str | None, limit: int, cursor: str
) -> Page:
    """Return a page of decisions, newest first, optionally of one `change` or one `item`.

    A decision is a change of an item's state, such as settling. A page may come back short, with a
    cursor, after a long search. The cursor has the offset in each partition before which the next
    page starts.
    """
    topic = opened.project.decisions_topic
    ends = log.ends(topic)
    starts, places = opened.project.decisions_from(ends), _places(cursor, ends)
    partitions = (_backwards(log, topic, at, starts.get(at, 0), end) for at, end in places.items())
    newest_first = heapq.merge(*partitions, key=itemgetter(0), reverse=True)
    found, size, searched_bytes = list[State](), 0, 0
    for searched, (_, partition, message) in enumerate(newest_first):
        is_full = len(found) == limit or size >= limits.PAGE_BYTES
        if is_full or searched == MOST_SEARCHED or searched_bytes >= _MOST_BYTES_SEARCHED:
            return Page(found, "-".join(str(places[at]) for at in sorted(places)))
        places[partition] = message.offset
        searched_bytes += len(message.value or b"")
        for decision, body in decisions_in([Slice(partition, 0, 0, [message])]):
            if item in (None, decision.item):
                state = msgspec.json.decode(body)
                if change in (None, state.get("change")):
                    fields = {name: state[name] for name in _FIELDS if name in state}
                    found.append(fields | {"time": as_date(message.timestamp / 1000)})
                    size += len(body)
    return Page(found, None)


def _backwards(
    log: Log, topic: str, partition: int, start: int, end: int
) -> Iterator[tuple[int, int, Message]]:
    """Yield (timestamp, partition, message) for a partition's messages, from last to first."""
    count = _FIRST_READ
    while end > start:
        check_wanted()
        first = max(start, end - count)
        messages = [*log.messages(topic, {partition: first}, {partition: end})]
        yield from ((it.timestamp, partition, it) for it in reversed(messages))
        if size := sum(len(it.value or b"") for it in messages):
            count = READ_BYTES * len(messages) // size + 1
        end = first


def _places(cursor: str, ends: Positions) -> dict[int, int]:
    if not cursor:
        return dict(ends)
    if not re.fullmatch(r"[0-9]{1,18}(-[0-9]{1,18})*", cursor):
        raise InputError(f"the cursor {quoted(cursor)} is not the `next` of a page of decisions")
    given = dict(enumerate(map(int, cursor.split("-"))))
    return {at: min(given.get(at, 0), end) for at, end in ends.items()}
