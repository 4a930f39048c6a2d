"""Tables with a row for each annotator and a column for each item, as survey tools export them.

Qualtrics is read in its current and its legacy format. Its previews, tests, spam, scores and
embedded data are left out. Each row's annotator is read from a column with a usual name for
annotators, or from a column of Prolific ids, email addresses or people's names. Failing those, the
response's id or the row's number is used.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from livetally.errors import InputError, quoted
from livetally.io.batches import RowBatch
from livetally.io.column_names import check_named, column_key, find_column
from livetally.io.formats.base import Contents, Row, Top
from livetally.io.layouts.column_grids import Slot
from livetally.io.layouts.odd_columns import (
    is_summary,
    of_another_type,
    share_of_common_values,
    without,
    without_totals,
)
from livetally.io.layouts.question_tables import choose_slots
from livetally.io.layouts.shapes import Shape, Table
from livetally.io.options import Notes, ReadOptions
from livetally.io.tasks import ShownItem
from livetally.records.fields import is_missing

# Names of the annotator's column, besides a long table's, best first.
_WHO = [
    re.compile(it)
    for it in (
        r"prolific(p?id)",
        r"(your)?email(address)?",
        r"(what'?i?s)?(your)?(full)?(name|initials)\W*",
    )
]
# What a form may write for someone who has not signed in, or a link's unfilled parameter.
_NOBODY = re.compile(r"anonymous|[, ]+|\{\{.*\}\}|\$\{.*\}", re.IGNORECASE)
_QUALTRICS_SIGNS = {"startdate", "responseid"}
_QUALTRICS_OWN = re.compile(
    r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration.*|Finished|ResponseId|Recipient.*"
    r"|External(Data)?Reference|Location.*itude|DistributionChannel|UserLanguage|Q_.*|.*_DO(_.*)?"
    r"|.*_(First Click|Last Click|Page Submit|Click Count)|SC\d+"
    r"|ResponseSet|Name|EmailAddress|Location ?Accuracy",  # of its legacy format
    re.IGNORECASE,
)
# A status is a sum of such flags, or else it is in words.
_QUALTRICS_LEFT_OUT = [
    (1, "preview", "a preview"),
    (2, "test", "a test"),
    (8, "spam", "marked as spam"),
]
_LOOPED = re.compile(r"(\d+)_(.+)")


def is_qualtrics(top: Top) -> bool:
    """Detect Qualtrics' export, whose first row repeats the header in words."""
    has_names = {*map(column_key, top.header)} >= _QUALTRICS_SIGNS
    return has_names and any(_is_heading(_by_key(row)) for row in top.sample[:1])


def legacy_qualtrics(table: Table) -> Shape | None:
    """Detect Qualtrics' legacy export, and rename its columns V1, V2… as its second row does."""
    first = table.top.sample[0]
    own = (it for it in table.top.header if re.fullmatch(r"v\d+", column_key(it)))
    names = {it: str(first.get(it)).strip() for it in own}
    if not {*map(column_key, names.values())} >= _QUALTRICS_SIGNS:
        return None
    who = table.options.annotator_column
    named = {"annotator_column": names.get(who, who)} if who else {}
    return Shape(lambda _, row: [{names.get(name, name): it for name, it in row.items()}], named)


