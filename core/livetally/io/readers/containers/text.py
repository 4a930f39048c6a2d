"""Detection of a text file's encoding, and decoding."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from livetally.errors import InputError, quoted
from livetally.io.readers.options import Notes

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CHUNK = 2**20


@contextmanager
def as_text(file: IO[bytes], encoding: str | None, notes: Notes) -> Iterator[IO[str]]:
    """Open bytes as text. Bad bytes become surrogates, so that only their row is refused."""
    encoding = _encoding_from_bom(file.read(4)) or encoding or _guess_encoding(file, notes)
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
    except LookupError:
        raise InputError(f"--encoding {quoted(encoding)} is not an encoding") from None
    try:
        yield text
    except UnicodeError as error:
        raise InputError(f"the file is not whole, valid {encoding}: {error}") from None
    finally:
        text.detach()


def _encoding_from_bom(start: bytes) -> str | None:
    return next((name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)


def _guess_encoding(file: IO[bytes], notes: Notes) -> str:
    """Guess the encoding of a file that has no byte order mark.

    Windows-1252 almost never passes for UTF-8, so the commoner of the two is the file's.
    """
    file.seek(0)
    start = file.read(64)
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if high_bytes.count(0) > len(high_bytes) / 2:
            return encoding
    file.seek(0)
    valid = invalid = 0
    while chunk := file.read(_CHUNK):
        if not chunk.isascii():
            text = chunk.decode(errors="ignore")
            valid += len(text) - len(text.encode("ascii", "ignore"))
            invalid += len(chunk) - len(text.encode())
    if invalid <= valid:
        return "utf-8"
    notes.say("read as Windows-1252, since it is not UTF-8; --encoding names another")
    return "cp1252"
