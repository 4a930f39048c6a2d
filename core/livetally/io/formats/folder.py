"""A folder of files that make one table, such as Spark, Dask, DuckDB and Arrow write."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from livetally.errors import InputError, quoted
from livetally.io.formats.parquet import PARQUET
from livetally.io.options import Notes

_SUFFIXES = (".parquet", ".parq", ".pq")
_OTHER_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xlsx", ".xml", ".zip", ".gz")
_NULL = "__HIVE_DEFAULT_PARTITION__"
# Such a table's folder also holds the files of its earlier versions.
_VERSIONED = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


class File(NamedTuple):
    name: str  # for messages
    path: Path
    constants: Mapping[str, str | None] | None = None  # from folders named COLUMN=VALUE
    is_part: bool = False  # of a Parquet table, and so no one annotator's


def files_in(name: str, folder: Path, notes: Notes) -> list[File]:
    """List the files, subfolders' too, in the order of their rows: part.2 comes before part.10.

    If any is Parquet, only those are read.
    """
    for pattern, table_format in _VERSIONED.items():
        if any(folder.glob(pattern)):
            raise InputError(f"{name} is a {table_format} table; export it as plain Parquet")
    files, others, paths = [], [], sorted(_visible_files(folder), key=_natural_order)
    parquet = {*filter(_is_parquet, paths)}
    wanted = parquet or {path for path in paths if path.suffix.lower() in _OTHER_SUFFIXES}
    for path in paths:
        within = path.relative_to(folder)
        if path not in wanted:
            others.append(str(within))
            continue
        pairs = (unquote(it).split("=", 1) for it in within.parts[:-1] if "=" in it)
        constants = {column: None if value == _NULL else value for column, value in pairs}
        files.append(File(str(Path(name, within)), path, constants, bool(parquet)))
    if not files:
        raise InputError(
            f"{name} has no Parquet files or other tables"
            + f", only {quoted(others)}" * any(others)
        )
    if others:
        what = "Parquet" if parquet else "tables"
        notes.say(f"passed over the files that are not {what}: {quoted(others)}")
    return files


def _visible_files(folder: Path) -> Iterator[Path]:
    """Yield all but writers' markers and temporary files, which start with _, ~ or a dot."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if name[0] not in "._" or "=" in name]
        yield from (Path(parent, name) for name in names if name[0] not in "._~")


def _natural_order(path: Path) -> list[int | str]:
    pieces = enumerate(re.split(r"([0-9]+)", str(path)))
    return [int(piece) if at % 2 else piece for at, piece in pieces]


def _is_parquet(path: Path) -> bool:
    """Go by the name, so that a damaged file is reported, or else by the content."""
    if path.suffix.lower() in _SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            return file.read(len(PARQUET)) == PARQUET
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
