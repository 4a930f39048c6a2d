"""Works out how annotators' points change when items settle, reopen or change their estimates.

An answer is *paid* while its item is settled. Its *price* is the credit that it earns for matching
the estimate, with what is needed to correct that credit for luck.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import groupby, permutations
from typing import Any, NamedTuple

import msgspec
import numpy as np

from livetally.annotators.points import WHOLE, DayScores, Payouts, PayoutsByDay, Price
from livetally.arrays import Bools, Ints, offsets_of, renumbered
from livetally.engine.live.shuffling import Credits, card_of, face_of, place_of
from livetally.engine.live.state import Parameters
from livetally.engine.store.columns import ItemColumns, Rows, outcome_decoder
from livetally.engine.store.items import (
    BANDS,
    COUNTED,
    STATUS,
    Item,
    ItemHeaders,
    stamps_of,
)
from livetally.kinds.base import Kind
from livetally.kinds.categorical import Categorical
from livetally.kinds.ranking import Ranking
from livetally.records import OPTIONS
from livetally.records.comparisons import TIE
from livetally.records.stamps import stamp_fields

# Unless an item is gold, only its earliest answers earn points, since a new estimate reprices all.
MOST_PAID = 200
# A paid answer that is not a label is stored with a copy of the estimate, as a *card*: see
# `shuffling`.
CARD_BYTES = 2 * 2**20  # for all of one item's cards

_ALWAYS_PAID = 10  # answers on an item, however large its estimate
_DAY = 86_400 * 10**6
_KEYS = 2**14  # which bounds the size of a day's score
_MOST_ORDERED = 8  # options, all of whose orders are tried
_IS_SETTLED = np.array([*(band in ("settled", "gold") for band in BANDS), False])  # by band


class _Terms(NamedTuple):
    """The facts about an item that decide the points for an answer on it: mainly its estimate."""

    estimate: Any
    spread: float
    is_gold: bool
    options: Sequence[str]
    item: str  # empty for labels, whose prices are the same on every item


_encode = msgspec.msgpack.Encoder().encode
_decode_terms = msgspec.msgpack.Decoder(_Terms).decode
_decode_outcome = outcome_decoder("estimate", "n", "state", "spread", "gold", "set_aside")


def payouts_of(project: Parameters, columns: ItemColumns, credits: Credits) -> Payouts | None:
    """Return the changes in annotators' points that follow from editing these items, or None."""
    stored = columns.stored
    were, are = _may_pay(project, columns.stored_headers), _may_pay(project, columns.headers)
    if not were and not are:
        return None
    paid = _PaidAnswers(project.model.kind, columns)
    old = {place: stored[place].packed_outcome for place in were}
    paid.add(-1, columns.stored_rows, old, lambda place: stored[place].metadata)
    paid.add(1, columns.rows, {place: columns.outcomes[place] for place in are}, columns.metadata)
    return paid.payouts(credits)


def points_on(project: Parameters, items: Mapping[str, Item]) -> dict[str, int]:
    """Work out each annotator's points from all of a project's items."""
    kind, columns = project.model.kind, ItemColumns([*items], [*items.values()])
    outcomes = {place: columns.outcomes[place] for place in _may_pay(project, columns.headers)}
    paid = _PaidAnswers(kind, columns)
    paid.add(1, columns.rows, outcomes, columns.metadata)
    if not (payouts := paid.payouts(credits := Credits(kind))):
        return {}
    by_day, points = PayoutsByDay([payouts]), Counter[str]()
    scores = DayScores([None] * len(by_day.days))
    scores.add(by_day, [credits.shuffled_change((), cards) for cards in by_day.cards()])
    for annotator, earned in zip(by_day.annotators, scores.earned(), strict=True):
        points[annotator] += earned.points
    return dict(points)


