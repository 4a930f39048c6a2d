"""Records a micro-batch's rejections and latencies, and rejects answers to full items."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from livetally.engine.live.state import ProjectState
from livetally.records import Annotation, Edit, Stamped, as_record
from livetally.records.edits import Edits
from livetally_stream.ingest.answer_limit import (
    CROWDED,
    FOR_WORKERS,
    ItemLimit,
    among_crowded,
    places_by_item,
    surplus,
)
from livetally_stream.ingest.refusals import Refusal, count_records, excerpt
from livetally_stream.log.base import Slice
from livetally_stream.store.checkpoint import LATENCY_BOUNDS
from livetally_stream.store.commit import Commit
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.project import REJECTIONS_KEPT
from livetally_stream.store.queues.outbox import Events, announce


def without_surplus(
    edits: Edits,
    acknowledged: Collection[tuple[int, int]],
    state: ProjectState,
    crowded: Collection[str],
) -> tuple[Edits, list[dict[str, Any]]]:
    """Split off the answers that would take an item past its size limit.

    Returns the edits to apply, and a rejection for each of the others. Answers in the
    `acknowledged` messages, which the API has accepted, are always kept.
    """
    limit = ItemLimit.of(state.model.kind, FOR_WORKERS)
    flooded = limit.loads(edits.item, edits.value, 1 - CROWDED / FOR_WORKERS)
    if not (at_risk := among_crowded(edits.item, crowded).union(flooded)):
        return edits, []
    listed, refused = sorted(edits, key=_place_in_log), dict[int, str]()
    places = places_by_item(listed, at_risk)
    for home, ids in state.by_home(places).items():
        for name in ids:  # one at a time, since they are large
            own, item = places[name], {name: state.items(home, [name])[0]}
            found = surplus([listed[at] for at in own], item, limit, acknowledged)
            refused |= {own[index]: reason for index, reason in found.items()}
    if not refused:
        return edits, []
    kept = Edits.of(edit for at, edit in enumerate(listed) if at not in refused)
    return kept, [_refusal(listed[at], reason) for at, reason in sorted(refused.items())]


def note_rejections(
    commit: Commit, keys: ProjectKeys, rejections: Sequence[Mapping[str, Any]]
) -> None:
    """Add commands to `commit` that count rejected records, keep the latest, and emit events."""
    if rejections:
        commit.increase(rejected=count_records(rejections))
        events = Events.of("rejected", [str(it["partition"]) for it in rejections], rejections)
        commit.push(keys.rejected, events.bodies(), REJECTIONS_KEPT)
        announce(commit, keys, [events])


def note_latencies(commit: Commit, slices: Sequence[Slice]) -> None:
    """Add how long each message waited in the log to the metrics' histogram."""
    now, buckets, total = time.time_ns() // 1_000_000, Counter[int](), 0
    logged = Counter([message.timestamp for read in slices for message in read.messages])
    for timestamp, count in logged.items():
        wait = max(now - timestamp, 0)
        buckets[bisect_left(LATENCY_BOUNDS, wait / 1000)] += count
        total += wait * count
    commit.increase(latencies=buckets, latency_ms=total)


def _place_in_log(edit: Edit) -> tuple[int, ...]:
    return edit.stamp[1:] if isinstance(edit, Stamped) else ()


def _refusal(edit: Edit, reason: str) -> dict[str, Any]:
    assert isinstance(edit, Annotation)
    return Refusal(reason, excerpt(as_record(edit, timed=True))).at(edit.stamp)
