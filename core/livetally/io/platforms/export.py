"""Converts a platform's export to the records of one of its questions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from livetally.arrays.dictionary import DictionaryColumn, encoded, take
from livetally.errors import InputError, quoted
from livetally.io.batches import Place, RowBatch
from livetally.io.cells.drawings import Drawing
from livetally.io.cells.values import Choices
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
from livetally.io.platforms.submission import REVIEWED_OUT, Submission
from livetally.io.platforms.survey import Placed, Survey
from livetally.io.tasks import ShownItem
from livetally.records.comparisons import SIDES

_VALUES = ("value", "suggested")
_ACCEPTED = "a reviewer accepted some answers; they count like any other, unless --accepted-as-gold"


class ExportReader:
    """Reads the answers to one question from a platform's export, as batches of records."""

    def __init__(self, survey: Survey, kind: str, options: ReadOptions, notes: Notes) -> None:
        self._survey, self._kind, self._options = survey, kind, options
        labels = set[str]().union(*survey.labels.values())
        if options.label is not None and options.label not in labels:
            raise InputError(
                f"no mark is labelled {quoted(options.label)}: {quoted(sorted(labels))}"
            )
        self._chosen = chosen = choose(survey.answered, options.question or options.value_column)
        self._is_follow_up = any(question.is_follow_up for question in chosen)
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
        unread = [it for it in survey.answered if it.is_follow_up and not it.scope]
        if unread and not options.question:
            notes.say(
                f"--question reads what was asked of each region: {quoted(question_names(unread))}"
            )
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

    @property
    def identity(self) -> object:
        """A cache key for the records that this reader yields.

        The key holds the chosen questions. It also holds the kind of annotation if the records
        depend on it, as they do for pairwise comparisons, and when a blank answer could mean
        "nothing is there".
        """
        is_full = self._survey.has_no_blanks(self._chosen) and self._kind != "pairwise"
        return self._chosen, is_full or self._kind

    def batches(self, contents: Contents, notes: Notes) -> Iterator[RowBatch]:
        if self._kind != "pairwise":
            return self._batches(
                contents, self._survey.placed(contents, self._options, notes), notes
            )
        with_gold = set[str]()
        return contents.expanded(
            lambda _, row: (
                record
                for submission, about in self._comparisons(row, notes)
                for record in self._records(submission, about, with_gold, notes)
            )
        )

    def kept_batches(self, notes: Notes) -> Iterator[RowBatch] | None:
        """Return batches of records without rereading the export, or None if it must be reread.

        The records are made from annotators' submissions, if the first pass over the file kept
        those in memory.
        """
        if self._survey.kept is None or self._kind == "pairwise":
            return None
        notes.include(self._survey.notes)
        return self._batches(Contents(None, iter(())), self._survey.kept, notes)

    def _batches(
        self, contents: Contents, placed: Iterable[Placed], notes: Notes
    ) -> Iterator[RowBatch]:
        def records() -> Iterator[tuple[Place, object]]:
            with_gold = set[str]()
            for place, found in placed:
                if isinstance(found, InputError):
                    yield place, found
                    continue
                for submission in found:
                    about = {"item": submission.item}
                    for record in self._records(submission, about, with_gold, notes):
                        yield place, record

        return (_with_equal_choices_joined(RowBatch.of(it)) for it in contents.chunks(records()))

    def tasks(self, number: int, row: Row) -> Iterator[tuple[object, ShownItem]]:
        with suppress(InputError):
            found = self._survey.submissions(row, self._options, Notes())
            own = [it for it in found if it.is_follow_up == self._is_follow_up]
            controls = (it.controls.get(asked) for it in own for asked in self._chosen)
            control = next(filter(None, controls), None)
            for it in (it for it in own if not it.left_out):
                size = it.size or _size_in(it)
                shown = ShownItem(it.data, size, control, self._landmarks, is_from_platform=True)
                yield it.item, shown

    def _records(
        self, submission: Submission, about: dict[str, object], with_gold: set[str], notes: Notes
    ) -> Iterator[dict[str, Any]]:
        """Yield the records of a submission's answer and of any gold that comes with it.

        `about` has the item's id, or a comparison's sides and context. `with_gold` remembers the
        items whose gold has already been yielded.
        """
        if submission.is_follow_up != self._is_follow_up:
            return
        left_out = submission.left_out
        if left_out and not (self._keeps_rejected and left_out == REVIEWED_OUT):
            notes.left_out[left_out] += 1
            return
        if InputError in map(type, about.values()):
            yield about
            return
        record = record_of(submission, self._chosen, self._kind, self._survey.platform)
        known = answer_to(submission.known, self._chosen) if submission.known else None
        if submission.is_gold or known is not None:
            notes.say("the platform's gold is used as gold")
        if known is not None and str(about) not in with_gold:
            with_gold.add(str(about))
            yield self._completed({"gold": True, "value": known}, about)
        if record is None:
            notes.left_out["no answer to this question"] += 1
            return
        if self._kind == "pairwise":
            record = as_comparison(record, submission, about)
        if submission.is_accepted and not submission.is_gold:
            yield from self._as_accepted(record, about, notes)
        yield self._completed(record, about)

    def _as_accepted(
        self, record: dict[str, Any], about: Mapping[str, object], notes: Notes
    ) -> Iterator[dict[str, Any]]:
        """Yield a gold record for an answer that a reviewer accepted, if `accepted_as_gold` is set.

        If an item has several accepted answers, the latest becomes its gold.
        """
        if not self._options.accepted_as_gold:
            notes.say(_ACCEPTED)
            return
        notes.used.add("accepted_as_gold")
        yield self._completed(
            {"gold": True, "value": record["value"], "time": record["time"]}, about
        )

    def _comparisons(
        self, row: Row, notes: Notes
    ) -> Iterator[tuple[Submission, dict[str, object]]]:
        """Yield each submission in a row, with its two competitors and its context.

        The competitors are fields of the task. The context is the task's id, unless
        `--context-column` names a field.
        """
        submissions, options = self._survey.submissions, self._options
        lefts, rights = (
            submissions(row, replace(options, item_column=(name,)), notes)
            for name in (options.left_column or "left", options.right_column or "right")
        )
        named = next(filter(None, options.context_column), None)
        tasks = submissions(row, replace(options, item_column=(named,) if named else ()), Notes())
        for it, other, task in zip(lefts, rights, tasks, strict=True):
            context = None if options.context_column == ("",) else _context_of(task, named)
            yield it, {"item": None, **_sides_of(it.item, other.item), "context": context}

    def _completed(self, record: dict[str, Any], about: Mapping[str, object]) -> dict[str, Any]:
        for field in _VALUES:
            if isinstance(value := record.get(field), Drawing):
                record[field] = value._replace(landmarks=self._landmarks)
        record.update(about)
        return record


