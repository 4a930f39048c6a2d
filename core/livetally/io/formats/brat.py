"""Reads brat's standoff format, with a row for each `.ann` file: one annotator's spans on a text.

Each fragment of a discontinuous annotation becomes a separate span. Relations and events are not
read.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from livetally.errors import InputError, quoted
from livetally.io.formats.base import Contents

SUFFIX, UNIT = ".ann", "file"


def read(names: Sequence[str], text_of: Callable[[str], str]) -> Contents:
    """Return a row for each `.ann` file in `names`. `text_of` reads a file, given its name."""
    paths, listed = [PurePosixPath(it) for it in names if it.endswith(SUFFIX)], {*names}
    depth = _depth_of_annotators([it.parts for it in paths])

    def rows() -> Iterator[tuple[str, object]]:
        for path in paths:
            document = str(path.with_suffix(".txt"))
            try:
                row: dict[str, Any] = {
                    "item": "/".join(path.with_suffix("").parts[depth:]),
                    "value": [*_spans(text_of(str(path)))],
                    "text": text_of(document) if document in listed else None,
                }
                whose = {"annotator": path.parts[depth - 1]} if depth else {}
                yield quoted(str(path)), row | whose
            except InputError as error:
                yield quoted(str(path)), error

    return Contents(None, rows(), UNIT)


def _depth_of_annotators(paths: Sequence[Sequence[str]]) -> int:
    """Return the depth of the folders that are named after annotators, or 0 if there are none.

    Those are the folders under which the same documents recur. Each path is given as its parts.
    """
    depths = range(1, min(map(len, paths)))
    return next((it for it in depths if len({path[it:] for path in paths}) < len(paths)), 0)


def _spans(text: str) -> Iterator[dict[str, object]]:
    """Yield the spans in the text of a `.ann` file, one for each fragment of an annotation."""
    for line in (it for it in text.splitlines() if it.startswith("T") and "\t" in it):
        label, _, fragments = line.split("\t")[1].partition(" ")
        for ends in map(str.split, fragments.split(";")):
            if len(ends) != 2:
                raise InputError(f"{quoted(line)} has no start and end")
            yield {"start": ends[0], "end": ends[1], "label": label}
