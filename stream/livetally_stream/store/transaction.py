"""The engine's `State` on Redis: optimistic reads, then one atomic commit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import msgspec
import numpy as np

from livetally.engine.change import Change
from livetally.engine.items import Item, Reference
from livetally.methods.block import Statistics
from livetally.model import Model
from livetally_stream.log.base import Slice
from livetally_stream.store.layout import Meta, decode_item, decode_reference, decode_statistics
from livetally_stream.store.outbox import OUTBOX_BYTES, pack_announcements
from livetally_stream.store.project import ProjectStore, nonce

QUALITY_TOLERANCE = 0.01
REJECTIONS_KEPT = 1000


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
    def __init__(self, store: ProjectStore, model: Model, meta: Meta) -> None:
        self.model, self.generation, self.epoch = model, meta.generation, meta.epoch
        self._store = store
        self._old_items: dict[str, bytes | None] = {}
        self._old_references: dict[str, bytes | None] = {}

    def items(self, ids: Collection[str]) -> dict[str, Item]:
        self._old_items = self._store.records(self._store.keys.items, ids)
        return {name: decode_item(old) if old else Item() for name, old in self._old_items.items()}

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
        found = self._store.records(self._store.keys.meta, ["generation", "epoch"]).values()
        return [int(number or 0) for number in found] != [self.generation, self.epoch]

    def commit(
        self,
        change: Change,
        *,
        slices: Sequence[Slice] = (),
        rejections: Sequence[Mapping[str, Any]] = (),
        write_token: str = "",
        resync_token: str = "",
        report: ResyncReport | None = None,
    ) -> Verdict:
        """See commit.lua."""
        plan = {
            "epoch": self.epoch,
            "generation": self.generation,
            "write_token": write_token,
            "resync_token": resync_token,
            "slices": [(read.partition, read.start, read.end) for read in slices],
            "items": list(change.items),
            "references": list(change.references),
            "counts": {
                "annotations": int(change.answers_added.sum()),
                "items": change.items_added,
                "rejected": len(rejections),
                "changes": int(change.approximate),
                "commits": 1,
            },
            "rejections": [_json(rejection) for rejection in rejections[-REJECTIONS_KEPT:]],
            "rejections_kept": REJECTIONS_KEPT,
            "outbox_bytes": OUTBOX_BYTES,
            "nonce": nonce(),
            **self._additions(change),
        }
        if report:
            plan["report"] = {
                "text": _json(report.summary),
                "complete": report.complete,
                "changes": report.began.changes,
                "request": (report.began.resync_request or b"").decode(),
            }
        encode = msgspec.msgpack.encode
        resyncs = [report.summary] if report else []
        arguments = [encode(plan), pack_announcements(change.announced, rejections, resyncs)]
        for name, item in change.items.items():
            arguments += (self._old_items[name] or b"", encode(item))
        for name, reference in change.references.items():
            arguments += (self._old_references[name] or b"", encode(reference))
        return Verdict(self._store.connection.run("commit", list(self._store.keys), arguments))

    def _additions(self, change: Change) -> dict[str, Any]:
        """Only what moved: most annotators on a settled item contribute what they did before."""
        added, project = change.statistics_added
        moved = (change.answers_added != 0) | added.any(axis=1)
        rescored = np.array([name in change.rescored for name in change.annotators], bool)
        kept = np.flatnonzero(moved | rescored)
        added = added[kept]
        rows, cells = np.nonzero(added)
        project_cells = np.flatnonzero(project)
        return {
            "annotators": [change.annotators[row] for row in kept.tolist()],
            "answers_added": change.answers_added[kept].tolist(),
            "qualities": [] if change.qualities is None else change.qualities[kept].tolist(),
            "tolerance": QUALITY_TOLERANCE,
            "cell_ends": np.count_nonzero(added, axis=1).cumsum().tolist(),
            "cells": cells.tolist() + project_cells.tolist(),
            "amounts": added[rows, cells].tolist() + project[project_cells].tolist(),
            "annotator_width": self.model.method.widths.annotator,
            "project_width": self.model.method.widths.project,
        }


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
