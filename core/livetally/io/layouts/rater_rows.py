"""Tables with a row for each annotator and a column for each item, as survey tools export them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from livetally.errors import InputError, quoted
from livetally.io.batches import RowBatch
from livetally.io.column_names import check_named, column_key, find_column
from livetally.io.formats.base import Contents, Row
from livetally.io.layouts.odd_columns import of_another_type, share_of_common_values
from livetally.io.layouts.wide_tables import all_differ, without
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
_NOBODY = re.compile(r"anonymous|\{\{.*\}\}|\$\{.*\}", re.IGNORECASE)
_QUALTRICS_SIGNS = {"startdate", "responseid"}
_QUALTRICS_OWN = re.compile(
    r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration.*|Finished|ResponseId|Recipient.*"
    r"|External(Data)?Reference|Location.*itude|DistributionChannel|UserLanguage|Q_.*|.*_DO(_.*)?"
    r"|.*_(First Click|Last Click|Page Submit|Click Count)",
    re.IGNORECASE,
)
_QUALTRICS_LEFT_OUT = {
    **dict.fromkeys(("1", "survey preview"), "a preview"),
    **dict.fromkeys(("2", "survey test"), "a test"),
    **dict.fromkeys(("8", "spam"), "marked as spam"),
}


def is_qualtrics(header: Sequence[str], sample: Sequence[Row]) -> bool:
    """Detect Qualtrics' export, whose first row repeats the header in words."""
    has_names = {*map(column_key, header)} >= _QUALTRICS_SIGNS
    return has_names and any(_is_heading(_by_key(row)) for row in sample[:1])


class RatersInRows:
    def __init__(
        self, header: Sequence[str], sample: Sequence[Row], options: ReadOptions, notes: Notes
    ) -> None:
        check_named(header, options)
        notes.used |= {"raters_in_rows", "annotator_column"}
        self._notes, self._prefix = notes, f"{options.answered_by} " * bool(options.answered_by)
        self._is_qualtrics = {*map(column_key, header)} >= _QUALTRICS_SIGNS
        self._wordings = sample[0] if is_qualtrics(header, sample) else {}
        sample = [row for row in sample if not self._left_out(row)]
        self._annotator = self._annotator_column(header, sample, options)
        ignored = {"", *map(column_key, options.ignore_column)}
        names = [it for it in header if it != self._annotator and column_key(it) not in ignored]
        if self._is_qualtrics:
            names = [name for name in names if not _QUALTRICS_OWN.fullmatch(name.strip())]
        items = without(of_another_type(names, sample), names, "items", options, notes)
        self._items = _numbered_repeats(items)
        who = "numbered from 1" if self._annotator is None else f"in {quoted(self._annotator)}"
        notes.say(
            f"read with raters in rows: they are {who}; items: {quoted([*self._items.values()])}"
        )

    def batches(self, contents: Contents) -> Iterator[RowBatch]:
        return contents.expanded(self._records)

    def tasks(self, number: int, row: Row) -> Iterator[tuple[object, ShownItem]]:
        for name, item in self._items.items() if not number else ():
            yield item, ShownItem({"text": self._wordings.get(name)})

    def _records(self, number: int, row: Row) -> Iterator[dict[str, Any]]:
        if why := self._left_out(row):
            self._notes.left_out[why] += 1
            return
        annotator = self._author(number, row)
        for name, item in self._items.items():
            if not is_missing(cell := row.get(name)):
                yield {"item": item, "annotator": annotator, "value": cell}

    def _author(self, number: int, row: Row) -> object:
        """Name a row's annotator. Rows with no name must not pass for one person's repeats."""
        if self._annotator is None:
            return f"{self._prefix}{number + 1}"
        name = row.get(self._annotator)
        if not is_missing(name) and not _NOBODY.fullmatch(str(name).strip()):
            return name
        self._notes.say("each row that names nobody counts as an annotator of its own")
        return _by_key(row).get("responseid") or f"anonymous {self._prefix}{number + 1}"

    def _left_out(self, row: Row) -> str:
        cells = _by_key(row) if self._is_qualtrics else {}
        if _is_heading(cells):
            return "a further row of the header"
        return _QUALTRICS_LEFT_OUT.get(str(cells.get("status")).strip().casefold(), "")

    def _annotator_column(
        self, header: Sequence[str], sample: Sequence[Row], options: ReadOptions
    ) -> str | None:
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
        if len(sample) > 1 and all_differ(sample, first) and is_own:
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
    """Name the items. A form may ask the same words under each picture, so those are numbered."""
    counts, seen, items = Counter(map(str.strip, names)), Counter[str](), {}
    for name in names:
        seen[name.strip()] += 1
        items[name] = name.strip() + f" ({seen[name.strip()]})" * (counts[name.strip()] > 1)
    return items
