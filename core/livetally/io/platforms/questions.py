"""Selection of one question of an export, and conversion of a submission to a record."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from livetally.errors import InputError, quoted
from livetally.io.cells.drawings import Drawing
from livetally.io.cells.values import Choices
from livetally.io.column_names import column_key
from livetally.io.platforms.submission import Platform, Question, Submission
from livetally.io.record_batch import as_id
from livetally.records.annotation_ids import id_in_task
from livetally.records.comparisons import SIDES
from livetally.records.fields import is_missing

_DRAWN = ("box", "boxes", "labelled-boxes", "points", "keypoints", "mask")
_LISTS = ("multilabel", "tags", "spans", "segments")
_LISTED = 40


def question_names(questions: Iterable[Question]) -> list[str]:
    """Return the questions' distinct names, sorted, in the form that `--question` accepts."""
    return sorted({*_names_of(questions).values()})


def _names_of(questions: Iterable[Question]) -> dict[Question, str]:
    """Give each question its shortest unambiguous name. All wordings of a question share a name."""
    scopes, parts, listed = defaultdict(set), defaultdict(set), [*questions]
    for it in listed:
        scopes[it.name].add(it.scope)
        parts[it.name].add(it.part)
    return {
        it: f"{it.scope}/" * (len(scopes[it.name]) > 1)
        + it.name
        + f".{it.part}" * bool(it.part and len(parts[it.name]) > 1)
        for it in listed
    }


def choose(answered: Mapping[Question, int], wanted: str | None) -> set[Question]:
    """Select the question that `wanted` names, or the only question if `wanted` is None.

    A question that was reworded has an entry for each wording. All are returned, unless `wanted`
    quotes one. Raises an InputError that lists the questions if none or several match.
    """
    fitting = [it for it in answered if is_called(it, wanted)]
    fitting = [it for it in fitting if it.name == wanted] or fitting
    if len({(it.scope, it.name, it.part) for it in fitting}) == 1 or not answered:
        return set(fitting)
    if fitting:
        opening = "it holds several questions; choose with --question, which can be all"
        listed = answered if wanted is None else {it: answered[it] for it in fitting}
        raise InputError(f"{opening}:{_listing(listed)}")
    raise InputError(f"it has no question {quoted(wanted)}; it has:{_listing(answered)}")


def record_of(
    submission: Submission, questions: Collection[Question], kind: str, platform: Platform
) -> dict[str, Any] | None:
    """Convert a submission to a record, or return None if it does not answer the question."""
    value = answer_to(submission.answers, questions)
    is_blank = isinstance(value, Choices) and not value.labels
    if is_blank or (value is None and platform.omits_empty):
        if kind in _DRAWN:
            value = Drawing([], submission.size)
        elif kind in _LISTS or (is_blank and not kind):
            value = Choices([])
        else:
            return None
    if value is None:
        return None
    author = {"gold": True} if submission.is_gold else {"annotator": submission.annotator}
    record = {
        "item": submission.item,
        **author,
        "value": value,
        "time": submission.time,
        "id": submission.id,
    }
    if submission.seconds and not submission.is_gold:
        record["seconds"] = submission.seconds
    if submission.suggested and not submission.is_gold:
        suggested = answer_to(submission.suggested, questions)
        if not isinstance(suggested, InputError | None):
            record["suggested"] = suggested
    return record


def as_comparison(
    record: Mapping[str, Any], submission: Submission, sides: Mapping[str, object]
) -> dict[str, Any]:
    """Turn an answer on a task into a comparison of the two competitors in `sides`."""
    moved = {**record, "item": None, **sides}
    if not is_missing(record.get("id")) and not is_missing(submission.task):
        moved["id"] = id_in_task(as_id(record["id"]), as_id(submission.task))
    picks_side = any(
        control.type == "pairwise" and submission.answers[question] is record.get("value")
        for question, control in submission.controls.items()
    )
    for field in ("value", "suggested"):
        if picks_side and record.get(field) in SIDES:  # even if a competitor is named left
            moved[field] = sides[record[field]]
    return moved


def answer_to(answers: Mapping[Question, object], questions: Collection[Question]) -> object:
    for question, answer in answers.items():
        if question in questions and not is_missing(answer):
            return answer
    return None


def is_called(question: Question, wanted: str | None) -> bool:
    """Return whether `wanted` names the question, or quotes part of its wording.

    If `wanted` is None, every question matches except follow-up questions, which are asked about
    each chosen option or drawn region.
    """
    if wanted is None:
        return not question.is_follow_up
    bare = re.sub(r"(?i)^(Answer\.|OUTPUT:)", "", wanted.strip())
    own = [question.name, *[f"{question.name}.{question.part}"] * bool(question.part)]
    names = (*own, *(f"{question.scope}/{it}" for it in own), question.wording)
    is_named = column_key(wanted) == column_key(question.name)
    is_quoted = " " in bare and bare in question.wording
    return is_named or is_quoted or bare.casefold() in (name.casefold() for name in names if name)


def _listing(answered: Mapping[Question, int]) -> str:
    grouped: dict[str, Counter[str]] = defaultdict(Counter)
    for question, name in _names_of(answered).items():
        grouped[name][question.wording] += answered[question]
    lines = []
    for name, wordings in sorted(grouped.items())[:_LISTED]:
        [(wording, _)] = wordings.most_common(1)
        lines.append(f"\n  {quoted(name)}, answered {wordings.total():,} times")
        lines.append(f": {quoted(wording)}" * bool(wording))
    return "".join(lines) + f"\n  and {len(grouped) - _LISTED:,} more" * (len(grouped) > _LISTED)


def list_wordings(answered: Mapping[Question, int]) -> str:
    commonest = Counter(answered).most_common(_LISTED)
    return "".join(f"\n  {count:,} × {quoted(question.wording)}" for question, count in commonest)
