"""Readers of rows from each file format. The format is detected from contents, not names."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, cast

from livetally.errors import InputError
from livetally.io.formats import cvat_xml, worker_responses
from livetally.io.formats.base import Contents, IsHeader
from livetally.io.formats.delimited import read_delimited
from livetally.io.formats.documents import is_json, read_json
from livetally.io.formats.parquet import PARQUET, read_parquet
from livetally.io.formats.text import as_text, detect_encoding
from livetally.io.formats.workbook import ZIP, open_workbook, sheet_tops
from livetally.io.options import Notes, ReadOptions

_SMALL_BYTES = 2**19  # such a file is read sooner than Arrow is imported
_GZIP = b"\x1f\x8b"
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an xls or password-protected workbook; save it as plain xlsx",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    b"\xfd7zXZ": "compressed with xz; unpack it first",
    b"%PDF-": "a PDF, not a table",
}


def unpacks_beyond(path: Path, most_bytes: int) -> bool:
    """Return whether a file decompresses to over `most_bytes`. Reading reports any damage."""
    with (
        suppress(OSError, InputError, zipfile.BadZipFile),
        path.open("rb") as file,
        _unpacked(file) as plain,
    ):
        plain.seek(most_bytes)
        if plain.read(1):
            return True
        with zipfile.ZipFile(plain) as archive:
            return sum(member.file_size for member in archive.infolist()) > most_bytes
    return False


class Container:
    """A file, which is opened anew for each pass over its rows."""

    def __init__(self, path: Path, options: ReadOptions, is_header: IsHeader) -> None:
        self._path, self._options, self._is_header = path, options, is_header
        self._encodings: dict[Path, str] = {}

    @contextmanager
    def open(self, notes: Notes) -> Iterator[Contents]:
        if worker_responses.are_in(self._path):
            yield worker_responses.read(self._path, partial(self._text, notes))
            return
        with (
            self._path.open("rb") as file,
            _unpacked(file) as plain,
            self._contents(plain, notes) as contents,
        ):
            yield contents._replace(bytes_read=file.tell)

    def sheets(self) -> dict[str, list[list[object]]]:
        """Return the first rows of each sheet, if it is a workbook."""
        if self._path.is_dir():
            return {}
        with self._path.open("rb") as file, _unpacked(file) as plain:
            is_workbook = _start(plain).startswith(ZIP) and not cvat_xml.is_archive(plain)
            return sheet_tops(plain) if is_workbook else {}

    @contextmanager
    def _contents(self, file: IO[bytes], notes: Notes) -> Iterator[Contents]:
        start, options = _start(file), self._options
        for signature, what in _UNSUPPORTED.items():
            if start.startswith(signature):
                raise InputError(f"this is {what}")
        if start.startswith(PARQUET):
            yield read_parquet(file)
        elif start.startswith(ZIP) and cvat_xml.is_archive(file):
            yield cvat_xml.read_archive(file)
        elif start.startswith(ZIP):
            with open_workbook(file, options, notes, self._is_header) as contents:
                yield contents
        else:
            with self._text(notes, self._path, file) as text:
                if is_json(text):
                    yield read_json(text)
                elif cvat_xml.is_xml(text):
                    yield cvat_xml.read(text)
                else:
                    contents = read_delimited(text, options, notes, self._is_header)
                    is_small = self._path.stat().st_size < _SMALL_BYTES
                    yield contents._replace(batches=None) if is_small else contents

    def _text(self, notes: Notes, path: Path, file: IO[bytes]) -> AbstractContextManager[IO[str]]:
        encoding = self._options.encoding or self._encodings.get(path) or detect_encoding(file)
        self._encodings[path] = encoding
        notes.used.add("encoding")
        if not self._options.encoding and encoding != "utf_8":
            name = encoding.replace("cp", "Windows-").replace("utf_", "UTF-")
            notes.say(f"read as {name.partition('_')[0]}, not UTF-8; --encoding names another")
        return as_text(file, encoding)


@contextmanager
def _unpacked(file: IO[bytes]) -> Iterator[IO[bytes]]:
    is_packed = _start(file).startswith(_GZIP)
    try:
        yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_packed else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged or cut short: {error}") from None


def _start(file: IO[bytes]) -> bytes:
    start = file.read(8)
    file.seek(0)
    return start
