"""The rule for players' points, which pays only for doing better than chance.

For each day, the points are 100 × lead² / answers, where the *lead* is the credit that the
annotator's answers earned, less the credit that chance would give.

Chance is the credit that their own answers would get if those were shuffled among their items, as
in Cohen's kappa. Shuffling changes nothing for a constant answer, so that has no lead. A guesser's
lead grows as the square root of their answers, so their points do not grow.

For labels, the mean credit over all possible shuffles is computed from the counts of each label.
Other kinds of value have no such formula, so `engine.live.shuffling` scores one actual shuffle.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from livetally.annotators.statements import Earned
from livetally.arrays import Ints, renumbered, row_maxima, sum_by
from livetally.arrays.dictionary import split

WHOLE = 1000  # credit is in thousandths, so that it adds up exactly in any order

_POINTS_AN_ANSWER = 100
_PRIOR_ANSWERS = 3  # added to n in `chance`, or a player's first label would earn nothing

# A day's record has these five sums, and then a key and a count for each label that has occurred.
_PAID, _GOLD, _CREDIT, _LUCK, _SHUFFLED, _SUMS = range(6)
_SUM, _COUNT = np.dtype("<i8"), np.dtype("<i4")
_SUMS_BYTES = _SUMS * _SUM.itemsize
_SLOTS = 4  # the most `labels` in a price; a key is a label's number times this, plus its slot


class Price(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """What one answer on a settled item adds to its annotator's score for the day."""

    is_gold: bool
    credit: int  # how right it is
    luck: int  # the credit of a blind choice among the item's classes or options
    # (label, estimate) as numbers from 0. With options or sides, their two positions follow,
    # since always picking the first option is a constant answer too.
    labels: tuple[int, ...] = ()
    card: bytes = b""  # any other value with its estimate, for `engine.live.shuffling`


class Payouts(msgspec.Struct, array_like=True):
    """The answers that start or stop counting for points in one update.

    Each row has four numbers: an index in `annotators`, the answers' day since 1970 in UTC, an
    index in `prices`, and how many such answers are paid. A negative count takes points back.
    """

    annotators: list[str]
    prices: list[Price]
    rows: bytes

    @classmethod
    def of(cls, annotators: list[str], prices: list[Price], rows: Ints) -> "Payouts":
        return cls(annotators, prices, rows.astype(_COUNT).tobytes())


class PayoutsByDay:
    """The changes to annotators' points from one or more updates, grouped by annotator and day."""

    def __init__(self, updates: Iterable[Payouts]) -> None:
        self.prices: list[Price] = []
        known, tables = dict[str, int](), []
        for payouts in updates:
            rows = np.frombuffer(payouts.rows, _COUNT).reshape(-1, 4).astype(np.intp)
            numbers = [known.setdefault(name, len(known)) for name in payouts.annotators]
            rows[:, 0] = np.array(numbers)[rows[:, 0]]
            rows[:, 2] += len(self.prices)
            self.prices += payouts.prices
            tables.append(rows)
        annotator, day, self.price, self.count = np.concatenate(tables).T
        groups, self.group = np.unique(day * len(known) + annotator, return_inverse=True)
        days, annotators = np.divmod(groups, len(known))
        self.days: list[int] = days.tolist()  # per group, as `annotators` is
        self.annotators: list[str] = [*map([*known].__getitem__, annotators.tolist())]

    def cards(self) -> list[Counter[bytes]]:
        """Count, for each annotator and day, the answers that start (+) or stop (-) earning points.

        Each key (a *card*) is an answer packed with its item's estimate. `engine.live.shuffling`
        uses them to measure the credit due to luck. Labels do not need that, so for them the result
        is [].
        """
        if not self.prices[0].card:
            return []
        found = [Counter[bytes]() for _ in self.days]
        columns = (self.group.tolist(), self.price.tolist(), self.count.tolist())
        for group, price, count in zip(*columns, strict=True):
            found[group][self.prices[price].card] += count
        return found


