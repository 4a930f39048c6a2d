"""Reads many fields of Redis hashes in chunks, so that memory use stays bounded."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, TypeAlias

from livetally_stream.store.server.connection import Connection

Records: TypeAlias = dict[str, bytes | None]
ByKey: TypeAlias = Callable[[Sequence[str]], Mapping[str, Sequence[str]]]

CHUNK_BYTES = 2**20
"""The most bytes of records that a reader holds at once. Decoded, they take ten times that."""

_MOST_NAMES = 1000  # in one call, since Redis serves no one else meanwhile
_FEWEST_NAMES = 250  # in one call, below which round trips cost more than asking for sizes


def record_chunks(
    connection: Connection, names: Iterable[str], by_key: ByKey, largest: int
) -> Iterator[Records]:
    """Yield the named records in order, in chunks of up to CHUNK_BYTES, or of one larger record.

    `by_key` groups names by the Redis hash that holds them. `largest` is an upper bound on a
    record's bytes, or 0 if none is known. If a chunk might not fit, a Lua script measures the
    records first. It returns the records if they fit, and otherwise only their sizes.
    """
    remaining, sure_to_fit = iter(names), max(CHUNK_BYTES // largest, 1) if largest else 1
    count = sure_to_fit if _FEWEST_NAMES <= sure_to_fit < _MOST_NAMES else _MOST_NAMES
    while some := [*islice(remaining, count)]:
        groups = by_key(some)
        if len(some) <= sure_to_fit:
            replies = _read(connection, groups)
        else:
            calls = [
                ([key], [CHUNK_BYTES * len(it) // len(some), *it]) for key, it in groups.items()
            ]
            replies = connection.run_each("records", calls)
        found = dict.fromkeys(some) if len(groups) > 1 else {}  # which keeps their order
        found.update(zip(chain(*groups.values()), chain(*replies), strict=True))
        if not any(isinstance(reply[0], int) for reply in replies):
            yield found
            continue
        for run in _runs(found):
            unread = by_key([name for name, it in run.items() if isinstance(it, int)])
            replies = _read(connection, unread)
            yield run | dict(zip(chain(*unread.values()), chain(*replies), strict=True))


def fields_of(
    connection: Connection, key: str, names: Iterable[str], largest: int
) -> Iterator[Records]:
    """Yield the named fields of one Redis hash, in chunks of bounded size."""
    return record_chunks(connection, names, lambda some: {key: some} if some else {}, largest)


def _read(connection: Connection, groups: Mapping[str, Sequence[str]]) -> list[Any]:
    return connection.each([("HMGET", key, *names) for key, names in groups.items()])


def _runs(found: Mapping[str, bytes | int | None]) -> Iterator[dict[str, Any]]:
    """Split records into consecutive groups of up to CHUNK_BYTES, or of one larger record.

    An integer stands for a record of that size which has not been read yet.
    """
    run: dict[str, Any] = {}
    total = 0
    for name, record in found.items():
        size = record if isinstance(record, int) else len(record or b"")
        if run and total + size > CHUNK_BYTES:
            yield run
            run, total = {}, 0
        run[name] = record
        total += size
    yield run
