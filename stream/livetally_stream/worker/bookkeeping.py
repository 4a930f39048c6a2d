"""What a micro-batch records besides estimates: counts, rejections, latencies and limits."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from livetally.engine.state import Change, State
from livetally.records import Annotation, Edit, as_record
from livetally_stream.adapters.log import Slice
from livetally_stream.adapters.redis.commit import Commit
from livetally_stream.adapters.redis.keys import ProjectKeys
from livetally_stream.adapters.redis.meta import LATENCY_BOUNDS
from livetally_stream.adapters.redis.project import REJECTIONS_KEPT
from livetally_stream.adapters.redis.rankings import ASK_SECONDS
from livetally_stream.ingest.answer_limit import crowded_among, surplus
from livetally_stream.ingest.messages import excerpt
from livetally_stream.ingest.validation import rejection
from livetally_stream.worker.routing import count_records

_BOUNDS_MS = np.array(LATENCY_BOUNDS) * 1000


def drop_surplus(routed: dict[int, list[Edit]], state: State) -> list[dict[str, Any]]:
    """Take out the answers that their items have no room for, and return their rejections."""
    rejections = []
    for home, edits in routed.items():
        answered = dict.fromkeys([edit.item for edit in edits if isinstance(edit, Annotation)])
        if refused := surplus(edits, state.items(home, answered)):
            routed[home] = [edit for at, edit in enumerate(edits) if at not in refused]
            rejections += [_refusal(edits[at], reason) for at, reason in refused.items()]
    return rejections


def note_messages(
    commit: Commit,
    keys: ProjectKeys,
    slices: Sequence[Slice],
    applied: dict[int, list[Edit]],
    rejections: Sequence[Mapping[str, Any]],
) -> None:
    """Count the records, keep the latest rejections, and time each message's wait."""
    commit.increase({"processed": count_records(applied), "rejected": len(rejections)})
    latest = [*map(msgspec.json.encode, rejections[-REJECTIONS_KEPT:])]
    commit.push(keys.rejected, latest, REJECTIONS_KEPT)
    logged = np.array([message.timestamp for read in slices for message in read.messages], np.intp)
    waits = np.maximum(time.time_ns() // 1_000_000 - logged, 0)
    buckets = np.bincount(_BOUNDS_MS.searchsorted(waits)).tolist()
    commit.increase({f"latency:{at}": count for at, count in enumerate(buckets)})
    commit.increase({"latency_ms": int(waits.sum())})


def note_items(
    commit: Commit, keys: ProjectKeys, changes: Collection[Change], crowded: set[str]
) -> None:
    """End a hand-out of each item that was edited, and update the set of nearly full items."""
    for change in changes:
        commit.add("release", keys.asked, (msgspec.msgpack.encode([*change.items]), ASK_SECONDS))
        are, were = crowded_among(change.items), {it for it in crowded if it in change.items}
        commit.set({f"crowded:{name}": 1 for name in are - were})
        commit.add("HDEL", keys.meta, [f"crowded:{name}" for name in were - are])
        crowded ^= are ^ were


def _refusal(edit: Edit, reason: str) -> dict[str, Any]:
    assert isinstance(edit, Annotation)
    return rejection(edit.stamp, reason, excerpt(as_record(edit, timed=True)))