class DayScores:
    """The running sums from which points are computed, for some pairs of an annotator and a day.

    Of 100 answers on two equally common classes, 85 are right here:

    >>> def points(*counts):
    ...     pairs = [(0, 0), (0, 1), (1, 0), (1, 1)]
    ...     prices = [Price(False, WHOLE * (a == b), WHOLE // 2, (a, b)) for a, b in pairs]
    ...     rows = np.array([(0, 0, price, count) for price, count in enumerate(counts)])
    ...     scores = DayScores([None])
    ...     scores.add(PayoutsByDay([Payouts.of(["p"], prices, rows)]))
    ...     return scores.earned()[0].points
    >>> points(43, 7, 8, 42)
    1225

    And here 90 are, but only because one class is common and the annotator never says the other:

    >>> points(90, 10, 0, 0)
    7
    """

    def __init__(self, records: Sequence[bytes | None]) -> None:
        """Unpack the stored record of each annotator and day. A missing record starts at zero."""
        filled = [record or bytes(_SUMS_BYTES) for record in records]
        sums = b"".join([record[:_SUMS_BYTES] for record in filled])
        self._sums = np.frombuffer(sums, _SUM).reshape(-1, _SUMS).astype(np.intp)
        tails = [record[_SUMS_BYTES:] for record in filled]
        # The labels' counts are three columns, in order of score and then of key.
        pairs = np.frombuffer(b"".join(tails), _COUNT).reshape(-1, 2)
        self._key, self._count = pairs.astype(np.intp).T
        sizes = np.array([*map(len, tails)], np.intp) // (2 * _COUNT.itemsize)
        self._score = np.arange(len(sizes)).repeat(sizes)

    def add(self, payouts: PayoutsByDay, shuffled: Sequence[int] = ()) -> None:
        """Add the changes in points (`payouts`) to the running sums of each annotator and day.

        `shuffled` gives, for each, the change in the credit due to chance: what the answers would
        earn if they were shuffled among their items.
        """
        prices, group, count = payouts.prices, payouts.group, payouts.count
        amounts = np.array([(1, it.is_gold, it.credit, it.luck) for it in prices], np.intp)
        for column in range(_SHUFFLED):
            added = sum_by(group, amounts[:, column][payouts.price] * count, len(self._sums))
            self._sums[:, column] += added.astype(np.intp)
        if shuffled:
            self._sums[:, _SHUFFLED] += shuffled
        if slots := max(len(it.labels) for it in prices):
            padded = np.array([(*it.labels, *[-1] * (slots - len(it.labels))) for it in prices])
            keys = (padded * _SLOTS + np.arange(slots)).take(payouts.price, 0).ravel()
            is_used = keys >= 0
            self._count_labels(
                group.repeat(slots)[is_used], keys[is_used], count.repeat(slots)[is_used]
            )

    def earned(self) -> list[Earned]:
        """Return, for each annotator and day, the points and how many answers count for them."""
        paid, gold, credit, luck, shuffled = self._sums.T
        score, key, count = self._score, self._key, self._count
        # A label's count as an answer comes just before its count as an estimate.
        at = np.flatnonzero((key[:-1] % 2 == 0) & (np.diff(key) == 1) & (np.diff(score) == 0))
        cells = 2 * score[at] + key[at] % _SLOTS // 2
        matches = sum_by(cells, count[at] * count[at + 1], 2 * len(paid)).reshape(-1, 2)
        chance = np.maximum(
            np.maximum(luck, shuffled) / WHOLE, row_maxima(matches) / (paid + _PRIOR_ANSWERS)
        )
        lead = np.maximum(credit / WHOLE - chance, 0)
        points = np.rint(_POINTS_AN_ANSWER * lead**2 / np.maximum(paid, 1)).astype(np.intp)
        return [*map(Earned, points.tolist(), paid.tolist(), gold.tolist())]

    def records(self) -> list[bytes]:
        """Pack each annotator and day's sums for storage; empty if no answer counts for points."""
        size, pairs = len(self._sums), np.column_stack([self._key, self._count]).astype(_COUNT)
        sums = split(self._sums.astype(_SUM).tobytes(), [_SUMS_BYTES] * size)
        lengths = np.bincount(self._score, None, size) * 2 * _COUNT.itemsize
        tails = split(pairs.tobytes(), lengths.tolist())
        parts = zip(self._sums[:, _PAID].tolist(), sums, tails, strict=True)
        return [head + tail if paid else b"" for paid, head, tail in parts]

    def _count_labels(self, score: Ints, key: Ints, count: Ints) -> None:
        number, keys = renumbered(np.concatenate([self._key, key]))
        cell, cells = renumbered(np.concatenate([self._score, score]) * len(keys) + number)
        counts = sum_by(cell, np.concatenate([self._count, count]), len(cells))
        used = counts.nonzero()[0]
        self._score, number = np.divmod(cells[used], len(keys))
        self._key, self._count = keys[number], counts[used].astype(np.intp)
