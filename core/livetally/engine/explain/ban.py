"""Works out what a ban would change, by running the batch with the annotator and without."""

from collections.abc import Iterator, Sequence
from operator import ne
from typing import Any

import msgspec
import numpy as np

from livetally.arrays import Ints
from livetally.arrays.dictionary import take
from livetally.engine.answers import Answers
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.model import Model
from livetally.engine.store.items import NO_OUTCOME
from livetally.kinds.base import Kind, Outcome

_LEAST_MOVE = 0.01  # of an estimate that is a measurement
_ITEMS_AT_ONCE = 5000


class BanEffect(msgspec.Struct):
    answers: int  # that the annotator has given
    changed: int = 0  # items, like the rest
    reopened: int = 0
    emptied: int = 0  # left with no estimate


def effect_of_ban(model: Model, answers: Answers, names: Sequence[str], banned: str) -> BanEffect:
    """Compare the exact results on these answers with those once the annotator is left out."""
    theirs = answers.annotator == (names.index(banned) if banned in names else len(names))
    effect = BanEffect(int(theirs.sum()))
    if not effect.answers:
        return effect
    before, after = BatchPart(answers, names), BatchPart(answers.where(~theirs), names)
    for part in (before, after):
        Fit.of(model, part)
    for old, new in _outcomes_that_may_differ(before, after):
        if old.exists and new.exists:
            effect.changed += _differs(model.kind, old, new)
            effect.reopened += old.state == "settled" != new.state
        elif old.exists:
            effect.emptied += 1
    return effect


def _outcomes_that_may_differ(
    before: BatchPart, after: BatchPart
) -> Iterator[tuple[Outcome, Outcome]]:
    """Yield items' old and new outcomes, but not where the estimate and the state are the same.

    Making an outcome for every item would take several times as long as the batch.
    """
    if before.leaderboard and after.leaderboard:
        remaining = after.leaderboard.outcomes
        for name, old in before.leaderboard.outcomes.items():
            yield old, remaining.get(name, NO_OUTCOME)
        return
    had_answers, has_answers = before.table.rows >= 0, after.table.rows >= 0
    may_differ, both = had_answers != has_answers, np.flatnonzero(had_answers & has_answers)
    for column in (_estimates, _states) if before.table.model.rule else (_estimates,):
        differences = map(ne, column(before, both), column(after, both))
        may_differ[both] |= np.fromiter(differences, bool, len(both))
    places = np.flatnonzero(may_differ)
    for some in np.split(places, range(_ITEMS_AT_ONCE, len(places), _ITEMS_AT_ONCE)):
        yield from zip(before.outcomes.at(some), after.outcomes.at(some), strict=True)


def _estimates(part: BatchPart, places: Ints) -> Sequence[Any]:
    return take(part.outcomes.estimates(), part.table.rows[places])


def _states(part: BatchPart, places: Ints) -> Sequence[str]:
    rule, rows = part.table.model.rule, part.table.rows[places]
    assert rule
    confidences, counts = part.outcomes.confidences()[rows], part.table.block.counts[rows]
    return [*map(rule.judge, confidences.tolist(), counts.tolist())]


def _differs(kind: Kind[object], old: Outcome, new: Outcome) -> bool:
    if kind.continuous:
        return bool(kind.largest_move(old, new) > _LEAST_MOVE)
    return bool(kind.normal_form(old.estimate) != kind.normal_form(new.estimate))