class RatersInRows:
    def __init__(self, table: Table, notes: Notes) -> None:
        top, options = table.top, table.options
        check_named(top.header, options)
        notes.used |= {"raters_in_rows", "annotator_column", "question_column"}
        self._options, self._prefix = options, f"{options.answered_by} " * bool(options.answered_by)
        self._is_qualtrics = {*map(column_key, top.header)} >= _QUALTRICS_SIGNS
        self._wordings = top.sample[0] if is_qualtrics(top) else {}
        top = top._replace(sample=[row for row in top.sample if not self._left_out(row)])
        self._annotator = self._annotator_column(top, options)
        names = [it for it in table.free_columns() if it != self._annotator]
        if self._is_qualtrics:
            names = [name for name in names if not _QUALTRICS_OWN.fullmatch(name.strip())]
        looped = {
            it: parts for it in names if self._is_qualtrics and (parts := _LOOPED.fullmatch(it))
        }
        looped = {} if options.question_column == "" else looped
        odd = [it for it in names if self._is_no_item(it, names) or (looped and it not in looped)]
        odd += of_another_type(
            [it for it in names if it not in odd and it not in looped], top.sample
        )
        self._items = _numbered_repeats(without(odd, names, "items", options, notes))
        self._items |= {name: parts[1] for name, parts in looped.items() if name in self._items}
        self._slots = [
            Slot(it, "", question=looped[it][2] if it in looped else "") for it in self._items
        ]
        self.questions = [*dict.fromkeys(it.question for it in self._slots if it.question)]
        who = "numbered from 1" if self._annotator is None else f"in {quoted(self._annotator)}"
        items = [*dict.fromkeys(self._items.values())]
        notes.say(f"read with raters in rows: they are {who}; items: {quoted(items)}")

    @property
    def identity(self) -> object:
        return self._items, self._options.question

    def batches(self, contents: Contents, notes: Notes) -> Iterator[RowBatch]:
        names = [it.column for it in choose_slots(self._slots, self._options, notes)]
        if self._annotator:
            contents = without_totals(contents, self._annotator, notes)
        return contents.expanded(partial(self._records, names, notes))

    def tasks(self, number: int, row: Row) -> Iterator[tuple[object, ShownItem]]:
        for slot in choose_slots(self._slots, self._options, Notes()) if not number else ():
            yield self._items[slot.column], ShownItem({"text": self._wordings.get(slot.column)})

    def _is_no_item(self, name: str, names: Sequence[str]) -> bool:
        """Return whether a Qualtrics column holds embedded data or a summary, and not an item.

        The header's second row has each question's wording. For embedded data, that row only
        repeats the column's name.
        """
        wording = str(self._wordings.get(name) or "").strip()
        if wording == name.strip():
            return any(self._wordings.get(it) != it for it in names)
        return is_summary(wording)

    def _records(
        self, names: Sequence[str], notes: Notes, number: int, row: Row
    ) -> Iterator[dict[str, Any]]:
        if why := self._left_out(row):
            notes.left_out[why] += 1
            return
        annotator = self._author(number, row, notes)
        for name in names:
            if not is_missing(cell := row.get(name)):
                yield {"item": self._items[name], "annotator": annotator, "value": cell}

    def _author(self, number: int, row: Row, notes: Notes) -> object:
        """Return a row's annotator. A row that names nobody gets an annotator of its own.

        Otherwise all the anonymous rows would count as one person, and only the last would stand.
        """
        if self._annotator is None:
            return f"{self._prefix}{number + 1}"
        name = row.get(self._annotator)
        if not is_missing(name) and not _NOBODY.fullmatch(str(name).strip()):
            return name
        notes.say("each row that names nobody counts as an annotator of its own")
        return _by_key(row).get("responseid") or f"anonymous {self._prefix}{number + 1}"

    def _left_out(self, row: Row) -> str:
        cells = _by_key(row) if self._is_qualtrics else {}
        if _is_heading(cells):
            return "a further row of the header"
        status = str(cells.get("status")).strip().casefold().removesuffix(".0")
        flags = int(status) if status.isdecimal() and len(status) < 9 else 0
        return next(
            (why for flag, word, why in _QUALTRICS_LEFT_OUT if flags & flag or word in status), ""
        )

    def _annotator_column(self, top: Top, options: ReadOptions) -> str | None:
        header, sample = top.header, top.sample
        if options.annotator_column == "":
            return None
        keys = {name: column_key(name) for name in header}
        if found := find_column("annotator", header, options):
            return found
        usual = [name for pattern in _WHO for name in header if pattern.fullmatch(keys[name])]
        usual += (name for name in header if keys[name] in ("responseid", "id", ""))
        if found := next(
            (it for it in usual if not all(is_missing(row.get(it)) for row in sample)), None
        ):
            return found
        first = next((name for name in header if keys[name] != "timestamp"), header[0])
        is_own = share_of_common_values(header, sample).get(first) == 0
        if len(sample) > 1 and top.all_differ(first) and is_own:
            raise InputError(
                f"{quoted(first)} could hold annotators or one item's answers; name the annotators "
                "with --annotator-column, or number the rows by giving that an empty name"
            )
        return None


def _by_key(row: Row) -> dict[str, Any]:
    return {column_key(name): cell for name, cell in row.items()}


def _is_heading(cells: Row) -> bool:
    start = str(cells.get("startdate"))
    return "ImportId" in start or (
        start != "None" and start.strip() != "" and not re.search(r"\d", start)
    )


def _numbered_repeats(names: Sequence[str]) -> dict[str, str]:
    """Map each column to its item's id, which is the column's name, numbered if the name repeats.

    Names repeat when a form asks the same question under each picture.
    """
    counts, seen, items = Counter(map(str.strip, names)), Counter[str](), {}
    for name in names:
        seen[name.strip()] += 1
        items[name] = name.strip() + f" ({seen[name.strip()]})" * (counts[name.strip()] > 1)
    return items
