"""Accepts players' answers, but only on items that they were handed, and only the first on each.

A Redis script first reserves the item for the answer, so that only one of a player's competing
answers is accepted. That answer is then logged like any record.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from livetally.engine.store.items import Item
from livetally.errors import InputError, quoted
from livetally.kinds.base import Kind
from livetally.records import Annotation
from livetally.records.pairs import with_competitors
from livetally.records.parsing import parse_record
from livetally_stream.games.rounds import holdings_of, shown_items
from livetally_stream.ingest.submit import submit
from livetally_stream.log.base import Positions
from livetally_stream.rules.training import lessons
from livetally_stream.service import OpenProject, Service

Conflict: TypeAlias = Literal["answered", "not_held"]
CONFLICT_REASONS: dict[Conflict, str] = {
    "answered": "you have already given it another answer, and the first answer stands",
    # The same words serve for an unknown item, so that a player cannot find out which items exist.
    "not_held": "you were not handed it, or you have been away for over an hour, or it was deleted",
}


class PlayerAnswers(NamedTuple):
    annotator: str
    sent: Sequence[object]


@dataclass
class AnswersReport:
    """What was accepted and refused of the answers that a player sent in one request.

    Refusals are keyed by the answer's index in the request.
    """

    invalid: dict[int, str] = field(default_factory=dict)
    conflicts: dict[int, Conflict] = field(default_factory=dict)
    positions: Positions = field(default_factory=dict)
    lessons: list[dict[str, Any]] = field(default_factory=list)  # from the items of training


class _Answer(NamedTuple):
    report: AnswersReport
    place: int
    record: dict[str, Any]
    edit: Annotation


def take_answers(
    service: Service, project: str, requests: Sequence[PlayerAnswers]
) -> list[AnswersReport]:
    """Check several requests' answers, log the accepted ones together, and report on each request.

    A player who sends the same answer twice gets no error, and the answer counts once.
    """
    reports, valid = [AnswersReport() for _ in requests], []
    with service.reading(project) as opened:
        for report, (annotator, sent) in zip(reports, requests, strict=True):
            for place, answer in enumerate(sent):
                try:
                    valid.append(
                        _Answer(report, place, *_parse(opened.model.kind, annotator, answer))
                    )
                except InputError as error:
                    report.invalid[place] = str(error)
        first = _claim(opened, valid)
        taken = [it for it in valid if it.place not in it.report.conflicts]
        taught = lessons(opened, [it.edit for it in taken])
    receipt = submit(service, project, [answer.record for answer in first])
    for fault in receipt.rejected:
        answer = first[fault["index"]]
        answer.report.invalid[answer.place] = fault["reason"]
    refused = (first[fault["index"]].edit for fault in receipt.rejected)
    holdings_of(opened).release([(edit.annotator, edit.item) for edit in refused])
    for answer in first:
        answer.report.positions = receipt.positions
    for answer, lesson in zip(taken, taught, strict=True):
        if lesson and answer.place not in answer.report.invalid:
            answer.report.lessons.append(lesson)
    return reports


def _parse(kind: Kind[Any], annotator: str, sent: object) -> tuple[dict[str, Any], Annotation]:
    """Make a record from only the fields that a player may set. A skip is a retraction."""
    if isinstance(sent, InputError):
        raise sent
    if not isinstance(sent, dict):
        raise InputError(f"expected an answer with item and value, got {quoted(sent)}")
    record = {name: sent.get(name) for name in kind.subjects.fields}
    record |= {"retract": True} if sent.get("skip") is True else {"value": sent.get("value")}
    edit = parse_record(record := record | {"annotator": annotator}, kind, (0, 0, 0, 0))
    assert isinstance(edit, Annotation)
    return record, edit


def _claim(opened: OpenProject, answers: Sequence[_Answer]) -> list[_Answer]:
    """Return the answers to log, with their `seconds` set, and note the others as conflicts.

    An answer conflicts if its player was not handed the item, or has already answered it
    differently.
    """
    claims = [
        (it.edit.annotator, it.edit.item, msgspec.json.encode(it.edit.value)) for it in answers
    ]
    holdings = holdings_of(opened)
    claimed = list(zip(answers, holdings.claim(claims), strict=True))
    # An answer moves from its claim to its item once it is counted, so the items are read last.
    held = holdings.read({answer.edit.annotator for answer, claim in claimed if not claim})
    existing, repeats = _compare_with_counted(opened, [answer.edit for answer in answers])
    new = []
    for (answer, claim), is_repeat in zip(claimed, repeats, strict=True):
        edit = answer.edit
        is_on_its_way = not claim and edit.item in held[edit.annotator].answered
        was_handed = claim or is_on_its_way or is_repeat is not None
        if not was_handed or not existing.issuperset(shown_items(edit.item)):
            answer.report.conflicts[answer.place] = "not_held"
        elif is_repeat:
            continue
        elif not claim or is_repeat is not None:
            answer.report.conflicts[answer.place] = "answered"
        else:
            if edit.value is not None:
                answer.record["seconds"] = claim.seconds
            new.append(answer)
    return new


def _compare_with_counted(
    opened: OpenProject, edits: Sequence[Annotation]
) -> tuple[set[str], list[bool | None]]:
    """Return the edited items that exist, and whether each edit repeats a stored answer.

    The second result has None where the player has no stored answer or skip on the item.
    """
    places: dict[str, list[int]] = {}
    for place, edit in enumerate(edits):
        places.setdefault(edit.item, []).append(place)
    existing = set[str]()
    repeats: list[bool | None] = [None] * len(edits)
    for name, item in opened.items.each({*with_competitors(places)}):
        if item.exists:
            existing.add(name)
        for place in places.get(name, ()):
            if item.knows(edits[place].annotator):
                repeats[place] = _is_repeat(edits[place], item)
    return existing, repeats


def _is_repeat(edit: Annotation, item: Item) -> bool:
    stored = (it.value for it in item.answers(edit.item) if it.annotator == edit.annotator)
    return msgspec.json.encode(next(stored, None)) == msgspec.json.encode(edit.value)
