"""An item as it is stored, and the rule for which answer stands: the last write wins."""

import struct
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import msgspec

from livetally.kinds.base import Outcome
from livetally.records import Annotation, Deletion, Edit, Registration, RetractionById, Stamp

NO_OUTCOME = Outcome(estimate=None, confidence=0.0, n=0, tie=False)

_STAMP = struct.Struct("<QHQI")


class ItemState(msgspec.Struct, omit_defaults=True, gc=False):
    """An item as readers and subscribers see it. The last three defaults are never real values."""

    item: str
    estimate: Any
    confidence: float
    n: int
    tie: bool
    probabilities: dict[str, float] | None = None
    gold: bool = False
    set_aside: list[dict[str, str]] | None = None
    state: str = ""
    version: int = -1
    epoch: int = -1
    metadata: dict[str, Any] | None = None


class Item(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """An item's standing answers, gold included, and its latest outcome.

    The answers are three columns in order of annotator. A micro-batch joins many items' columns
    with no object for each answer.
    """

    annotators: list[str] = []
    values: list[Any] = []
    stamps: bytearray = bytearray()  # packed
    edition: int = 0  # rises whenever a method would see something different
    generation: int = 0  # of the settings under which the contributions were made
    contribution: list[int] = []  # its own, in steps of fixed point
    outcome: Outcome = NO_OUTCOME
    version: int = 0
    epoch: int = 0
    unannounced: int = 0  # how far it may have moved since its last event, in millionths
    contributions: list[int] = []  # of the answers that were in force at its last refresh
    ids: dict[str, str] = {}  # by annotator, like the next two
    familiarity: dict[str, int] = {}
    retracted: dict[str, Stamp] = {}
    registration: tuple[Stamp, dict[str, Any]] | None = None
    muted: tuple[str, ...] = ()  # those of its annotators who were banned when it was refreshed
    deleted_at: Stamp | None = None  # nothing older counts

    @property
    def exists(self) -> bool:
        return self.outcome.estimate is not None or self.registration is not None

    @property
    def metadata(self) -> dict[str, Any] | None:
        return None if self.registration is None else self.registration[1]

    @property
    def crowd_size(self) -> int:
        return len(self.annotators) + len(self.retracted)

    def knows(self, annotator: str) -> bool:
        """Whether they have answered, even if they then retracted."""
        at = bisect_left(self.annotators, annotator)
        return annotator in self.retracted or annotator in self.annotators[at : at + 1]

    def answers(self) -> dict[str, tuple[Any, int | None]]:
        """Return each annotator's value and familiarity."""
        pairs = zip(self.annotators, self.values, strict=True)
        return {name: (value, self.familiarity.get(name)) for name, value in pairs}

    def edits(self, item_id: str) -> Iterator[Annotation | Registration]:
        """Yield the fewest edits that would give it its metadata, gold and answers."""
        if self.registration is not None:
            yield Registration(item_id, self.registration[1], self.registration[0])
        stamps = _STAMP.iter_unpack(bytes(self.stamps))
        for name, value, stamp in zip(self.annotators, self.values, stamps, strict=True):
            yield Annotation(
                item_id, name, value, stamp, self.ids.get(name), self.familiarity.get(name)
            )

    def mute(self, banned: Collection[str]) -> bool:
        """Note which of its annotators are banned. Returns whether that has changed."""
        was = self.muted
        self.muted = tuple(filter(banned.__contains__, self.annotators)) if banned else ()
        return self.muted != was

    def view(self, item_id: str) -> ItemState:
        """Return its state, which shares the item's own objects and so is only for encoding."""
        outcome, registration = self.outcome, self.registration
        return ItemState(
            item_id,
            outcome.estimate,
            outcome.confidence,
            outcome.n,
            outcome.tie,
            outcome.probabilities,
            outcome.gold,
            _reasons(outcome.set_aside) if outcome.set_aside else None,
            "deleted" if outcome.estimate is None and registration is None else outcome.state,
            self.version,
            self.epoch,
            registration and registration[1],
        )

    def state(self, item_id: str) -> dict[str, Any]:
        """Return its state as plain data, which the caller may edit."""
        state: dict[str, Any] = msgspec.to_builtins(self.view(item_id))
        return state

    def answer(self, annotation: Annotation, is_withdrawn: bool) -> bool:
        """Take an answer or a retraction, unless a newer one is here.

        Returns whether a method would now see something different.
        """
        name, stamp, names = annotation.annotator, annotation.stamp, self.annotators
        if self.deleted_at and self.deleted_at >= stamp:
            return False
        at, before = bisect_left(names, name), None
        if at < len(names) and names[at] == name:
            if self._stamp(at) >= stamp:
                return False
            before = self.values[at], self.familiarity.get(name)
            self._remove(at)
        elif name in self.retracted:
            if self.retracted[name] >= stamp:
                return False
            del self.retracted[name]
        if is_withdrawn or annotation.value is None:
            self.retracted[name] = stamp
            return before is not None
        names.insert(at, name)
        self.values.insert(at, annotation.value)
        at *= _STAMP.size
        self.stamps[at:at] = _STAMP.pack(*stamp)
        if annotation.id is not None:
            self.ids[name] = annotation.id
        if annotation.familiarity is not None:
            self.familiarity[name] = annotation.familiarity
        return before is None or before != (annotation.value, annotation.familiarity)

    def withdraw(self, annotation_id: str) -> bool:
        """Retract the answers that carry this id. Returns whether there were any."""
        authors = [name for name, found in self.ids.items() if found == annotation_id]
        for name in authors:
            at = bisect_left(self.annotators, name)
            self.retracted[name] = self._stamp(at)
            self._remove(at)
        return bool(authors)

    def register_or_delete(self, edit: Registration | Deletion) -> bool:
        """Apply the edit. Returns whether the metadata or the answers have changed."""
        stamp = edit.stamp
        if self.deleted_at and self.deleted_at >= stamp:
            return False
        before = self.metadata, len(self.annotators)
        if isinstance(edit, Deletion):
            self.deleted_at = stamp
            self.retracted = {name: it for name, it in self.retracted.items() if it > stamp}
            for at in reversed(range(len(self.annotators))):
                if self._stamp(at) <= stamp:
                    self._remove(at)
        if self.registration is None or self.registration[0] < stamp:
            self.registration = None if isinstance(edit, Deletion) else (stamp, edit.metadata)
        return (self.metadata, len(self.annotators)) != before

    def _stamp(self, at: int) -> Stamp:
        return _STAMP.unpack_from(self.stamps, at * _STAMP.size)

    def _remove(self, at: int) -> None:
        name = self.annotators.pop(at)
        del self.values[at], self.stamps[at * _STAMP.size : (at + 1) * _STAMP.size]
        self.ids.pop(name, None)
        self.familiarity.pop(name, None)


class Reference(msgspec.Struct, array_like=True):
    """The items on which an annotation id has been used, and whether it has been retracted."""

    items: list[str] = []
    retracted: bool = False


def record_edits(
    edits: Iterable[Edit], items: Mapping[str, Item], references: Mapping[str, Reference]
) -> set[str]:
    """Apply edits, and return the items whose answers or metadata they changed.

    It is idempotent, and the answers that stand afterwards do not depend on the edits' order.
    """
    changed = set()
    for edit in edits:
        if isinstance(edit, Annotation):
            is_withdrawn = False
            if edit.id is not None:
                reference = references[edit.id]
                is_withdrawn = reference.retracted
                if edit.item not in reference.items:
                    reference.items.append(edit.item)
            if items[edit.item].answer(edit, is_withdrawn):
                changed.add(edit.item)
        elif isinstance(edit, RetractionById):
            reference = references[edit.id]
            reference.retracted = True
            changed |= {name for name in reference.items if items[name].withdraw(edit.id)}
        elif items[edit.item].register_or_delete(edit):
            changed.add(edit.item)
    for name in changed:
        items[name].edition += 1
    return changed


def _reasons(set_aside: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"annotator": name, "reason": why} for name, why in set_aside.items()]
