"""Finds the columns of a wide table that hold something other than answers."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from livetally.io.cells.numerals import readings
from livetally.io.column_names import column_key
from livetally.io.formats.base import Row
from livetally.kinds.spelling import label_key
from livetally.records.fields import is_missing
from livetally.records.yes_no import yes_or_no

_SUMMARIES = re.compile(
    r"(majority|consensus|final|adjudicated|mean|average|avg|median|mode|total|sum|count|std|sd"
    r"|variance|entropy|(dis)?agree(ment)?|summary)(vote|label|score|rating|answer|rate|count)?s?"
    r"|(n|num)(votes|answers|ratings|raters|annotators|agree)"
    r"|text|sentence|comments?|notes?|remarks?|label|id|index|split|source|url|image|filename"
    r"|time|timestamp|date|duration|age|gender|email(address)?"
)
_DATE = re.compile(r"\d{1,4}([/.-])\d\d?\1\d{1,4}\b")
_ENOUGH_ROWS = 10  # for a column's values to show that it is not like the others
_MOST_CODES = 20


def is_summary(name: str) -> bool:
    """Return whether a name is a usual one for a summary or a description."""
    return bool(_SUMMARIES.fullmatch(column_key(name)))


def of_another_type(names: Sequence[str], sample: Sequence[Row]) -> list[str]:
    """Return the columns, among these, whose names or types show that they are not answers."""
    named = [name for name in names if is_summary(name)]
    cells = _filled([name for name in names if name not in named], sample)
    types = {name: _types(own) for name, own in cells.items() if own}
    counts = Counter(it for own in types.values() for it in own)
    usual = {it for it, count in counts.items() if count == max(counts.values())}
    return [name for name in names if name in named or (name in types and not types[name] & usual)]


def with_other_values(names: Sequence[str], sample: Sequence[Row]) -> list[str]:
    """Return the full columns whose values are seldom those of any other, where most are."""
    cells = {name: [*map(_key, own)] for name, own in _filled(names, sample).items()}
    columns_with = Counter(key for own in cells.values() for key in {*own})
    shares = {
        name: sum(columns_with[key] > 1 for key in own) / len(own)
        for name, own in cells.items()
        if own
    }
    alike = [name for name, share in shares.items() if share >= 0.75]
    is_coded = len({key for name in alike for key in cells[name]}) <= _MOST_CODES
    if len(alike) < 2 or (not is_coded and "number" in _types(cells[alike[0]])):
        return []

    def is_odd(name: str) -> bool:
        own = cells[name]
        is_telling = len(own) >= _ENOUGH_ROWS or (len({*own}) == len(own) > 2 and not shares[name])
        return is_telling and shares[name] < 0.25 and len(own) >= 0.9 * len(sample)

    return [*filter(is_odd, shares)]


def share_of_common_values(names: Sequence[str], sample: Sequence[Row]) -> Mapping[str, float]:
    """Return the share of each column's distinct values that some other column has too."""
    keys = {name: {*map(_key, own)} for name, own in _filled(names, sample).items() if own}
    columns_with = Counter(key for own in keys.values() for key in own)
    return {name: sum(columns_with[it] > 1 for it in own) / len(own) for name, own in keys.items()}


def _filled(names: Sequence[str], sample: Sequence[Row]) -> dict[str, list[str]]:
    return {
        name: [str(row[name]).strip() for row in sample if not is_missing(row.get(name))]
        for name in names
    }


def _key(text: str) -> str:
    return label_key(text) if (truth := yes_or_no(text)) is None else str(int(truth))


def _types(texts: Sequence[str]) -> set[str]:
    """Return what at least a third of the cells could be."""
    counts = Counter(it for text in texts for it in _possible_types(text))
    return {it for it, count in counts.items() if 3 * count >= len(texts)}


def _possible_types(text: str) -> list[str]:
    if text.casefold() in ("na", "n/a", "nan", "null", "none", "-", "?"):
        return ["label", "number"]
    if readings(text):
        return ["number"] if yes_or_no(text) is None else ["number", "yes or no"]
    if _DATE.match(text):
        return ["date"]
    if text.startswith(("http://", "https://")):
        return ["address"]
    return ["label"] if yes_or_no(text) is None else ["label", "yes or no"]
