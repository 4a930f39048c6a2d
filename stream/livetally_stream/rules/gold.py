"""The gold that rules go by: the entry test's items, and what a blind answer would score."""

import threading
import zlib
from collections.abc import Iterator
from heapq import nsmallest
from itertools import chain, pairwise
from statistics import fmean
from typing import Any, NamedTuple

from cachetools import TTLCache, cached

from livetally.engine.store.items import Item
from livetally.engine.store.one_answer import answer_by
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.categorical import Categorical
from livetally.records import GOLD
from livetally.records.pairs import GOLD_PAIRS
from livetally_stream.control.rules import EntryTest
from livetally_stream.service import OpenProject

_MOST_PAIRS = 20_000
_FOR_CHANCE = 30  # gold items
_KEPT_SECONDS = 60  # gold may be replaced while its count stays the same


class RuleGold(NamedTuple):
    """Newcomers learn that the training and test items are gold, so those are never hidden gold."""

    training: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    chance: float = 0.0

    @property
    def reserved(self) -> frozenset[str]:
        return frozenset(self.training + self.test)


def score_of(kind: Kind[Any], value: Any, gold: Outcome) -> float:
    """Return how right an answer is, from 0 to 1."""
    return 1 - kind.distance(kind.certain(value), gold)


def gold_count(opened: OpenProject) -> int:
    if opened.model.kind.compares:
        return len(opened.listed_under(GOLD_PAIRS, _MOST_PAIRS))
    return opened.rankings.totals()["gold"]


def gold_for(opened: OpenProject, test: EntryTest | None) -> RuleGold:
    """Choose the oldest gold for the test, so that adding gold never hides a known item again."""
    checkpoint = opened.checkpoint
    state = checkpoint.instance, checkpoint.generation, gold_count(opened), *checkpoint.crowded
    return _chosen(opened, test or EntryTest(answers=0), state)


@cached(TTLCache(1024, _KEPT_SECONDS), key=lambda _, *rest: rest, lock=threading.Lock())
def _chosen(opened: OpenProject, test: EntryTest, state: object) -> RuleGold:
    # Gold that came together is shuffled, since a file may be sorted by class.
    dated = (
        (answer.stamp[0], zlib.crc32(name.encode()), name, answer.value, item.outcome)
        for name, item in _gold_items(opened)
        if name not in opened.checkpoint.crowded and (answer := answer_by(GOLD, name, item))
    )
    oldest = nsmallest(max(size := test.training + test.answers, _FOR_CHANCE), dated)
    names = tuple(name for _, _, name, _, _ in oldest[:size])
    chance = _chance(opened.model.kind, [(value, outcome) for *_, value, outcome in oldest])
    return RuleGold(names[: test.training], names[test.training :], chance)


def _gold_items(opened: OpenProject) -> Iterator[tuple[str, Item]]:
    if opened.model.kind.compares:
        found = opened.items.each(opened.listed_under(GOLD_PAIRS, _MOST_PAIRS))
    else:
        found = opened.items.each(chain.from_iterable(opened.rankings.each_in("gold")))
    return ((name, item) for name, item in found if item.outcome.gold)


def _chance(kind: Kind[Any], gold: list[tuple[Any, Outcome]]) -> float:
    """Return the score of a blind answer: a random class or side, or else another item's gold."""
    if isinstance(kind, Categorical):
        return 1 / kind.class_count
    if kind.compares:
        return 0.5
    scores = [score_of(kind, value, other) for (value, _), (_, other) in pairwise(gold)]
    return fmean(scores) if scores else 0.0
