"""Reads the worker responses of a SageMaker Ground Truth job, from a folder or a zip file.

Each item's responses are in a subfolder that is named by the item's number. The rows are given the
shape of SageMaker's consolidation requests, so that `platforms.sagemaker` reads both.
"""

import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from livetally.errors import InputError
from livetally.io.formats.archive import explaining_damage, members_of
from livetally.io.formats.base import Contents
from livetally.io.formats.folder import names_in
from livetally.records.decoding import decode_json

_FOLDER, _MANIFEST = "worker-response", "manifests/output/output.manifest"
_SIGNS, _TOP = ('"answers"', '"answerContent"'), 4096

AsText = Callable[[Path, IO[bytes]], AbstractContextManager[IO[str]]]
Entry = Path | zipfile.Path


def are_in(path: Path) -> bool:
    if (first := next(files_of(path), None)) is None:
        return False
    with explaining_damage(), first.open("rb") as file:
        top = file.read(_TOP)
    start = top.decode(json.detect_encoding(top), "ignore")
    return start.lstrip().startswith("{") and all(sign in start for sign in _SIGNS)


def read(path: Path, as_text: AsText) -> Contents:
    def lines_of(file: Entry) -> list[str]:
        try:
            with (
                explaining_damage(),
                file.open("rb") as content,
                as_text(_place(file), content) as text,
            ):
                return text.readlines()
        except InputError as error:
            raise InputError(f"{_place(file)}: {error}") from None

    manifest = _manifest_of(path)
    lines = lines_of(manifest) if manifest else []

    def row(file: Entry) -> dict[str, Any] | InputError:
        try:
            found, folder = decode_json("".join(lines_of(file))), _place(file).parent.name
        except InputError as error:
            return error
        if not isinstance(found, dict) or not isinstance(found.get("answers"), list):
            cause = found if isinstance(found, InputError) else "it has no list of answers"
            return InputError(f"{_place(file)}: {cause}")
        is_listed = folder.isdecimal() and int(folder) < len(lines)
        return {
            "datasetObjectId": folder if folder.isdecimal() else _place(file).stem,
            "dataObject": decode_json(lines[int(folder)]) if is_listed else {},
            "annotations": found["answers"],
        }

    return Contents(None, enumerate(map(row, sorted(files_of(path), key=_place)), 1), "record")


def files_of(path: Path) -> Iterator[Entry]:
    if path.is_dir():
        return next(path.rglob(_FOLDER), path).rglob("*.json")
    if (names := names_in(path)) is None:
        return iter([path])
    documents = [it for it in names if it.endswith(".json")]
    responses = [it for it in documents if _FOLDER in PurePosixPath(it).parts]
    return map(zipfile.Path(path).joinpath, responses or documents)


def _manifest_of(path: Path) -> Entry | None:
    """Find the SageMaker job's output manifest, in the zip file, the folder or a parent folder."""
    if (names := members_of(path)) is not None:
        return next((zipfile.Path(path, it) for it in names if it.endswith(_MANIFEST)), None)
    manifests = (it / _MANIFEST for it in (path, *path.absolute().parents))
    return next((it for it in manifests if it.is_file()), None)


def _place(file: Entry) -> Path:
    """Return a file's whole path, on disk or within its zip file."""
    return Path(file.at) if isinstance(file, zipfile.Path) else file.absolute()
