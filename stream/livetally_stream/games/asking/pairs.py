"""Asks for the comparisons that would tell most."""

import random
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any

from livetally.engine.leaderboard.asking import best_pairs
from livetally.kinds.base import Outcome
from livetally.records.pairs import SIDES, competitors_of, pair_id
from livetally_stream.games.asking.picker import Picker
from livetally_stream.service import OpenProject

_MOST_COMPETITORS = 200  # of those that are open, the least sure; and as many others, as opponents
_SPARE = 50  # pairs that are read at a time, beyond those wanted


class Pairs(Picker):
    def __init__(self, opened: OpenProject) -> None:
        super().__init__(opened)
        unsure, others = (
            [name for _, name in opened.rankings.least_sure(bands, _MOST_COMPETITORS)]
            for bands in (["open"], ["disputed", "settled", "gold"])
        )
        self._known, self._outcomes = set[str](), dict[str, Outcome]()
        for name, item in self.read(unsure[:_MOST_COMPETITORS] + others[:_MOST_COMPETITORS]):
            opponents = (item.opponents or {}).items()
            self._known |= {pair_id(name, other) for other, is_gold in opponents if is_gold}
            self._outcomes[name] = item.outcome
        self._open_count = min(len(unsure), _MOST_COMPETITORS)

    def open_items(self, annotator: str, wanted: int, held: Collection[str] = ()) -> list[str]:
        best = best_pairs(self._outcomes, self._open_count)
        return self._pick((it for it in best if it not in self._known), annotator, wanted, held)

    def gold_items(self, annotator: str, wanted: int, held: Collection[str] = ()) -> list[str]:
        return self._pick(
            iter(random.sample([*self._known], len(self._known))), annotator, wanted, held
        )

    def states(self, names: Sequence[str]) -> Iterator[dict[str, Any]]:
        return map(self._shown, names)

    def _pick(
        self, best_first: Iterator[str], annotator: str, wanted: int, held: Collection[str]
    ) -> list[str]:
        chunks = iter(lambda: [*islice(best_first, wanted + _SPARE)], [])
        return self.take_idle_first((self.unseen(it, annotator, held) for it in chunks), wanted)

    def _shown(self, pair: str) -> dict[str, Any]:
        """Draw the sides at random, so that a bias for one favours no competitor."""
        competitors = dict(self.read(random.sample(competitors_of(pair), 2)))
        sides = zip(SIDES, competitors.values(), strict=True)
        metadata = {side: item.metadata for side, item in sides if item.metadata is not None}
        return dict(zip(SIDES, competitors, strict=True)) | {"metadata": metadata}
