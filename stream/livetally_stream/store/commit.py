"""A fenced, atomic write to a project's shared keys or to one partition's. See commit.lua."""

import secrets
from collections.abc import Mapping, Sequence
from itertools import chain, compress
from typing import Any

import msgspec

from livetally.arrays import Bools
from livetally_stream.errors import FencedError
from livetally_stream.store.keys import PartitionKeys, ProjectKeys
from livetally_stream.store.server.connection import Connection

_LARGE_BYTES = 64 * 1024
_encode = msgspec.msgpack.Encoder().encode


def nonce() -> str:
    return str(secrets.randbits(48) + 1)


class Commit:
    """Gathers commands, which run only if `meta` has the expected values. "" stands for none."""

    def __init__(self, keys: ProjectKeys | PartitionKeys, expected: Mapping[str, object]) -> None:
        self._keys = keys
        self._arguments: list[Any] = [len(expected), *chain.from_iterable(expected.items())]

    def add(self, command: str, key: str, arguments: Sequence[Any]) -> None:
        """Add a command. One with no arguments has nothing to do, and is left out."""
        if arguments:
            self._arguments += (command, self._keys.index(key) + 1, len(arguments))
            self._arguments += arguments

    def set(self, fields: Mapping[str, object]) -> None:
        """Set fields of `meta`."""
        self.add("HSET", self._keys.meta, [*chain.from_iterable(fields.items())])

    def increase(self, counts: Mapping[str, int]) -> None:
        """Add to counters in `meta`."""
        for name, amount in counts.items():
            if amount:
                self.add("HINCRBY", self._keys.meta, (name, amount))

    def set_or_delete(self, key: str, values: Mapping[str, bytes]) -> None:
        """Set fields of a hash, and delete those whose values are empty."""
        self.add("HSET", key, [part for pair in values.items() if pair[1] for part in pair])
        self.add("HDEL", key, [name for name, value in values.items() if not value])

    def score_or_remove(self, key: str, scores: Mapping[str, float | None]) -> None:
        """Set scores in a sorted set, and remove the members whose scores are None."""
        kept = ((score, name) for name, score in scores.items() if score is not None)
        self.add("ZADD", key, [*chain.from_iterable(kept)])
        self.add("ZREM", key, [name for name, score in scores.items() if score is None])

    def add_members(self, key: str, members: Sequence[str | bytes]) -> None:
        """Add to a sorted set whose scores are all equal, so that it is ordered by member."""
        self.add("ZADD", key, interleaved(["0"] * len(members), members))

    def move(
        self, source: str, target: str, names: Sequence[str], chosen: Bools, in_source: Bools
    ) -> None:
        """Put the chosen names in one such set, and take them out of another if they are there."""
        if chosen.any():
            self.add_members(target, [*compress(names, chosen.tolist())])
            self.add("ZREM", source, [*compress(names, (chosen & in_source).tolist())])

    def push(self, key: str, entries: Sequence[bytes], kept: int) -> None:
        """Add to the front of a list that keeps only its latest entries."""
        if entries:
            self.add("LPUSH", key, entries[-kept:])
            self.add("LTRIM", key, (0, kept - 1))


def run_commits(connection: Connection, commits: Sequence[Commit]) -> None:
    """Run them in one round trip. Raises FencedError if any is refused; the others still stand."""
    calls = [(commit._keys, commit._arguments) for commit in commits]
    if not all(connection.run_each("commit", calls)):
        raise FencedError


def packed(content: object) -> bytes | memoryview:
    """Encode an argument as msgpack. A large one is marked to be sent without being copied."""
    encoded = _encode(content)
    return memoryview(encoded) if len(encoded) > _LARGE_BYTES else encoded


def interleaved(firsts: Sequence[Any], seconds: Sequence[Any]) -> list[Any]:
    """Return the arguments for HSET or ZADD, from their two columns."""
    arguments = [None] * (2 * len(firsts))
    arguments[::2], arguments[1::2] = firsts, seconds
    return arguments
