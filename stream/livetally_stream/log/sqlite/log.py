"""Embedded mode's log: one SQLite table, in which every topic has one partition.

The file is `log.sqlite3`, and an append is synced to disk before it is acknowledged. The file's
format is in `PRAGMA user_version`. An older format is migrated in place, and a newer one is
refused.
"""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from livetally.errors import SettingsError
from livetally_stream.errors import DisplacedError, StorageError, UnavailableError
from livetally_stream.log.base import (
    COPY_HEADER,
    READ_BYTES,
    Batches,
    Ends,
    Log,
    NewMessage,
    Positions,
    Slice,
    topic_of,
)
from livetally_stream.log.sqlite.clock import next_time, stored_message
from livetally_stream.log.sqlite.files import OpenFiles

FORMAT = 2

_SCHEMA = """
CREATE TABLE messages (
    topic TEXT NOT NULL,
    position INTEGER NOT NULL,
    timestamp INTEGER NOT NULL,
    body BLOB NOT NULL,
    headers BLOB,
    PRIMARY KEY (topic, position)
)
"""
_UPGRADES = {0: _SCHEMA, 1: "ALTER TABLE messages ADD COLUMN headers BLOB"}  # by the format found
_ROOM_BYTES = 2**20  # must be free before a log that failed to write is healthy again
_LASTING_ERRORS = (
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_READONLY,
)


class SqliteLog(Log):
    has_output_topics = False
    may_date_again = True

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._has_failed_to_write = False
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)  # the log holds secrets
            self._db = sqlite3.connect(
                path, timeout=30, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise StorageError(f"cannot open the log {path}: {error}") from None
        try:
            self._prepare()
            self._files = OpenFiles(path)
        except BaseException:
            self._db.close()
            raise

    def create_project(self, project: str, partitions: int | None = None) -> None:
        pass

    def grow(self, topic: str, partitions: int) -> None:
        raise SettingsError("with no Kafka a project has one partition; leave `partitions` out")

    def project_ends(self, project: str) -> dict[str, Positions]:
        return {it: self.ends(it) for it in (topic_of(project), topic_of(project, "decisions"))}

    def seal(self, topics: Sequence[str]) -> dict[str, Positions]:
        empty = [NewMessage(0, b"", [(COPY_HEADER, b"")])]
        return {it: self.append(it, empty) if self.ends(it)[0] else {0: 0} for it in topics}

    def erase(self, topic: str, ends: Positions) -> None:
        with self._writing() as db:
            last = (topic, ends[0] - 1)
            db.execute("DELETE FROM messages WHERE topic = ? AND position < ?", last)
            # That row stays, empty, so that positions go on from where they were.
            db.execute("UPDATE messages SET body = x'' WHERE topic = ? AND position = ?", last)

    def purge(self) -> None:
        """Rewrite the SQLite file and empty its write-ahead log, so no erased bytes remain.

        Appends wait meanwhile.
        """
        with self._database() as db:
            self._files.check(db)
            db.execute("VACUUM")  # which keeps the rowids of a table with an index, as `size` needs
            is_busy, *_ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            raise UnavailableError(f"{self._path}-wal cannot be emptied while it is being read")

    def starts(self, topic: str) -> Positions:
        query = "SELECT coalesce(min(position), 0) FROM messages WHERE topic = ?"
        with self._database() as db:
            return {0: db.execute(query, (topic,)).fetchone()[0]}

    def partition_count(self, topic: str) -> int:
        return 1

    def append(self, topic: str, messages: Sequence[NewMessage]) -> Positions:
        with self._writing() as db:
            now, start = next_time(db, topic), _end(db, topic)
            db.executemany(
                "INSERT INTO messages VALUES (?, ?, ?, ?, ?)",
                [
                    (topic, at, now, it.body, msgspec.msgpack.encode(it.headers))
                    for at, it in enumerate(messages, start)
                ],
            )
        return {0: start + len(messages)}

    def publish(self, batches: Batches, ends: Ends) -> Ends:
        landed = dict(ends)
        for place, pairs in batches.items():
            landed[place] = self.append(place.topic, [NewMessage(0, it) for _, it in pairs])[0]
            if landed[place] != ends.get(place, 0) + len(pairs):
                raise DisplacedError(f"{place.topic} has had someone else's messages")
        return landed

    def check_writable(self) -> None:
        """Raise if the file has gone, or if a write has failed and there is still little room."""
        with self._database() as db:
            self._files.check(db)
        if self._has_failed_to_write:
            with self._writing() as db:
                db.execute("DROP TABLE IF EXISTS room")
                db.execute(f"CREATE TABLE room AS SELECT zeroblob({_ROOM_BYTES})")
            with self._writing() as db:
                db.execute("DROP TABLE room")
            self._has_failed_to_write = False

    def ends(self, topic: str) -> Positions:
        with self._database() as db:
            return {0: _end(db, topic)}

    def read(self, topic: str, partition: int, start: int, most_bytes: int = READ_BYTES) -> Slice:
        query = """
            SELECT position, timestamp, body, headers FROM messages
            WHERE topic = ? AND position >= ? ORDER BY position
        """
        messages, size = [], 0
        with self._database() as db, closing(db.execute(query, (topic, start))) as rows:
            for position, timestamp, body, headers in rows:
                messages.append(stored_message(position, timestamp, body, headers))
                size += len(body)
                if size >= most_bytes:
                    break
        if messages and messages[-1].offset != start + len(messages) - 1:
            raise StorageError(f"{self._path} has lost messages of {topic} after offset {start}")
        return Slice(partition, start, start + len(messages), messages)

    def size(self) -> int:
        """Return a number that rises with every append to any topic."""
        with self._database() as db:
            return int(db.execute("SELECT coalesce(max(rowid), 0) FROM messages").fetchone()[0])

    def grown_since(self, size: int) -> list[tuple[str, int]]:
        """List the topics that were appended to since `size()` returned this value.

        Each comes with the value of `size()` just after its latest append.
        """
        query = "SELECT topic, max(rowid) FROM messages NOT INDEXED WHERE rowid > ? GROUP BY topic"
        with self._database() as db:
            return db.execute(query, (size,)).fetchall()

    def close(self) -> None:
        with self._database() as db:
            db.close()

    def _prepare(self) -> None:
        with self._database() as db:
            if (found := _format(db)) > FORMAT:
                raise StorageError(f"{self._path} has format {found}; upgrade livetally to open it")
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")  # an acknowledgement survives a power cut
            if found < FORMAT:
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    if upgrade := _UPGRADES.get(_format(db)):  # unless another process just has
                        db.execute(upgrade)
                        db.execute(f"PRAGMA user_version = {FORMAT}")

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """Run the block in a write transaction, after checking that the log's files still exist."""
        with self._database() as db:
            self._files.check(db)
            try:
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    yield db
            except sqlite3.Error as error:
                self._has_failed_to_write |= _code(error) != sqlite3.SQLITE_BUSY
                raise

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                yield self._db
        except sqlite3.Error as error:
            sort = StorageError if _code(error) in _LASTING_ERRORS else UnavailableError
            raise sort(f"the log {self._path} failed: {error}") from error


def _code(error: sqlite3.Error) -> int:
    """Return SQLite's primary result code."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _end(db: sqlite3.Connection, topic: str) -> int:
    query = "SELECT coalesce(max(position) + 1, 0) FROM messages WHERE topic = ?"
    return int(db.execute(query, (topic,)).fetchone()[0])
