"""A simulated tagging game."""

from collections.abc import Callable
from typing import Any

from livetally.kinds.simulation import ErringTask

_VOCABULARY = 5000
_SPAM = ("cool", "image", "nice", "photo", "thing")


class TagsTask(ErringTask):
    """Simulates a tagging game, in which each item has 2 to 5 tags out of 5,000 words.

    By default, honest annotators think of about two tags in three, and add a stray tag to about
    half of their answers. Three in four cheaters draw on the same five tags.
    """

    def truth(self) -> list[str]:
        return sorted({self._word() for _ in range(self.rng.randint(2, 5))})

    def noisy(self, truth: list[str], error_rate: float = 0.0) -> list[str]:
        found = [tag for tag in truth if self.rng.random() < 0.8 - error_rate] or truth[:1]
        return found + [self._word()] * (self.rng.random() < 3 * error_rate)

    def cheater(self) -> Callable[[Any], Any]:
        if self.rng.random() < 0.25:
            return super().cheater()
        return lambda truth: self.rng.sample(_SPAM, 3)

    def _word(self) -> str:
        """Draw a word by Zipf's law, leaving out the commonest few."""
        return f"word {int(10 * (_VOCABULARY / 10) ** self.rng.random())}"


TASK = TagsTask
