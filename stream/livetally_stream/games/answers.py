"""Takes players' answers: only on items that they hold, and only the first on each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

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

_NOT_HELD = "it is not among the items that you were handed and have yet to answer"


class PlayerAnswers(NamedTuple):
    annotator: str
    sent: Sequence[object]


@dataclass
class AnswersReport:
    """What became of one request's answers. Refusals are by their place in it."""

    invalid: dict[int, str] = field(default_factory=dict)
    not_held: dict[int, str] = field(default_factory=dict)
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
    """Log the answers that may stand, in one append. A repeat of the first one is harmless."""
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
        taken = [it for it in valid if it.place not in it.report.not_held]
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
    """Return the answers to log, timed, and refuse those that are not held or not the first."""
    claims = [
        (it.edit.annotator, it.edit.item, msgspec.json.encode(it.edit.value)) for it in answers
    ]
    are_first = holdings_of(opened).claim(claims)
    # Read after the claims, since a claim is dropped once its answer has been counted.
    claimed: dict[str, list[Annotation]] = {}
    for answer in compress(answers, are_first):
        claimed.setdefault(answer.edit.item, []).append(answer.edit)
    existing, repeats = set[str](), dict[tuple[str, str], bool]()
    for name, item in opened.items.each({*with_competitors(claimed)}):
        if item.exists:
            existing.add(name)
        known = (edit for edit in claimed.get(name, ()) if item.knows(edit.annotator))
        repeats |= {(name, edit.annotator): _is_repeat(edit, item) for edit in known}
    new = []
    for answer, claim in zip(answers, are_first, strict=True):
        edit = answer.edit
        is_held = claim and existing.issuperset(shown_items(edit.item))
        if claim and is_held and (edit.item, edit.annotator) not in repeats:
            if edit.value is not None:
                answer.record["seconds"] = claim.seconds
            new.append(answer)
        elif not is_held or not repeats[edit.item, edit.annotator]:
            answer.report.not_held[answer.place] = _NOT_HELD
    return new


def _is_repeat(edit: Annotation, item: Item) -> bool:
    stored = (it.value for it in item.answers(edit.item) if it.annotator == edit.annotator)
    return msgspec.json.encode(next(stored, None)) == msgspec.json.encode(edit.value)
