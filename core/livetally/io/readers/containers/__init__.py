"""Readers of rows from each file format. The format is detected from contents, not names."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, cast

from livetally.errors import InputError
from livetally.io.readers.containers.base import Contents, IsHeader
from livetally.io.readers.containers.delimited import read_delimited
from livetally.io.readers.containers.documents import is_json, read_json
from livetally.io.readers.containers.parquet import PARQUET, read_parquet
from livetally.io.readers.containers.text import as_text
from livetally.io.readers.containers.workbook import ZIP, open_workbook
from livetally.io.readers.options import Notes, ReadOptions

_GZIP = b"\x1f\x8b"
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an xls or password-protected workbook; save it as plain xlsx",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    b"\xfd7zXZ": "compressed with xz; unpack it first",
    b"%PDF-": "a PDF, not a table",
}


def _unpacked(file: IO[bytes]) -> IO[bytes]:
    return cast(IO[bytes], gzip.GzipFile(fileobj=file)) if _start(file).startswith(_GZIP) else file


def unpacks_beyond(file: IO[bytes], most_bytes: int) -> bool:
    """Return whether the file decompresses to over `most_bytes`. Reading reports any damage."""
    with suppress(OSError, EOFError, zlib.error, zipfile.BadZipFile):
        file = _unpacked(file)
        file.seek(most_bytes)
        if file.read(1):
            return True
        with zipfile.ZipFile(file) as archive:
            return sum(member.file_size for member in archive.infolist()) > most_bytes
    return False


@contextmanager
def open_contents(
    file: IO[bytes], options: ReadOptions, notes: Notes, is_header: IsHeader
) -> Iterator[Contents]:
    """Detect the format of a seekable file, and open its rows."""
    try:
        file = _unpacked(file)
        start = _start(file)
        for signature, what in _UNSUPPORTED.items():
            if start.startswith(signature):
                raise InputError(f"this is {what}")
        if start.startswith(PARQUET):
            yield read_parquet(file)
        elif start.startswith(ZIP):
            with open_workbook(file, options.sheet, notes, is_header) as contents:
                yield contents
        else:
            with as_text(file, options.encoding, notes) as text:
                if is_json(text):
                    yield read_json(text)
                else:
                    yield read_delimited(text, options, notes, is_header)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged or cut short: {error}") from None


def _start(file: IO[bytes]) -> bytes:
    start = file.read(8)
    file.seek(0)
    return start
