"""SageMaker Ground Truth's folder of worker responses, in which a folder's name is the item's id.

Its rows are made like those of the same job's consolidation requests.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from livetally.errors import InputError
from livetally.io.readers.containers.base import Contents
from livetally.records.decoding import decode_json

_FOLDER, _MANIFEST = "worker-response", "manifests/output/output.manifest"
_SIGNS, _TOP = (b'"answers"', b'"answerContent"'), 4096


def are_in(path: Path) -> bool:
    if (first := next(files_of(path), None)) is None:
        return False
    with first.open("rb") as file:
        start = file.read(_TOP)
    return start.lstrip().startswith(b"{") and all(sign in start for sign in _SIGNS)


def read(path: Path) -> Contents:
    manifests = (it / _MANIFEST for it in (path, *path.absolute().parents))
    manifest = next((it for it in manifests if it.is_file()), None)
    lines = manifest.read_bytes().splitlines() if manifest else []

    def row(file: Path) -> dict[str, Any] | InputError:
        found, folder = _decoded(file.read_bytes()), file.absolute().parent.name
        if not isinstance(found, dict) or not isinstance(found.get("answers"), list):
            cause = found if isinstance(found, InputError) else "it has no list of answers"
            return InputError(f"{file}: {cause}")
        is_listed = folder.isdecimal() and int(folder) < len(lines)
        return {
            "datasetObjectId": folder if folder.isdecimal() else file.stem,
            "dataObject": _decoded(lines[int(folder)]) if is_listed else {},
            "annotations": found["answers"],
        }

    return Contents(None, enumerate(map(row, sorted(files_of(path))), 1), "record")


def files_of(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        return iter([path])
    return next(path.rglob(_FOLDER), path).rglob("*.json")


def _decoded(content: bytes) -> object:
    return decode_json(content.decode(errors="surrogateescape"))
