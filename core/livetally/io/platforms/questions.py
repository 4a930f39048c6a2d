"""Selection of one question of an export, and conversion of its submissions to records."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from livetally.errors import InputError, quoted
from livetally.io.platforms.label_studio import REVIEWED_OUT
from livetally.io.platforms.submission import Platform, Question, Submission
from livetally.io.readers.cells import Choices
from livetally.io.readers.containers.base import Row
from livetally.io.readers.drawings import Drawing
from livetally.io.readers.options import Notes, ReadOptions
from livetally.records import is_missing

_DRAWN = ("box", "boxes", "mask")
_LISTED = 40


class Export:
    """Reads one question of a platform's export. Finding the questions takes one pass."""

    def __init__(
        self,
        platform: Platform,
        rows: Callable[[], Iterable[Row]],
        kind: str,
        options: ReadOptions,
        notes: Notes,
    ) -> None:
        self._platform, self._kind, self._options, self._notes = platform, kind, options, notes
        answered: Counter[Question] = Counter()
        exclusions, labels = set(), set()
        for row in rows():
            with suppress(InputError):  # it is reported when its turn comes
                for submission in platform.submissions(_trimmed(row), options, Notes()):
                    exclusions.add(submission.left_out)
                    answered.update(
                        it for it in submission.answers if not is_missing(submission.answers[it])
                    )
                    drawings = (it for it in submission.answers.values() if isinstance(it, Drawing))
                    labels |= {mark.label for drawing in drawings for mark in drawing.marks}
        if options.label is not None and options.label not in labels:
            raise InputError(
                f"no mark is labelled {quoted(options.label)}: {quoted(sorted(labels))}"
            )
        self._chosen = choose(answered, options.question or options.value_column)
        self._with_gold: set[str] = set()
        self._keeps_rejected = REVIEWED_OUT in exclusions and "" not in exclusions
        notes.say(f"read as {platform.name}")
        if self._keeps_rejected:
            notes.say(
                "reviewers rejected every annotation; with nothing else to go on, all are used"
            )
        if len({question.wording for question in self._chosen}) > 1:
            wordings = _wordings({question: answered[question] for question in self._chosen})
            notes.say(f"all wordings of the question count; --question can quote one:{wordings}")

    def records(self, number: int, row: Row) -> Iterator[dict[str, Any]]:
        for submission in self._platform.submissions(_trimmed(row), self._options, self._notes):
            if submission.left_out and not (
                self._keeps_rejected and submission.left_out == REVIEWED_OUT
            ):
                self._notes.left_out[submission.left_out] += 1
                continue
            if isinstance(submission.item, InputError):
                yield {"item": submission.item}
                continue
            known = _answer(submission.known, self._chosen)
            if known is not None and str(submission.item) not in self._with_gold:
                self._with_gold.add(str(submission.item))
                yield {"item": submission.item, "gold": True, "value": known}
            record = record_of(submission, self._chosen, self._kind, self._platform)
            if record is None:
                self._notes.left_out["no answer to this question"] += 1
                continue
            if submission.is_gold or known is not None:
                self._notes.say("the platform's gold is used as gold")
            yield record


def choose(answered: Mapping[Question, int], wanted: str | None) -> set[Question]:
    """Select every wording of one question, or the one wording that is wanted."""
    fitting = [it for it in answered if is_called(it, wanted)]
    if len({(it.scope, it.name) for it in fitting}) == 1 or not answered:
        return set(fitting)
    if fitting:
        opening = "it holds several questions; choose one with --question"
        raise InputError(f"{opening}:{_listing({it: answered[it] for it in fitting})}")
    raise InputError(f"it has no question {quoted(wanted)}; it has:{_listing(answered)}")


def record_of(
    submission: Submission, questions: Collection[Question], kind: str, platform: Platform
) -> dict[str, Any] | None:
    """Convert a submission to a record, or return None if it does not answer the question."""
    value = _answer(submission.answers, questions)
    is_blank = isinstance(value, Choices) and not value.labels
    if is_blank or (value is None and platform.omits_empty):
        if kind in _DRAWN:
            value = Drawing([], submission.size)
        elif kind == "multilabel" or (is_blank and not kind):
            value = Choices([])
        else:
            return None
    if value is None:
        return None
    author = {"gold": True} if submission.is_gold else {"annotator": submission.annotator}
    return {
        "item": submission.item,
        **author,
        "value": value,
        "time": submission.time,
        "id": submission.id,
    }


def _answer(answers: Mapping[Question, object], questions: Collection[Question]) -> object:
    given = (answers[it] for it in answers if it in questions and not is_missing(answers[it]))
    return next(given, None)


def _trimmed(row: Row) -> Row:
    return {name.strip(): cell for name, cell in row.items()}


def is_called(question: Question, wanted: str | None) -> bool:
    """Return whether `wanted` names the question or quotes its wording. None matches any."""
    if wanted is None:
        return True
    bare = wanted.strip().removeprefix("Answer.").removeprefix("OUTPUT:")
    names = (question.name, f"{question.scope}/{question.name}", question.wording)
    is_quoted = " " in bare and bare in question.wording
    return is_quoted or bare.casefold() in (name.casefold() for name in names if name)


def _listing(answered: Mapping[Question, int]) -> str:
    grouped: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for question, count in answered.items():
        grouped[question.name, question.scope][question.wording] += count
    scopes = Counter(name for name, _ in grouped)
    lines = []
    for (name, scope), wordings in sorted(grouped.items())[:_LISTED]:
        [(wording, _)] = wordings.most_common(1)
        shown = quoted(f"{scope}/{name}" if scopes[name] > 1 else name)
        lines.append(f"\n  {shown}, answered {wordings.total():,} times")
        lines.append(f": {quoted(wording)}" * bool(wording))
    return "".join(lines) + f"\n  and {len(grouped) - _LISTED:,} more" * (len(grouped) > _LISTED)


def _wordings(answered: Mapping[Question, int]) -> str:
    commonest = Counter(answered).most_common(_LISTED)
    return "".join(f"\n  {count:,} × {quoted(question.wording)}" for question, count in commonest)
