"""Measures how often each annotator takes a suggestion without judging the item.

If three annotators accept a model's label without looking, their three answers are one opinion. A
batch therefore takes these steps before it runs the method:

1. It measures each annotator's rate of copying. An annotator takes the suggestion with some
   probability, and otherwise answers with an accuracy of their own. The suggestion is one more
   voter, and an item's gold is taken as its true value. EM fits the rates and accuracies, so that
   copied answers are no evidence that the suggestion is right. To be cautious, each rate is then
   lowered by one standard error, 0.5 / √(w + 1), where w is the number of wrong suggestions that
   the annotator saw.
2. It checks for an innocent explanation. Experts who agree with a good model, beside a few
   guessers, look like copiers beside a few careful people. So a second fit allows no rate above
   0.3. Nothing is discounted unless the first fit's log likelihood is higher by 3, plus 0.5 for
   each suspected copier.
3. It gives a weight to the answers that repeat a suggestion (`Copying.weights`), and
   `engine.copies` uses those weights to leave some of them out of the count.

Copying shows only where two careful annotators, or gold, contradict a suggestion. The suggestion
counts as about one vote, so if its source is far better than the crowd, an expert may be taken for
a copier, and discounting copies lowers accuracy. `BatchPart.fit` therefore counts all the copies
after all if ten or more gold items clearly favour that.

For kinds other than single labels, the model sees only whether a value equals the suggestion
exactly. Gold numbers and shapes almost never do, so they do not help to detect copiers.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from livetally.annotators.guessing import FEWEST_ANSWERS
from livetally.arrays import Bools, Floats, Ints, fixed_point, offsets_of
from livetally.arrays.dictionary import encoded, numbers_for, take
from livetally.errors import InputError
from livetally.kinds.base import Kind
from livetally.kinds.categorical import Categorical
from livetally.kinds.categorical.posteriors import Cells
from livetally.mapreduce import MapReduce, total
from livetally.methods.block import Block

NO_VALUE = -1

# On hard items, an expert who agrees with a good model seems to copy up to about half the time.
# Discounting such experts costs far more than trusting those who do copy that often.
_LEAST_DISCOUNTED, _LEAST_FLAGGED = 0.6, 0.7
_MOST_IF_INNOCENT = 0.3
_EVIDENCE, _EVIDENCE_EACH = 3.0, 0.5  # as log likelihood ratios: for any suspect, and for each
_USUAL_ACCURACY, _PRIOR_ANSWERS = 0.8, 2.0
_USUAL_RATE, _PRIOR_SHOWN = 0.25, 0.4
_MOST_ROUNDS, _TOLERANCE = 40, 0.02

_encode = msgspec.json.Encoder(order="sorted").encode
# An editor that converts a shape to its own units and back may change the last digits.
_decode_rounded = msgspec.json.Decoder(float_hook=lambda text: float(f"{float(text):.9g}")).decode


class Copying(NamedTuple):
    """Each annotator's rate of copying suggestions, and the counts that it rests on."""

    rate: Floats  # of copying, less its standard error
    shown: Floats  # the answers that it rests on
    wrong: Floats  # how many of their suggestions were probably wrong
    wrong_repeated: Floats

    def weights(self, names: Sequence[str]) -> dict[str, float]:
        """Return, by annotator who copies, the weight of an answer that repeats a suggestion.

        For a rate of copying c above 0.6, the weight is ((1 − c) / 0.4)². The square is there
        because the information in such an answer is roughly proportional to (1 − c)². Someone who
        copies less often counts in full: without the true values, they look just like an expert who
        agrees with good suggestions on hard items.
        """
        shares = np.round(((1 - self.rate) / (1 - _LEAST_DISCOUNTED)) ** 2, 2)
        return {names[row]: float(shares[row]) for row in np.flatnonzero(shares < 1).tolist()}

    def reasons(self) -> dict[int, str]:
        """Return the reason to flag each annotator who clearly copies, by annotator's row."""
        is_clear = (self.rate >= _LEAST_FLAGGED) & (self.shown >= FEWEST_ANSWERS)
        return {
            row: f"of {self.shown[row]:,.0f} suggestions, about {self.wrong[row]:,.0f} were wrong, "
            f"and they repeated {self.wrong_repeated[row] / self.wrong[row]:.0%} of those"
            for row in np.flatnonzero(is_clear).tolist()
        }


