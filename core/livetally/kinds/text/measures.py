"""Measures of `text` estimates against the truth."""

import unicodedata

from livetally.kinds.measures import Cases, Figures, WeightedAnswers, mean_over
from livetally.kinds.text import Text
from livetally.kinds.text.alignment import edit_distance
from livetally.kinds.text.words import keys_of

LOWER_IS_BETTER = ("word_error_rate",)


def measure(kind: Text, cases: Cases, results: WeightedAnswers) -> Figures:
    """Return the mean word error rate, and the share of texts with no error."""
    return {
        "word_error_rate": mean_over(word_error_rate, cases),
        "accuracy": mean_over(lambda *texts: word_error_rate(*texts) == 0, cases),
    }


def word_error_rate(estimate: str, truth: str) -> float:
    """Return the word edits per word of the truth. As is usual, punctuation is deleted first."""
    ours, theirs = (keys_of("".join(filter(_is_scored, text))) for text in (estimate, truth))
    return edit_distance(ours, theirs) / len(theirs)


def _is_scored(character: str) -> bool:
    return character in "'’" or not unicodedata.category(character).startswith("P")
