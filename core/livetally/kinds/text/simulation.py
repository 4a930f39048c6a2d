"""A simulated crowd for `text`."""

from livetally.kinds.simulation import ErringTask

WORDS = (
    *("a", "the", "old", "small", "grey", "ship", "river", "garden", "letter", "horse", "winter"),
    *("morning", "doctor", "station", "left", "reached", "carried", "saw", "near", "before", "and"),
    *("with", "slowly", "again", "north", "bridge", "village", "rain", "three", "seven"),
)


class TextTask(ErringTask):
    """Simulates transcriptions of sentences of 4 to 12 words.

    Honest annotators replace, drop or add a word at their own error rate.
    """

    def truth(self) -> str:
        return " ".join(self.rng.choices(WORDS, k=self.rng.randint(4, 12)))

    def noisy(self, truth: str, error_rate: float = 0.0) -> str:
        words = []
        for word in truth.split():
            other = self.rng.choice(WORDS)
            errs = self.rng.random() < error_rate
            words += self.rng.choice([[other], [other], [], [word, other]]) if errs else [word]
        return " ".join(words) or truth


TASK = TextTask
