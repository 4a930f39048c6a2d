"""What a project's records are about: items, or pairs of competitors.

Each kind has a `Subjects` object, which reads a record's `item`, or else its `left` and `right`.
The parser calls that object, and so needs no special case for comparisons.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from livetally.arrays import Bools, Ints
from livetally.arrays.dictionary import DictionaryColumn, NumberedTexts, encoded
from livetally.arrays.sorting import numbered
from livetally.records import Stamp, comparisons
from livetally.records.comparisons import ANONYMOUS, DRAWN, LEFT, RIGHT, SIDES, TIE
from livetally.records.fields import is_missing, parse_id, parse_optional_id
from livetally.records.pairs import Pair, PairIds, is_pair, pair_id
from livetally.records.stamps import Stamps, stamp_fields

ValueParser: TypeAlias = Callable[[object], Any]
ColumnParser: TypeAlias = Callable[[str, ValueParser | None], DictionaryColumn]
"""Parses one field's column, by default as ids. A cell that fails has its record parsed singly."""


class Subject(NamedTuple):
    """The item that one record is about, and anything to use in place of the record's defaults.

    If set, `parse_value` replaces the parser of its value, and `annotator` and `id` its own.
    """

    item: str
    parse_value: ValueParser | None = None
    annotator: str | None = None
    id: str | None = None


class Subjects:
    """Finds what a record is about, for kinds whose records each name an `item`."""

    fields: Sequence[str] = ("item",)  # that say what a record is about
    value_fields: Sequence[str] = ("value",)

    def of_record(self, record: Mapping[str, Any], arrival: Stamp) -> Subject:
        return Subject(parse_id(record.get("item"), "item"))

    def of_columns(
        self, parse: ColumnParser, arrivals: Stamps
    ) -> tuple[Mapping[str, DictionaryColumn], Bools] | None:
        """Find what many records are about at once, as `of_record` does for one.

        Returns None if the `item` column already says so, as it does by default. Otherwise returns
        columns that replace the records' own, and a mask of the rows for which they are valid.
        """
        return None

    def warning(self, record: Mapping[str, Any], item: str) -> str | None:
        """Return a warning if an accepted answer may not count as its sender meant."""
        return None


class Pairs(Subjects):
    """Finds what a `pairwise` record is about: two competitors, one competitor or a context."""

    fields = ("item", *SIDES, "context")
    value_fields = ("value", "style")

    def of_record(self, record: Mapping[str, Any], arrival: Stamp) -> Subject:
        get = record.get
        context, has_annotator = (
            comparisons.parse_context(get("context")),
            not is_missing(get("annotator")),
        )
        if not has_annotator and all(is_missing(get(side)) for side in SIDES):
            if context and is_missing(get("item")) and is_missing(get("value")):
                return Subject(Pair(context=context).id)
            return super().of_record(record, arrival)
        left, right = (parse_id(get(side), side) for side in SIDES)
        parse = partial(comparisons.packed_comparison, left, right, style=get("style"))
        is_known = get("gold") is True or get("audit") is True
        id, is_answer = parse_optional_id(get("id"), "id"), not is_missing(get("value"))
        # Exports name the annotator of a vote that had none, beside its id.
        is_anonymous = get("annotator") == ANONYMOUS if has_annotator and id else not has_annotator
        if is_anonymous and not is_known and (id or is_answer):
            id = id or "-".join(map(str, arrival))
            return Subject(
                pair_id(left, right, context or "", id),
                parse,
                None if get("delete") else ANONYMOUS,
                id,
            )
        return Subject(pair_id(left, right, context or ""), parse)

    def of_columns(
        self, parse: ColumnParser, arrivals: Stamps
    ) -> tuple[Mapping[str, DictionaryColumn], Bools]:
        """Parse many comparisons at once, into the columns that store them as answers on pairs.

        Also returns a mask of the rows that were parsed: the ordinary answers whose value is a
        competitor's exact id or an unambiguous keyword. The other rows must be parsed one by one.
        """
        left, right, annotator, id = (parse(name, None) for name in (*SIDES, "annotator", "id"))
        context = parse("context", comparisons.parse_context)
        names = sorted({*left.distinct, *right.distinct} - {None, TIE})
        said = parse("value", comparisons.parse_winner)
        lefts, rights, meaning = _meanings(names, left, right, said)
        is_plain = (lefts >= 0) & (rights >= 0) & (lefts != rights) & (meaning >= 0)
        for flag in ("gold", "audit", "retract"):
            is_plain &= parse(flag, is_missing).test(bool)
        has_id = np.full(len(id), True) if isinstance(id.distinct, NumberedTexts) else id.test(bool)
        is_anonymous = ~annotator.test(bool) | (annotator.test(lambda it: it == ANONYMOUS) & has_id)
        columns = {
            "value": _values(meaning, lefts < rights, parse("style", comparisons.parse_style))
        }
        if is_anonymous.any():
            columns["annotator"] = annotator.map(lambda it: it or ANONYMOUS)
            columns["id"] = _vote_ids(id, is_anonymous & ~has_id, arrivals)
        sides = np.minimum(lefts, rights).clip(0), np.maximum(lefts, rights).clip(0)
        contexts = _in_order(context)
        votes = _in_order(columns.get("id", id), is_anonymous)
        number, example = numbered(*sides, contexts.codes, votes.codes)
        ids = PairIds(
            names or [""],
            sides[0][example],
            sides[1][example],
            contexts.take(example),
            votes.take(example),
        )
        return columns | {"item": DictionaryColumn(ids, number)}, is_plain

    def warning(self, record: Mapping[str, Any], item: str) -> str | None:
        if not is_pair(item):
            return None
        left, right = (parse_id(record[side], side) for side in SIDES)
        return comparisons.ambiguity_of(left, right, str(record["value"]).strip())


