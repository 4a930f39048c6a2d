"""Finds the annotators and items that are being erased, in records, states and free text."""

import json
import re
from collections.abc import Callable, Collection, Iterator

import msgspec

from livetally.records import Edit
from livetally.records.pairs import competitors_of
from livetally_stream.control.copies import read_standing
from livetally_stream.control.erasing import Subjects
from livetally_stream.control.rewriting import annotators_in, history_of
from livetally_stream.ingest import headers
from livetally_stream.ingest.validation import decode_slices
from livetally_stream.service import OpenProject, Service

DISTINCTIVE = 8
"""An id of fewer characters, such as `7`, occurs by chance within other words."""

# A word starts after anything but a letter or digit, or after an escape such as \xa5 or \n.
_WORD = r"(?:(?<![^\W_])|(?<=\\x[0-9a-f]{2})|(?<=\\[nrt]))%s(?![^\W_])"


class State(msgspec.Struct):
    """The fields by which a published state or decision can name an item or an annotator."""

    epoch: int = 0
    item: str = ""
    annotator: str = ""
    set_aside: list[dict[str, str]] | None = None

    def is_about(self, subjects: Subjects) -> bool:
        named = {self.annotator, *(it.get("annotator") for it in self.set_aside or ())}
        return self.item in subjects.items or not subjects.annotators.isdisjoint(named)


def is_erased_item(item: str, subjects: Subjects) -> bool:
    """Return whether an item is being erased, or holds comparisons with a competitor that is."""
    return not subjects.items.isdisjoint((item, *competitors_of(item)))


def is_erased(edit: Edit, subjects: Subjects) -> bool:
    if getattr(edit, "annotator", None) in subjects.annotators:
        return True
    return bool(subjects.items) and is_erased_item(getattr(edit, "item", ""), subjects)


def mentioning(ids: Collection[str]) -> Callable[[str], object]:
    r"""Return a test of whether a text, such as a refused record, holds one of these ids.

    >>> mentions = mentioning(["7", "zoë@example.org"])
    >>> [bool(mentions(it)) for it in ('{"who": 7}', "item 17", r'"zo\u00eb@example.org"')]
    [True, False, True]
    """
    patterns = [
        re.escape(it) if len(it) >= DISTINCTIVE else _WORD % re.escape(it) for it in _spellings(ids)
    ]
    return re.compile("|".join(patterns)).search if patterns else lambda text: False


def has_trace(service: Service, opened: OpenProject, subjects: Subjects) -> bool:
    """Return whether the project may hold any data of the annotators and items to be erased.

    It errs towards True.
    """
    project, log = opened.project, service.log
    if opened.annotators.states([*subjects.annotators]) or opened.items.get([*subjects.items]):
        return True
    for _, entry in history_of(log, read_standing(log).messages):
        is_own = getattr(entry, "project", "") == project.name
        if is_own and not subjects.annotators.isdisjoint(annotators_in(entry)):
            return True
    spellings = [it.encode() for it in _spellings(subjects.ids)]
    decisions = project.decisions_from(log.ends(project.decisions_topic))
    for topic, starts in ((project.decisions_topic, decisions), (project.topic, project.starts)):
        for read in log.scan(topic, starts, log.ends(topic)):
            if any(id in (it.value or b"") for it in read.messages for id in spellings):
                return True
            # Another producer may have spelled an id in another way, or sent it as a number.
            is_ours = topic != project.topic or all(map(headers.settings_time, read.messages))
            if not is_ours and any(
                is_erased(it, subjects) for it in decode_slices(project, [read])[0]
            ):
                return True
    return False


def _spellings(ids: Collection[str]) -> Iterator[str]:
    """Yield each id as it is, and as JSON encoders write it."""
    for id in ids:
        escaped = (json.dumps(id, ensure_ascii=is_ascii)[1:-1] for is_ascii in (False, True))
        yield from {id, *(way for it in escaped for way in (it, it.replace("/", r"\/")))}
