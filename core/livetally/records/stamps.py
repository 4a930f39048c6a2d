"""Stamps, which put edits in order: their packed form, and the limit on their times.

A stamp is (time, partition, offset, index in the message), and the greatest wins.
"""

import struct
from collections.abc import Iterable, Iterator
from itertools import starmap
from operator import attrgetter
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from livetally.records import Edit, Stamp, Stamped

STAMP = struct.Struct(">QHQI")
"""A packed stamp. It is big-endian, so that packed stamps sort as the stamps do."""

Stamps: TypeAlias = NDArray[np.bytes_]
PACKED_STAMP = np.dtype(f"S{STAMP.size}")

STAMP_FIELDS = {"time": ">i8", "partition": ">u2", "offset": ">i8", "index": ">u4"}

_WITH_FIELDS = np.dtype([*STAMP_FIELDS.items()])
_INDEX = struct.Struct(">I")
_FIRST_INDICES = [*map(_INDEX.pack, range(1000))]


def pack_stamps(stamps: Iterable[Stamp]) -> Stamps:
    return np.frombuffer(b"".join(starmap(STAMP.pack, stamps)), PACKED_STAMP)


def stamps_in_message(time: int, partition: int, offset: int, count: int) -> bytes:
    """Return the packed stamps of a message's records, one after another.

    >>> [*STAMP.iter_unpack(stamps_in_message(9, 1, 5, 1002))][-3:]
    [(9, 1, 5, 999), (9, 1, 5, 1000), (9, 1, 5, 1001)]
    """
    start = STAMP.pack(time, partition, offset, 0)[: -_INDEX.size]
    indices = _FIRST_INDICES[:count]
    if count > len(indices):
        indices += map(_INDEX.pack, range(len(indices), count))
    return start + start.join(indices) if count else b""


def unpack_stamps(stamps: Stamps) -> Iterator[Stamp]:
    return STAMP.iter_unpack(stamps.tobytes())


def stamp_fields(stamps: Stamps) -> NDArray[np.void]:
    """Return a view of the stamps with a column for each of the `STAMP_FIELDS`."""
    return stamps.view(_WITH_FIELDS)


def limit_times(edits: Iterable[Edit], received: int) -> None:
    """Cap the edits' timestamps, in place, at `received`, the time when they all arrived.

    Otherwise a record's own time could put it after records that were received later. The capped
    edits keep the order of their own times among themselves.
    """
    early = [it for it in edits if isinstance(it, Stamped) and it.stamp[0] > received]
    if not early:
        return
    places = [edit.stamp[1:] for edit in early]
    for edit, place in zip(sorted(early, key=attrgetter("stamp")), places, strict=True):
        edit.stamp = (received, *place)