def _meanings(
    names: Sequence[str], left: DictionaryColumn, right: DictionaryColumn, said: DictionaryColumn
) -> tuple[Ints, Ints, Ints]:
    """Return each row's left and right as indices into `names`, and who its value says won.

    The winner is LEFT, RIGHT or DRAWN. Anything that is missing or ambiguous gets -1.
    """
    place_of, folded = {name: at for at, name in enumerate(names)}, {*map(str.casefold, names)}

    def numbers(column: DictionaryColumn, number_of: Callable[[Any], int]) -> Ints:
        return np.fromiter(map(number_of, column.distinct), np.intp)[column.codes]

    def keyword(text: str | None) -> int:
        word = (text or "").casefold()
        return (
            DRAWN if text == TIE else -1 if word in folded else comparisons.KEYWORDS.get(word, -1)
        )

    lefts, rights, named = (
        numbers(it, lambda id: place_of.get(id, -1)) for it in (left, right, said)
    )
    meaning = numbers(said, keyword)
    meaning[named == lefts], meaning[named == rights] = LEFT, RIGHT
    return lefts, rights, meaning


def _values(meaning: Ints, is_first_on_left: Bools, style: DictionaryColumn) -> DictionaryColumn:
    plain = [(it, side) for it in (LEFT, RIGHT, DRAWN) for side in (False, True)]
    results = DictionaryColumn(plain, 2 * meaning.clip(0) + is_first_on_left)
    return results.combine(style, lambda it, own: comparisons.packed(it[0], it[1], own or {}))


def _vote_ids(given: DictionaryColumn, is_needed: Bools, arrivals: Stamps) -> DictionaryColumn:
    """Give each anonymous vote that lacks an id one made from its stamp of arrival."""
    if not is_needed.any():
        return given
    made = NumberedTexts(stamp_fields(arrivals))
    if is_needed.all():
        return DictionaryColumn(made, np.arange(len(made)))
    return encoded([own or (made[at] if is_needed[at] else None) for at, own in enumerate(given)])


def _in_order(ids: DictionaryColumn, is_wanted: Bools | None = None) -> DictionaryColumn:
    """Re-encode a column of ids with a sorted dictionary. Missing or unwanted ids become ""."""
    if is_wanted is not None and not is_wanted.any():
        return DictionaryColumn.constant("", len(ids))
    if isinstance(ids.distinct, NumberedTexts) and (is_wanted is None or is_wanted.all()):
        return ids
    texts = [it or "" for it in ids.distinct]
    ordered = sorted({"", *texts})
    code_of = dict(zip(ordered, range(len(ordered)), strict=True))
    codes = np.fromiter(map(code_of.__getitem__, texts), np.intp)[ids.codes]
    return DictionaryColumn(ordered, codes if is_wanted is None else codes * is_wanted)
