"""Embedded mode's log: one SQLite table, in which every topic has one partition."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from livetally_stream.adapters.log import BATCH_BYTES, Log, Message, Positions, Slice, topic_of
from livetally_stream.errors import StorageError, UnavailableError

FORMAT = 1

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS messages (
    topic TEXT NOT NULL,
    position INTEGER NOT NULL,
    timestamp INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (topic, position)
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class SqliteLog(Log):
    has_output_topics = False

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                path, timeout=30, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise StorageError(f"cannot open the log {path}: {error}") from None
        try:
            self._prepare()
        except BaseException:
            self._db.close()
            raise

    def create_project(self, project: str) -> None:
        pass

    def project_ends(self, project: str) -> dict[str, Positions]:
        return {topic_of(project): self.ends(topic_of(project))}

    def erase(self, topic: str, ends: Positions) -> None:
        with self._database() as db, db:
            db.execute("BEGIN IMMEDIATE")
            last = (topic, ends[0] - 1)
            db.execute("DELETE FROM messages WHERE topic = ? AND position < ?", last)
            # That row stays, empty, so that positions go on from where they were.
            db.execute("UPDATE messages SET body = x'' WHERE topic = ? AND position = ?", last)

    def partition_count(self, topic: str) -> int:
        return 1

    def append(
        self, topic: str, messages: Sequence[tuple[int, bytes]], checked: int = 0
    ) -> Positions:
        with self._database() as db, db:
            db.execute("BEGIN IMMEDIATE")
            # Time never runs backwards in the log, even if the clock does.
            newest = db.execute("SELECT timestamp FROM messages ORDER BY rowid DESC LIMIT 1")
            now = max([time.time_ns() // 1_000_000, *(row[0] for row in newest.fetchall())])
            start = _end(db, topic)
            db.executemany(
                "INSERT INTO messages VALUES (?, ?, ?, ?)",
                [(topic, at, now, body) for at, (_, body) in enumerate(messages, start)],
            )
        return {0: start + len(messages)}

    def ends(self, topic: str) -> Positions:
        with self._database() as db:
            return {0: _end(db, topic)}

    def read(self, topic: str, partition: int, start: int) -> Slice:
        query = """
            SELECT position, timestamp, body FROM messages
            WHERE topic = ? AND position >= ? ORDER BY position
        """
        messages, size = [], 0
        with self._database() as db, closing(db.execute(query, (topic, start))) as rows:
            for row in rows:
                messages.append(Message(*row))
                size += len(row[2])
                if size >= BATCH_BYTES:
                    break
        if messages and messages[-1].offset != start + len(messages) - 1:
            raise StorageError(f"{self._path} has lost messages of {topic} after offset {start}")
        return Slice(partition, start, start + len(messages), messages)

    def size(self) -> int:
        """Rises with every append to any topic, and is cheap enough to poll."""
        with self._database() as db:
            return int(db.execute("SELECT coalesce(max(rowid), 0) FROM messages").fetchone()[0])

    def close(self) -> None:
        with self._database() as db:
            db.close()

    def _prepare(self) -> None:
        with self._database() as db:
            found = db.execute("PRAGMA user_version").fetchone()[0]
            if found > FORMAT:
                raise StorageError(f"{self._path} has format {found}; upgrade livetally to open it")
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")  # an acknowledgement survives a power cut
            if not found:
                db.executescript(_SCHEMA)

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                yield self._db
        except sqlite3.Error as error:
            raise UnavailableError(f"the log {self._path} failed: {error}") from error


def _end(db: sqlite3.Connection, topic: str) -> int:
    query = "SELECT coalesce(max(position) + 1, 0) FROM messages WHERE topic = ?"
    return int(db.execute(query, (topic,)).fetchone()[0])
