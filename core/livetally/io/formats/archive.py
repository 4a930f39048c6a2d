"""A zip file of other files, which is read as a folder is."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from livetally.errors import InputError

ZIP = b"PK\x03\x04"

_OF_ONE_DOCUMENT = {"[Content_Types].xml", "annotations.xml", "mimetype"}  # xlsx, CVAT and ods


def members_of(path: Path) -> list[str] | None:
    """List the files in a zip file. Returns None for other files, workbooks and CVAT's exports."""
    with suppress(zipfile.BadZipFile, OSError), path.open("rb") as file:
        if file.read(len(ZIP)) == ZIP:
            names = [it for it in zipfile.ZipFile(file).namelist() if not it.endswith("/")]
            return None if _OF_ONE_DOCUMENT & {*names} else names
    return None


@contextmanager
def open_file(path: Path, member: str = "") -> Iterator[IO[bytes]]:
    """Open a file, or a file within a folder or a zip file."""
    if not member or path.is_dir():
        with (path / member).open("rb") as file:
            yield file
        return
    with explaining_damage(), zipfile.ZipFile(path) as archive, archive.open(member) as unpacked:
        yield unpacked


@contextmanager
def explaining_damage() -> Iterator[None]:
    """Turn the errors of reading from a zip file into an InputError."""
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, RuntimeError):
        raise InputError("the zip file is damaged, or needs a password; unpack it first") from None
