"""Stores annotators' points by day, and ranks the annotators by them.

Points are sums, as statistics are. The worker that owns an item works out its answers' points
before and after each change, and queues the difference. The worker that owns partition 0, which
alone writes these keys, adds the difference to each annotator's score for the day. So points are
paid exactly once. They start again when the project's method or classes change.

The rule for points allows for the credit that an annotator would get by chance. For labels, that
needs only counts. Any other paid answer is also stored as a "card", with its item's estimate (see
`livetally.engine.live.shuffling`). Cards are needed because a custom kind of answer offers only a
function that compares two answers, so its chance credit cannot be worked out from running totals.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import msgspec

from livetally.annotators.points import DayScores, Payouts, PayoutsByDay
from livetally.annotators.statements import Earnings
from livetally.engine.live.shuffling import PLACE_BYTES, Credits
from livetally.engine.store.items import END
from livetally_stream.store.commit import Commit, interleaved
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.server.connection import Connection

_CHUNK = 2000

_encode = msgspec.msgpack.Encoder().encode
_decode_earnings = msgspec.msgpack.Decoder(Earnings).decode


def points_of(earnings: Earnings, since: int = 0) -> int:
    return sum([it.points for day, it in earnings.items() if day >= since])


class Ledger:
    """Stores annotators' points by day in Redis, and ranks the annotators by their totals.

    The scores in `by_points` are negated, so that annotators with equal points come in order of id.
    """

    def __init__(
        self, connection: Connection, earnings: str, by_points: str, by_last_day: str
    ) -> None:
        self._connection, self._redis = connection, connection.redis
        self._earnings, self._by_points, self._by_last_day = earnings, by_points, by_last_day

    def write(
        self, commit: Commit, earnings: Mapping[str, Earnings], last_days: Mapping[str, int] = {}
    ) -> None:
        """Add commands to `commit` that replace these annotators' earnings.

        `last_days` has each annotator's last paid day as already stored, where the caller knows it.
        A day that has not changed is not written again.
        """
        each = earnings.items()
        commit.set_or_delete(self._earnings, {who: _encode(it) if it else b"" for who, it in each})
        commit.score_or_remove(
            self._by_points, {who: -points_of(it) if it else None for who, it in each}
        )
        days = ((who, max(it) if it else None) for who, it in each)
        moved = {who: day for who, day in days if day != last_days.get(who, -1)}
        commit.score_or_remove(self._by_last_day, moved)

    def earnings(self, annotators: Sequence[str]) -> dict[str, Earnings]:
        records = self._connection.fields(self._earnings, annotators)
        return {
            who: _decode_earnings(it) if it else {}
            for who, it in zip(annotators, records, strict=True)
        }

    def leaders(self, count: int | None = None) -> list[tuple[str, int]]:
        """List the top `count` annotators, or all, with their all-time points, highest first."""
        found = self._redis.zrange(self._by_points, 0, (count or 0) - 1, withscores=True)
        return [(name.decode(), -int(score)) for name, score in found]

    def count_above(self, points: int) -> int:
        return int(self._redis.zcount(self._by_points, "-inf", f"({-points}"))

    def count_since(self, day: int) -> int:
        """Count the annotators who were paid for an answer of this day or later."""
        return int(self._redis.zcount(self._by_last_day, day, "+inf"))

    def points_since(self, day: int) -> Iterator[tuple[str, int]]:
        """Yield each annotator who was paid for this day or later, with their points since then."""
        found = self._redis.zrange(self._by_last_day, day, "+inf", byscore=True)
        for start in range(0, len(found), _CHUNK):
            earnings = self.earnings([*map(bytes.decode, found[start : start + _CHUNK])])
            yield from ((who, points_of(it, day)) for who, it in earnings.items())


class PointsStore(Ledger):
    """The annotators' true points, which follow every change to the items.

    Players are shown a delayed copy, which `Statements` keeps.
    """

    def __init__(self, connection: Connection, keys: ProjectKeys) -> None:
        super().__init__(connection, keys.earnings, keys.by_points, keys.by_last_day)
        self._keys = keys

    def pay(
        self, commit: Commit, payouts: Sequence[Payouts], credits: Credits
    ) -> dict[str, Earnings]:
        """Add commands to `commit` that apply these changes to annotators' points.

        Returns the new earnings of the annotators concerned. Call it only once for a commit, since
        it reads the present points from Redis.
        """
        if not payouts:
            return {}
        by_day = PayoutsByDay(payouts)
        fields = [f"{day}:{who}" for day, who in zip(by_day.days, by_day.annotators, strict=True)]
        scores = DayScores(self._connection.fields(self._keys.day_scores, fields))
        cards = by_day.cards()
        scores.add(by_day, self._shuffle(commit, fields, cards, credits) if cards else ())
        commit.set_or_delete(
            self._keys.day_scores, dict(zip(fields, scores.records(), strict=True))
        )

        earnings = self.earnings([*dict.fromkeys(by_day.annotators)])
        last_days = {who: max(own) for who, own in earnings.items() if own}
        for who, day, earned in zip(by_day.annotators, by_day.days, scores.earned(), strict=True):
            if earned.paid:
                earnings[who][day] = earned
            else:
                earnings[who].pop(day, None)
        self.write(commit, earnings, last_days)
        return earnings

    def _shuffle(
        self,
        commit: Commit,
        fields: Sequence[str],
        cards: Sequence[Counter[bytes]],
        credits: Credits,
    ) -> list[int]:
        """Update annotators' stored answers, and return the changes in what luck would earn them.

        A "card" is an answer that earned points, stored with its item's estimate. Each of `fields`
        names one annotator and one day, and gets one result. The matching counter in `cards` has
        the cards to add (positive) or remove (negative). A day's cards are kept in a circular
        order, and the credit that luck would earn is estimated by scoring each answer against the
        next card's estimate, which belongs to an unrelated item.
        """
        rings = {field.encode() + END: own for field, own in zip(fields, cards, strict=True)}
        near, rises = self._neighbours(rings), []
        leaving, joining = list[bytes](), list[bytes]()
        for ring, own in rings.items():
            before = near[ring]
            after = {card for card in chain(before, own) if own[card] + (card in before) > 0}
            rises.append(credits.shuffled_change(before, after))
            leaving += (ring + card for card in before - after)
            joining += (ring + card for card in after - before)
        commit.add("ZREM", self._keys.cards, leaving)
        commit.add("ZADD", self._keys.cards, interleaved(["0"] * len(joining), joining))
        return rises

    def _neighbours(self, rings: Mapping[bytes, Counter[bytes]]) -> dict[bytes, set[bytes]]:
        """Read the stored answers that are next to those which an update adds or removes.

        `rings` gives the changed answers of each ring. To measure chance, each answer is scored
        against the next one's estimate, so a change affects its neighbours' points too.

        A ring holds the answers for which one annotator earned points on one day. They are sorted,
        and the first counts as following the last.
        """
        places = {(ring, card[:PLACE_BYTES]) for ring, cards in rings.items() for card in cards}
        flat, found = [*chain.from_iterable(places)], defaultdict(set)
        calls = [([self._keys.cards], flat[at : at + _CHUNK]) for at in range(0, len(flat), _CHUNK)]
        for member in chain.from_iterable(self._connection.run_each("neighbours", calls)):
            field, _, card = member.partition(END)
            found[field + END].add(card)
        return found
