"""SageMaker Ground Truth's folder of worker responses, in which a folder's name is the item's id.

Its rows are made like those of the same job's consolidation requests.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any

from livetally.errors import InputError
from livetally.io.formats.base import Contents
from livetally.records.decoding import decode_json

_FOLDER, _MANIFEST = "worker-response", "manifests/output/output.manifest"
_SIGNS, _TOP = ('"answers"', '"answerContent"'), 4096

AsText = Callable[[Path, IO[bytes]], AbstractContextManager[IO[str]]]


def are_in(path: Path) -> bool:
    if (first := next(files_of(path), None)) is None:
        return False
    with first.open("rb") as file:
        top = file.read(_TOP)
    start = top.decode(json.detect_encoding(top), "ignore")
    return start.lstrip().startswith("{") and all(sign in start for sign in _SIGNS)


def read(path: Path, as_text: AsText) -> Contents:
    def lines_of(file: Path) -> list[str]:
        try:
            with file.open("rb") as content, as_text(file, content) as text:
                return text.readlines()
        except InputError as error:
            raise InputError(f"{file}: {error}") from None

    manifests = (it / _MANIFEST for it in (path, *path.absolute().parents))
    manifest = next((it for it in manifests if it.is_file()), None)
    lines = lines_of(manifest) if manifest else []

    def row(file: Path) -> dict[str, Any] | InputError:
        try:
            found, folder = decode_json("".join(lines_of(file))), file.absolute().parent.name
        except InputError as error:
            return error
        if not isinstance(found, dict) or not isinstance(found.get("answers"), list):
            cause = found if isinstance(found, InputError) else "it has no list of answers"
            return InputError(f"{file}: {cause}")
        is_listed = folder.isdecimal() and int(folder) < len(lines)
        return {
            "datasetObjectId": folder if folder.isdecimal() else file.stem,
            "dataObject": decode_json(lines[int(folder)]) if is_listed else {},
            "annotations": found["answers"],
        }

    return Contents(None, enumerate(map(row, sorted(files_of(path))), 1), "record")


def files_of(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        return iter([path])
    return next(path.rglob(_FOLDER), path).rglob("*.json")
