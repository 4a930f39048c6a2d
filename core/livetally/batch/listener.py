"""Words the notices that a batch gives its caller, such as which kind it inferred."""

import math
import warnings
from contextlib import AbstractContextManager, nullcontext

from livetally.engine.batch.fit import Fit
from livetally.engine.leaderboard.batch import Overview
from livetally.errors import quoted
from livetally.evaluation.replay import Replay
from livetally.io.readers.inference import Guess
from livetally.io.readers.python_data import as_arguments
from livetally.methods.base import Choice
from livetally.records.intake import Skipped
from livetally.settings import Settings


class Listener:
    """Collects a batch's notices for a Python caller, who gets the notable ones as warnings.

    The commands use a subclass that prints each notice as it comes.
    """

    def __init__(self) -> None:
        self.notices: list[str] = []
        self._warnings: list[str] = []
        self._skipped: list[Skipped] = []

    def say(self, text: str, *, is_warning: bool = False) -> None:
        """Keep a notice, with any command-line options in it respelt as Python's keywords."""
        self.notices.append(text := as_arguments(text))
        self._warnings += [text] * is_warning

    def report(self, skipped: Skipped) -> None:
        """Keep the notices about records that were skipped."""
        self.notices += skipped.notices()
        self._skipped.append(skipped)

    def working(self, task: str) -> AbstractContextManager[None]:
        """Return a context that surrounds a long step, so that a subclass can show progress."""
        return nullcontext()

    def warn(self, stacklevel: int) -> None:
        """Issue the collected warnings. Call it once the batch is done."""
        for text in dict.fromkeys(self._warnings):
            warnings.warn(text, stacklevel=stacklevel + 1)
        for skipped in self._skipped:
            skipped.warn(stacklevel + 1)

    def announce_kind(self, guess: Guess) -> None:
        self.say(f"kind: {guess.kind}, since {guess.why}; --kind names another")
        if guess.warning:
            self.say(guess.warning, is_warning=True)
        if guess.rival:
            self.say(f"say --kind {guess.rival}")

    def announce_classes(self, declared: Settings, learned: Settings) -> None:
        """List the classes found in the data, so that a misspelt label is noticed."""
        if learned.classes and not declared.classes:
            self.say(f"classes found ({len(learned.classes):,}): {quoted([*learned.classes])}")

    def announce_method(self, results: Fit | Replay) -> None:
        self.announce_choice(results.choice)
        if (method := results.model.method).needs_gold and not results.has_gold:
            self.say(f"{method.name} rates annotators on gold; without --gold it is a plain vote")

    def announce_choice(self, choice: Choice | None) -> None:
        if choice:
            self.say(f"auto chose {choice.model}, since {choice.reason}")

    def announce_leaderboard(self, overview: Overview | None) -> None:
        if overview and overview.left_bias:
            share = 1 / (1 + math.exp(-overview.left_bias))
            self.say(f"between equals, the left side wins {share:.1%}")
        for name, it in overview.style.items() if overview else ():
            self.say(
                f"the scores are corrected for {quoted(name)}, whose effect is "
                f"{it.value:+.2f} ({it.low:+.2f} to {it.high:+.2f})"
            )
        if overview and overview.groups > 1:
            self.say(overview.of_groups(), is_warning=True)
