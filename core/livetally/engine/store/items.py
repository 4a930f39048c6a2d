"""An item as it is stored: columns packed into bytes, so that many items join cheaply.

Each record holds its annotators' ids and its values in full, so there is no shared dictionary that
could be left inconsistent if Redis loses writes. Unpacking those texts takes about 5% of a
micro-batch's time.

Gold is stored as the answer of a reserved annotator, so the latest write wins for gold too. An item
remembers which answers were banned or set aside when it was last estimated, so that its old
contributions can be subtracted exactly, even after the bans or settings have changed.

An item's features are in its record too, and so are written again with each of its answers.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from livetally.kinds.base import Outcome
from livetally.records import PRIORITY, Annotation, Decision, Deletion, Registration, Stamp
from livetally.records.stamps import PACKED_STAMP, STAMP, Stamps, stamp_fields

NO_OUTCOME = Outcome(estimate=None, confidence=0.0, n=0, tie=False)

BANDS = ("open", "disputed", "settled", "gold")
ABSENT = len(BANDS)  # the band (stored state) of an item with no estimate and no metadata

HEADER = np.dtype(
    [
        ("epoch", "<i8"),
        ("confidence", "<f8"),
        ("version", "<u4"),
        ("edition", "<u4"),  # rises whenever a method would see something different
        ("generation", "<u4"),  # of the settings under which the contributions were made
        ("rows", "<u4"),
        ("n", "<u4"),
        ("unannounced", "<u2"),  # the most that it has moved since its last event, in millionths
        ("awaits_decision", "u1"),  # it was last refreshed while decisions were on hold
        ("band", "u1"),
    ]
)
ItemHeaders: TypeAlias = NDArray[np.void]

# An item has a row for its gold and for each annotator, even one who has retracted, in order of
# annotator. A row has fixed bytes: its stamp, which sorts as bytes, its status and familiarity.
STATUS, FAMILIARITY, ROW_BYTES = range(STAMP.size, STAMP.size + 3)
COUNTED, MUTED, RETRACTED = range(3)  # muted: its annotator was banned at the item's last refresh
# A row also has three texts: its annotator, its value as JSON, and its id or nothing.
END = b"\xff"  # follows each, and is never part of UTF-8
# If any of an item's rows has circumstances, each has two more texts, which may be empty: its
# seconds and its suggestion, as JSON. They are kept apart, so that other items pay nothing.

decode_outcome = msgspec.msgpack.Decoder(Outcome).decode

_PUBLIC_HEADER = struct.Struct("<q8xI")
_GENERATION = struct.Struct("<24xI")


class ItemState(msgspec.Struct, omit_defaults=True, gc=False):
    """An item's estimate, confidence and state, as API readers and subscribers see them.

    `state`, `version` and `epoch` are always set.
    """

    item: str
    estimate: Any
    confidence: float
    n: int
    tie: bool
    probabilities: Any = None
    gold: bool = False
    audit: bool = False
    set_aside: list[dict[str, str]] | None = None
    state: str = ""
    decision: int = 0  # the number of its last decision
    change: str = ""  # only in a decision: what the decision did
    version: int = -1
    epoch: int = -1
    metadata: dict[str, Any] | None = None
    words: list[dict[str, Any]] | None = None  # this and the rest are an outcome's `details`
    low: float | None = None
    high: float | None = None
    group: int | None = None
    best_rank: int | None = None
    worst_rank: int | None = None
    predicted: bool = False  # from its features alone
    contested: bool = False  # its features and its answers point to different values


class Item(msgspec.Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """One item's stored record: its answers, its result and what it adds to the statistics.

    The methods here serve readers of a single item. The engine works on `ItemColumns`.
    """

    header: bytes
    rows: bytes
    texts: bytes
    packed_outcome: msgspec.Raw
    contribution: bytes = b""  # of the item itself
    contributions: bytes = b""  # of the answers that were in force at its last refresh
    decision: Decision | None = None
    registration: tuple[Stamp, dict[str, Any]] | None = None
    deleted_at: Stamp | None = None  # nothing older counts
    features: tuple[Stamp, bytes] | None = None
    circumstances: bytes = b""

    @property
    def outcome(self) -> Outcome:
        return decode_outcome(self.packed_outcome)

    @property
    def exists(self) -> bool:
        return self.header[-1] != ABSENT

    @property
    def band(self) -> str | None:
        return BANDS[self.header[-1]] if self.exists else None

    @property
    def generation(self) -> int:
        return int(_GENERATION.unpack_from(self.header)[0])

    @property
    def metadata(self) -> dict[str, Any] | None:
        return None if self.registration is None else self.registration[1]

    @property
    def is_described_by_file(self) -> bool:
        """Whether the item's metadata came from an imported file's extra columns.

        Such metadata is recognised by its timestamp, which is 0 (the year 1970).
        """
        return self.registration is not None and self.registration[0][0] == 0

    @property
    def priority(self) -> float:
        """The positive `priority` in an open item's metadata, or else 0."""
        given = self.registration[1].get(PRIORITY, 0) if self.registration else 0
        return given if type(given) in (int, float) and given > 0 and self.band == "open" else 0

    @property
    def row_count(self) -> int:
        """The number of annotators stored on this item, including any who retracted or skipped."""
        return len(self.rows) // ROW_BYTES

    def knows(self, annotator: str) -> bool:
        """Return whether the annotator has answered the item, even if they then retracted."""
        name = annotator.encode()
        return name + END in self.texts and name in self.texts.split(END)[:-1:3]

    def answers(self, item_id: str) -> Iterator[Annotation]:
        """Yield the item's gold and unretracted answers, including those of banned annotators."""
        texts, more = iter(self.texts.split(END)), iter(self.circumstances.split(END))
        for start in range(0, len(self.rows), ROW_BYTES):
            annotator, value, annotation_id = next(texts), next(texts), next(texts)
            seconds, suggested = next(more, b""), next(more, b"")
            if self.rows[start + STATUS] != RETRACTED:
                yield Annotation(
                    item_id,
                    annotator.decode(),
                    msgspec.json.decode(value),
                    STAMP.unpack_from(self.rows, start),
                    annotation_id.decode() or None,
                    self.rows[start + FAMILIARITY] or None,
                    float(seconds) if seconds else None,
                    msgspec.json.decode(suggested) if suggested else None,
                )

    def row_sizes(self) -> dict[str, tuple[Stamp, int]]:
        """Return, by annotator, their stored answer's stamp (time and log position) and size.

        Sizes are in bytes.
        """
        texts = self.texts.split(END)
        stamps = (STAMP.unpack_from(self.rows, at) for at in range(0, len(self.rows), ROW_BYTES))
        rows = zip(texts[::3], texts[1::3], texts[2::3], stamps, strict=False)
        return {
            name.decode(): (stamp, len(name) + len(value) + len(id))
            for name, value, id, stamp in rows
        }

    def edits(self, item_id: str) -> Iterator[Annotation | Registration]:
        """Yield the fewest edits that would give an item its metadata, features and answers."""
        if self.registration is not None:
            yield Registration(item_id, self.registration[1], self.registration[0])
        if self.features is not None:
            yield Registration(item_id, None, *self.features)
        yield from self.answers(item_id)

    def removals(self, item_id: str) -> Iterator[Annotation | Deletion]:
        """Yield the item's deletion, retractions and skips as edits, for restoring it elsewhere.

        They are needed so that older records which arrive later still lose to them.
        """
        if self.deleted_at is not None:
            # Dated 1 µs earlier, so that records of the same time survive in any order of restore.
            yield Deletion(item_id, (max(self.deleted_at[0] - 1, 0), *self.deleted_at[1:]))
        if RETRACTED in (statuses := self.rows[STATUS::ROW_BYTES]):
            for row, annotator in enumerate(self.texts.split(END)[:-1:3]):
                if statuses[row] == RETRACTED:
                    stamp = STAMP.unpack_from(self.rows, row * ROW_BYTES)
                    yield Annotation(item_id, annotator.decode(), None, stamp)

    def view(self, item_id: str) -> ItemState:
        epoch, version = _PUBLIC_HEADER.unpack_from(self.header)
        return state_of(item_id, self.outcome, version, epoch, self.metadata, self.decision)

    def as_decided(self, item_id: str) -> ItemState | None:
        """Return the item's state as of its last decision, or None if it has had no decision.

        Only `state` and `estimate` are taken from the decision. The other fields are current.
        """
        if (last := self.decision) is None:
            return None
        state = self.view(item_id)
        if last.state == "settled" and last.estimate is not None:
            state.estimate = last.estimate
        if last.state != "open" or state.state != "deleted":
            state.state = last.state
        return state

    def state(self, item_id: str) -> dict[str, Any]:
        """Return the item's state as plain data, which the caller may edit."""
        state: dict[str, Any] = msgspec.to_builtins(self.view(item_id))
        return state


