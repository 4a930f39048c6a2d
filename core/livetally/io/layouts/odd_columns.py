"""Finds the columns of a wide table that hold something other than answers.

A column is judged by its name, such as `text` or `majority`, by its type, by being the sum of the
other columns, or by having values that are rare in the other columns.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, pairwise
from typing import Any

import numpy as np

from livetally.arrays import Floats
from livetally.errors import InputError, quoted
from livetally.io.batches import Place
from livetally.io.cells.numerals import readings
from livetally.io.column_names import column_key
from livetally.io.formats.base import Contents, Row
from livetally.io.options import Notes, ReadOptions
from livetally.kinds.spelling import label_key
from livetally.records.fields import bare_number, is_missing
from livetally.records.yes_no import yes_or_no

_SUMMARIES = re.compile(
    r"(majority|consensus|final|adjudicated|mean|average|avg|median|mode|total|sum|count|std|sd"
    r"|variance|entropy|(dis)?agree(ment)?|summary)(vote|label|score|rating|answer|rate|count)?s?"
    r"|(n|num)(vote|answer|rating|rater|annotator|agree)s?|class|category|target"
    r"|text|sentence|comments?|notes?|remarks?|label|id|index|split|source|url|image|filename"
    r"|time|timestamp|date|duration|age|sex|gender|email(address)?|consent|totalscore"
)
_TOTALS = re.compile(r"(grand|sub)?totals?|sum|all|mean|average|avg|summe|gesamt", re.IGNORECASE)
_RATERS = re.compile(
    r"(annotator|ann|rater|coder|judge|worker|labell?er|reviewer|expert|reader|observer|human|r"
    r"|label|vote|rating)"
    r"([\W_]*\d+|[\W_]+[a-z])",
    re.IGNORECASE,
)
_QUESTIONS = re.compile(
    r"(q|question)\d+|(fluency|accuracy|adequacy|coherence|relevance|consistency|clarity|quality"
    r"|grammar|helpfulness|correctness|faithfulness|factuality|safety|toxicity|sentiment|overall"
    r"|naturalness|completeness|conciseness|verbosity|complexity|valence|arousal)(score|rating)?"
)
_OF_A_QUIZ = re.compile(r".*\[(Score|Feedback)\]\s*")  # as Google Forms marks each answer
_DATE = re.compile(r"\d{1,4}([/.-])\d\d?\1\d{1,4}\b")
_ENOUGH_ROWS = 10  # for a column's values to show that it is not like the others
_MOST_CODES = 20
_WORDS_IN_A_LABEL = 3


def is_summary(name: str) -> bool:
    """Return whether a column is named as a summary or description, like `majority` or `text`."""
    return bool(_SUMMARIES.fullmatch(column_key(name)) or _OF_A_QUIZ.fullmatch(name))


def is_total(name: str) -> bool:
    return bool(_TOTALS.fullmatch(column_key(name).rstrip(":")))


def is_rater(name: str) -> bool:
    """Return whether a column is named as one of several annotators, as in `rater 2`."""
    return bool(_RATERS.fullmatch(name.strip()))


def is_question(name: str) -> bool:
    """Return whether a column's name looks like a question, such as `q1` or `fluency`."""
    return bool(_QUESTIONS.fullmatch(column_key(name)))


def without(
    odd: Sequence[str], names: Sequence[str], what: str, options: ReadOptions, notes: Notes
) -> list[str]:
    """Return `names` without the `odd` columns, and warn that those do not look like `what`.

    Columns that `--keep-column` names are kept. Raises InputError if no column is left.
    """
    kept = {*map(column_key, options.keep_column)}
    if kept & {*map(column_key, odd)}:
        notes.used.add("keep_column")
    if dropped := [name for name in names if name in odd and column_key(name) not in kept]:
        notes.warn(
            f"the columns {quoted(dropped)} do not look like {what}, and are left out; "
            "--keep-column keeps one"
        )
    if names and len(dropped) == len(names):
        raise InputError(f"none of {quoted([*names])} looks like {what}; --keep-column keeps one")
    return [name for name in names if name not in dropped]


