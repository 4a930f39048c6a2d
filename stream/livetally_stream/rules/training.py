"""Shows players the right answers on the items that they train on."""

from collections.abc import Sequence
from typing import Any

from livetally.engine.store.one_answer import answer_by
from livetally.records import GOLD, Annotation
from livetally.records.comparisons import with_sides
from livetally_stream.control.rules import EntryTest, rule_of
from livetally_stream.rules.gold import RuleGold, gold_for
from livetally_stream.service import OpenProject


def lessons(opened: OpenProject, answers: Sequence[Annotation]) -> list[dict[str, Any] | None]:
    """For each answer on a training item, return the right value and the answer's score."""
    test = rule_of(opened.project.rules, EntryTest)
    gold = gold_for(opened, test) if test and test.training else RuleGold()
    names = {it.item for it in answers}.intersection(gold.training)
    items = opened.items.get(names) if names else {}

    def lesson(answer: Annotation) -> dict[str, Any] | None:
        item = items.get(answer.item)
        if not item or not (right := answer_by(GOLD, answer.item, item)):
            return None
        is_skip = answer.value is None
        score = 0.0 if is_skip else gold.score(opened.model.kind, answer.value, item.outcome)
        return with_sides({"item": answer.item, "value": right.value}) | {"score": score}

    return [*map(lesson, answers)]
