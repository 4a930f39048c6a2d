"""Checks, against the data, the columns that were guessed from their names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from livetally.arrays import Ints
from livetally.errors import InputError, quoted
from livetally.io.batches import RowNames
from livetally.io.column_names import ANSWER_COLUMNS, column_key, is_name_for, is_truth
from livetally.io.layouts.contexts import Batches, find_contexts, has_comparisons
from livetally.io.options import Notes, ReadOptions
from livetally.records.fields import is_missing

_ROWS = 100_000
_MOST_COLUMNS = 100
_CONVINCING = 20  # answers that agree with another, where none disagrees


def checked(
    header: Sequence[str],
    located: Mapping[str, str],
    kind: str,
    options: ReadOptions,
    batches: Batches,
    notes: Notes,
) -> tuple[ReadOptions, RowNames | None]:
    """Check a table's columns against its rows. Returns better options, and any names for rows."""
    if has_comparisons(located, kind):
        return find_contexts(header, located, options, batches, notes)
    return _check_columns(header, located, options, batches, notes), None


def _check_columns(
    header: Sequence[str],
    located: Mapping[str, str],
    options: ReadOptions,
    batches: Batches,
    notes: Notes,
) -> ReadOptions:
    """Return options that name any better column. Raise InputError if it is not clear which."""
    guessed = [
        field
        for field in ANSWER_COLUMNS
        if not getattr(options, f"{field}_column") and column_key(located.get(field, "")) != field
    ]
    if options.answered_by and "annotator" not in guessed:  # a column may yet name them
        guessed.append("annotator")
    ignored = {"", *map(column_key, options.ignore_column)}
    taken = {name for field, name in located.items() if field != "id"}
    spare = [it for it in header if not (it in taken or column_key(it) in ignored or is_truth(it))]
    has_questions = "question" in map(column_key, spare)
    if not ((guessed or has_questions) and spare and {*ANSWER_COLUMNS} <= located.keys()):
        return options
    columns = {field: located[field] for field in ANSWER_COLUMNS}
    check = _Check(columns, spare[:_MOST_COLUMNS], batches, notes)
    check.repeats([field for field in guessed if field != "value"])
    if "value" in guessed:
        check.variation()
    better: dict[str, Any] = {
        f"{field}_column": it for field, it in columns.items() if it != located[field]
    }
    return replace(options, **better)


