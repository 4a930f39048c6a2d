"""The methods for `text`: a vote on each word, as in ROVER (Fiscus, 1997)."""

from itertools import compress

import numpy as np

from livetally.arrays import Bools, Floats, offsets_of, sum_by
from livetally.arrays.dictionary import take
from livetally.arrays.sorting import numbered
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.sets import leaders, ranks
from livetally.kinds.text.alignment import Alignment
from livetally.kinds.text.words import joined
from livetally.methods.base import Options
from livetally.methods.coherence import Coherence, Consensus

_DOUBT = 0.25  # answers for a word, and as many against it, that its confidence starts with
_LEAST_ERRORS = 0.01
_NEAR_MISS = 0.5  # the most that a vote counts for another word that is spelled like its own


class WordCoherence(Coherence[Alignment]):
    """Aligns an item's texts, and takes a weighted vote on the word at each position.

    Each answer is aligned with the most central one by edit distance. Each position takes the word
    with the most weight, or no word if more of the weight leaves it empty. A vote for one word also
    counts as up to half a vote for a similarly spelled word at the same position.
    """

    options_type = Options
    has_many_right_values = True

    def coherences(self, values: Alignment, weights: Floats, unit: float) -> Floats:
        return values.agreements(weights)

    def sharpened(self, relative: Floats, usual: float) -> Floats:
        """Turn annotators' agreement with others into weights, favouring the best only mildly.

        `relative` is each agreement divided by the project's `usual` one. Below the usual
        agreement, the weight falls with the fourth power of `relative`. Above it, the weight rises
        only in inverse proportion to the error rate, 1 − agreement. The rise is mild because where
        many different texts are right, as in translation, the people who agree most have often
        copied from the same machine translator.
        """
        errors = np.maximum(1 - relative * usual, _LEAST_ERRORS)
        return (
            super().sharpened(np.minimum(relative, 1), usual)
            * max(1 - usual, _LEAST_ERRORS)
            / errors
        )

    def consensus(self, values: Alignment, weights: Floats, unit: float) -> Consensus:
        support = values.support(weights)
        chosen, tied = _vote(values, support)
        similarities = values.similarities(chosen)
        answers = values.effective_answers(weights)[values.element_item]
        sure = (support * answers + _DOUBT) / (answers + 2 * _DOUBT)
        typed = values.by_item(chosen, [*compress(values.commonest(values.typed), chosen.tolist())])
        estimates, details, starts = [], [], offsets_of(values.sizes).tolist()
        for row, words, confidences in zip(
            _as_given(values, similarities),
            typed,
            values.by_item(chosen, sure[chosen].tolist()),
            strict=True,
        ):
            estimates.append(joined(words) if row is None else values.texts[row])
            shown = words if row is None else values.typed[starts[row] : starts[row + 1]]
            pairs = zip(shown, confidences, strict=True)
            details.append({"words": [{"word": it.strip(), "confidence": c} for it, c in pairs]})
        ties = (values.per_item(tied) > 0).tolist()
        return Consensus(estimates, similarities, ties, details=details)


class WordMajority(WordCoherence):
    name = "majority"
    weighted = False


def _vote(values: Alignment, support: Floats) -> tuple[Bools, Bools]:
    """Mark the word that wins each position of the aligned texts, and the winners that tie.

    Every item keeps at least one word.
    """
    ours, theirs, alike = values.near_misses
    scores = support + _NEAR_MISS * sum_by(ours, support[theirs] * alike**2, len(support))
    winners, is_tied = leaders(values.slot, scores)
    lead = scores[winners] - (1 - sum_by(values.slot, support, len(winners)))
    chosen, tied = np.zeros((2, len(support)), bool)
    chosen[winners] = lead > -TIE_MARGIN
    chosen[leaders(values.element_item, support)[0]] |= values.per_item(chosen) == 0
    tied[winners] = chosen[winners] & (is_tied | (lead < TIE_MARGIN))
    return chosen, tied


def _as_given(values: Alignment, similarities: Floats) -> list[int | None]:
    """Return, for each item, the row of an answer that has exactly the estimate's words.

    If several do, the commonest text wins. If none does, the item gets None.
    """
    rows = np.flatnonzero(similarities == 1)
    # Of texts that tie, `leaders` takes the last, which is then the first in alphabetical order.
    text, example = numbered(values.item[rows], -ranks(take(values.texts, rows)))
    rows = rows[example]
    rows = rows[leaders(values.item[rows], np.bincount(text).astype(float))[0]]
    row_of = dict(zip(values.item[rows].tolist(), rows.tolist(), strict=True))
    return [*map(row_of.get, range(len(values.counts)))]


METHODS = (WordCoherence, WordMajority)