def without_totals(contents: Contents, column: str, notes: Notes) -> Contents:
    """Drop a table's last rows if their cell in `column` is a word such as Total or Mean."""

    def rows() -> Iterator[tuple[Place, Any]]:
        held: list[tuple[Place, Any]] = []
        is_first = True
        for place, row in contents.rows:
            held.append((place, row))
            name = row.get(column) if isinstance(row, dict) else None
            if is_first or not (row == {} or (isinstance(name, str) and is_total(name))):
                yield from held
                held, is_first = [], False
        if names := [row[column] for _, row in held if row]:
            notes.warn(f"the last rows, {quoted(names)}, are read as a summary, and are left out")

    return contents._replace(rows=rows(), batches=None)


def sums_of_others(names: Sequence[str], sample: Sequence[Row]) -> list[str]:
    """Find a column among `names` that is the sum of the rest in every row. Returns one or none."""
    numbers = _as_numbers(names, sample)
    if numbers is None or len(names) < 3 or len(numbers) < 3:
        return []
    is_sum = np.isclose(2 * numbers, numbers.sum(axis=1, keepdims=True)).all(axis=0)
    return [*compress(names, is_sum)] if is_sum.sum() == 1 and numbers.any(axis=0).sum() > 2 else []


def measure_different_things(names: Sequence[str], sample: Sequence[Row]) -> bool:
    """Return whether columns of numbers are on different scales, and do not rise together."""
    numbers = _as_numbers(names, sample)
    if numbers is None or len(numbers) < _ENOUGH_ROWS:
        return False
    numbers = numbers[:, numbers.std(axis=0) > 0]
    if numbers.shape[1] < 2 or numbers.std(axis=0).max() < 5 * numbers.std(axis=0).min():
        return False
    correlations = np.asarray(np.corrcoef(numbers.T))[np.triu_indices(numbers.shape[1], 1)]
    return bool(np.median(correlations) < 0.3)


def _as_numbers(names: Sequence[str], sample: Sequence[Row]) -> Floats | None:
    """Return a matrix of the rows with numbers in all these columns, or None unless most do."""
    cells = np.array([[bare_number(row.get(it)) for it in names] for row in sample], float, ndmin=2)
    is_whole = np.isfinite(cells).all(axis=1)
    return cells[is_whole] if 2 * is_whole.sum() > len(cells) else None


def have_nothing_in_common(names: Sequence[str], sample: Sequence[Row]) -> bool:
    """Return whether no value occurs in more than one of these text columns.

    That suggests columns of ids, since annotators' columns would have labels in common. Columns of
    very similar prose, such as transcriptions of one recording, give False.
    """
    cells = _filled(names, sample)
    if min(map(len, cells.values())) < 3 or any("number" in _types(it) for it in cells.values()):
        return False
    if any(it[0].startswith(("[", "{", "(")) for it in cells.values()):
        return False
    from rapidfuzz.distance import Indel

    rows = ([str(row[it]) for it in names[:10] if not is_missing(row.get(it))] for row in sample)
    likeness = [Indel.normalized_similarity(*pair) for row in rows for pair in pairwise(row)]
    is_prose = all("prose" in _types(it) for it in cells.values())
    are_alike = is_prose and sum(likeness) > 0.7 * len(likeness)  # as transcriptions are
    return not are_alike and not any(share_of_common_values(names, sample).values())


def of_another_type(names: Sequence[str], sample: Sequence[Row]) -> list[str]:
    """Return the columns, among these, whose names or types show that they are not answers."""
    named = [name for name in names if is_summary(name)]
    cells = _filled([name for name in names if name not in named], sample)
    types = {name: _types(own) for name, own in cells.items() if own}
    raters = [name for name in types if is_rater(name)]
    plain = [name for name in types if "prose" not in types[name]]
    typical = raters if raters[1:] else plain if plain[1:] else types
    counts = Counter(it for name in typical for it in types[name])
    usual = {it for it, count in counts.items() if count == max(counts.values())}
    return [name for name in names if name in named or (name in types and not types[name] & usual)]


def with_other_values(names: Sequence[str], sample: Sequence[Row]) -> list[str]:
    """Return the nearly full columns whose values are rare in the other columns.

    Such columns are probably not annotators. The result is empty unless at least two other columns
    share their values with each other.
    """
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
    """Return the types, such as "number" or "prose", that fit at least a third of the cells."""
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
    if len(text.split()) > _WORDS_IN_A_LABEL and text[0] not in "[{(":
        return ["prose"] if text.endswith((".", "?", "!")) else ["prose", "label"]
    return ["label"] if yes_or_no(text) is None else ["label", "yes or no"]
