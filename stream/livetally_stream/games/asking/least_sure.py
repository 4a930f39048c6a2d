"""Chooses items from the whole project, starting with those whose estimates are least confident."""

from collections.abc import Collection

from livetally.annotators.information_gain import CANDIDATES, gains
from livetally_stream.games.asking.picker import Picker


class LeastSure(Picker):
    def open_items(self, annotator: str, wanted: int, held: Collection[str] = ()) -> list[str]:
        return self._pick("open", annotator, wanted, held)

    def gold_items(self, annotator: str, wanted: int, held: Collection[str] = ()) -> list[str]:
        return self._pick("gold", annotator, wanted, held)

    def _pick(self, band: str, annotator: str, wanted: int, held: Collection[str]) -> list[str]:
        opened = self.opened
        quality, confusion = opened.quality(annotator), opened.annotators.confusion(annotator)

        def best_first(names: list[str]) -> list[str]:
            unseen = self.read(self.unseen(names, annotator, held))
            worth = gains(((name, item.outcome) for name, item in unseen), quality, confusion)
            return sorted(worth, key=worth.__getitem__, reverse=True)

        least_sure = opened.rankings.each_least_sure(band, CANDIDATES + wanted)
        if chosen := self.take_idle_first(map(best_first, least_sure), wanted):
            return chosen
        # The search above samples the later items, so it may have missed some. Look at them all.
        found = self.first_unseen(opened.rankings.each_in(band), annotator, wanted, held)
        return opened.hand_outs.take(found, wanted, only_idle=False)
