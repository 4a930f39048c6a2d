"""Items and their answers as they are stored, and the rule for which answer stands."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import msgspec

from livetally.kinds.base import Outcome
from livetally.records import Annotation, Edit, RetractionById, Stamp

GONE = Outcome(estimate=None, confidence=0.0, n=0, tie=False)


class Answer(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """An annotator's latest word on an item. With the value None it is a tombstone."""

    stamp: Stamp
    value: Any
    contribution: tuple[float, ...] = ()
    id: str | None = None
    familiarity: int | None = None


Answers: TypeAlias = list[tuple[str, Answer]]


class Item(msgspec.Struct, array_like=True, gc=False):
    answers: dict[str, Answer] = {}
    generation: int = 0  # of the settings under which the contributions were made
    contribution: tuple[float, ...] = ()
    outcome: Outcome = GONE
    version: int = 0
    epoch: int = 0
    announced: Outcome | None = None  # what subscribers last heard, if not `outcome` itself

    def standing(self) -> Answers:
        """Every answer that is not retracted, the gold included."""
        return [pair for pair in self.answers.items() if pair[1].value is not None]

    def state(self, item_id: str) -> dict[str, Any]:
        """The item as readers and subscribers see it."""
        return {
            "item": item_id,
            **self.outcome.fields(),
            "state": "open" if self.outcome.exists else "deleted",
            "version": self.version,
            "epoch": self.epoch,
        }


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
    """Apply edits, and name the items whose substance they changed.

    The answers that stand afterwards do not depend on the order of the edits.
    """
    changed = set()
    for edit in edits:
        if isinstance(edit, RetractionById):
            reference = references[edit.id]
            reference.retracted = True
            changed |= {name for name in reference.items if _withdraw(items[name], edit.id)}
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


def _answer(item: Item, annotation: Annotation, retracted: bool) -> bool:
    old = item.answers.get(annotation.annotator)
    if old is not None and old.stamp >= annotation.stamp:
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
