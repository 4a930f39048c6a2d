"""A platform's export, as the records of one of its questions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from livetally.errors import InputError, quoted
from livetally.io.batches import RowBatch
from livetally.io.cells.drawings import Drawing
from livetally.io.cells.values import Choices
from livetally.io.column_names import column_key
from livetally.io.formats.base import Contents, Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms import versions
from livetally.io.platforms.questions import (
    answer_to,
    as_comparison,
    choose,
    list_wordings,
    question_names,
    record_of,
)
from livetally.io.platforms.submission import (
    ALL,
    REVIEWED_OUT,
    Platform,
    Question,
    RowsOfFile,
    Submission,
)
from livetally.io.tasks import ShownItem
from livetally.memo import Memo
from livetally.records.comparisons import SIDES
from livetally.records.fields import is_missing

_ACCEPTED = "a reviewer accepted some answers; they count like any other, unless --accepted-as-gold"


class Survey:
    """What a first pass over an export finds."""

    def __init__(self, platform: Platform, rows: RowsOfFile, options: ReadOptions) -> None:
        self.platform, self._ignored = platform, {*map(column_key, options.ignore_column)}
        self._names = Memo(self._spellings, 2**24)
        self._read = platform.reader(lambda: map(self._respelled, rows()), options)
        self.answered = Counter[Question]()
        self.exclusions = set[str]()  # the reasons for leaving submissions out; "" if some are used
        self.labels: dict[Question, set[str]] = defaultdict(set)  # of the marks
        self.choices: dict[Question, versions.Labels] = defaultdict(Counter)
        for row in rows():
            with suppress(InputError):  # it is reported when its turn comes
                for submission in self.submissions(row, options, Notes()):
                    self._add(submission)

    @classmethod
    def questions_in(cls, platform: Platform, rows: RowsOfFile, options: ReadOptions) -> list[str]:
        return question_names(cls(platform, rows, replace(options, question=ALL)).answered)

    def submissions(self, row: Row, options: ReadOptions, notes: Notes) -> Iterable[Submission]:
        return self._read(self._respelled(row), options, notes)

    def _respelled(self, row: Row) -> Row:
        return {new: row[old] for old, new in self._names[tuple(row)]}

    def _spellings(self, names: tuple[str, ...]) -> list[tuple[str, str]]:
        pairs = zip(names, self.platform.spellings(names), strict=True)
        return [pair for pair in pairs if column_key(pair[0]) not in self._ignored]

    def _add(self, submission: Submission) -> None:
        self.exclusions.add(submission.left_out)
        for question, answer in submission.answers.items():
            if not is_missing(answer):
                self.answered[question] += 1
            if isinstance(answer, Drawing):
                self.labels[question].update(mark.label for mark in answer.marks)
            elif (
                submission.version and not submission.left_out and isinstance(answer, Choices | str)
            ):
                labels = [answer] if isinstance(answer, str) else answer.labels
                if len(own := self.choices[question]) < versions.MOST_LABELS:
                    own.update((submission.version, str(label)) for label in labels)


class ExportReader:
    """Reads one question."""

    def __init__(self, survey: Survey, kind: str, options: ReadOptions, notes: Notes) -> None:
        self._survey, self._kind, self._options, self._notes = survey, kind, options, notes
        labels = set[str]().union(*survey.labels.values())
        if options.label is not None and options.label not in labels:
            raise InputError(
                f"no mark is labelled {quoted(options.label)}: {quoted(sorted(labels))}"
            )
        self._chosen = chosen = choose(survey.answered, options.question or options.value_column)
        self._is_follow_up = any(question.is_follow_up for question in chosen)
        self._with_gold: set[str] = set()
        self._keeps_rejected = REVIEWED_OUT in survey.exclusions and "" not in survey.exclusions
        own = sorted(
            {it for asked in chosen for it in survey.labels[asked] if options.label in (None, it)}
        )
        self._landmarks = options.point or own
        notes.used |= {"question" if options.question else "value_column"}
        notes.used |= (
            {"left_column", "right_column", "context_column"}
            if kind == "pairwise"
            else {"item_column"}
        )
        if chosen:
            notes.choices["question"] = min(chosen).name
        notes.say(f"read as {survey.platform.name}")
        if self._keeps_rejected:
            notes.say(
                "reviewers rejected every annotation; with nothing else to go on, all are used"
            )
        if len({question.wording for question in chosen}) > 1:
            wordings = list_wordings({question: survey.answered[question] for question in chosen})
            notes.say(f"all wordings of the question count; --question can quote one:{wordings}")
        if change := versions.change_of_labels(
            sum((survey.choices[it] for it in chosen), Counter())
        ):
            notes.say(change)
        if kind == "keypoints" and not options.point:
            notes.choices["point"] = tuple(own)
            notes.say(f"the points are in the order {quoted(own)}; --point sets another")

    def batches(self, contents: Contents) -> Iterator[RowBatch]:
        return contents.expanded(self._records)

    def tasks(self, number: int, row: Row) -> Iterator[tuple[object, ShownItem]]:
        with suppress(InputError):
            own = [
                it
                for it in self._survey.submissions(row, self._options, Notes())
                if it.is_follow_up == self._is_follow_up
            ]
            control = next(
                (
                    it.controls[asked]
                    for it in own
                    for asked in self._chosen
                    if asked in it.controls
                ),
                None,
            )
            for it in (it for it in own if not it.left_out):
                yield (
                    it.item,
                    ShownItem(it.data, it.size, control, self._landmarks, is_from_platform=True),
                )

    def _records(self, number: int, row: Row) -> Iterator[dict[str, Any]]:
        for submission, about in self._submissions(row):
            if submission.is_follow_up != self._is_follow_up:
                continue
            if submission.left_out and not (
                self._keeps_rejected and submission.left_out == REVIEWED_OUT
            ):
                self._notes.left_out[submission.left_out] += 1
                continue
            if any(isinstance(field, InputError) for field in about.values()):
                yield about
                continue
            record = record_of(submission, self._chosen, self._kind, self._survey.platform)
            known = answer_to(submission.known, self._chosen)
            if submission.is_gold or known is not None:
                self._notes.say("the platform's gold is used as gold")
            if known is not None and str(about) not in self._with_gold:
                self._with_gold.add(str(about))
                yield self._completed({"gold": True, "value": known}, about)
            if record is None:
                self._notes.left_out["no answer to this question"] += 1
                continue
            if self._kind == "pairwise":
                record = as_comparison(record, submission, about)
            if submission.is_accepted and not submission.is_gold:
                yield from self._as_accepted(record, about)
            yield self._completed(record, about)

    def _as_accepted(
        self, record: dict[str, Any], about: Mapping[str, object]
    ) -> Iterator[dict[str, Any]]:
        """Yield gold for an accepted answer. Of several on an item, the latest stands."""
        if not self._options.accepted_as_gold:
            self._notes.say(_ACCEPTED)
            return
        self._notes.used.add("accepted_as_gold")
        yield self._completed(
            {"gold": True, "value": record["value"], "time": record["time"]}, about
        )

    def _submissions(self, row: Row) -> Iterator[tuple[Submission, dict[str, object]]]:
        """Yield each with the fields that say what it is about. Sides are found as items are."""
        submissions, options = self._survey.submissions, self._options
        if self._kind != "pairwise":
            return ((it, {"item": it.item}) for it in submissions(row, options, self._notes))
        lefts, rights = (
            submissions(row, replace(options, item_column=name), self._notes)
            for name in (options.left_column or "left", options.right_column or "right")
        )
        named = next(filter(None, options.context_column), None)
        tasks = submissions(row, replace(options, item_column=named), Notes())
        has_none = options.context_column == ("",)
        return (
            (
                it,
                {
                    "item": None,
                    **_sides_of(it.item, other.item),
                    "context": None if has_none else _context_of(task, named),
                },
            )
            for it, other, task in zip(lefts, rights, tasks, strict=True)
        )

    def _completed(self, record: dict[str, Any], about: Mapping[str, object]) -> dict[str, Any]:
        if isinstance(value := record["value"], Drawing):
            record["value"] = value._replace(landmarks=self._landmarks)
        return {**record, **about}


def _context_of(task: Submission, named: str | None) -> object:
    """Return the field that was named, or else the task's id, if it has one."""
    return None if isinstance(task.item, InputError) and not named else task.item


def _sides_of(*competitors: object) -> dict[str, object]:
    """Name the fields of a comparison, given what `named_item` found for each side."""
    return {
        side: InputError(str(it).replace("--item", f"--{side}"))
        if isinstance(it, InputError)
        else it
        for side, it in zip(SIDES, competitors, strict=True)
    }
