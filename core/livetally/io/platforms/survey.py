"""The first pass over a platform's export, which finds its questions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import TypeAlias

from livetally.errors import InputError
from livetally.io.batches import Place
from livetally.io.cells.drawings import Drawing
from livetally.io.cells.values import Choices
from livetally.io.column_names import column_key
from livetally.io.formats.base import Contents, Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms import versions
from livetally.io.platforms.questions import question_names
from livetally.io.platforms.submission import Platform, Question, Submission
from livetally.memo import Memo
from livetally.records.fields import is_missing
from livetally.records.parsing import not_a_record

Open: TypeAlias = Callable[[Notes], AbstractContextManager[Contents]]
Placed: TypeAlias = tuple[Place, list[Submission] | InputError]


class Survey:
    """The result of a first pass over an export: its questions, labels and counts of answers.

    With `keep`, it also holds every submission in memory, so that no later pass needs the file.
    """

    def __init__(
        self, platform: Platform, open_rows: Open, options: ReadOptions, *, keep: bool
    ) -> None:
        self.platform, self._open = platform, open_rows
        self._ignored = {*map(column_key, options.ignore_column)}
        self._names = Memo(self._spellings, 2**24, lambda names, _: 200 * len(names))
        self._read = platform.reader(self._rows, options)
        self.answered = Counter[Question]()
        self._unfilled, self._count = Counter[Question](), 0
        self.exclusions = set[str]()  # the reasons for leaving submissions out; "" if some are used
        self.labels: dict[Question, set[str]] = defaultdict(set)  # of the marks
        self.choices: dict[Question, versions.Labels] = defaultdict(Counter)
        self.kept: list[Placed] | None = [] if keep else None
        self.notes = Notes()  # of this pass
        with open_rows(self.notes) as contents:
            for place, found in self.placed(contents, options, self.notes):
                for submission in found if isinstance(found, list) else ():
                    self._add(submission)
                    submission.data = {}  # which is most of its size, and is read only for tasks
                if self.kept is not None:
                    self.kept.append((place, found))

    def questions(self) -> list[str]:
        return question_names(self.answered)

    def has_no_blanks(self, questions: Iterable[Question]) -> bool:
        """Return whether every submission says something in answer to these questions."""
        return sum(self.answered[it] - self._unfilled[it] for it in questions) == self._count

    def placed(self, contents: Contents, options: ReadOptions, notes: Notes) -> Iterator[Placed]:
        """Yield each row's location in an export, with the annotators' submissions in that row.

        An unreadable row has an InputError in place of its submissions.
        """
        for place, row in contents.rows:
            if not isinstance(row, dict):
                yield place, not_a_record(row)
            elif row or contents.header is None:
                try:
                    yield place, [*self.submissions(row, options, notes)]
                except InputError as error:
                    yield place, error

    def submissions(self, row: Row, options: ReadOptions, notes: Notes) -> Iterable[Submission]:
        return self._read(self._respelled(row), options, notes)

    def _rows(self) -> Iterator[Row]:
        with self._open(Notes()) as contents:
            yield from (
                self._respelled(it) for _, it in contents.rows if it and isinstance(it, dict)
            )

    def _respelled(self, row: Row) -> Row:
        changes = self._names[tuple(row)]
        return row if changes is None else {new: row[old] for old, new in changes}

    def _spellings(self, names: tuple[str, ...]) -> list[tuple[str, str]] | None:
        """Pair each column's name with the platform's standard spelling of it, such as `HITId`.

        Columns that the user said to ignore are left out. Returns None if no column is respelled or
        left out.
        """
        pairs = zip(names, self.platform.spellings(names), strict=True)
        kept = [pair for pair in pairs if column_key(pair[0]) not in self._ignored]
        return None if kept == [(name, name) for name in names] else kept

    def _add(self, submission: Submission) -> None:
        self.exclusions.add(submission.left_out)
        self._count += not submission.left_out
        for question, answer in submission.answers.items():
            if is_missing(answer):
                continue
            self.answered[question] += 1
            if submission.left_out or (type(answer) is Choices and not answer.labels):
                self._unfilled[question] += 1
            if type(answer) is Drawing:
                self.labels[question].update(mark.label for mark in answer.marks)
            elif submission.version and not submission.left_out:
                self._add_choices(question, submission.version, answer)

    def _add_choices(self, question: Question, version: str, answer: object) -> None:
        counts = self.choices[question]
        if isinstance(answer, Choices | str) and len(counts) < versions.MOST_LABELS:
            for label in [answer] if isinstance(answer, str) else answer.labels:
                counts[version, str(label)] += 1
