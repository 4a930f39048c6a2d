"""Items and their answers as they are stored, and the rule for which answer stands."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import msgspec

from livetally.kinds.base import Outcome
from livetally.records import Annotation, Deletion, Edit, Registration, RetractionById, Stamp

GONE = Outcome(estimate=None, confidence=0.0, n=0, tie=False)


class Item(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """The answers that stand, gold included, are three lists in order of annotator.

    Lists decode and join at the speed of C, where an object for each answer would not.
    """

    annotators: list[str] = []
    values: list[Any] = []
    stamps: list[Stamp] = []
    edition: int = 0  # rises whenever a method would see something different
    generation: int = 0  # of the settings under which the contributions were made
    contribution: list[int] = []  # its own, in steps of fixed point
    outcome: Outcome = GONE
    version: int = 0
    epoch: int = 0
    unheard: int = 0  # how far it may have moved since subscribers heard of it, in millionths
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
        return annotator in self.retracted or self._place_of(annotator)[1]

    def substance(self) -> dict[str, tuple[Any, int | None]]:
        """All that a method could see of its answers."""
        pairs = zip(self.annotators, self.values, strict=True)
        return {name: (value, self.familiarity.get(name)) for name, value in pairs}

    def edits(self, item_id: str) -> Iterator[Annotation | Registration]:
        """The fewest that would give it its metadata, gold and answers."""
        if self.registration is not None:
            yield Registration(item_id, self.registration[1], self.registration[0])
        for name, value, stamp in zip(self.annotators, self.values, self.stamps, strict=True):
            yield Annotation(
                item_id, name, value, stamp, self.ids.get(name), self.familiarity.get(name)
            )

    def mute(self, banned: Collection[str]) -> bool:
        """Catch up with the bans, and say whether that changed anything."""
        was = self.muted
        self.muted = tuple(filter(banned.__contains__, self.annotators)) if banned else ()
        return self.muted != was

    def state(self, item_id: str) -> dict[str, Any]:
        """The item as readers and subscribers see it."""
        state = self.outcome.row(item_id)
        state["state"] = self.outcome.state if self.exists else "deleted"
        state["version"], state["epoch"] = self.version, self.epoch
        if self.registration is not None:
            state["metadata"] = msgspec.to_builtins(self.metadata)
        return state

    def answer(self, annotation: Annotation, *, is_withdrawn: bool) -> bool:
        """Take an answer or a retraction unless a newer one is here. Says whether it matters."""
        name, stamp = annotation.annotator, annotation.stamp
        at, is_there = self._place_of(name)
        newest = self.stamps[at] if is_there else self.retracted.get(name)
        if (newest and newest >= stamp) or (self.deleted_at and self.deleted_at >= stamp):
            return False
        before = (self.values[at], self.familiarity.get(name)) if is_there else None
        if is_there:
            self._remove(at)
        if is_withdrawn or annotation.value is None:
            self.retracted[name] = stamp
            return is_there
        if newest:
            self.retracted.pop(name, None)
        self.annotators.insert(at, name)
        self.values.insert(at, annotation.value)
        self.stamps.insert(at, stamp)
        if annotation.id is not None:
            self.ids[name] = annotation.id
        if annotation.familiarity is not None:
            self.familiarity[name] = annotation.familiarity
        return before != (annotation.value, annotation.familiarity)

    def withdraw(self, annotation_id: str) -> bool:
        authors = [name for name, found in self.ids.items() if found == annotation_id]
        for name in authors:
            at, _ = self._place_of(name)
            self.retracted[name] = self.stamps[at]
            self._remove(at)
        return bool(authors)

    def register_or_delete(self, edit: Registration | Deletion) -> bool:
        stamp = edit.stamp
        if self.deleted_at and self.deleted_at >= stamp:
            return False
        before = self.metadata, len(self.annotators)
        if isinstance(edit, Deletion):
            self.deleted_at = stamp
            self.retracted = {name: it for name, it in self.retracted.items() if it > stamp}
            for at in reversed(range(len(self.stamps))):
                if self.stamps[at] <= stamp:
                    self._remove(at)
        if self.registration is None or self.registration[0] < stamp:
            self.registration = None if isinstance(edit, Deletion) else (stamp, edit.metadata)
        return (self.metadata, len(self.annotators)) != before

    def _place_of(self, annotator: str) -> tuple[int, bool]:
        at = bisect_left(self.annotators, annotator)
        return at, at < len(self.annotators) and self.annotators[at] == annotator

    def _remove(self, at: int) -> None:
        name = self.annotators.pop(at)
        del self.values[at], self.stamps[at]
        self.ids.pop(name, None)
        self.familiarity.pop(name, None)


class Reference(msgspec.Struct, array_like=True):
    """Where an annotation id has been used, and whether it has been retracted."""

    items: list[str] = []
    retracted: bool = False


def record_edits(
    edits: Iterable[Edit], items: Mapping[str, Item], references: Mapping[str, Reference]
) -> set[str]:
    """Apply edits, and name the items whose substance or metadata they changed.

    The answers that stand afterwards do not depend on the order of the edits.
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
            if items[edit.item].answer(edit, is_withdrawn=is_withdrawn):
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
