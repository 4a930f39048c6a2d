"""Detects a file's encoding, and opens the file as text.

The candidates are UTF-8, UTF-16, UTF-32 and Windows-1252. Detection holds the whole file in memory
for a moment, which `--encoding` avoids.
"""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from livetally.errors import InputError, quoted

_ENCODINGS = ["utf-8", "utf-8-sig", "ascii", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def detect_encoding(file: IO[bytes]) -> str:
    import chardet

    found = chardet.detect(file.read(), max_bytes=sys.maxsize, include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8"


@contextmanager
def as_text(file: IO[bytes], encoding: str) -> Iterator[IO[str]]:
    """Open bytes as text. Bad bytes become surrogates, so that only their row is refused."""
    file.seek(0)
    try:
        name = codecs.lookup(encoding).name
        text = io.TextIOWrapper(
            file, "utf-8-sig" if name == "utf-8" else name, "surrogateescape", ""
        )
    except (LookupError, ValueError):
        raise InputError(f"--encoding {quoted(encoding)} is not an encoding") from None
    try:
        yield text
    except UnicodeError:
        raise InputError(
            f"the file is cut short, or is not {encoding}; --encoding names another"
        ) from None
    finally:
        text.detach()
