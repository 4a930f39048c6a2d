"""`Result`, which `livetally.fit` returns."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any, Generic, TypeVar

from propcache.api import cached_property

from livetally.batch.columns import ANNOTATOR_COLUMNS, WEIGHT_COLUMNS, item_columns
from livetally.batch.ids import GivenIds
from livetally.batch.job import Job
from livetally.content.notes import summary_of
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.batch.totals import Question, totals_of
from livetally.engine.leaderboard.chances import COLUMNS as CHANCE_COLUMNS
from livetally.engine.leaderboard.chances import chances_between
from livetally.errors import SettingsError, quoted
from livetally.io import writers
from livetally.io.readers.files import Files
from livetally.io.readers.python_data import TableType
from livetally.io.writers import report
from livetally.io.writers.delimited import as_json
from livetally.records.metadata import metadata_text
from livetally.reliability import FEWEST_SHARED, measure_agreement

Table = TypeVar("Table")
Rows = Iterable[dict[str, Any]]

_SHOWN = 5


class Fitted:
    """One question's fit, with the notes, metadata and ids that its `Result` needs."""

    def __init__(self, job: Job, *, is_whole: bool) -> None:
        """Run the job's batch.

        With `is_whole`, also keep the ids' original types, and the answers, from which an unpickled
        result is fitted again. Functions that return only one table need neither.
        """
        self._declared, self._standing = job.model, job.standing() if is_whole else None
        self._fit: Fit | None = job.fit(self._standing)
        self.kind, self.notes, self.metadata = (
            job.model.kind.name,
            job.listener.notices,
            job.metadata,
        )
        self.ids = GivenIds(job.answers, job.model.settings) if is_whole else GivenIds()
        self.files: Files | None = job.answers

    @property
    def fit(self) -> Fit:
        if self._fit is None:
            assert self._standing
            self._fit = Fit.of(self._declared, BatchPart(*self._standing[:2]))
        return self._fit

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the fit, which cannot be pickled. It is made again from the answers."""
        return self.__dict__ | {"_fit": None, "files": None}


class Result(Generic[Table]):
    """The estimates, qualities and weights that `fit` found.

    Each attribute is worked out when it is first used. Tables have the type of the table that `fit`
    was given; for a path or for records, they are lists of dicts. Ids keep their type, so the
    tables can be joined to your own. A result can be pickled.

    With several questions, each table starts with a column `question`, and `result["name"]` is one
    question's own result.
    """

    def __init__(
        self, questions: Mapping[str | None, Fitted], table_type: TableType, probabilities: bool
    ) -> None:
        self._questions, self._type, self._probabilities = questions, table_type, probabilities

    @cached_property
    def items(self) -> Table:
        """A table of each item's `estimate`, its `confidence` and its number of answers `n`.

        With a settle rule, the table also has each item's `state`.
        """
        fitted = self._questions.get(None)
        if fitted and self._type.library and not (self._probabilities or fitted.fit.model.rule):
            [plain] = fitted.fit.parts.map(lambda part: part.outcomes.columns())
            if plain:
                return self._of_columns(fitted.ids.restored(plain), fitted.ids)
        return self._table(_item_rows, self._item_columns)

    @cached_property
    def annotators(self) -> Table:
        """A table of each annotator's `quality`, number of answers `n` and any `flag`."""
        return self._table(
            Fit.annotator_rows, lambda it: writers.columns_for(ANNOTATOR_COLUMNS, it.kind)
        )

    @cached_property
    def answers(self) -> Table:
        """A table of each answer that counts, with its `weight` and its `agreement` with others."""
        return self._table(Fit.answer_rows, lambda it: writers.columns_for(WEIGHT_COLUMNS, it.kind))

    @cached_property
    def chances(self) -> Table:
        """For comparisons, a table of the chance that each competitor beats each other."""
        return self._table(lambda fit: chances_between(fit.item_rows()), lambda _: CHANCE_COLUMNS)

    @cached_property
    def confusion(self) -> dict[Any, dict[str, dict[str, int]]]:
        """For kinds with labels, each annotator's confusion matrix.

        `confusion[annotator][estimate][answer]` counts how often the annotator gave that answer on
        items with that estimate. Only items that also have gold, or another annotator's answer, are
        counted. Zeros are left out.
        """
        fit, ids = self._one.fit, self._one.ids
        names = [row["annotator"] for row in fit.annotator_rows()]
        given = ids.restored({"annotator": names})["annotator"]
        return {it: fit.review_of(name, ())[1] for name, it in zip(names, given, strict=True)}

    @property
    def kind(self) -> str:
        """The kind of answer, as it was given or inferred."""
        return self._one.kind

    @property
    def method(self) -> str:
        """The method that was run, such as `auto`."""
        return self._one.fit.model.method.name

    @property
    def model(self) -> str:
        """The model that the `auto` method chose (`notes` says why), or else the method's name."""
        return choice.model if (choice := self._one.fit.choice) else self.method

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The classes, as they were given or found in the data, or None if there are none."""
        return self._one.fit.model.settings.classes

    @property
    def content(self) -> dict[str, Any] | None:
        """A dict that says how much the items' features helped, or None if there are none."""
        return summary_of(self._one.fit.calibration.content)

    @property
    def questions(self) -> list[str]:
        """The names of the questions if there are several, and otherwise an empty list."""
        return [name for name in self._questions if name is not None]

    @property
    def notes(self) -> list[str]:
        """The notices that say how the data was read, and what was chosen or skipped."""
        return [
            f"{name}: " * bool(name) + note
            for name, it in self._questions.items()
            for note in it.notes
        ]

    def agreement(
        self, level: str | None = None, min_overlap: int = FEWEST_SHARED
    ) -> dict[str, Any]:
        """Measure how far the annotators agree, as `livetally.agreement` does."""
        fit = self._one.fit
        return measure_agreement(fit.declared, *fit.answers(), level, min_overlap)

    def totals(
        self,
        by: str | None = None,
        compare: Sequence[object] = (),
        width: float | None = None,
        size: int = 0,
    ) -> Table:
        """Estimate accuracy, and shares or a mean, with intervals, as `livetally.totals` does."""
        question = Question(by, [*map(metadata_text, compare)], width, size)
        rows = {}
        for fitted in self._questions.values():
            more = fitted.files.values_by_item(fitted.kind, by) if by and fitted.files else {}
            rows[fitted.fit], notes = totals_of(fitted.fit, question, fitted.metadata | more)
            for note in notes:
                warnings.warn(note, stacklevel=2)
        return self._table(rows.__getitem__, lambda _: question.columns)

    def report(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return a report on the results as one HTML page, and save it if a `path` is given."""
        sections = [
            report.Section.of(name, it.fit, it.notes) for name, it in self._questions.items()
        ]
        files = next(iter(self._questions.values())).files
        page = report.encode(sections, files.hashes() if files else {}, {})
        if path is not None:
            Path(path).write_bytes(page)
        return page.decode()

    def write(self, path: str | os.PathLike[str], format: writers.Format | None = None) -> None:
        """Save the items to a file, as `livetally aggregate` would.

        `format` is `"csv"`, `"jsonl"`, `"parquet"`, `"coco"` or `"label-studio"`. By default, it
        follows from the file's name.
        """
        output_format = format or writers.format_for_name(str(path))
        tables = {}
        for name, it in self._questions.items():
            rows = with_tasks(_item_rows(it.fit), output_format, it.kind, it.files)
            tables[name] = writers.Rows(rows, self._item_columns(it), it.kind)
        rows, columns, kind = writers.joined(tables)
        Path(path).write_bytes(b"".join(writers.encode(rows, columns, output_format, kind)))

    def __getitem__(self, question: str) -> "Result[Table]":
        if question not in self._questions:
            raise KeyError(
                f"there is no question {quoted(question)} among {quoted(self.questions)}"
            )
        return Result({None: self._questions[question]}, self._type, self._probabilities)

    def __repr__(self) -> str:
        return f"<livetally.Result: {'; '.join(self._summaries())}>"

    def _repr_html_(self) -> str:
        parts = []
        for summary, fitted in zip(self._summaries(), self._questions.values(), strict=True):
            parts += [
                f"<p><b>{escape(summary)}</b></p>",
                report.least_sure_table(fitted.fit, _SHOWN),
            ]
            parts += ["<ul>", *(f"<li>{escape(it)}</li>" for it in fitted.notes), "</ul>"]
        uses = "items, annotators, answers, confusion, agreement(), totals(), report()"
        return f"<div>{''.join(parts)}<p>See its <code>{uses}</code>.</p></div>"

    @property
    def _one(self) -> Fitted:
        """The only question's fit. Raises SettingsError if there are several questions."""
        if len(self._questions) > 1:
            raise SettingsError(
                f"there are several questions; take one, as in result[{self.questions[0]!r}]"
            )
        return next(iter(self._questions.values()))

    def _summaries(self) -> Iterator[str]:
        for name, fitted in self._questions.items():
            fit = fitted.fit
            annotators = fit.answers()[1]
            method = fit.model.method.name + (f" ({fit.choice.model})" if fit.choice else "")
            yield f"{name}: " * bool(name) + (
                f"{fit.model.kind.name} by {method}, {fit.annotation_count:,} answers from "
                f"{len(annotators):,} annotators on {len(fit.outcomes):,} items"
            )

    def _item_columns(self, fitted: Fitted) -> list[str]:
        has_state, content = fitted.fit.model.rule is not None, fitted.fit.calibration.used_content
        return item_columns(
            fitted.kind, probabilities=self._probabilities, state=has_state, content=bool(content)
        )

    def _table(
        self, rows_of: Callable[[Fit], Rows], columns_of: Callable[[Fitted], Sequence[str]]
    ) -> Table:
        """Make one table of every question's rows, with the caller's types of table and ids."""
        joined: list[dict[str, Any]] = []
        names: dict[str, None] = {}
        for question, fitted in self._questions.items():
            rows = [*rows_of(fitted.fit)]
            ids = fitted.ids.restored(
                {it: [row.get(it) for row in rows] for it in fitted.ids.columns_in(rows)}
            )
            for name, cells in ids.items():
                for row, cell in zip(rows, cells, strict=True):
                    row[name] = cell
            own = [*columns_of(fitted)]
            names |= dict.fromkeys(
                ["question"] * bool(question) + own[:1] + [it for it in ids if it not in own] + own
            )
            joined += ({"question": question, **row} for row in rows) if question else rows
        if not self._type.library:
            return joined  # type: ignore[return-value]
        columns = {name: [row.get(name) for row in joined] for name in names}
        for name in (
            columns.keys() & {"estimate", "value"} if self._type.library != "pandas" else ()
        ):
            if self.questions and len({type(it) for it in columns[name]}) > 1:
                columns[name] = [it if isinstance(it, str) else as_json(it) for it in columns[name]]
        return self._of_columns(columns, fitted.ids)

    def _of_columns(self, columns: Mapping[str, Any], ids: GivenIds) -> Table:
        table: Table = self._type.of_columns(columns, ids.types(columns))
        return table


def with_tasks(
    rows: Iterable[Mapping[str, Any]], output_format: str, kind: str, files: Files | None
) -> Iterable[Mapping[str, Any]]:
    """Add each item's text, picture and size to its row, for COCO and Label Studio's format."""
    if output_format not in ("coco", "label-studio"):
        return rows
    tasks = files.shown_items(kind) if files else {}
    if output_format == "label-studio":
        return ({**row, "kind": kind, "task": tasks.get(row["item"])} for row in rows)
    return (
        {**row, "metadata": it.metadata()} if (it := tasks.get(row["item"])) else row
        for row in rows
    )


def _item_rows(fit: Fit) -> Rows:
    return fit.rows_with_states() if fit.model.rule else fit.item_rows()