class Numbering(dict[bytes, int]):
    """Numbers values so that two get the same number exactly when they mean the same answer."""

    def __init__(self, kind: Kind[Any]) -> None:
        self._kind = kind

    def of(self, values: Sequence[Any]) -> Ints:
        """Return each value's number, or NO_VALUE for None or a label that is not a class."""
        return numbers_for(encoded(values).compact(), self._number)

    def _number(self, value: Any) -> int:
        kind = self._kind
        if value is None:
            return NO_VALUE
        try:
            if isinstance(kind, Categorical):
                return next(iter(kind.votes(value))) if kind.covers(value) else NO_VALUE
            form = kind.normal_form(kind.certain(value).estimate)
        except InputError:
            return NO_VALUE
        return self.setdefault(_encode(_decode_rounded(_encode(form))), len(self))


class _Witnesses(NamedTuple):
    """The answers that test whether the value suggested to annotators was right, as arrays.

    The fields use the word *case* for an item that has a suggestion.
    """

    annotator: Ints
    case: Ints  # the items that have a suggestion are numbered as cases
    label: Ints
    is_shown: Bools
    suggestion: Ints  # per case, as `truth` is
    truth: Ints  # NO_VALUE unless it is known


class _Fitted(NamedTuple):
    rate: Floats  # of copying, by annotator
    suggestion_right: Floats  # by case
    log_likelihood: float


def measure_copying(kind: Kind[Any], block: Block[Any]) -> MapReduce[Copying | None]:
    """Measure how often each annotator copies suggestions. Returns None if nobody clearly does."""
    if not (yield total(int(block.suggested is not None))):
        return None
    seen = _witnesses(kind, block)
    model = _Model(block, seen, kind.class_count if isinstance(kind, Categorical) else 2)
    differs = seen.label != seen.suggestion[seen.case]
    answers, differing = yield total((len(differs), differs.sum()))
    shown, departures = yield from model.sums(seen.is_shown, seen.is_shown & differs)
    usual = (differing + 1) / (answers + 2)
    # Those who depart less than the rest start as suspects, or they would outvote the careful.
    departs = (departures + usual) / (shown + 1)
    start = (1 - departs / usual).clip(0.05, 0.95)
    found = yield from model.fit(start, np.full(len(start), _USUAL_ACCURACY), _USUAL_ACCURACY, 1.0)

    is_wrong = 1 - found.suggestion_right[seen.case]
    wrong, repeated = yield from model.sums(is_wrong * seen.is_shown, is_wrong * model.repeats)
    # Only wrong suggestions tell copying from skill, so the error goes by their number.
    rate = (found.rate - 0.5 / np.sqrt(wrong + 1)).clip(0)
    suspects = yield total(np.count_nonzero((rate > _LEAST_DISCOUNTED) & block.shared.is_first))
    if not suspects:
        return None
    # Experts who agree with a good model, beside some who guess, look much like copiers beside some
    # who take care. The difference is that careful annotators depart on the same items.
    innocent = yield from model.fit(
        np.full(len(start), 0.01), 1 - departs, 0.999, _MOST_IF_INNOCENT
    )
    if found.log_likelihood - innocent.log_likelihood < _EVIDENCE + _EVIDENCE_EACH * suspects:
        return None
    return Copying(rate, shown, wrong, repeated)


