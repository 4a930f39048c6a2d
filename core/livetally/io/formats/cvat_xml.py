"""Reads a "CVAT for images" export, as XML or as a zip file, with a row for each image."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from livetally.errors import InputError, quoted
from livetally.io.formats.archive import explaining_damage
from livetally.io.formats.base import Contents

HEADER = ["cvat_image", "assignee", "is_in_project", "name"]

_MEMBER = "annotations.xml"
_RENAMED = re.compile(r"(.+)_([1-9]\d*)(\.\w+)")
_OPENING = re.compile(r"\s*<(\?xml|annotations>)")


def is_xml(text: IO[str]) -> bool:
    start = text.read(256)
    text.seek(0)
    return bool(_OPENING.match(start))


def is_archive(file: IO[bytes]) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        return _MEMBER in archive.namelist()
    return False


def read_archive(file: IO[bytes]) -> Contents:
    def rows() -> Iterator[Any]:
        with explaining_damage(), zipfile.ZipFile(file) as archive, archive.open(_MEMBER) as member:
            yield from read(member).rows

    return Contents(HEADER, rows(), "image")


def read(file: IO[Any]) -> Contents:
    return Contents(HEADER, enumerate(_images(file), 1), "image")


def _images(file: IO[Any]) -> Iterator[dict[str, Any]]:
    tasks: dict[str | None, str] = {}  # who has each, by its id in a project's export
    copies: dict[tuple[str | None, str], list[str | None]] = {}
    try:
        events = iterparse(file, ("start", "end"))
        if (root := next(events)[1]).tag != "annotations":
            raise InputError(
                f"of XML, only CVAT's is read, and this starts with {quoted(root.tag)}"
            )
        for element in (it for event, it in events if event == "end"):
            if element.tag == "meta":
                tasks = {it.findtext("id"): _assignee(it) for it in element.iter("task")}
                tasks[None] = next(map(_assignee, element.iter("job")), "") or next(
                    iter(tasks.values()), ""
                )
            elif element.tag == "track":
                raise InputError("it has a video's tracks; export it as CVAT for images")
            elif element.tag == "image":
                task = element.get("task_id")
                row = element, tasks.get(task), task is not None, _first_name(element, copies)
                yield dict(zip(HEADER, row, strict=True))
                root.clear()
    except ParseError as error:
        line, column = error.position
        raise InputError(f"line {line}, column {column + 1}: not usable XML") from None
    except DefusedXmlException:
        raise InputError("not usable XML: it defines entities, which are never expanded") from None


def _first_name(image: Element, copies: dict[tuple[str | None, str], list[str | None]]) -> str:
    """Return an image's original name, such as kite.jpg where CVAT exported kite_1.jpg.

    CVAT renames a picture that occurs in several tasks of a project. `copies` maps each (subset,
    name) to the tasks in which the picture has been seen so far, and is updated here.
    """
    name, subset, task = image.get("name", ""), image.get("subset"), image.get("task_id")
    if parts := _RENAMED.fullmatch(name):
        earlier = copies.get((subset, parts[1] + parts[3]), [])
        if str(len(earlier)) == parts[2] and task not in earlier:
            name = parts[1] + parts[3]
    if task is not None:
        copies.setdefault((subset, name), []).append(task)
    return name


def _assignee(work: Element) -> str:
    """Return the assignee of a CVAT task or job, or else the task's or job's own name."""
    names = map(work.findtext, ("assignee/username", "name"))
    return next(filter(None, names), f"{work.tag} {work.findtext('id')}")
