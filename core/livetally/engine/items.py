"""Items and their answers as they are stored, and the rule for which answer stands."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import msgspec

from livetally.kinds.base import Outcome
from livetally.records import Annotation, Deletion, Edit, Registration, RetractionById, Stamp

GONE = Outcome(estimate=None, confidence=0.0, n=0, tie=False)


class Answer(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """An annotator's latest word on an item. With the value None it is a tombstone."""

    stamp: Stamp
    value: Any
    contribution: tuple[float, ...] = ()
    id: str | None = None
    familiarity: int | None = None


Answers: TypeAlias = list[tuple[str, Answer]]


class Item(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    answers: dict[str, Answer] = {}
    generation: int = 0  # of the settings under which the contributions were made
    contribution: tuple[float, ...] = ()
    outcome: Outcome = GONE
    version: int = 0
    epoch: int = 0
    announced: Outcome | None = None  # what subscribers last heard, if not `outcome` itself
    registration: tuple[Stamp, dict[str, Any]] | None = None
    muted: tuple[str, ...] = ()  # those of its annotators who were banned when it was refreshed
    deleted_at: Stamp | None = None  # nothing older counts

    @property
    def exists(self) -> bool:
        return self.outcome.exists or self.registration is not None

    @property
    def metadata(self) -> dict[str, Any] | None:
        return None if self.registration is None else self.registration[1]

    def standing(self, banned: Collection[str] | None = None) -> Answers:
        """Every answer that is not retracted, the gold included, less the banned or the muted."""
        left_out = self.muted if banned is None else banned
        pairs = self.answers.items()
        return [pair for pair in pairs if pair[1].value is not None and pair[0] not in left_out]

    def edits(self, item_id: str) -> Iterator[Edit]:
        """The fewest that would give it its metadata, gold and answers."""
        if self.registration is not None:
            yield Registration(item_id, self.registration[1], self.registration[0])
        for annotator, it in self.standing(banned=()):
            yield Annotation(item_id, annotator, it.value, it.stamp, it.id, it.familiarity)

    def mute(self, banned: Collection[str]) -> bool:
        """Catch up with the bans, and say whether that changed anything."""
        was = self.muted
        self.muted = (
            tuple(sorted(name for name in self.answers if name in banned)) if banned else ()
        )
        return self.muted != was

    def state(self, item_id: str) -> dict[str, Any]:
        """The item as readers and subscribers see it."""
        state = {
            "item": item_id,
            **self.outcome.fields(),
            "state": self.outcome.state if self.exists else "deleted",
            "version": self.version,
            "epoch": self.epoch,
        }
        if self.registration is not None:
            state["metadata"] = msgspec.to_builtins(self.metadata)
        return state


class Reference(msgspec.Struct, array_like=True):
    """Where an annotation id has been used, and whether it has been retracted."""

    items: list[str] = []
    retracted: bool = False


def substance(answers: Answers) -> dict[str, tuple[Any, int | None]]:
    """All that a method can see of these answers."""
    return {annotator: (answer.value, answer.familiarity) for annotator, answer in answers}


def record_edits(
    edits: Iterable[Edit], items: Mapping[str, Item], references: Mapping[str, Reference]
) -> set[str]:
    """Apply edits, and name the items whose substance or metadata they changed.

    The answers that stand afterwards do not depend on the order of the edits.
    """
    changed = set()
    for edit in edits:
        if isinstance(edit, RetractionById):
            reference = references[edit.id]
            reference.retracted = True
            changed |= {name for name in reference.items if _withdraw(items[name], edit.id)}
            continue
        if not isinstance(edit, Annotation):
            if _edit_item(items[edit.item], edit):
                changed.add(edit.item)
            continue
        retracted = False
        if edit.id is not None:
            reference = references[edit.id]
            retracted = reference.retracted
            if edit.item not in reference.items:
                reference.items.append(edit.item)
        if _answer(items[edit.item], edit, retracted):
            changed.add(edit.item)
    return changed


def _edit_item(item: Item, edit: Registration | Deletion) -> bool:
    if _is_deleted(item, edit.stamp):
        return False
    before = item.metadata, len(item.answers)
    is_newest = item.registration is None or item.registration[0] < edit.stamp
    if isinstance(edit, Deletion):
        item.deleted_at = edit.stamp
        item.answers = {name: it for name, it in item.answers.items() if it.stamp > edit.stamp}
    if is_newest:
        item.registration = None if isinstance(edit, Deletion) else (edit.stamp, edit.metadata)
    return (item.metadata, len(item.answers)) != before


def _is_deleted(item: Item, stamp: Stamp) -> bool:
    return item.deleted_at is not None and item.deleted_at >= stamp


def _answer(item: Item, annotation: Annotation, retracted: bool) -> bool:
    old = item.answers.get(annotation.annotator)
    if (old is not None and old.stamp >= annotation.stamp) or _is_deleted(item, annotation.stamp):
        return False
    if retracted or annotation.value is None:
        item.answers[annotation.annotator] = Answer(annotation.stamp, None)
        return old is not None and old.value is not None
    # The old contribution is still in the statistics, so it stays until the item is refreshed.
    contribution = old.contribution if old else ()
    item.answers[annotation.annotator] = Answer(
        annotation.stamp, annotation.value, contribution, annotation.id, annotation.familiarity
    )
    return old is None or (old.value, old.familiarity) != (annotation.value, annotation.familiarity)


def _withdraw(item: Item, annotation_id: str) -> bool:
    tombstones = {
        annotator: Answer(answer.stamp, None)
        for annotator, answer in item.answers.items()
        if answer.id == annotation_id
    }
    item.answers.update(tombstones)
    return bool(tombstones)