class _Model:
    """The EM model of copying, in which an item's suggestion votes along with its answers."""

    def __init__(self, block: Block[Any], seen: _Witnesses, classes: int) -> None:
        self._block, self._seen, self._classes = block, seen, classes
        self.repeats = seen.is_shown & (seen.label == seen.suggestion[seen.case])
        cases = np.concatenate([seen.case, np.arange(len(seen.suggestion))])
        self._cells = cells = Cells.of(
            cases, np.concatenate([seen.label, seen.suggestion]), classes
        )
        truth = seen.truth[cells.item]
        self._is_ruled_out = (truth != NO_VALUE) & (truth != cells.label)
        # The classes that have no cell, and could still be true.
        possible = np.where(seen.truth == NO_VALUE, classes, 1)
        self._others = possible - cells.per_item(1.0 - self._is_ruled_out)

    def sums(self, *amounts: Floats | Bools) -> MapReduce[Floats]:
        return self._block.sums_by_annotator(*amounts, of=self._seen.annotator)

    def fit(
        self, rate: Floats, accuracy: Floats, of_source: float, highest_rate: float
    ) -> MapReduce[_Fitted]:
        """Run EM from these starting rates of copying and accuracies.

        `of_source` is the accuracy of whatever made the suggestions. No rate may pass
        `highest_rate`.
        """
        who, wrong_classes = self._seen.annotator, self._classes - 1
        [shown], previous = (yield from self.sums(self._seen.is_shown)), -np.inf
        for _ in range(_MOST_ROUNDS):
            copies, own = rate[who] * self.repeats, 1 - rate[who] * self._seen.is_shown
            if_right = copies + own * accuracy[who]
            if_wrong = copies + own * (1 - accuracy[who]) / wrong_classes
            right, suggestion_right, likelihood = self._judge(if_right, if_wrong, of_source)
            own_right = right * (1 - copies / if_right)
            is_own = own_right + (1 - right) * (1 - copies / if_wrong)
            correct, judged, copied = yield from self.sums(own_right, is_own, 1 - is_own)
            accuracy = (correct + _PRIOR_ANSWERS * _USUAL_ACCURACY) / (judged + _PRIOR_ANSWERS)
            accuracy = accuracy.clip(1 / self._classes)
            rate = (copied + _PRIOR_SHOWN * _USUAL_RATE) / (shown + _PRIOR_SHOWN)
            rate = rate.clip(None, highest_rate)
            likelihood, were_right, cases = yield total(
                (likelihood, fixed_point(suggestion_right).sum(), len(suggestion_right))
            )
            of_source = (were_right + 1) / (cases + 2)
            if abs(likelihood - previous) < _TOLERANCE:
                break
            previous = likelihood
        return _Fitted(rate, suggestion_right, likelihood)

    def _judge(
        self, if_right: Floats, if_wrong: Floats, of_source: float
    ) -> tuple[Floats, Floats, float]:
        """Return how likely each answer and each suggestion is right, and the log likelihood."""
        cells, count = self._cells, len(if_right)
        if not count:
            return if_right, if_right, 0.0
        source = np.full(len(self._others), of_source)
        logs = np.log(np.concatenate([if_wrong, (1 - source) / (self._classes - 1)]))
        votes = cells.sums(np.log(np.concatenate([if_right, source])) - logs)
        votes[self._is_ruled_out] = -np.inf
        shift = np.maximum.reduceat(votes, cells.offsets[:-1])
        shift = np.where(self._others > 0, shift.clip(0), shift)
        odds = np.exp(votes - shift[cells.item])
        totals = cells.per_item(odds) + self._others * np.exp(-shift.clip(0))
        right = (odds / totals[cells.item])[cells.of_answer]
        likelihood = fixed_point(logs).sum() + fixed_point(np.log(totals) + shift).sum()
        return right[:count], right[count:], float(likelihood)


def _witnesses(kind: Kind[Any], block: Block[Any]) -> _Witnesses:
    """Collect the answers that test whether the value suggested for each item was right.

    If an item's annotators were shown different suggestions, only the first is used, and those who
    saw another are left out.
    """
    if block.suggested is None:
        nothing = block.item[:0]
        return _Witnesses(nothing, nothing, nothing, nothing > 0, nothing, nothing)
    numbering = Numbering(kind)
    suggested = numbering.of(block.suggested)
    is_shown = suggested != NO_VALUE
    shown = np.flatnonzero(is_shown & block.checkable[block.item])
    items, first = np.unique(block.item[shown], return_index=True)
    of_item, truth = np.full((2, block.item_count), NO_VALUE)
    of_item[items] = suggested[shown[first]]
    has_case = of_item != NO_VALUE
    is_witness = suggested == of_item[block.item]
    # Nobody matches a box or a number exactly without having seen it, and neither does gold.
    if kind.compares or not kind.continuous:
        is_witness |= ~is_shown
        truth[[*block.known]] = numbering.of([*block.known.values()])
    rows = np.flatnonzero(is_witness & has_case[block.item])
    case = offsets_of(has_case)[block.item[rows]]
    label, suggestion, truth = numbering.of(take(block.packed, rows)), of_item[items], truth[items]
    if not isinstance(kind, Categorical):
        label = (label != suggestion[case]).astype(np.intp)
        truth = np.where(truth == NO_VALUE, NO_VALUE, truth != suggestion)
        suggestion = np.zeros_like(suggestion)
    return _Witnesses(block.annotator[rows], case, label, is_shown[rows], suggestion, truth)
