"""What a project keeps in Redis, and in what form. docs/architecture.md has the table."""

import struct
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from livetally.annotators import Review, annotator_row
from livetally.arrays import Floats
from livetally.engine.items import Item, Reference
from livetally.methods.calibration import Calibration
from livetally_stream.adapters.log import Positions

FORMAT = 4
LATENCY_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)  # seconds

decode_item = msgspec.msgpack.Decoder(Item).decode
decode_reference = msgspec.msgpack.Decoder(Reference).decode
_decode_review = msgspec.json.Decoder(Review).decode


def bytes_up_to(entry_id: str) -> int:
    """An outbox entry's id counts them."""
    return int(entry_id.partition("-")[0] or 0)


class Keys(NamedTuple):
    """The scripts take these in this order. One hash tag keeps a project on one shard."""

    meta: str
    items: str
    item_ids: str
    annotators: str
    annotator_ids: str
    references: str
    outbox: str
    rejected: str
    write_lease: str
    resync_lease: str
    relay_lease: str
    by_confidence: str
    by_quality: str
    by_count: str
    flagged: str
    reviews: str
    confusions: str
    resyncs: str
    asked: str

    @classmethod
    def of(cls, project: str) -> Self:
        return cls(*(f"livetally:{{{project}}}:{name}" for name in cls._fields))


@dataclass(frozen=True)
class Meta:
    epoch: int
    revision: int
    generation: int
    calibration: Calibration
    positions: Positions
    counts: dict[str, int]
    changes: int  # rises with everything that calls for a resync
    synced: int  # `changes` as it was when the last complete resync began
    commits: int
    outbox_head: str
    resync_request: bytes | None
    last_resync: dict[str, Any] | None
    last_exact_at: str | None
    resyncs: int
    crowded_items: frozenset[str]
    latencies: list[int]  # messages, by the first bound that their wait was within
    latency_ms: int
    unrelayed_bytes: int

    @classmethod
    def decode(cls, fields: Mapping[str, bytes]) -> Self:
        def number(name: str) -> int:
            return int(fields.get(name, 0))

        head = fields.get("head", b"").decode()
        return cls(
            epoch=number("epoch"),
            revision=number("revision"),
            generation=number("generation"),
            calibration=msgspec.json.decode(fields.get("calibration", b"{}"), type=Calibration),
            positions={int(name[3:]): number(name) for name in fields if name.startswith("at:")},
            counts={
                name: number(name)
                for name in ("annotations", "annotators", "rejected", "processed")
            },
            changes=number("changes"),
            synced=number("synced"),
            commits=number("commits"),
            outbox_head=head,
            resync_request=fields.get("resync_request"),
            last_resync=msgspec.json.decode(fields.get("last_resync", b"null")),
            last_exact_at=fields.get("last_exact_at", b"").decode() or None,
            resyncs=number("resyncs"),
            crowded_items=frozenset(name[8:] for name in fields if name.startswith("crowded:")),
            latencies=[number(f"latency:{at}") for at in range(len(LATENCY_BOUNDS) + 1)],
            latency_ms=number("latency_ms"),
            unrelayed_bytes=bytes_up_to(head)
            - bytes_up_to(fields.get("relayed", b"").decode() or head),
        )

    @property
    def is_synced(self) -> bool:
        """Whether the estimates are exact for what has been counted."""
        return self.changes == self.synced

    @property
    def requested_positions(self) -> Positions | None:
        """How far the log must be processed before the requested resync, if there is one."""
        if self.resync_request is None:
            return None
        return msgspec.json.decode(self.resync_request, type=tuple[dict[int, int], str])[0]


class AnnotatorHeader(NamedTuple):
    """An annotator's record is these doubles, then their statistics: commit.lua adds to it."""

    generation: float
    n: float
    quality: float
    checked: float
    announced_quality: float
    version: float
    epoch: float

    @classmethod
    def decode(cls, record: bytes) -> Self:
        return cls(*_HEADER.unpack_from(record))


_HEADER = struct.Struct("<7d")


def annotator_state(
    name: str,
    quality: float,
    checked: float,
    n: float,
    version: float,
    epoch: float,
    review: str | bytes,
) -> dict[str, Any]:
    found = _decode_review(review) if review else Review()
    return annotator_row(name, float(quality), checked, int(n), found) | {
        "banned": found.banned,
        "version": int(version),
        "epoch": int(epoch),
    }


def decode_statistics(records: Collection[bytes | None], generation: int, width: int) -> Floats:
    """A record from earlier settings reads as zeros."""
    current, nothing = struct.pack("<d", generation), bytes(8 * width)
    rows = b"".join(
        record[_HEADER.size :] if record and record.startswith(current) else nothing
        for record in records
    )
    return np.frombuffer(rows, "<f8").reshape(len(records), width)
