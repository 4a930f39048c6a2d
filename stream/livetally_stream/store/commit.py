"""Gathers Redis commands into a commit, which lua/commit.lua runs atomically.

Fields and scores reach the script as msgpack lists, because each separate argument costs about half
a microsecond.
"""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Self

import msgspec

from livetally_stream.errors import FencedError
from livetally_stream.store.checkpoint import hash_fields
from livetally_stream.store.server.connection import Connection

_LARGE_BYTES = 64 * 1024
_PAIRS_AT_ONCE = 500  # Lua passes at most 8,000 arguments to a function
_encode = msgspec.msgpack.Encoder().encode


def nonce() -> str:
    return str(secrets.randbits(48) + 1)


class Commit(msgspec.Struct, array_like=True):
    """Redis commands that run atomically, and only if a guard hash has the expected values.

    That hash is the "checkpoint" of a project or partition, with its counters and fencing tokens. A
    commit should change a field that it expects, so that it does nothing if it is sent twice.
    """

    checkpoint: str  # the key of the hash that `set`, `increase` and `clear` write to
    checks: list[tuple[str, dict[str, Any]]] = []  # a checkpoint's key, and its expected fields
    commands: list[tuple[str, str, Sequence[Any]]] = []  # a name, a key and the arguments

    @classmethod
    def to(cls, checkpoint: str, **expected: Any) -> Self:
        """Begin a commit that runs only if the Redis hash `checkpoint` has the `expected` values.

        The commit also adds 1 to that hash's `commits` field.
        """
        fields = {name: it or 0 for name, it in hash_fields(expected)}
        count = ("HINCRBY", checkpoint, ("commits", 1))
        return cls(checkpoint, [(checkpoint, fields | {"torn_commits": 0})], [count])

    def add(self, command: str, key: str, arguments: Sequence[Any]) -> None:
        """Add a Redis command on `key` to the commit. A command with no arguments is skipped."""
        if arguments:
            self.commands.append((command, key, arguments))

    def include(self, other: "Commit") -> None:
        """Append another commit's checks and commands to this commit.

        Redis must allow the keys of both commits in one script. On a Cluster, they must share a
        slot.
        """
        self.checks += other.checks
        self.commands += other.commands

    def set(self, **attributes: Any) -> None:
        """Add a command that sets fields of the hash that guards this commit (its checkpoint).

        For an attribute that is a dictionary, only the given entries change.
        """
        self.add("HSET", self.checkpoint, [*chain.from_iterable(hash_fields(attributes))])

    def increase(self, **attributes: int | dict[Any, int]) -> None:
        """Add commands that increase counters in the Redis hash that guards this commit."""
        for field, amount in hash_fields(attributes):
            if amount:
                self.add("HINCRBY", self.checkpoint, (field, amount))

    def clear(self, attribute: str, entries: Iterable[object] | None = None) -> None:
        """Add a command that deletes a field of the hash that guards this commit (its checkpoint).

        The attribute then reads as its default. For a dictionary, `entries` names the keys to
        remove.
        """
        value = None if entries is None else dict.fromkeys(entries)
        self.add("HDEL", self.checkpoint, [field for field, _ in hash_fields({attribute: value})])

    def set_fields(self, key: str, fields: Sequence[str], values: Sequence[bytes]) -> None:
        """Set fields of a hash."""
        for at in range(0, len(fields), _PAIRS_AT_ONCE):
            names, own = fields[at : at + _PAIRS_AT_ONCE], values[at : at + _PAIRS_AT_ONCE]
            layout = _encode((names, [*map(len, own)]))
            self.add("set_fields", key, (layout, _as_argument(b"".join(own))))

    def set_scores(
        self, key: str, members: Sequence[str], scores: Sequence[float | str], *flags: str
    ) -> None:
        """Set scores in a sorted set, with any of ZADD's flags."""
        for at in range(0, len(members), _PAIRS_AT_ONCE):
            some = slice(at, at + _PAIRS_AT_ONCE)
            self.add(
                "set_scores", key, (_encode([*flags, *interleaved(scores[some], members[some])]),)
            )

    def set_or_delete(self, key: str, values: Mapping[str, bytes]) -> None:
        """Set fields of a hash, and delete those whose values are empty."""
        kept = [name for name, value in values.items() if value]
        self.set_fields(key, kept, [*filter(None, values.values())])
        if len(kept) < len(values):
            self.add("HDEL", key, [name for name, value in values.items() if not value])

    def score_or_remove(self, key: str, scores: Mapping[str, float | None]) -> None:
        """Set scores in a sorted set, and remove the members whose scores are None."""
        kept = [name for name, score in scores.items() if score is not None]
        self.set_scores(key, kept, [score for score in scores.values() if score is not None])
        if len(kept) < len(scores):
            self.add("ZREM", key, [name for name, score in scores.items() if score is None])

    def add_members(self, key: str, members: Sequence[str]) -> None:
        """Add members to a sorted set with the score 0, so that the set is in order of member."""
        self.set_scores(key, members, ["0"] * len(members))

    def push(self, key: str, entries: Sequence[bytes], kept: int) -> None:
        """Add entries to the front of a Redis list, and trim the list to the newest `kept`."""
        if entries:
            self.add("LPUSH", key, entries[-kept:])
            self.add("LTRIM", key, (0, kept - 1))

    def run(self, connection: Connection) -> None:
        """Run the commit. Raises FencedError, having written nothing, if a check fails."""
        if not try_commits(connection, [self]):
            raise FencedError


def try_commits(connection: Connection, commits: Iterable[Commit]) -> bool:
    """Run separate commits in one round trip. Returns whether every one passed its checks."""
    return all(connection.run_each("commit", [*map(_script_call, commits)]))


def packed(content: object) -> bytes | memoryview:
    """Encode an argument as msgpack."""
    return _as_argument(_encode(content))


def _as_argument(data: bytes) -> bytes | memoryview:
    """Mark a large argument to be sent without being copied."""
    return memoryview(data) if len(data) > _LARGE_BYTES else data


def interleaved(firsts: Sequence[Any], seconds: Sequence[Any]) -> list[Any]:
    """Return `[firsts[0], seconds[0], firsts[1], ...]`, as HSET and ZADD take their arguments."""
    arguments = [None] * (2 * len(firsts))
    arguments[::2], arguments[1::2] = firsts, seconds
    return arguments


def _script_call(commit: Commit) -> tuple[list[str], list[Any]]:
    """Lay a commit out as the keys and the arguments that commit.lua takes."""
    numbers = {commit.checkpoint: 1}
    arguments: list[Any] = [len(commit.checks)]
    for key, fields in commit.checks:
        arguments += (numbers.setdefault(key, len(numbers) + 1), len(fields), *fields)
        arguments += fields.values()
    for command, key, own in commit.commands:
        arguments += (command, numbers.setdefault(key, len(numbers) + 1), len(own))
        arguments += own
    return [*numbers], arguments