BLANK = Item(
    bytes(HEADER.itemsize - 1) + bytes([ABSENT]),
    b"",
    b"",
    msgspec.Raw(msgspec.msgpack.encode(NO_OUTCOME)),
)
"""An item that has never been stored."""

decode_item = msgspec.msgpack.Decoder(Item).decode


def stamps_of(rows: NDArray[np.uint8]) -> Stamps:
    """Return a view of the stamps (times and log positions) in stored answers' fixed bytes."""
    return rows[:, : STAMP.size].view(PACKED_STAMP)[:, 0]


def arrivals_of(rows: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Return each row's stamp as (time, position in the log), which sort in order of arrival."""
    stamps = stamp_fields(stamps_of(rows))
    # No message holds 2**17 records.
    places = stamps["offset"] << 17 | stamps["index"]
    return np.column_stack([stamps["time"], places]).astype(np.intp)


def headers_of(items: Sequence[Item]) -> ItemHeaders:
    """Return a copy of the items' headers, as one array."""
    return np.frombuffer(bytearray().join([item.header for item in items]), HEADER)


def state_of(
    item_id: str,
    outcome: Outcome,
    version: int,
    epoch: int,
    metadata: dict[str, Any] | None,
    decision: Decision | None,
) -> ItemState:
    """Build the dict that readers and subscribers see for an item with this result."""
    state = ItemState(
        item_id,
        outcome.estimate,
        outcome.confidence,
        outcome.n,
        outcome.tie,
        outcome.probabilities,
        outcome.gold,
        outcome.audit,
        _reasons(outcome.set_aside) if outcome.set_aside else None,
        "deleted" if outcome.estimate is None and metadata is None else outcome.state,
        decision.number if decision else 0,
        "",
        version,
        epoch,
        metadata,
    )
    return replace(state, **outcome.details) if outcome.details else state


def _reasons(set_aside: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"annotator": name, "reason": why} for name, why in set_aside.items()]