def _with_equal_choices_joined(batch: RowBatch) -> RowBatch:
    """Merge equal `Choices` in the value columns, so that each distinct answer is parsed once."""
    columns = {**batch.columns}
    for field in _VALUES:
        values = columns.get(field, ())
        if {*map(type, values)} - {type(None)} == {Choices}:
            spelled = encoded([it and repr(it.labels) + it.suits + it.text for it in values])
            firsts = np.unique(spelled.codes, return_index=True)[1]
            columns[field] = DictionaryColumn(take(values, firsts), spelled.codes)
    return batch._replace(columns=columns)


def _size_in(submission: Submission) -> tuple[int, int] | None:
    drawings = (it for it in submission.answers.values() if isinstance(it, Drawing))
    return next((it.size for it in drawings if it.size), None)


def _context_of(task: Submission, named: str | None) -> object:
    """Return a comparison's context: the task's field that was `named`, or else the task's id."""
    return None if isinstance(task.item, InputError) and not named else task.item


def _sides_of(*competitors: object) -> dict[str, object]:
    """Return a comparison's `left` and `right` fields, given the two competitors' ids.

    An id that could not be found is passed as an InputError. Its message is reworded to suggest
    `--left-column` or `--right-column` in place of `--item-column`.
    """
    return {
        side: InputError(str(it).replace("--item", f"--{side}"))
        if isinstance(it, InputError)
        else it
        for side, it in zip(SIDES, competitors, strict=True)
    }