def _may_pay(project: Parameters, headers: ItemHeaders) -> list[int]:
    """Return the indices of the items that may be settled, and so may earn points.

    In a `pairwise` project any item may be, since the header of an item that stores two
    competitors' comparisons does not show its state.
    """
    if project.model.kind.compares:
        places = np.arange(len(headers))
    elif not len(places := _IS_SETTLED.take(headers["band"]).nonzero()[0]):
        return []
    # Points start from zero in each generation, as statistics do.
    found: list[int] = places[headers["generation"][places] == project.generation].tolist()
    return found


class _PaidAnswers:
    """Collects the answers that earned points before and after an update, and nets the two."""

    def __init__(self, kind: Kind[Any], columns: ItemColumns) -> None:
        self._kind, self._columns = kind, columns
        self._has_labels = isinstance(kind, Categorical) or kind.takes_options or kind.compares
        self._terms: dict[bytes, int] = {}  # numbers the distinct terms, which are packed
        self._tables: list[Ints] = []  # rows of terms, value, annotator, day and sign, transposed

    def add(
        self,
        sign: int,
        rows: Rows,
        outcomes: Mapping[int, Any],
        metadata: Callable[[int], Mapping[str, Any] | None],
    ) -> None:
        """Add (`sign` 1) or subtract (-1) the answers among these rows that earn points.

        `outcomes` has each item's result by index, either packed or decoded.
        """
        ids, known, takes_options = self._columns.ids, self._terms, self._kind.takes_options
        names = self._columns.dictionaries.annotators
        terms_of, unpaid = [-1] * len(ids), list[int]()
        for place, given in outcomes.items():
            outcome = _decode_outcome(given) if type(given) is msgspec.Raw else given
            # A lone answer cannot earn by itself, but other pairs judge a comparison.
            if outcome.state == "settled" and outcome.n >= 2 - (
                outcome.gold or self._kind.compares
            ):
                options = (metadata(place) or {}).get(OPTIONS, ()) if takes_options else ()
                item = "" if self._has_labels else ids[place]
                key = _encode(
                    (outcome.estimate, float(outcome.spread), outcome.gold, options, item)
                )
                terms_of[place] = known.setdefault(key, len(known))
                if outcome.set_aside:
                    unpaid += (names[it.encode()] * len(ids) + place for it in outcome.set_aside)
        terms = np.array(terms_of, np.intp)[rows.item]
        is_paid = (terms >= 0) & (rows.annotator > 0) & (rows.fixed[:, STATUS] == COUNTED)
        if unpaid:
            is_paid &= ~np.isin(rows.annotator * len(ids) + rows.item, unpaid)
        paid = is_paid.nonzero()[0]
        times = stamp_fields(stamps_of(rows.fixed))["time"][paid].astype(np.intp)
        kept = self._earliest(rows.item[paid], times, terms_of)
        paid, days = paid[kept], times[kept] // _DAY
        signs = np.full(len(paid), sign)
        self._tables.append(
            np.array([terms[paid], rows.value[paid], rows.annotator[paid], days, signs])
        )

    def payouts(self, credits: Credits) -> Payouts | None:
        """Return the net changes to points, without answers that earn the same before and after."""
        terms, value, annotator, day, sign = np.concatenate(self._tables, 1)
        if not len(sign):
            return None
        annotators, values = self._columns.dictionaries[:2]
        pair, pairs = renumbered(terms * len(values) + value)
        keys = (pair * len(annotators) + annotator) * (day.max() + 1) + day
        distinct, group = np.unique(keys, return_inverse=True)
        counts, example = np.bincount(group, sign), np.empty(len(distinct), np.intp)
        example[group] = np.arange(len(group))
        if not len(rows := example[counts != 0]):
            return None
        priced, price = _compacted(pairs[pair[rows]])
        named, annotator = _compacted(annotator[rows])
        table = np.column_stack([annotator, day[rows], price, counts[counts != 0]])
        names = [*map(annotators.decoded().__getitem__, named)]
        return Payouts.of(names, self._prices(priced, credits), table)

    def _earliest(self, items: Ints, times: Ints, terms_of: Sequence[int]) -> Bools:
        """Mark the answers that earn points. If an item has too many, only its earliest do."""
        kept, counts = np.ones(len(items), bool), np.bincount(items)
        crowded = np.flatnonzero(counts > (MOST_PAID if self._has_labels else _ALWAYS_PAID))
        if not len(crowded):
            return kept
        offsets, packed = offsets_of(counts), [*self._terms]
        for place in crowded.tolist():
            terms = _decode_terms(packed[terms_of[place]])
            most = counts[place] if terms.is_gold else MOST_PAID
            if not self._has_labels:
                room = CARD_BYTES // len(face_of(terms.estimate, terms.spread))
                most = min(most, max(room, _ALWAYS_PAID))
            start, end = offsets[place : place + 2]
            kept[start + times[start:end].argsort(kind="stable")[most:]] = False
        return kept

    def _prices(self, pairs: Sequence[int], credits: Credits) -> list[Price]:
        """Return what an answer adds to its annotator's score, for each of the sorted `pairs`.

        Each pair is one integer that encodes an item's `_Terms` (mainly its estimate) and an
        answer's value.
        """
        kind, prices = self._kind, list[Price]()
        packed, values = [*self._terms], [*self._columns.dictionaries.values]
        for number, own in groupby(pairs, lambda pair: pair // len(values)):
            terms = _decode_terms(packed[number])
            face = face_of(terms.estimate, terms.spread)
            given = [values[pair % len(values)] for pair in own]
            if self._has_labels:
                prices += (
                    Price(terms.is_gold, credits.of(it, face), *_luck_and_labels(kind, terms, it))
                    for it in given
                )
            else:
                place = place_of(terms.item, kind.size(terms.estimate))
                luck = _luck_of_an_order(len(terms.estimate)) if isinstance(kind, Ranking) else 0
                prices += (
                    Price(terms.is_gold, credits.of(it, face), luck, (), card_of(place, it, face))
                    for it in given
                )
        return prices


def _compacted(codes: Ints) -> tuple[list[int], Ints]:
    """Return the distinct codes, sorted, and the index of each of `codes` among them."""
    number, distinct = renumbered(codes)
    is_used = np.bincount(number) > 0
    return distinct[is_used].tolist(), (is_used.cumsum() - 1)[number]


def _luck_and_labels(kind: Kind[Any], terms: _Terms, value: bytes) -> tuple[int, tuple[int, ...]]:
    """Return what is needed to correct a label's points for chance: `Price`'s `luck` and `labels`.

    `luck` is the credit of a blind guess. `labels` identifies the answer's label and the estimated
    label as integers, so that the rate of matching by chance can be counted.
    """
    given = msgspec.json.decode(value)
    both = kind.certain(given).estimate, terms.estimate
    if isinstance(kind, Categorical):
        return WHOLE // kind.class_count, (*map(kind.numbers(both).__getitem__, both),)
    options = [given[1], TIE] if kind.compares else [*map(kind.normal_form, terms.options)]
    labels = [*map(kind.normal_form, both)]
    keys = [zlib.crc32(label.encode()) % _KEYS for label in labels]
    places = [options.index(it) + 1 if it in options else 0 for it in labels] if options else []
    return WHOLE // len(terms.options) if terms.options else 0, (*keys, *places)


@cache
def _luck_of_an_order(options: int) -> int:
    """Return the mean credit, out of 1,000, that a random ranking of this many options earns.

    With more than eight options, it is taken to be 0.

    >>> [_luck_of_an_order(options) for options in (1, 2, 3, 8)]
    [1000, 500, 167, 30]
    """
    if not 1 < options <= _MOST_ORDERED:
        return WHOLE * (options == 1)
    squares = np.square(np.array([*permutations(range(options))]) - np.arange(options)).sum(axis=1)
    spearman = 1 - 6 * squares / (options**3 - options)
    return round(WHOLE * float(np.maximum(2 * spearman - 1, 0).mean()))
