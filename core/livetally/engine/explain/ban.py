"""Works out what a ban would change, by running the batch with the annotator and without."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from operator import ne
from typing import Any

import msgspec
import numpy as np

from livetally.arrays import Ints
from livetally.arrays.dictionary import take
from livetally.engine.answers import Answers
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.live.deciding import decide
from livetally.engine.model import Model
from livetally.engine.store.items import NO_OUTCOME
from livetally.kinds.base import Kind, Outcome
from livetally.records import Decision

_LEAST_MOVE = 0.01  # of an estimate that is a measurement
_ITEMS_AT_ONCE = 5000


class BanEffect(msgspec.Struct):
    answers: int  # that the annotator has given
    changed: int = 0  # items, like the rest
    reopened: int = 0
    emptied: int = 0  # left with no estimate


def effect_of_ban(
    model: Model,
    answers: Answers,
    names: Sequence[str],
    banned: str,
    settled: Mapping[str, Decision],
) -> BanEffect:
    """Count the items that banning an annotator would change, reopen or leave with no estimate.

    It runs the batch with and without their answers. `settled` has the last decision of each item
    that is settled now.
    """
    theirs = answers.annotator == (names.index(banned) if banned in names else len(names))
    effect = BanEffect(int(theirs.sum()))
    if not effect.answers:
        return effect
    before, after = BatchPart(answers, names), BatchPart(answers.where(~theirs), names)
    for part in (before, after):
        Fit.of(model, part)
    for item, old, new in _outcomes_that_may_differ(before, after, settled):
        if old.exists and new.exists:
            effect.changed += _differs(model.kind, old, new)
            if item in settled:
                effect.reopened += decide(model, new, settled[item]).outcome.state != "settled"
        elif old.exists:
            effect.emptied += 1
    return effect


def _outcomes_that_may_differ(
    before: BatchPart, after: BatchPart, settled: Collection[str]
) -> Iterator[tuple[str, Outcome, Outcome]]:
    """Yield (item, old result, new result) for each item that a ban may have changed.

    Items that plainly stay the same are skipped, since making a result for every item would take
    several times as long as the batch.
    """
    if before.leaderboard and after.leaderboard:
        remaining = after.leaderboard.outcomes
        for name, old in before.leaderboard.outcomes.items():
            yield name, old, remaining.get(name, NO_OUTCOME)
        return
    items, had_answers, has_answers = (
        before.table.items,
        before.table.rows >= 0,
        after.table.rows >= 0,
    )
    may_differ, both = had_answers != has_answers, np.flatnonzero(had_answers & has_answers)
    differences = map(ne, _estimates(before, both), _estimates(after, both))
    may_differ[both] |= np.fromiter(differences, bool, len(both))
    if settled:
        states = zip(take(items, both), after.outcomes.states(after.table.rows[both]), strict=True)
        may_reopen = (state != "settled" and item in settled for item, state in states)
        may_differ[both] |= np.fromiter(may_reopen, bool, len(both))
    places = np.flatnonzero(may_differ)
    for some in np.split(places, range(_ITEMS_AT_ONCE, len(places), _ITEMS_AT_ONCE)):
        outcomes = before.outcomes.at(some), after.outcomes.at(some)
        yield from zip(take(items, some), *outcomes, strict=True)


def _estimates(part: BatchPart, places: Ints) -> Sequence[Any]:
    return take(part.outcomes.estimates(), part.table.rows[places])


def _differs(kind: Kind[object], old: Outcome, new: Outcome) -> bool:
    if kind.continuous:
        return bool(kind.largest_move(old, new) > _LEAST_MOVE)
    return bool(kind.normal_form(old.estimate) != kind.normal_form(new.estimate))
