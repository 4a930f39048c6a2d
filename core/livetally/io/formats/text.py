"""Bytes as text."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import charset_normalizer

from livetally.errors import InputError, quoted

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def detect_encoding(file: IO[bytes]) -> str:
    # The library ranks by likeness to prose, which data is not. So it is set to rule out only
    # what cannot be decoded or starts as gibberish, and UTF-8 wins over whatever else is left.
    fitting = charset_normalizer.from_bytes(
        file.read(),
        steps=1,
        chunk_size=48,
        threshold=3,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    )
    if not fitting:
        raise InputError(
            "it is not UTF-8, UTF-16 or Windows-1252; name its encoding with --encoding"
        )
    return max(
        (it.encoding for it in fitting), key=lambda name: (name == "utf_8", name == "cp1252")
    )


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
    except UnicodeError as error:
        raise InputError(f"the file is not whole, valid {encoding}: {error}") from None
    finally:
        text.detach()
