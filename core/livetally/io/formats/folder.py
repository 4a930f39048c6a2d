"""The files in a folder or a zip file, such as the parts of a table that Spark or Dask wrote."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from livetally.errors import InputError, quoted
from livetally.io.formats import brat
from livetally.io.formats.archive import members_of, open_file
from livetally.io.formats.parquet import PARQUET
from livetally.io.options import Notes

_SUFFIXES = (".parquet", ".parq", ".pq")
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xml")
_PACKED = (".xlsx", ".zip", ".gz")
_NULL = "__HIVE_DEFAULT_PARTITION__"
# Such a table's folder also holds the files of its earlier versions.
_VERSIONED = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


class File(NamedTuple):
    name: str  # for messages
    path: Path
    constants: Mapping[str, str | None] | None = None  # from folders named COLUMN=VALUE
    is_part: bool = False  # of a Parquet table, and so no one annotator's
    member: str = ""  # its name within the zip file at `path`


def names_in(path: Path) -> list[str] | None:
    """List the visible files in a folder or a zip file, or return None if the path is neither.

    Files in subfolders are included. Numbers in names sort by value, so part.2 comes before
    part.10.
    """
    names = [*_walk(path)] if path.is_dir() else members_of(path)
    return None if names is None else sorted(filter(_is_visible, names), key=_natural_order)


def files_in(whole: File, notes: Notes) -> list[File]:
    """List the tables in a folder or a zip file. If any is Parquet, only Parquet files are listed.

    A subfolder named COLUMN=VALUE gives that column to its files' rows. Other files are passed over
    with a notice. A Delta Lake, Hudi or Iceberg table is refused, since its folder also holds
    deleted rows. A plain file, or a brat collection, is returned as the only entry.
    """
    name, folder, names = whole.name, whole.path, names_in(whole.path)
    if names is None or any(it.endswith(brat.SUFFIX) for it in names):
        return [whole]
    for pattern, table_format in _VERSIONED.items():
        if any(folder.glob(pattern)):
            raise InputError(f"{name} is a {table_format} table; export it as plain Parquet")
    parquet = [it for it in names if _is_parquet(folder, it)]
    wanted = parquet or [it for it in names if it.lower().endswith((*_TABLES, *_PACKED))]
    if len(names) == 1 and not folder.is_dir():  # as pandas writes it, with no suffix
        wanted = names
    if others := sorted({*names} - {*wanted}, key=_natural_order):
        what = "Parquet" if parquet else "tables"
        notes.say(f"passed over the files that are not {what}: {quoted(others)}")
    if not wanted:
        only = f", only {quoted(others)}" * bool(others)
        raise InputError(f"{name or 'it'} has no Parquet files or other tables{only}")
    files = []
    for within in wanted:
        pairs = (unquote(it).split("=", 1) for it in PurePosixPath(within).parts[:-1] if "=" in it)
        constants = {column: None if value == _NULL else value for column, value in pairs}
        file = File(str(Path(name, within)), folder, constants, bool(parquet), within)
        if folder.is_dir():
            files += files_in(file._replace(path=folder / within, member=""), notes)
        else:
            files.append(file)
    return files


def _walk(folder: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if _is_visible(f"{name}/file")]
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in names)


def _is_visible(name: str) -> bool:
    """Return False for hidden, temporary and marker files, which start with `.`, `~` or `_`."""
    *folders, own = PurePosixPath(name).parts or ["."]
    return own[0] not in "._~" and all(it[0] not in "._" or "=" in it for it in folders)


def _natural_order(name: str) -> list[int | str]:
    pieces = enumerate(re.split(r"([0-9]+)", name))
    return [int(piece) if at % 2 else piece for at, piece in pieces]


def _is_parquet(folder: Path, name: str) -> bool:
    """Return whether a file is Parquet, by its suffix or else by its first bytes.

    The suffix is trusted so that a damaged Parquet file is reported, and not passed over.
    """
    if name.lower().endswith(_SUFFIXES) or not folder.is_dir():
        return name.lower().endswith(_SUFFIXES)
    try:
        with open_file(folder, name) as file:
            return file.read(len(PARQUET)) == PARQUET
    except OSError as error:
        raise InputError(f"{folder / name}: {error.strerror}") from None
