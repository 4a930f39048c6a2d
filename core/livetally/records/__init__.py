"""Defines *edits*, which are input records after validation, and converts them back to records."""

from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta
from typing import Any, Literal, TypeAlias

import msgspec

from livetally.records.comparisons import with_sides
from livetally.records.features import as_list
from livetally.records.fields import EPOCH
from livetally.records.pairs import is_pair

OPTIONS = "options"  # the key of an item's metadata that lists its options
PRIORITY = "priority"  # and the key that says how soon it should be asked
NO_OPTIONS = "only an item of the choice kind can have options of its own"
GOLD = ""
"""Gold is kept as the answer of this annotator, whose id no one else can have."""

AUDITED = 8
"""Gold that answers an audit has this as its `familiarity`, which no annotator can give."""

Stamp: TypeAlias = tuple[int, int, int, int]
"""(microseconds, partition, offset or row, place in the message). The greatest wins."""


class _Edit(msgspec.Struct, tag=True, array_like=True, gc=False):
    """The base of all edits (validated records). A type tag lets mixed lists be decoded."""


class Annotation(_Edit):
    """One annotator's answer on one item or, with the value None, its retraction."""

    item: str
    annotator: str
    value: Any
    stamp: Stamp
    id: str | None = None
    familiarity: int | None = None
    seconds: float | None = None  # that it took
    suggested: Any = None  # the packed value that its annotator was shown beforehand


class RetractionById(_Edit):
    """An edit that permanently withdraws the annotation with this id."""

    id: str


class Registration(_Edit):
    """An edit that adds an item before its first answer, or replaces its metadata or features."""

    item: str
    metadata: dict[str, Any] | None  # None leaves it as it is, as for `features`
    stamp: Stamp
    features: bytes | None = None


class Deletion(_Edit):
    """An edit that removes an item's answers, gold and metadata, unless they are newer than it."""

    item: str
    stamp: Stamp


class Decision(msgspec.Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """The last decision on an item, such as to settle or reopen it, as it is stored.

    It has the decision's sequence number, the item's new state, and the estimate if it settled.
    """

    number: int
    state: Literal["open", "settled", "disputed"]
    estimate: Any = None  # only if it is settled
    gold: bool = False


class PastDecision(_Edit):
    """An edit that restores an item's decision, such as to settle it, from the log.

    An item's decisions are numbered in sequence, and the one with the highest number wins.
    """

    item: str
    decision: Decision


Stamped: TypeAlias = Annotation | Registration | Deletion
Edit: TypeAlias = Stamped | RetractionById | PastDecision


def as_record(edit: Edit, *, timed: bool) -> dict[str, Any]:
    """Convert an edit back to the simplest record that gives it; with its time if `timed`."""
    assert not isinstance(edit, PastDecision)  # no record gives one
    if isinstance(edit, RetractionById):
        return {"id": edit.id, "retract": True}
    about = {"item": edit.item}
    if timed:
        about["time"] = (EPOCH + timedelta(microseconds=edit.stamp[0])).isoformat()
    if isinstance(edit, Deletion):
        return with_sides({**about, "delete": True})
    if isinstance(edit, Registration):
        described = {} if edit.metadata is None else {"metadata": edit.metadata}
        features = {} if edit.features is None else {"features": as_list(edit.features)}
        return with_sides({**about, **described, **features})
    is_audit = edit.familiarity == AUDITED
    fields = {
        **about,
        "annotator": edit.annotator or None,
        "audit" if is_audit else "gold": edit.annotator == GOLD or None,
        "value": edit.value,
        "retract": edit.value is None or None,
        "id": edit.id,
        "familiarity": None if is_audit else edit.familiarity,
        "seconds": edit.seconds,
        "suggested": edit.suggested,
    }
    record = {name: value for name, value in fields.items() if value is not None}
    return with_sides(record) if is_pair(edit.item) else record


def without_annotators(edits: Iterable[Edit], banned: Collection[str]) -> Iterator[Edit]:
    banned = {*banned} - {GOLD}
    return (edit for edit in edits if getattr(edit, "annotator", None) not in banned)


def count_repeats(edits: Iterable[Edit]) -> int:
    """Count the answers beyond an annotator's first on an item."""
    given = [
        (it.item, it.annotator)
        for it in edits
        if isinstance(it, Annotation) and it.value is not None
    ]
    return len(given) - len(set(given))
