"""Stores the large parts of a project's calibration: the parameters that a batch run fits.

Those parts are the model that predicts from items' features, and the weights of the annotators who
copy suggestions. They are too large for the project's main hash, so they have a Redis key of their
own, `content`.
"""

import hashlib

import msgspec
from msgspec.structs import replace

from livetally.content.ridge import FOLDS
from livetally.decisions.calibration import Calibration, Content
from livetally.memo import Memo
from livetally_stream.store.commit import Commit
from livetally_stream.store.keys import ProjectKeys
from livetally_stream.store.server.connection import Connection

_FIELD, _REPEAT_WEIGHTS = "model", "repeat_weights"

# By key, digest and size in bytes. Each entry holds the model once it has been read.
_READ = Memo[tuple[str, str, int], list[Content]](lambda _: [], 2**25, lambda key, _: key[2])
_READ_WEIGHTS = Memo[str, list[dict[str, float]]](lambda _: [], 2**25, lambda it, _: _size_in(it))


def without_bulk(calibration: Calibration) -> Calibration:
    """Return a project's fitted parameters without the large ones, such as per-feature weights.

    The result is small enough for the project's main Redis hash. The rest has a key of its own.
    """
    content, weights = calibration.content, calibration.repeat_weights
    return replace(
        calibration,
        content=content and replace(content, weights=b"", most_contested=()),
        repeat_weights={},
        weights_digest=_digest(msgspec.msgpack.encode(weights)) if weights else "",
    )


def write_calibration(commit: Commit, keys: ProjectKeys, calibration: Calibration) -> None:
    commit.set(calibration=without_bulk(calibration))
    bulk = {_FIELD: calibration.used_content, _REPEAT_WEIGHTS: calibration.repeat_weights}
    commit.set_or_delete(
        keys.content,
        {field: msgspec.msgpack.encode(it) if it else b"" for field, it in bulk.items()},
    )


def with_weights(
    connection: Connection, keys: ProjectKeys, calibration: Calibration
) -> Calibration:
    """Return a project's fitted parameters with their large weights filled in.

    The project's main Redis hash omits those weights, so they come from their own key, or a cache.
    """
    if calibration.weights_digest:
        weights = _repeat_weights(connection, keys, calibration.weights_digest)
        calibration = replace(calibration, repeat_weights=weights)
    if (wanted := calibration.used_content) is None:
        return calibration
    size = 8 * FOLDS * (wanted.length + 1) * len(wanted.usual)
    if not (known := _READ[keys.content, wanted.digest, size]):
        stored = read_content(connection, keys)
        if stored is None or stored.digest != wanted.digest:  # a resync has just replaced it
            return replace(calibration, content=stored)
        known.append(replace(stored, most_contested=()))
    return replace(calibration, content=replace(wanted, weights=known[0].weights))


def _repeat_weights(connection: Connection, keys: ProjectKeys, digest: str) -> dict[str, float]:
    if known := _READ_WEIGHTS[digest]:
        return known[0]
    packed = connection.redis.hget(keys.content, _REPEAT_WEIGHTS)
    weights = msgspec.msgpack.decode(packed, type=dict[str, float]) if packed else {}
    if packed and _digest(packed) == digest:  # or else a resync has just replaced them
        known.append(weights)
    return weights


def _digest(packed: bytes) -> str:
    return f"{len(packed)}:{hashlib.blake2b(packed, digest_size=12).hexdigest()}"


def _size_in(digest: str) -> int:
    return 10 * int(digest.partition(":")[0])  # decoded, they take about ten times their bytes


def read_content(connection: Connection, keys: ProjectKeys) -> Content | None:
    packed = connection.redis.hget(keys.content, _FIELD)
    return msgspec.msgpack.decode(packed, type=Content) if packed else None
