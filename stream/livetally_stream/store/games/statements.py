"""Stores the points that players are shown, which are a delayed copy of their true points.

An answer on a gold item earns points at once, so live points would reveal which items are gold.
Instead a "statement" copies a player's points from time to time, by the rules in
`livetally.annotators.statements`. Players see this copy while any item is open. It depends on
timing and on random draws, so `livetally verify` does not check it.
"""

import time
from collections.abc import Mapping

import msgspec

from livetally.annotators import statements
from livetally.annotators.statements import ANSWERS_A_STATEMENT, Earnings, Statement
from livetally_stream.store.annotators.reader import AnnotatorStore
from livetally_stream.store.commit import Commit
from livetally_stream.store.games.points import Ledger, PointsStore
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.server.connection import Connection

_LOOK_SECONDS = 1.0  # between looks for the statements that have come due
_MOST_AT_ONCE = 1000

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Statement).decode


class Statements(Ledger):
    """The points that players are shown, updated now and then so as not to reveal gold items.

    Each update of one player is a statement. Only the worker that owns partition 0 issues them.
    """

    def __init__(self, connection: Connection, keys: ProjectKeys) -> None:
        super().__init__(connection, keys.shown, keys.shown_by_points, keys.shown_by_last_day)
        self._keys, self._points, self._next_look = keys, PointsStore(connection, keys), 0.0

    def are_in_use(self) -> bool:
        """Return whether any player's shown points have been updated, or are due to be."""
        return bool(self._redis.exists(self._keys.statements, self._keys.statements_due))

    def issue(
        self, commit: Commit, paid: Mapping[str, Earnings], answered: Mapping[str, tuple[int, int]]
    ) -> None:
        """Add commands to `commit` that update the shown points of the players who are due.

        A player is due at every tenth answer, or after a wait. `paid` has the earnings that the
        commit changes. `answered` has, for each annotator whose answers the commit changes, how
        many answers it adds and how many they then have.
        """
        later = (now := time.time()) + statements.QUIET_SECONDS
        due: dict[str, float | None] = dict.fromkeys(answered, later)
        counts = {who: n for who, (new, n) in answered.items() if n % ANSWERS_A_STATEMENT < new}
        if overdue := [who for who in self._overdue(now) if who not in answered]:
            states = AnnotatorStore(self._connection, self._keys).states(overdue)
            counts |= dict.fromkeys(overdue, 0) | {it["annotator"]: it["n"] for it in states}
        names = [*counts]
        earnings = self._points.earnings([who for who in names if who not in paid]) | dict(paid)
        stored, shown, issued = self._connection.fields(self._keys.statements, names), {}, {}
        for (who, answers), record in zip(counts.items(), stored, strict=True):
            last = _decode(record) if record else Statement(now)
            if last.may_renew(answers, now):
                own = last.renew(answers, earnings[who], now, is_playing=who in answered)
                if last.settled:  # or else the player has never been shown any points
                    shown[who] = own
                due.setdefault(who, None)
            else:
                due[who] = last.issued_at + statements.ABSENT_SECONDS
            issued[who] = _encode(last)
        self.write(commit, shown)
        commit.set_or_delete(self._keys.statements, issued)
        commit.score_or_remove(self._keys.statements_due, due)
        # A payment schedules a statement but never postpones it, or its timing would reveal gold.
        waiting = [who for who in paid if who not in due]
        commit.set_scores(self._keys.statements_due, waiting, [later] * len(waiting), "NX")

    def _overdue(self, now: float) -> list[str]:
        if now < self._next_look:
            return []
        key = self._keys.statements_due
        found = self._redis.zrange(key, 0, now, byscore=True, offset=0, num=_MOST_AT_ONCE)
        self._next_look = now + _LOOK_SECONDS * (len(found) < _MOST_AT_ONCE)
        return [*map(bytes.decode, found)]
