"""Notices that an open log's files were deleted or replaced, which SQLite does not."""

import os
import secrets
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from livetally_stream.errors import StorageError


class OpenFiles:
    def __init__(self, path: Path) -> None:
        self._path = path
        files = (Path(f"{path.resolve()}{suffix}") for suffix in ("", "-wal", "-shm"))
        self._opened = {file: file.stat() for file in files if file.exists()}
        self._advice = ""

    def check(self, db: sqlite3.Connection) -> None:
        """Raise StorageError if one of the log's open files has been deleted or replaced.

        The first failure also saves a copy of the log, through the connection that is still open.
        """
        for file, opened in self._opened.items():
            with suppress(OSError):
                if os.path.samestat(file.stat(), opened):
                    continue
            self._advice = self._advice or self._rescue(db)
            raise StorageError(f"{file} was deleted or replaced while in use; {self._advice}")
        self._advice = ""

    def _rescue(self, db: sqlite3.Connection) -> str:
        """Save a copy of a log whose file was deleted or replaced, and return advice for the user.

        The open connection can still read the old file, so the copy is made through it.
        """
        copy = self._path.with_name(f"rescued-{secrets.token_hex(4)}.sqlite3")
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(copy)) as target:
                db.backup(target)
        except (OSError, sqlite3.Error) as error:
            with suppress(OSError):
                copy.unlink()
            return f"no copy could be saved ({error}), so export each project before you stop"
        return f"stop, and restore the log from {copy}, which has all that it held"
