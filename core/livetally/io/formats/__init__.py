"""Readers of rows from each file format. The format is detected from contents, not names.

CSV, TSV, JSON, JSON Lines, Parquet, xlsx and CVAT's XML are read, also when gzipped or zipped. Rows
are streamed a few megabytes at a time. The exceptions, which are held in memory, are a single JSON
object, a workbook's shared strings, and a JSON list that has NaN or is under 32 MB.
"""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, cast

from livetally.errors import InputError
from livetally.io.formats import brat, cvat_xml, worker_responses
from livetally.io.formats.archive import ZIP, members_of, open_file
from livetally.io.formats.base import Contents, IsHeader
from livetally.io.formats.delimited import read_delimited
from livetally.io.formats.documents import is_json, read_json
from livetally.io.formats.folder import names_in
from livetally.io.formats.parquet import PARQUET, read_parquet
from livetally.io.formats.text import as_text, detect_encoding
from livetally.io.formats.workbook import open_workbook, sheet_tops
from livetally.io.options import Notes, ReadOptions

_SMALL_BYTES = 2**19  # such a file is read sooner than Arrow is imported
_GZIP = b"\x1f\x8b"
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an xls or password-protected workbook; save it as plain xlsx",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    b"\xfd7zXZ": "compressed with xz; unpack it first",
    b"%PDF-": "a PDF, not a table",
    b"\x89PNG": "a picture, not a table",
    b"\xff\xd8\xff": "a picture, not a table",
}


def unpacks_beyond(path: Path, most_bytes: int) -> bool:
    """Return whether a gzip or zip file would decompress to over `most_bytes`.

    Damage is ignored here, since it is reported when the file is read.
    """
    for member in ["", *(members_of(path) or ())]:
        with (
            suppress(OSError, InputError, zipfile.BadZipFile),
            open_file(path, member) as file,
            _unpacked(file) as plain,
        ):
            size = sum(
                map(len, islice(iter(partial(plain.read, 2**20), b""), most_bytes // 2**20 + 1))
            )
            with suppress(zipfile.BadZipFile):
                if size <= most_bytes and (archive := zipfile.ZipFile(plain)):
                    is_listed = not member and members_of(path)  # and so has its own turn
                    size = 0 if is_listed else sum(it.file_size for it in archive.infolist())
            if (most_bytes := most_bytes - size) < 0:
                return True
    return False


class FileContainer:
    """A file, a file within a zip file, or a folder whose files together are one table."""

    def __init__(
        self, path: Path, options: ReadOptions, is_header: IsHeader, member: str = ""
    ) -> None:
        self._path, self._member, self._options, self._is_header = path, member, options, is_header
        self._encodings: dict[Path, str] = {}

    @contextmanager
    def open(self, notes: Notes) -> Iterator[Contents]:
        if not self._member and worker_responses.are_in(self._path):
            yield worker_responses.read(self._path, partial(self._text, notes))
        elif not self._member and (names := names_in(self._path)):
            yield brat.read(names, partial(self._read_member, notes))
        else:
            with (
                open_file(self._path, self._member) as file,
                _unpacked(file) as plain,
                self._contents(plain, notes) as contents,
            ):
                yield contents._replace(bytes_read=file.tell)

    def sheets(self) -> dict[str, list[list[object]]]:
        """Return the first rows of each sheet of a workbook. Any other file gives an empty dict."""
        if not self._member and names_in(self._path) is not None:
            return {}
        with open_file(self._path, self._member) as file, _unpacked(file) as plain:
            is_workbook = _start(plain).startswith(ZIP) and not cvat_xml.is_archive(plain)
            return sheet_tops(plain) if is_workbook else {}

    def _read_member(self, notes: Notes, name: str) -> str:
        with open_file(self._path, name) as file, self._text(notes, Path(name), file) as text:
            return text.read()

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
        if not self._options.encoding and encoding.lower() not in ("ascii", "utf-8", "utf-8-sig"):
            name = encoding.replace("utf", "UTF").removesuffix("-le").removesuffix("-be")
            notes.say(f"read as {name}, not UTF-8; --encoding names another")
            notes.is_legacy_text |= not name.startswith("UTF")
        return as_text(file, encoding)


@contextmanager
def _unpacked(file: IO[bytes]) -> Iterator[IO[bytes]]:
    is_packed = _start(file).startswith(_GZIP)
    try:
        yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_packed else file
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("the gzip data is damaged or cut short") from None


def _start(file: IO[bytes]) -> bytes:
    start = file.read(8)
    file.seek(0)
    return start
