"""What a micro-batch records besides estimates: counts, rejections, latencies and hand-outs."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from livetally.engine.live.state import State
from livetally.records import Annotation, Edit, as_record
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
from livetally_stream.store.commit import Commit
from livetally_stream.store.games.hand_outs import ASK_SECONDS
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.meta import LATENCY_BOUNDS
from livetally_stream.store.project import REJECTIONS_KEPT
from livetally_stream.store.queues.outbox import Events, announce

_BOUNDS_MS = np.array(LATENCY_BOUNDS) * 1000


def without_surplus(
    edits: list[Edit],
    acknowledged: Collection[tuple[int, int]],
    state: State,
    crowded: Collection[str],
) -> tuple[list[Edit], list[dict[str, Any]]]:
    """Return the edits that their items have room for, and the rejections of the others."""
    limit = ItemLimit.of(state.model.kind, FOR_WORKERS)
    flooded = limit.loads(edits, 1 - CROWDED / FOR_WORKERS)
    refused: dict[int, str] = {}
    places = places_by_item(edits, among_crowded(edits, crowded).union(flooded))
    for home, ids in state.by_home(places).items():
        for name in ids:  # one at a time, since they are large
            own, item = places[name], {name: state.items(home, [name])[0]}
            found = surplus([edits[at] for at in own], item, limit, acknowledged)
            refused |= {own[index]: reason for index, reason in found.items()}
    if not refused:
        return edits, []
    kept = [edit for at, edit in enumerate(edits) if at not in refused]
    return kept, [_refusal(edits[at], reason) for at, reason in sorted(refused.items())]


def note_messages(
    commit: Commit,
    keys: ProjectKeys,
    slices: Sequence[Slice],
    processed: int,
    rejections: Sequence[Mapping[str, Any]],
) -> None:
    """Count the records, announce the rejections, and time each message's wait."""
    commit.increase({"processed": processed, "rejected": count_records(rejections)})
    events = Events.of("rejected", [str(it["partition"]) for it in rejections], rejections)
    commit.push(keys.rejected, events.bodies(), REJECTIONS_KEPT)
    announce(commit, keys, [events])
    logged = np.array([message.timestamp for read in slices for message in read.messages], np.intp)
    waits = np.maximum(time.time_ns() // 1_000_000 - logged, 0)
    buckets = np.bincount(_BOUNDS_MS.searchsorted(waits)).tolist()
    commit.increase({f"latency:{at}": count for at, count in enumerate(buckets)})
    commit.increase({"latency_ms": int(waits.sum())})


def end_hand_outs(commit: Commit, keys: ProjectKeys, ids: Sequence[str]) -> None:
    """Count one annotator fewer as working on each of these items."""
    commit.add("release", keys.asked, (msgspec.msgpack.encode(ids), ASK_SECONDS))


def _refusal(edit: Edit, reason: str) -> dict[str, Any]:
    assert isinstance(edit, Annotation)
    return Refusal(reason, excerpt(as_record(edit, timed=True))).at(edit.stamp)