class _Check:
    """Holds the first answers' cells as numbers. It replaces the entries of `columns` that fail."""

    def __init__(
        self,
        columns: dict[str, str],
        spare: list[str],
        batches: Batches,
        notes: Notes,
    ) -> None:
        self._columns, self._spare, self._notes = columns, spare, notes
        self._is_prose = self._is_structured = False
        names, count = [*columns.values(), *spare], 0
        hashes = {name: [np.zeros(0, np.intp)] for name in names}
        for whole in batches(names):
            batch = whole.take(np.arange(min(len(whole.places), _ROWS - count)))
            for name in names:
                column = batch.encoded(name)
                found = [0 if is_missing(it) else hash(str(it).strip()) for it in column.distinct]
                hashes[name].append(np.array(found, np.intp)[column.codes])
            values = batch.encoded(columns["value"]).distinct
            self._is_structured |= any(isinstance(it, list | dict | np.ndarray) for it in values)
            words = [len(str(it).split()) for it in values]
            self._is_prose |= 2 * sum(it > 2 for it in words) > len(words)
            if (count := count + len(batch.places)) == _ROWS:
                break
        cells = {name: np.concatenate(own) for name, own in hashes.items()}
        is_answer = np.all([cells[name] != 0 for name in columns.values()], axis=0)
        self._count = int(is_answer.sum())
        self._codes = {name: _numbered(own[is_answer]) for name, own in cells.items()}

    def repeats(self, guessed: Sequence[str]) -> None:
        """Check that most answers are not repeats of an annotator's on an item."""
        item, annotator, count = self._columns["item"], self._columns["annotator"], self._count
        standing = self._distinct(item, annotator)
        for name in (it for it in self._spare if column_key(it) == "question"):
            if self._distinct(item, annotator, name) >= 2 * standing > 0 and not self._fits(
                name, annotator
            ):
                raise InputError(
                    f"the column {quoted(name)} shows several questions on each item; "
                    "choose with --question, which can be all"
                )
        if 2 * standing >= count:
            return
        others = {"item": annotator, "annotator": item}
        fitting = [
            (field, it) for field in guessed for it in self._spare if self._fits(it, others[field])
        ]
        # A column that differs in every row may be only the rows' own ids.
        candidates = [it for it in fitting if self._is_shared(it[1])] or fitting * (
            5 * standing < count
        )
        cause = (
            f"with items in {quoted(item)} and annotators in {quoted(annotator)}, "
            f"{1 - standing / count:.0%} of the answers would be dropped as repeats"
        )
        named = [it for it in candidates if is_name_for(*it) and self._is_shared(it[1])]
        self._settle(cause, candidates, named[0] if len(named) == 1 else None)

    def variation(self) -> None:
        """Check that the value differs within some item, if another likely column does."""
        item, _, value = self._columns.values()
        items = self._distinct(item)
        agreeing = self._distinct(item, self._columns["annotator"]) - items
        if not agreeing or self._is_structured or self._distinct(item, value) > items:
            return
        varying = [it for it in self._spare if self._distinct(item, it) > items]
        named = [("value", it) for it in varying if is_name_for("value", it)]
        candidates = named or [("value", it) for it in varying if self._is_like_answers(it)]
        cause = f"{quoted(value)} never varies within an item"
        is_no_answer = self._is_prose or (self._distinct(value) == 1 and items > 2)
        if named or is_no_answer or agreeing >= _CONVINCING:
            self._settle(cause, candidates, named[0] if is_no_answer and len(named) == 1 else None)
        elif candidates:
            names = quoted([name for _, name in candidates])
            self._notes.say(f"{cause}, but these do: {names}; --value-column chooses")

    def _settle(
        self, cause: str, candidates: Sequence[tuple[str, str]], chosen: tuple[str, str] | None
    ) -> None:
        if chosen:
            field, name = chosen
            self._notes.say(f"{cause}, so the {field} is taken from {quoted(name)}")
            self._spare.remove(name)
            self._columns[field] = name
        elif candidates:
            field = candidates[0][0]
            names = [name for its, name in candidates if its == field]
            raise InputError(
                f"{cause}; the {field} may be in {quoted(names)}, so say which with "
                f"--{field}-column, even if it is {quoted(self._columns[field])}"
            )

    def _fits(self, name: str, other: str) -> bool:
        """Whether it and the other column tell most answers apart, and it is no answer itself."""
        return not is_name_for("value", name) and 5 * self._distinct(name, other) > 3 * self._count

    def _is_shared(self, name: str) -> bool:
        return 10 * self._distinct(name) < 9 * self._count

    def _is_like_answers(self, name: str) -> bool:
        """Whether it is not an annotator's own trait, and agrees within items beyond chance."""
        item, annotator, _ = self._columns.values()
        if self._distinct(annotator, name) == self._distinct(annotator):
            return False
        agreement = self._pairs(item, name) / self._pairs(item)
        by_chance = self._pairs(name) / (self._count * (self._count - 1))
        return agreement > by_chance + (1 - by_chance) / 10

    def _distinct(self, *names: str) -> int:
        return int(self._joint(names).max(initial=-1)) + 1

    def _pairs(self, *names: str) -> int:
        """Count the ordered pairs of answers that are alike in these columns."""
        sizes = np.bincount(self._joint(names))
        return int((sizes * (sizes - 1)).sum())

    def _joint(self, names: Sequence[str]) -> Ints:
        joint = self._codes[names[0]]
        for name in names[1:]:
            joint = _numbered(joint * self._count + self._codes[name])
        return joint


def _numbered(keys: Ints) -> Ints:
    return np.unique(keys, return_inverse=True)[1]
