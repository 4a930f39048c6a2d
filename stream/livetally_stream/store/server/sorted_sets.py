"""Pages through sorted sets whose scores are all equal, and so are in order of member."""

from collections.abc import Iterator, Sequence
from itertools import chain

from livetally_stream.store.server.connection import Connection


def bounds(after: str, prefix: str = "") -> tuple[bytes, bytes]:
    """Return ZRANGEBYLEX bounds for the members that sort after `after` and start with `prefix`."""
    start = f"({after}" if after >= prefix else f"[{prefix}"
    return start.encode(), b"(" + prefix.encode() + b"\xff"  # no UTF-8 has that byte


def members(
    connection: Connection, keys: Sequence[str], within: tuple[bytes, bytes], chunk: int
) -> Iterator[list[str]]:
    """Yield the members of several sorted sets, merged in order, in chunks.

    The sets must share a Cluster slot. A member that moves between the sets comes only once.
    """
    start, end = within
    while found := sorted(chain(*connection.run("members", keys, [start, end, chunk])))[:chunk]:
        yield [*map(bytes.decode, found)]
        if len(found) < chunk:
            return
        start = b"(" + found[-1]
