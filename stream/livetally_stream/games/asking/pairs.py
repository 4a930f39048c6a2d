"""Chooses the pairs of competitors whose comparison would improve a leaderboard most."""

import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from propcache.api import cached_property

from livetally.engine.leaderboard.asking import best_pairs
from livetally.records.comparisons import SIDES
from livetally.records.pairs import CONTEXTS, GOLD_PAIRS, Pair
from livetally_stream.games.asking.picker import Picker
from livetally_stream.service import OpenProject

_MOST_COMPETITORS = 200  # of those that are open, the least sure; and as many others, as opponents
_SPARE = 50  # pairs that are read at a time, beyond those wanted
_MOST_LISTED = 20_000  # contexts, or gold pairs
_CONTEXTS_TRIED, _CONTEXTS_AT_ONCE = 200, 5


def shown_with(asked: Mapping[str, Any]) -> dict[str, str]:
    """Return the ids of the items whose metadata is shown with a pairwise comparison.

    They are the two competitors and any context, such as a prompt, keyed by their fields in
    `asked`.
    """
    context = {"context": Pair(context=asked["context"]).id} if "context" in asked else {}
    return {side: asked[side] for side in SIDES} | context


class Pairs(Picker):
    """Picks comparisons to ask: two competitors, and a context in which few have compared them.

    A context is what the two are compared on, such as a prompt.
    """

    def __init__(self, opened: OpenProject) -> None:
        super().__init__(opened)
        unsure, others = (
            [name for _, name in opened.rankings.least_sure(bands, _MOST_COMPETITORS)]
            for bands in (["open"], ["disputed", "settled", "gold"])
        )
        found = self.read(unsure[:_MOST_COMPETITORS] + others[:_MOST_COMPETITORS])
        self._outcomes = {name: item.outcome for name, item in found}
        self._open_count = min(len(unsure), _MOST_COMPETITORS)

    def open_items(self, annotator: str, wanted: int, held: Collection[str] = ()) -> list[str]:
        def chunks() -> Iterator[list[str]]:
            for contexts in self._rounds_of_contexts():
                best = best_pairs(self._outcomes, self._open_count)
                while pairs := [*islice(best, wanted + _SPARE // len(contexts))]:
                    yield [*self._least_answered(pairs, contexts, annotator, held)]

        return self.take_idle_first(chunks(), wanted, _SPARE * 20)

    def gold_items(self, annotator: str, wanted: int, held: Collection[str] = ()) -> list[str]:
        listed = self.opened.listed_under(GOLD_PAIRS, _MOST_LISTED)
        left = iter(random.sample(listed, len(listed)))
        chunks = iter(lambda: [*islice(left, wanted + _SPARE)], [])
        known = ([name for name, it in self.read(names) if it.outcome.gold] for names in chunks)
        return self.take_idle_first((self.unseen(it, annotator, held) for it in known), wanted)

    def states(self, names: Sequence[str]) -> Iterator[dict[str, Any]]:
        return map(self._shown, names)

    @cached_property
    def _contexts(self) -> dict[str, Collection[str]]:
        """A random sample of the registered contexts, each with the competitors it is limited to.

        An empty collection means that a context allows every competitor.
        """
        listed = self.opened.listed_under(CONTEXTS, _MOST_LISTED)
        drawn = self.read(random.sample(listed, min(len(listed), _CONTEXTS_TRIED)))
        own = (
            (name, it.metadata.get("competitors")) for name, it in drawn if it.metadata is not None
        )
        return {
            Pair.of(name).context: {*map(str, it)} if isinstance(it, list) else ()
            for name, it in own
        }

    def _rounds_of_contexts(self) -> Iterator[list[str]]:
        names = random.sample([*self._contexts], len(self._contexts)) or [""]
        return (
            names[at : at + _CONTEXTS_AT_ONCE] for at in range(0, len(names), _CONTEXTS_AT_ONCE)
        )

    def _least_answered(
        self, pairs: Iterable[Pair], contexts: Sequence[str], annotator: str, held: Collection[str]
    ) -> Iterator[str]:
        """For each pair of competitors, yield the id of its least answered comparison.

        A pair has one comparison for each of the `contexts`, such as prompts, that allows it. Gold,
        and comparisons that the annotator has answered or holds, are left out.
        """
        choices = [
            [pair._replace(context=it).id for it in contexts if self._has(it, pair)]
            for pair in pairs
        ]
        self.read_ahead([name for own in choices for name in own])
        for own in choices:
            found = self.read(self.unseen(own, annotator, held))
            if counts := {name: it.outcome.n for name, it in found if not it.outcome.gold}:
                yield min(counts, key=counts.__getitem__)

    def _has(self, context: str, pair: Pair) -> bool:
        competitors = self._contexts.get(context)
        return not competitors or (pair.first in competitors and pair.second in competitors)

    def _shown(self, name: str) -> dict[str, Any]:
        """Return a comparison as it is shown to an annotator, with its metadata.

        The sides are drawn at random, so that a bias for left or right favours no competitor.
        """
        pair = Pair.of(name)
        asked = dict(zip(SIDES, random.sample(pair[:2], 2), strict=True))
        asked |= {"context": pair.context} if pair.context else {}
        own = (
            (field, it.metadata)
            for field, id in shown_with(asked).items()
            for _, it in self.read([id])
        )
        return {**asked, "metadata": {field: it for field, it in own if it is not None}}
