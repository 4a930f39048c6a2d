"""Concentrates answers on a bounded "working set" of items, and adds more as those settle.

The set is kept only in Redis. The requests that reach an API replica together share one read of it.
"""

import math
import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, tee

from propcache.api import cached_property

from livetally_stream.games.asking.picker import Picker, draw_count
from livetally_stream.service import OpenProject

PATIENCE = 20  # skips after which an item leaves; or answers, unless the settle rule allows more

_GOLD_DRAWN = 8


class WorkingSet(Picker):
    """Picks items from the project's working set: the few open items being worked on now.

    If an annotator has answered the whole set, more items join it, up to twice its usual size.
    Items join at random, so that their order says nothing of which ones are gold. Gold for players
    comes from a second set. Its items are replaced as quickly, and handed out as often, as ordinary
    items, so that gold does not stand out.
    """

    def __init__(self, opened: OpenProject) -> None:
        super().__init__(opened)
        self._size = opened.project.working_set
        self._urgent = opened.rankings.by_priority(self._size)
        members = opened.hand_outs.working_set.members()
        self._ranks: dict[str, tuple[float, int, float]] = {}
        self._add(self._unfinished([*self._urgent, *members]))
        self._leaving = [name for name in members if name not in self._ranks]
        self._joining, self._picked = list[str](), list[str]()
        self._reserve, self._gold = self._find_reserve(), self._find_gold()
        self._gold_odds, self._gold_joining, self._not_gold = 0.0, list[str](), list[str]()
        self._fill()
        self._workers = Counter(opened.hand_outs.workers([*self._ranks]))

    def open_items(self, annotator: str, wanted: int, held: Collection[str] = ()) -> list[str]:
        """Pick `wanted` open items that the annotator has not answered or been handed.

        Items that the fewest others are working on go first, then those with the highest priority,
        and then those with the most answers.
        """
        members = self.read(sorted(self._members, key=self._workers.__getitem__))
        unseen = (name for name, item in members if name not in held and not item.knows(annotator))
        chosen = [*islice(unseen, wanted)]
        if missing := wanted - len(chosen):
            # The last resort looks at no more items than this annotator has answered.
            chunks = chain(self._from_reserve(), self.opened.rankings.each_in("open"))
            self._join(more := self.first_unseen(chunks, annotator, missing, {*held, *chosen}))
            chosen += more
        self._workers.update(chosen)
        self._picked += chosen
        return chosen

    def gold_items(self, annotator: str, wanted: int, held: Collection[str] = ()) -> list[str]:
        self._gold, chunks = tee(self._gold)
        shuffled = (random.sample(names, len(names)) for names in chunks)
        full = self.opened.checkpoint.crowded
        return self.first_unseen(shuffled, annotator, wanted, {*full, *held})

    def hidden_gold(
        self, annotator: str, rate: float, others: int, held: Collection[str]
    ) -> list[str]:
        """Pick gold items to mix with `others` ordinary items, making about `rate` of the total.

        Gold comes from a small rotating set. Among its oldest items, those that the fewest
        annotators are working on go first. If gold is scarce, it comes less often than `rate` says.
        """
        self._gold_odds = rate / (1 - rate)
        if not (drawn := draw_count(others, self._gold_odds)):
            return []
        members, size = self._gold_members, math.ceil(self._gold_odds * len(self._ranks))
        if len(members) < size:
            self._join_gold(
                self.opened.rankings.sample("gold", size, answered=True), size - len(members)
            )
        wanted = draw_count(drawn, len(members) / size)
        best = sorted(members[:size], key=self._workers.__getitem__) + members[size:]
        chunks = (
            self._still_gold(best[at : at + _GOLD_DRAWN]) for at in range(0, len(best), _GOLD_DRAWN)
        )
        chosen = self.first_unseen(
            chunks, annotator, wanted, {*self.opened.checkpoint.crowded, *held}
        )
        if missing := wanted - len(chosen):
            chosen += (more := self.gold_items(annotator, missing, {*held, *chosen}))
            self._join_gold(more, missing)
        self._workers.update(chosen)
        self._picked += chosen
        return chosen

    def finish(self) -> None:
        hand_outs, most = self.opened.hand_outs, 2 * self._size
        hand_outs.working_set.change(self._leaving, self._joining, most)
        retired = draw_count(len(self._leaving) + max(len(self._ranks) - most, 0), self._gold_odds)
        oldest = self._gold_members[:retired] if retired else []
        hand_outs.gold_set.change([*oldest, *self._not_gold], self._gold_joining, most)
        hand_outs.take(self._picked, len(self._picked), only_idle=False)

    @cached_property
    def _gold_members(self) -> list[str]:
        members = self.opened.hand_outs.gold_set.members()
        self._workers.update(self.opened.hand_outs.workers(members))
        return members

    def _join_gold(self, names: Iterable[str], most: int) -> None:
        usable = (name for name in names if name not in self.reserved)
        new = [name for name in usable if name not in self._gold_members][:most]
        self._gold_members.extend(new)
        self._gold_joining += new

    def _still_gold(self, names: list[str]) -> list[str]:
        found = self.read(names)
        self._not_gold += (name for name, it in found if it.band != "gold" or name in self.reserved)
        return [name for name in names if name not in self._not_gold]

    def _fill(self) -> None:
        """Refill the set of items being worked on, once over a fifth of its places are empty."""
        if (room := self._size - len(self._ranks)) > self._size // 5:
            reserve = chain.from_iterable(self._from_reserve())
            self._join([*islice((name for name in reserve if name not in self._ranks), room)])

    def _unfinished(self, names: Collection[str]) -> list[str]:
        """Return the items, among `names`, that are open and still worth asking about.

        An item is given up on once many answers, or many skips, have failed to settle it.
        """
        settling, unfinished = self.opened.model.settling, []
        for name, item in self.read(names):
            outcome, most = item.outcome, PATIENCE
            if settling:
                rule = settling.rule_for(outcome.estimate)
                most = rule.max_answers or max(PATIENCE, 2 * rule.min_answers)
            if item.band == "open" and outcome.n < most and item.row_count - outcome.n < PATIENCE:
                unfinished.append(name)
        return unfinished

    def _add(self, names: Collection[str]) -> None:
        for name, item in self.read(names):
            self._ranks[name] = -item.priority, -item.outcome.n, random.random()
        self._members = sorted(self._ranks, key=self._ranks.__getitem__)

    def _join(self, names: Collection[str]) -> None:
        self._add(names)
        self._joining += names

    def _from_reserve(self) -> Iterable[list[str]]:
        """Iterate over chunks of the item ids that could join the set being worked on.

        Each call starts from the first chunk, but a chunk is read from Redis only once.
        """
        self._reserve, chunks = tee(self._reserve)
        return chunks

    def _find_reserve(self) -> Iterator[list[str]]:
        """Yield chunks of candidates to join the working set.

        Items with a priority come first, then items that have an estimate, and then items with
        none.
        """
        rankings = self.opened.rankings
        if len(self._urgent) == self._size:
            yield self._unfinished(rankings.by_priority(4 * self._size))
        if self.opened.checkpoint.calibration.used_content:
            # Every item with features has an estimate, so the least sure of a wide draw go first.
            drawn = self.read(
                self._unfinished(rankings.sample("open", 4 * self._size, answered=True))
            )
            ranked = sorted((it.outcome.confidence, name) for name, it in drawn)
            yield [name for _, name in ranked[: self._size]]
        for answered in (True, False):
            yield self._unfinished(rankings.sample("open", self._size, answered=answered))

    def _find_gold(self) -> Iterator[list[str]]:
        yield self.opened.rankings.sample("gold", _GOLD_DRAWN, answered=True)
        yield from self.opened.rankings.each_in("gold")
