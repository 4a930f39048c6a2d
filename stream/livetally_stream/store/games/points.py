"""Annotators' points: by day, and in order. Only the owner of the annotators writes them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import msgspec

from livetally.annotators.points import DayScore, Payout
from livetally.annotators.statements import Earned, Earnings
from livetally.engine.live.shuffling import PLACE_BYTES, Credits
from livetally.engine.store.items import END
from livetally_stream.store.commit import Commit
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.server.connection import Connection

_CHUNK = 2000

_encode = msgspec.msgpack.Encoder().encode
_decode_score = msgspec.msgpack.Decoder(DayScore).decode
_decode_earnings = msgspec.msgpack.Decoder(Earnings).decode


def points_of(earnings: Earnings, since: int = 0) -> int:
    return sum(it.points for day, it in earnings.items() if day >= since)


class Ledger:
    """Holds annotators' earnings, and ranks them.

    The scores in `by_points` are negative, so that equals come in order of id.
    """

    def __init__(
        self, connection: Connection, earnings: str, by_points: str, by_last_day: str
    ) -> None:
        self._connection, self._redis = connection, connection.redis
        self._earnings, self._by_points, self._by_last_day = earnings, by_points, by_last_day

    def write(self, commit: Commit, earnings: Mapping[str, Earnings]) -> None:
        each = earnings.items()
        commit.set_or_delete(self._earnings, {who: _encode(it) if it else b"" for who, it in each})
        commit.score_or_remove(
            self._by_points, {who: -points_of(it) if it else None for who, it in each}
        )
        commit.score_or_remove(self._by_last_day, {who: max(it, default=None) for who, it in each})

    def earnings(self, annotators: Sequence[str]) -> dict[str, Earnings]:
        records = self._connection.fields(self._earnings, annotators)
        return {
            who: _decode_earnings(it) if it else {}
            for who, it in zip(annotators, records, strict=True)
        }

    def leaders(self, count: int | None = None) -> list[tuple[str, int]]:
        """List so many annotators, or all, with their points of all time; the best first."""
        found = self._redis.zrange(self._by_points, 0, (count or 0) - 1, withscores=True)
        return [(name.decode(), -int(score)) for name, score in found]

    def count_above(self, points: int) -> int:
        return int(self._redis.zcount(self._by_points, "-inf", f"({-points}"))

    def count_since(self, day: int) -> int:
        """Count the annotators who were paid for an answer of this day or later."""
        return int(self._redis.zcount(self._by_last_day, day, "+inf"))

    def points_since(self, day: int) -> Iterator[tuple[str, int]]:
        """Yield each of those, with their points from that day on."""
        found = self._redis.zrange(self._by_last_day, day, "+inf", byscore=True)
        for start in range(0, len(found), _CHUNK):
            earnings = self.earnings([*map(bytes.decode, found[start : start + _CHUNK])])
            yield from ((who, points_of(it, day)) for who, it in earnings.items())


class PointsStore(Ledger):
    """The ledger that follows the items exactly, with the sums from which it is made."""

    def __init__(self, connection: Connection, keys: ProjectKeys) -> None:
        super().__init__(connection, keys.earnings, keys.by_points, keys.by_last_day)
        self._keys = keys

    def pay(
        self, commit: Commit, payouts: Sequence[Payout], credits: Credits
    ) -> dict[str, Earnings]:
        """Put the payouts' effects in a commit, which must hold no others. Returns the earnings."""
        by_day = defaultdict(list)
        for payout in payouts:
            by_day[payout.day, payout.annotator].append(payout)
        days = {f"{day}:{annotator}": own for (day, annotator), own in by_day.items()}
        earnings, scores = self.earnings([*{annotator for _, annotator in by_day}]), {}
        stored = self._connection.fields(self._keys.day_scores, days)
        shuffled = self._shuffle(commit, days, credits) if payouts and payouts[0].card else {}
        for (day, annotator), field, record in zip(by_day, days, stored, strict=True):
            score = _decode_score(record) if record else DayScore()
            score.shuffled += shuffled.get(field, 0)
            for payout in days[field]:
                score.add(payout)
            scores[field] = _encode(score) if score.paid else b""
            earnings[annotator][day] = Earned(score.points, score.paid, score.gold)
            if not score.paid:
                del earnings[annotator][day]
        commit.set_or_delete(self._keys.day_scores, scores)
        self.write(commit, earnings)
        return earnings

    def _shuffle(
        self, commit: Commit, days: Mapping[str, Sequence[Payout]], credits: Credits
    ) -> dict[str, int]:
        """Put the payouts' cards in their rings, or take them out. Returns each ring's change."""
        signs = {field.encode() + END: Counter[bytes]() for field in days}
        for own, payouts in zip(signs.values(), days.values(), strict=True):
            for payout in payouts:
                own[payout.card] += payout.sign
        near, changes = self._neighbours(signs), {}
        leaving, joining = list[bytes](), list[bytes]()
        for field, (ring, own) in zip(days, signs.items(), strict=True):
            before = near[ring]
            after = {card for card in chain(before, own) if own[card] + (card in before) > 0}
            changes[field] = credits.shuffled_change(before, after)
            leaving += (ring + card for card in before - after)
            joining += (ring + card for card in after - before)
        commit.add("ZREM", self._keys.cards, leaving)
        commit.add_members(self._keys.cards, joining)
        return changes

    def _neighbours(self, rings: Mapping[bytes, Counter[bytes]]) -> dict[bytes, set[bytes]]:
        """Read the stored cards at and beside these cards' places, by ring."""
        places = {(ring, card[:PLACE_BYTES]) for ring, cards in rings.items() for card in cards}
        flat, found = [*chain.from_iterable(places)], defaultdict(set)
        calls = [([self._keys.cards], flat[at : at + _CHUNK]) for at in range(0, len(flat), _CHUNK)]
        for member in chain.from_iterable(self._connection.run_each("neighbours", calls)):
            field, _, card = member.partition(END)
            found[field + END].add(card)
        return found
