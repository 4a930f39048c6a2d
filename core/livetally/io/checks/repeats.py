"""Finds out why an annotator has several rows on an item.

The earlier rows may be dropped only if the annotator changed their mind.

Repeats are looked for in the first 20 million rows, and their cause in a sample of up to 100,000
rows. A column of times or attempts marks a change of mind, and so is never taken as the cause.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from livetally.arrays import Ints
from livetally.errors import InputError, quoted
from livetally.io.batches import RowBatch
from livetally.io.cells.values import structure_in
from livetally.io.checks.sample import ROWS, Sample, hashed
from livetally.io.column_names import column_key, is_name_for
from livetally.io.layouts.question_tables import CHOOSE
from livetally.io.options import Notes, ReadOptions

_MOST_ROWS = 20_000_000
_PARTS_OF_ITEMS = re.compile(r"(model|system|candidate)(name|id)?|turn")
# Columns of times and attempts. They differ even when an annotator only revises an answer.
_OCCASIONS = re.compile(
    r"(round|attempt|try|revision|rev|version|pass|edit|isedit|edited|day|weekday|week)(no|number)?"
    r"|.*(time|timestamp|date|duration|seconds|edat)"
)
_MOMENT = re.compile(r"\d{1,4}([/.-])\d\d?\1\d{1,4}\b|1\d{9}(\d{3})?(\.\d+)?$")
# A column explains repeats only if they match in it at most 0.7 times as often as other rows do.
_FEWER = 0.7
_UNLIKELY, _UNLIKELY_FOR_ALL = 0.001, 0.02


def items_to_sample(records: Iterable[RowBatch]) -> Ints | None:
    """Choose the items whose rows are examined to explain repeated answers, as hashes of their ids.

    Most are items on which some annotator has several rows, and the rest are for comparison.
    Returns None if no annotator repeats an item.
    """
    items, keys, count = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)], 0
    for batch in records:
        item, annotator = (hashed(batch.encoded(it, is_id=True)) for it in ("item", "annotator"))
        items.append(item[item != 0])
        keys.append((item * 1_000_003 + annotator)[item != 0])
        if (count := count + len(item)) >= _MOST_ROWS:
            break
    item, key = np.concatenate(items), np.concatenate(keys)
    ordered = np.sort(key)
    if not len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
        return None
    distinct, sizes = np.unique(item, return_counts=True)
    has_repeats = np.isin(distinct, item[np.isin(key, twice)])
    chosen = [
        distinct[own][sizes[own].cumsum() - sizes[own] < rows]
        for own, rows in ((has_repeats, ROWS * 0.7), (~has_repeats, ROWS * 0.2))
    ]
    return np.concatenate(chosen)


class Repeats:
    """Tests whether the unused (`spare`) columns explain an annotator's repeated rows on an item.

    `annotator` names the annotators' column. It is None for a file of gold, and for a wide table,
    in which each annotator has a column of answers.
    """

    def __init__(
        self, sample: Sample, item: Sequence[str], annotator: str | None, spare: Sequence[str]
    ) -> None:
        self._sample, self._item, self._spare = sample, [*item], spare
        self._who = [annotator] if annotator else []
        self._key = [*self._item, *self._who]
        self.count = sample.count - sample.distinct(*self._key)

    def check_one_question(self, name: str | None) -> None:
        """Raise InputError if the question column `name` shows several questions on one item."""
        sample, item = self._sample, self._item
        if (
            name not in self._spare
            or not name
            or sample.distinct(*item, name) == sample.distinct(*item)
        ):
            return
        # Beside a column of topics, a column named question holds the items.
        is_the_item = (
            sample.distinct(name) == sample.distinct(*item, name) and sample.distinct(*item) > 1
        )
        if not (is_the_item and self.count):
            raise InputError(
                f"the column {quoted(name)} shows several questions on each item; {CHOOSE}"
            )

    def are_parts(self, value: str, notes: Notes) -> bool:
        """Return whether an annotator's rows on an item are labels or boxes of one answer."""
        sample = self._sample
        if sample.distinct(*self._key, value) < sample.count or any(
            map(self._is_occasion, self._spare)
        ):
            return False
        is_many = 10 * self.count >= sample.count
        if structure_in(sample.examples[value][0]) is not None:
            return is_many
        is_usual = is_many and self.is_mirrored(value)
        are_together = np.count_nonzero(np.diff(sample.groups(*self._key)) == 0) == self.count
        if is_usual != are_together and (is_usual or self.count > 2):
            notes.warn("the repeats may each be one label of several; if so, say --kind multilabel")
        return is_usual and are_together

    def explained_by(self, *, only_named: bool = False) -> list[str]:
        """Return the unused columns that tell apart an annotator's repeated rows on an item.

        With `only_named`, only columns with names such as `model` or `turn` are considered.
        """
        sample, found = self._sample, list[str]()
        spare = [*filter(self._may_name_items, self._spare)]
        spare = [it for it in spare if not only_named or _PARTS_OF_ITEMS.fullmatch(column_key(it))]
        while fitting := [it for it in spare if self._is_key([*self._item, *found], it)]:
            found.append(
                min(
                    fitting,
                    key=lambda it: (sample.pairs(*self._key, *found, it), sample.distinct(it)),
                )
            )
        return found

    def mended(
        self, names: Sequence[str], guessed: Sequence[str], options: ReadOptions, notes: Notes
    ) -> ReadOptions:
        """Return reading options corrected so that an annotator's rows on an item are not repeats.

        The columns `names` tell those rows apart. They become the annotator's column, or part of
        the item's id.

        That is done only if their names are usual ones for annotators or items, and the repeats are
        systematic. The field to be changed must also be in `guessed`, the fields whose columns the
        user did not name. Otherwise an InputError lists the choices.
        """
        sample, name = self._sample, names[0]
        cause = (
            f"{self.count:,} of {sample.count:,} rows repeat an earlier one's "
            f"{' and '.join(map(quoted, self._key))}, but {' and '.join(map(quoted, names))} "
            f"tell{'s' * (len(names) == 1)} them apart"
        )
        is_whole_item = not names[1:] and sample.distinct(name) == sample.distinct(
            *self._item, name
        )
        item = (name,) if is_whole_item else (*self._item, *names)
        is_plain = 3 * self.count >= sample.count or self.is_mirrored(name) or self._is_model(name)
        are_items = all(
            is_name_for("item", it) or _PARTS_OF_ITEMS.fullmatch(column_key(it)) for it in names
        )
        may_be_people = "annotator" in guessed and not names[1:]
        if is_plain and may_be_people and is_name_for("annotator", name):
            notes.warn(f"{cause}, so the annotator is taken from {quoted(name)}")
            return replace(options, annotator_column=name)
        if (
            is_plain
            and "item" in guessed
            and are_items
            and not (options.answered_by and may_be_people)
        ):
            notes.warn(f"{cause}, so the item is taken from {' and '.join(map(quoted, item))}")
            return replace(options, item_column=item)
        ways = [f"{_flags('item-column', item)} if that names the items"]
        if not names[1:] and not is_whole_item:
            ways.append(f"--question-column {quoted(name)} --question all if it names questions")
        if self._who and not names[1:] and sample.distinct(*self._item, name) == sample.count:
            ways.append(f"--annotator-column {quoted(name)} if it names the annotators")
        alike = [it for it in self._spare if it in names or self._is_key(self._item, it)]
        ways.append(f"or {_flags('ignore-column', alike)} to keep only the latest")
        raise InputError(f"{cause}; say {', '.join(ways)}")

    def check_some_stand(self, guessed: Sequence[str]) -> None:
        """Raise InputError if half the answers or more might wrongly be dropped as repeats.

        Only an annotator's latest answer on an item is kept. If unused columns tell most of the
        repeated rows apart, those rows may really be answers on different items.
        """
        sample = self._sample
        if not self.count or 2 * self.count < sample.count:
            return
        dropped = f"{self.count / sample.count:.0%} of the answers would be dropped as repeats"
        spare = [*filter(self._may_name_items, self._spare)]
        if "item" in guessed and 5 * self.count > 4 * sample.count:
            for name in (it for it in spare if sample.distinct(it, *self._who) == sample.count):
                raise InputError(
                    f"{dropped}; say --item-column {quoted(name)} if that names the items, "
                    f"or else --item-column {quoted(self._item[0])}"
                )
        shared = [it for it in spare if sample.is_shared(it) and self._splits(it)]
        if shared and 2 * (sample.count - sample.distinct(*self._key, *shared)) <= self.count:
            raise InputError(
                f"{dropped} of {' and '.join(map(quoted, self._key))}, although they differ in "
                f"{quoted(shared)}; name each column of the item with --item-column, or say "
                f"{_flags('ignore-column', shared)} to keep only the latest"
            )

    def _may_name_items(self, name: str) -> bool:
        """Return whether a column holds neither times nor answers, and so may help name items.

        A column of prose does not count as answers, even if it is named `response`, since it may be
        the text that is being rated.
        """
        cells = self._sample.examples[name][:20]
        is_prose = 2 * sum(len(str(it).split()) > 5 for it in cells) > len(cells)
        are_answers = any(map(structure_in, cells)) or (is_name_for("value", name) and not is_prose)
        return not (are_answers or self._is_occasion(name))

    def _splits(self, name: str) -> bool:
        return self._sample.distinct(*self._key, name) > self._sample.distinct(*self._key)

    def is_mirrored(self, name: str) -> bool:
        """Return whether annotators who repeat an item mostly share their values in a column.

        For example, if each judge rates both the models `oak` and `elm` on a question, the column
        of models is mirrored. That suggests separate items, and not changes of mind.
        """
        sample = self._sample
        key, cell = sample.groups(*self._key), sample.groups(*self._item, name)
        firsts = np.unique(sample.groups(*self._key, name), return_index=True)[1]
        rows = firsts[np.bincount(key[firsts])[key[firsts]] > 1]
        return bool(len(rows) and (np.bincount(cell[rows])[cell[rows]] > 1).mean() > 0.5)

    def _is_key(self, item: Sequence[str], name: str) -> bool:
        """Return whether column `name` explains an annotator's repeated rows on an item.

        It does if those rows differ in the column clearly more often than other rows do.
        """
        from scipy.special import bdtr

        sample, key = self._sample, [*item, *self._who]
        repeats, alike = sample.pairs(*key), sample.pairs(*key, name)
        if alike == repeats or not sample.is_shared(name):
            return False
        others = sample.pairs(*item) - repeats
        on_an_item = (sample.pairs(*item, name) - alike) / others if others else 0
        usual = max(on_an_item, sample.pairs(name) / sample.pairs())
        if alike > _FEWER * usual * repeats:
            return False
        is_many = 3 * (sample.distinct(*key, name) - sample.distinct(*key)) >= sample.count
        if self.is_mirrored(name) or (not alike and (is_many or self._is_model(name))):
            return True
        return bool(bdtr(alike, repeats, usual) < (_UNLIKELY if alike else _UNLIKELY_FOR_ALL))

    @staticmethod
    def _is_model(name: str) -> bool:
        return bool(_PARTS_OF_ITEMS.fullmatch(column_key(name))) and column_key(name) != "turn"

    def _is_occasion(self, name: str) -> bool:
        cells = self._sample.examples[name]
        are_moments = bool(cells) and all(_MOMENT.match(str(it).strip()) for it in cells)
        if column_key(name) == "version" and not any(re.search(r"\d", str(it)) for it in cells):
            return False  # such as `original` and `translated`
        return are_moments or bool(_OCCASIONS.fullmatch(column_key(name)))


def _flags(option: str, names: Iterable[str]) -> str:
    return " ".join(f"--{option} {quoted(name.strip())}" for name in names)
