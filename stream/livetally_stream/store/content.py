"""A project's model of content. It is too large for the checkpoint, and so has a key of its own."""

import msgspec
from msgspec.structs import replace

from livetally.content.ridge import FOLDS
from livetally.decisions.calibration import Calibration, Content
from livetally.memo import Memo
from livetally_stream.store.commit import Commit
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.server.connection import Connection

_FIELD = "model"

# By key, digest and size in bytes. Each entry holds the model once it has been read.
_READ = Memo[tuple[str, str, int], list[Content]](lambda _: [], 2**25, lambda key, _: key[2])


def without_bulk(calibration: Calibration) -> Calibration:
    """Return the calibration as the checkpoint keeps it."""
    content = calibration.content
    return replace(
        calibration, content=content and replace(content, weights=b"", most_contested=())
    )


def write_calibration(commit: Commit, keys: ProjectKeys, calibration: Calibration) -> None:
    commit.set(calibration=without_bulk(calibration))
    content = calibration.used_content
    commit.set_or_delete(
        keys.content, {_FIELD: msgspec.msgpack.encode(content) if content else b""}
    )


def with_weights(
    connection: Connection, keys: ProjectKeys, calibration: Calibration
) -> Calibration:
    """Complete a calibration that was read from the checkpoint."""
    if (wanted := calibration.used_content) is None:
        return calibration
    size = 8 * FOLDS * (wanted.length + 1) * len(wanted.usual)
    if not (known := _READ[keys.content, wanted.digest, size]):
        stored = read_content(connection, keys)
        if stored is None or stored.digest != wanted.digest:  # a resync has just replaced it
            return replace(calibration, content=stored)
        known.append(replace(stored, most_contested=()))
    return replace(calibration, content=replace(wanted, weights=known[0].weights))


def read_content(connection: Connection, keys: ProjectKeys) -> Content | None:
    packed = connection.redis.hget(keys.content, _FIELD)
    return msgspec.msgpack.decode(packed, type=Content) if packed else None
