"""Chooses the gold items for the entry test, and works out what guessing would score on gold."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from cachetools import TTLCache, cached
from msgspec.structs import replace

from livetally.engine.store.items import Item
from livetally.engine.store.one_answer import answer_by
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.categorical import Categorical
from livetally.kinds.number import Numeric
from livetally.kinds.number.spread import scale_of
from livetally.mapreduce import alone
from livetally.records import GOLD
from livetally.records.pairs import GOLD_PAIRS
from livetally_stream.control.rules import EntryTest
from livetally_stream.service import OpenProject

_MOST_PAIRS = 20_000
_FOR_CHANCE = 30  # gold items
_TOGETHER_SECONDS = 60  # gold that comes within this time counts as one upload
_KEPT_SECONDS = 60  # gold may be replaced while its count stays the same


class RuleGold(NamedTuple):
    """The gold items reserved for training and the entry test, and the score of a guess.

    Newcomers learn that the reserved items are gold, so those items are never used as hidden gold.
    """

    training: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    chance: float = 0.0
    # For numbers, the gold's own spread. A young project's would grow with a cheat's wild answers.
    unit: float = 0.0

    @property
    def reserved(self) -> frozenset[str]:
        return frozenset(self.training + self.test)

    def score(self, kind: Kind[Any], value: Any, gold: Outcome) -> float:
        """Return how close an answer's value is to the item's gold, from 0 to 1."""
        known = replace(gold, spread=self.unit) if self.unit else gold
        return 1 - kind.distance(kind.certain(value), known)


def gold_count(opened: OpenProject) -> int:
    if opened.model.kind.compares:
        return len(opened.listed_under(GOLD_PAIRS, _MOST_PAIRS))
    return opened.rankings.totals()["gold"]


def gold_for(opened: OpenProject, test: EntryTest | None) -> RuleGold:
    """Choose the project's training and test items, and work out the score of a guess.

    The earliest gold items are chosen, so that the choice stays the same as gold is added.
    Otherwise an item that annotators know from the test could later be used to check them in
    secret.
    """
    checkpoint = opened.checkpoint
    state = checkpoint.instance, checkpoint.generation, gold_count(opened), *checkpoint.crowded
    return _chosen(opened, test or EntryTest(answers=0), state)


@cached(TTLCache(1024, _KEPT_SECONDS), key=lambda _, *rest: rest, lock=threading.Lock())
def _chosen(opened: OpenProject, test: EntryTest, state: object) -> RuleGold:
    found = {
        name: (answer, item.outcome)
        for name, item in _gold_items(opened)
        if name not in opened.checkpoint.crowded and (answer := answer_by(GOLD, name, item))
    }
    dated = [(it.stamp[0] / 1e6, it.item, repr(it.value)) for it, _ in found.values()]
    names = earliest_mix(dated, test.training + test.answers)
    kind = opened.model.kind
    sample = [(found[it][0].value, found[it][1]) for it in earliest_mix(dated, _FOR_CHANCE)]
    gold = RuleGold(names[: test.training], names[test.training :])
    if isinstance(kind, Numeric) and sample:
        grid = kind.column([value for value, _ in sample], np.ones(len(sample), np.intp))
        gold = gold._replace(unit=alone(scale_of(grid, is_whole=True)))
    return gold._replace(chance=_chance(kind, gold, sample))


def earliest_mix(gold: Iterable[tuple[float, str, str]], size: int) -> tuple[str, ...]:
    """Choose `size` of the earliest gold items, with a mix of right answers.

    `gold` has (time, item, right answer) tuples. The choice rotates through the different answers,
    so that always giving the commonest one does not pass a test.

    >>> gold = [(0, "a", "cat"), (1, "b", "cat"), (2, "c", "dog"), (900, "d", "owl")]
    >>> earliest_mix(gold, 2)
    ('a', 'c')
    """
    if not (size and (dated := sorted(gold))):
        return ()
    latest, by_value = dated[:size][-1][0] + _TOGETHER_SECONDS, defaultdict(list)
    for time, item, value in dated:
        if time <= latest:
            by_value[value].append(item)
    return tuple(islice(filter(None, chain(*zip_longest(*by_value.values()))), size))


def _gold_items(opened: OpenProject) -> Iterator[tuple[str, Item]]:
    if opened.model.kind.compares:
        found = opened.items.each(opened.listed_under(GOLD_PAIRS, _MOST_PAIRS))
    else:
        found = opened.items.each(chain.from_iterable(opened.rankings.each_in("gold")))
    return ((name, item) for name, item in found if item.outcome.gold)


def _chance(kind: Kind[Any], gold: RuleGold, sample: list[tuple[Any, Outcome]]) -> float:
    """Return the expected score on gold of an answer that ignores the item.

    Such a guess is a random class for labels, and a random winner for comparisons. For any other
    kind of answer, it is the right answer to a different item in `sample`.
    """
    if isinstance(kind, Categorical):
        return 1 / kind.class_count
    if kind.compares:
        return 0.5
    # Items are paired half-way round, since neighbouring items are often alike.
    others = sample[len(sample) // 2 :] + sample[: len(sample) // 2] if sample[1:] else []
    scores = [
        gold.score(kind, value, it) for (value, _), (_, it) in zip(sample, others, strict=False)
    ]
    return fmean(scores) if scores else 0.0
