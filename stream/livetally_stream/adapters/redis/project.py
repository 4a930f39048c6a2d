"""One project's data in Redis: opening it, reading it and wiping it."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NoReturn

import msgspec

from livetally.annotators import Confusion
from livetally.engine.items import Item
from livetally_stream.adapters.log import Positions
from livetally_stream.adapters.redis import lease
from livetally_stream.adapters.redis.connection import Connection
from livetally_stream.adapters.redis.layout import (
    FORMAT,
    AnnotatorHeader,
    Keys,
    Meta,
    annotator_state,
    decode_item,
    decode_reference,
)
from livetally_stream.adapters.redis.rankings import Rankings
from livetally_stream.control.projects import Project
from livetally_stream.errors import StorageError

_SCAN_CHUNK = 1000


def nonce() -> str:
    return str(secrets.randbits(48) + 1)


class ProjectStore:
    def __init__(self, connection: Connection, name: str) -> None:
        self.connection, self.name, self.keys = connection, name, Keys.of(name)
        self._redis = connection.redis
        self.rankings = Rankings(connection, self.keys)

    def open(self, project: Project, *, relayed: bool, intact_run: str = "") -> tuple[Meta, bool]:
        """The project's meta, and whether a new epoch or revision has just begun.

        `intact_run` names an earlier run of the server that is known to have lost nothing.
        """
        identity = [FORMAT, project.uid, project.born, project.revision, project.generation]
        starts = [part for at, start in project.starts.items() for part in (f"at:{at}", start)]
        arguments = [*identity, int(relayed), intact_run, nonce(), *starts]
        renewed, flat = self.connection.run("open", list(self.keys), arguments)
        fields = dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))
        if (found := int(fields["format"])) != FORMAT:
            raise StorageError(
                f"Redis holds project {self.name} in format {found}; upgrade livetally to open it"
            )
        if fields["uid"].decode() != project.uid:
            raise StorageError(
                f"Redis holds a project {self.name} that came from another log; use another Redis "
                "database, or replace it with `livetally rebuild`"
            )
        if "ahead_of_log" in fields:
            raise self._ahead_of_log()
        return Meta.decode(fields), bool(renewed)

    def mark_ahead_of_log(self) -> NoReturn:
        """Only a wipe clears the mark: once the log has grown again, nothing else would show it."""
        self._redis.hset(self.keys.meta, "ahead_of_log", 1)
        raise self._ahead_of_log()

    def wipe(self) -> None:
        """The next `open` clears the rest, and starts a new epoch."""
        self._redis.unlink(self.keys.meta)

    def delete(self, project: Project) -> None:
        """Leaves a marker, or a process that has yet to hear of it would start the project anew."""
        self.connection.run("delete", list(self.keys), [FORMAT, project.uid, project.revision])

    def request_resync(self, ends: Positions) -> None:
        self._redis.hset(self.keys.meta, "resync_request", msgspec.json.encode([ends, nonce()]))

    def hold_writes(self, wait: float) -> AbstractContextManager[str | None]:
        return lease.hold(self.connection, self.keys.write_lease, wait)

    def take_turn(self, wait: float) -> AbstractContextManager[str | None]:
        """The write lease, for too short a time to stall intake."""
        return lease.hold(self.connection, self.keys.write_lease, wait, brief=True)

    def is_resyncing(self) -> bool:
        return bool(self._redis.exists(self.keys.resync_lease))

    def hold_resync(self, wait: float = 0.0) -> AbstractContextManager[str | None]:
        return lease.hold(self.connection, self.keys.resync_lease, wait)

    def records(self, key: str, names: Collection[str]) -> dict[str, bytes | None]:
        found = self._redis.hmget(key, list(names)) if names else []
        return dict(zip(names, found, strict=True))

    def items_with_ids(self, annotation_ids: Sequence[str]) -> list[str]:
        found = filter(None, self.records(self.keys.references, annotation_ids).values())
        return [name for record in found for name in decode_reference(record).items]

    def item_states(self, names: Sequence[str]) -> list[dict[str, Any]]:
        """Deleted items are included; items never heard of are not."""
        return [item.state(name) for name, item in self.stored_items(names)]

    def annotator_states(self, names: Sequence[str]) -> list[dict[str, Any]]:
        records = self.records(self.keys.annotators, names).items()
        reviews = self.records(self.keys.reviews, names)
        headers = [(name, AnnotatorHeader.decode(record)) for name, record in records if record]
        return [
            annotator_state(
                name, h.quality, h.checked, h.n, h.version, h.epoch, reviews[name] or b""
            )
            for name, h in headers
        ]

    def confusion(self, annotator: str) -> Confusion | None:
        found = self._redis.hget(self.keys.confusions, annotator)
        return msgspec.json.decode(found) if found else None

    def item_ids(
        self, after: str = "", chunk: int = _SCAN_CHUNK, prefix: str = ""
    ) -> Iterator[list[str]]:
        return self._ids(self.keys.item_ids, after, chunk, prefix)

    def annotator_ids(self, after: str = "", chunk: int = _SCAN_CHUNK) -> Iterator[list[str]]:
        return self._ids(self.keys.annotator_ids, after, chunk)

    def scan(self, sizes: list[int]) -> Iterator[dict[str, Item]]:
        """Every item in order of id, each as it was at some moment. Adds their bytes to `sizes`."""
        for names in self.item_ids():
            records = {name: it for name, it in self.records(self.keys.items, names).items() if it}
            sizes += map(len, records.values())
            yield dict(zip(records, map(decode_item, records.values()), strict=True))

    def recent_rejections(self, limit: int) -> list[dict[str, Any]]:
        return list(map(msgspec.json.decode, self._redis.lrange(self.keys.rejected, 0, limit - 1)))

    def recent_resyncs(self) -> list[dict[str, Any]]:
        return list(map(msgspec.json.decode, self._redis.lrange(self.keys.resyncs, 0, -1)))

    def stored_items(self, names: Sequence[str]) -> list[tuple[str, Item]]:
        records = self.records(self.keys.items, names).items()
        return [(name, decode_item(record)) for name, record in records if record]

    def _ahead_of_log(self) -> StorageError:
        return StorageError(
            f"Redis has counted more of project {self.name} than the log holds; restore the log if "
            "you can, then run `livetally rebuild`"
        )

    def _ids(self, index: str, after: str, chunk: int, prefix: str = "") -> Iterator[list[str]]:
        start = f"({after}" if after >= prefix else f"[{prefix}"
        end = b"(" + prefix.encode() + b"\xff"  # no UTF-8 has that byte
        while found := self._redis.zrangebylex(index, start, end, 0, chunk):
            names = [name.decode() for name in found]
            yield names
            start = f"({names[-1]}"
