"""Tracks in Redis which items have been handed to annotators, and are waiting for answers.

None of this is in the log, so it cannot be rebuilt, but losing it costs little.
"""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from livetally_stream.store.commit import Commit, packed
from livetally_stream.store.keys import ProjectKeys, holding_key
from livetally_stream.store.server.connection import Connection

ASK_SECONDS = 30  # how long an item that was handed out counts as being worked on
HOLD_SECONDS = 3600  # how long after their last request a player can answer their items

_MOST_HELD = 1000
_UNTIMED = 2**22 - 1  # milliseconds, or 70 minutes. With a digest, they fill a score's 53 bits.


def end_hand_outs(commit: Commit, keys: ProjectKeys, ids: Sequence[str]) -> None:
    """Add a command to `commit` that ends one hand-out of each of these newly edited items.

    Each item then counts as being worked on by one annotator fewer.
    """
    commit.add("release", keys.asked, (packed(ids), ASK_SECONDS))


class HandOuts:
    """Tracks which items annotators are working on, and how many are working on each."""

    def __init__(self, connection: Connection, keys: ProjectKeys) -> None:
        self._connection, self._keys = connection, keys
        self.working_set = ItemQueue(connection, keys.working_set)
        self.gold_set = ItemQueue(connection, keys.gold_set)

    def take(self, items: Sequence[str], count: int, *, only_idle: bool) -> list[str]:
        """Choose up to `count` of these items, and mark them as being worked on.

        The items that the fewest annotators are working on go first. See ask.lua.
        """
        arguments = [count, ASK_SECONDS, int(only_idle), *items]
        return [*map(bytes.decode, self._connection.run("ask", [self._keys.asked], arguments))]

    def workers(self, items: Sequence[str]) -> dict[str, int]:
        """Count the annotators who are working on each item."""
        counts = self._connection.run("busy", [self._keys.asked], [ASK_SECONDS, *items])
        return dict(zip(items, counts, strict=True))


class ItemQueue:
    """A bounded set of items, in the order in which they joined."""

    def __init__(self, connection: Connection, key: str) -> None:
        self._connection, self._key = connection, key

    def members(self) -> list[str]:
        return [*map(bytes.decode, self._connection.redis.zrange(self._key, 0, -1))]

    def change(self, leaving: Sequence[str], joining: Sequence[str], most: int) -> None:
        if leaving or joining:
            self._connection.run("queue", [self._key], [most, 0, len(leaving), *leaving, *joining])


class Holding(NamedTuple):
    """The items that one player was handed, oldest first."""

    unanswered: list[str]
    answered: list[str]  # but perhaps not yet counted


class Claim(NamedTuple):
    """The acceptance of a player's answer as their first on an item, with the time it took."""

    seconds: float | None  # since the hand-out or their last answer, unless they were long away


class Holdings:
    """Tracks the items that each player has been handed, and which of them they have answered.

    Each player has a Redis key that expires by itself. Rebuilding the project leaves those keys, so
    rounds in progress go on.
    """

    def __init__(self, connection: Connection, project: str, creator: str) -> None:
        self._connection, self._project, self._creator = connection, project, creator

    def read(self, players: Collection[str]) -> dict[str, Holding]:
        commands = [("ZRANGE", self._key(it), 0, -1, "WITHSCORES") for it in players]
        found = {player: Holding([], []) for player in players}
        for holding, flat in zip(found.values(), self._connection.each(commands), strict=True):
            for item, score in zip(flat[::2], flat[1::2], strict=True):
                (holding.answered if float(score) < 0 else holding.unanswered).append(item.decode())
        return found

    def change(self, changes: Mapping[str, tuple[Sequence[str], Sequence[str]]]) -> None:
        """Update the players' items. `changes` has, by player, the items to remove and to add."""
        calls = [
            ([self._key(player)], [_MOST_HELD, 1000 * HOLD_SECONDS, len(done), *done, *new])
            for player, (done, new) in changes.items()
        ]
        self._connection.run_each("queue", calls)

    def claim(self, answers: Sequence[tuple[str, str, bytes]]) -> list[Claim | None]:
        """Accept each (player, item, encoded answer) if it is the player's first on the item.

        The result is None for an item that the player was not handed, or has already answered
        differently. Repeating the same answer is accepted. A Lua script decides, so just one value
        gets through, whichever API replicas receive the answers.
        """
        digests = [int.from_bytes(hashlib.sha256(it).digest()[:4]) >> 1 for *_, it in answers]
        by_player: dict[str, list[str | int]] = {}
        for (player, item, _), digest in zip(answers, digests, strict=True):
            by_player.setdefault(player, []).extend((item, digest))
        calls = [([self._key(who)], [_UNTIMED + 1, *own]) for who, own in by_player.items()]
        replies = zip(by_player, self._connection.run_each("answer", calls), strict=True)
        of_player = {who: iter(own) for who, own in replies}
        standing = (next(of_player[player]) or (None, 0) for player, _, _ in answers)
        return [
            Claim(None if took == _UNTIMED else took / 1000) if first == digest else None
            for (first, took), digest in zip(standing, digests, strict=True)
        ]

    def release(self, answers: Collection[tuple[str, str]]) -> None:
        """Mark these (player, item) pairs as unanswered, so that the players can answer again."""
        self._connection.each([("ZADD", self._key(who), "XX", 1, item) for who, item in answers])

    def forget(self, players: Collection[str], is_erased: Callable[[str], bool]) -> None:
        """Remove all these players' handed-out items, and remove erased items from every player."""
        self._connection.each([("UNLINK", self._key(it)) for it in players])
        keys = self._connection.keys_matching(holding_key(self._project, "*"))
        held = zip(keys, self._connection.each([("ZRANGE", it, 0, -1) for it in keys]), strict=True)
        gone = ((key, it) for key, items in held for it in items if is_erased(it.decode()))
        self._connection.each([("ZREM", *it) for it in gone])

    def _key(self, player: str) -> str:
        tag = hashlib.sha256(f"{self._creator}:{player}".encode()).hexdigest()[:32]
        return holding_key(self._project, tag)
