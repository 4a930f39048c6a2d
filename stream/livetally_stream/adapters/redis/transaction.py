"""The engine's `State` on Redis: optimistic reads, then one atomic commit."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import msgspec
import numpy as np

from livetally.annotators import Confusion, Review
from livetally.arrays import Floats
from livetally.engine.change import Change
from livetally.engine.items import Item, Reference
from livetally.engine.model import Model
from livetally.methods.block import Statistics
from livetally_stream.adapters.log import Slice
from livetally_stream.adapters.redis.layout import (
    LATENCY_BOUNDS,
    Meta,
    decode_item,
    decode_reference,
    decode_statistics,
)
from livetally_stream.adapters.redis.outbox import OUTBOX_BYTES, pack_announcements
from livetally_stream.adapters.redis.project import ProjectStore, nonce
from livetally_stream.adapters.redis.rankings import ASK_SECONDS, rank_of
from livetally_stream.ingest.answer_limit import is_crowded

QUALITY_TOLERANCE = 0.01
REJECTIONS_KEPT = 1000
RESYNCS_KEPT = 100


class Verdict(Enum):
    COMMITTED = b"committed"
    CONFLICT = b"conflict"  # someone else wrote one of the items; read them again
    LOCKED = b"locked"  # someone else holds the write lease
    OUTDATED = b"outdated"  # the epoch, settings, position or resync lease is no longer ours


@dataclass(frozen=True)
class ResyncReport:
    summary: Mapping[str, Any]
    complete: bool
    began: Meta


class Transaction:
    def __init__(
        self, store: ProjectStore, model: Model, banned: Collection[str], meta: Meta
    ) -> None:
        self.model, self.generation, self.epoch = model, meta.generation, meta.epoch
        self.banned, self.calibration = banned, meta.calibration
        self._store, self._revision, self._crowded = store, meta.revision, meta.crowded_items
        self._items: dict[str, Item] = {}
        self._old_items: dict[str, bytes | None] = {}
        self._old_references: dict[str, bytes | None] = {}

    def items(self, ids: Collection[str]) -> dict[str, Item]:
        """Each is read once, so that a second call gives the same object."""
        found = self._store.records(self._store.keys.items, [*{*ids} - self._items.keys()])
        self._old_items |= found
        self._items |= {name: decode_item(old) if old else Item() for name, old in found.items()}
        return {name: self._items[name] for name in ids}

    def references(self, ids: Collection[str]) -> dict[str, Reference]:
        self._old_references = self._store.records(self._store.keys.references, ids)
        return {
            name: decode_reference(old) if old else Reference()
            for name, old in self._old_references.items()
        }

    def statistics(self, annotators: Sequence[str]) -> Statistics:
        store, widths = self._store, self.model.method.widths
        records = store.records(store.keys.annotators, annotators).values()
        generation, project = store.records(store.keys.meta, ["generation", "statistics"]).values()
        if project is None or int(generation or 0) != self.generation:
            project = bytes(8 * widths.project)
        return Statistics(
            decode_statistics(records, self.generation, widths.annotator),
            np.frombuffer(project, "<f8"),
        )

    def is_outdated(self) -> bool:
        found = self._store.records(self._store.keys.meta, ["revision", "epoch"]).values()
        return [int(number or 0) for number in found] != [self._revision, self.epoch]

    def commit(
        self,
        change: Change,
        *,
        slices: Sequence[Slice] = (),
        processed: int = 0,
        rejections: Sequence[Mapping[str, Any]] = (),
        write_token: str = "",
        resync_token: str = "",
        report: ResyncReport | None = None,
    ) -> Verdict:
        """See commit.lua."""
        additions, amounts = self._additions(change)
        plan = {
            "epoch": self.epoch,
            "revision": self._revision,
            "generation": self.generation,
            "write_token": write_token,
            "resync_token": resync_token,
            "slices": [(read.partition, read.start, read.end) for read in slices],
            "items": list(change.items),
            "ranks": [
                repr(rank) if rank >= 0 else "" for rank in map(rank_of, change.items.values())
            ],
            "crowded": [name for name, item in change.items.items() if is_crowded(item)],
            "emptied": [name for name in self._crowded if name in change.items],
            "answered": ASK_SECONDS * bool(slices),
            "references": list(change.references),
            "counts": {
                "annotations": int(change.answers_added.sum()),
                "processed": processed,
                "rejected": len(rejections),
                "changes": int(change.approximate),
                **_latencies(slices),
            },
            "rejections": [_json(rejection) for rejection in rejections[-REJECTIONS_KEPT:]],
            "rejections_kept": REJECTIONS_KEPT,
            "outbox_bytes": OUTBOX_BYTES,
            "nonce": nonce(),
            **additions,
        }
        if change.calibration:
            plan["calibration"] = _json(change.calibration)
        if report:
            plan["report"] = {
                "text": _json(report.summary),
                "at": report.summary["finished_at"],
                "kept": RESYNCS_KEPT,
                "complete": report.complete,
                "changes": report.began.changes,
                "request": (report.began.resync_request or b"").decode(),
            }
        encode = msgspec.msgpack.encode
        resyncs = [report.summary] if report else []
        arguments = [
            encode(plan),
            pack_announcements(change.announced, rejections, resyncs),
            amounts,
        ]
        for name, item in change.items.items():
            arguments += (self._old_items[name] or b"", encode(item))
        for name, reference in change.references.items():
            arguments += (self._old_references[name] or b"", encode(reference))
        return Verdict(self._store.connection.run("commit", list(self._store.keys), arguments))

    def _additions(self, change: Change) -> tuple[dict[str, Any], bytes]:
        """Only what moved: most annotators on a settled item contribute what they did before."""
        added, project = change.statistics_added
        moved = (change.answers_added != 0) | added.any(axis=1)
        rescored = np.array([name in change.rescored for name in change.annotators], bool)
        kept = np.flatnonzero(moved | rescored)
        firsts, lengths, amounts = _spans(added[kept])
        names = [change.annotators[row] for row in kept.tolist()]
        plan = {
            "annotators": names,
            "reviews": [_packed(*change.reviews[name]) for name in names if change.reviews],
            "checked": [] if change.checked is None else change.checked[kept].tolist(),
            "answers_added": change.answers_added[kept].tolist(),
            "qualities": [] if change.qualities is None else change.qualities[kept].tolist(),
            "tolerance": QUALITY_TOLERANCE,
            "firsts": firsts,
            "lengths": lengths,
            "annotator_width": self.model.method.widths.annotator,
            "project_width": self.model.method.widths.project,
        }
        return plan, amounts + project.astype("<f8").tobytes()


def _spans(rows: Floats) -> tuple[list[int], list[int], bytes]:
    """Each row from its first amount to its last: the starts, the lengths, and the doubles."""
    moved = rows != 0
    begun = np.logical_or.accumulate(moved, axis=1)
    within = begun & np.logical_or.accumulate(moved[:, ::-1], axis=1)[:, ::-1]
    amounts = rows[within].astype("<f8").tobytes()
    return moved.argmax(axis=1).tolist(), within.sum(axis=1).tolist(), amounts


def _latencies(slices: Sequence[Slice]) -> dict[str, int]:
    now = time.time_ns() // 1_000_000
    waits = [max(now - message.timestamp, 0) for read in slices for message in read.messages]
    buckets = Counter(bisect_left(LATENCY_BOUNDS, wait / 1000) for wait in waits)
    return {f"latency:{at}": count for at, count in buckets.items()} | {"latency_ms": sum(waits)}


def _packed(review: Review, confusion: Confusion) -> tuple[str, str, str]:
    """As JSON, since the msgpack that Lua reads has no type for bytes."""
    return review.flag, _json(review) * (review != Review()), _json(confusion) * bool(confusion)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
