"""Which answers start or stop counting for points when items change."""

import heapq
import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import permutations
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np

from livetally.annotators.points import WHOLE, DayScore, Payout
from livetally.engine.live.shuffling import Credits, card_of, face_of, place_of
from livetally.engine.live.state import Parameters
from livetally.engine.store.items import BLANK, COUNTED, END, Item
from livetally.kinds.base import Kind
from livetally.kinds.categorical import Categorical
from livetally.kinds.ranking import Ranking
from livetally.records import OPTIONS
from livetally.records.pairs import TIE

MOST_PAID = 200  # answers on an item that is not gold, since each move of its estimate reprices all
CARD_BYTES = 2 * 2**20  # for one item's cards, each of which holds a copy of the estimate

_Row: TypeAlias = tuple[int, bytes, bytes]  # an answer's time, annotator and value

_ALWAYS_PAID = 10  # answers on an item, however large its estimate
_DAY = 86_400 * 10**6
_KEYS = 2**14  # which bounds the size of a day's score
_MOST_ORDERED = 8  # options, all of whose orders are tried
_TIME_AND_STATUS = struct.Struct(">Q14xBx")


class _Terms(NamedTuple):
    """All that the price of an answer depends on, besides its value."""

    face: bytes  # the estimate, as `face_of` packs it
    is_gold: bool
    options: tuple[str, ...]


def payouts_between(project: Parameters, changes: Iterable[tuple[str, Item, Item]]) -> list[Payout]:
    """Return the payouts that follow from some items, each with its id, as it was and as it is."""
    prices, payouts = _Prices(project.model.kind), list[Payout]()
    for name, was, now in changes:
        before, after = _terms(project, was), _terms(project, now)
        if before == after and (not after or (was.rows, was.texts) == (now.rows, now.texts)):
            continue
        old, new = prices.paid_rows(was, before), prices.paid_rows(now, after)
        if before == after:
            old, new = old - new, new - old
        for sign, terms, item, rows in ((-1, before, was, old), (1, after, now, new)):
            if terms and rows:
                payouts += prices.payouts(sign, name, item, terms, rows)
    return payouts


def points_on(project: Parameters, items: Mapping[str, Item]) -> dict[str, int]:
    """Work out each annotator's points from all of a project's items."""
    days, points = defaultdict[tuple[str, int], list[Payout]](list), Counter[str]()
    for payout in payouts_between(project, ((name, BLANK, it) for name, it in items.items())):
        days[payout.annotator, payout.day].append(payout)
    for (annotator, _), payouts in days.items():
        cards = [payout.card for payout in payouts if payout.card]
        score = DayScore(shuffled=Credits(project.model.kind).shuffled_change((), cards))
        for payout in payouts:
            score.add(payout)
        points[annotator] += score.points
    return dict(points)


def _terms(project: Parameters, item: Item) -> _Terms | None:
    """Return the terms on which the item pays, if it does. A lone answer cannot earn by itself."""
    outcome, kind = item.outcome, project.model.kind
    if outcome.state != "settled" or outcome.n < 2 - outcome.gold:
        return None
    if item.generation != project.generation:  # points start from zero, as statistics do
        return None
    options = (item.metadata or {}).get(OPTIONS, ()) if kind.takes_options else ()
    return _Terms(face_of(outcome.estimate, outcome.spread), outcome.gold, tuple(options))


class _Prices:
    """Prices each label once for each estimate, since labels repeat."""

    def __init__(self, kind: Kind[Any]) -> None:
        self._kind, self._credits = kind, Credits(kind)
        self._has_labels = isinstance(kind, Categorical) or kind.takes_options or kind.compares
        self._known: dict[tuple[_Terms, bytes], tuple[int, int, tuple[int, ...]]] = {}

    def paid_rows(self, item: Item, terms: _Terms | None) -> set[_Row]:
        """Return the item's answers that are paid: those in force, or the earliest of very many."""
        if terms is None:
            return set()
        texts, unpaid = item.texts.split(END), {b"", *map(str.encode, item.outcome.set_aside or ())}
        rows = {
            (time, annotator, value)
            for (time, status), annotator, value in zip(
                _TIME_AND_STATUS.iter_unpack(item.rows), texts[::3], texts[1::3], strict=False
            )
            if status == COUNTED and annotator not in unpaid
        }
        most = len(rows) if terms.is_gold else MOST_PAID
        if not self._has_labels:
            most = min(most, max(CARD_BYTES // len(terms.face), _ALWAYS_PAID))
        return rows if len(rows) <= most else {*heapq.nsmallest(most, rows)}

    def payouts(
        self, sign: int, name: str, item: Item, terms: _Terms, rows: Iterable[_Row]
    ) -> Iterator[Payout]:
        place = b"" if self._has_labels else place_of(name, self._kind.size(item.outcome.estimate))
        for time, annotator, value in rows:
            if (price := self._known.get((terms, value))) is None:
                price = self._known[terms, value] = self._price(terms, item.outcome.estimate, value)
            card = place and card_of(place, value, terms.face)
            yield Payout(annotator.decode(), time // _DAY, sign, terms.is_gold, *price, card)

    def _price(self, terms: _Terms, truth: Any, value: bytes) -> tuple[int, int, tuple[int, ...]]:
        """Return a value's credit, the luck of a blind choice, and any labels."""
        kind, credit = self._kind, self._credits.of(value, terms.face)
        if not self._has_labels:
            return credit, _luck_of_an_order(len(truth)) if isinstance(kind, Ranking) else 0, ()
        given = msgspec.json.decode(value)
        both = kind.certain(given).estimate, truth
        if isinstance(kind, Categorical):
            return credit, WHOLE // kind.class_count, (*map(kind.numbers(both).__getitem__, both),)
        options = [given[1], TIE] if kind.compares else [*map(kind.normal_form, terms.options)]
        labels = [*map(kind.normal_form, both)]
        keys = [zlib.crc32(label.encode()) % _KEYS for label in labels]
        places = [options.index(it) if it in options else -1 for it in labels] if options else []
        return credit, WHOLE // len(terms.options) if terms.options else 0, (*keys, *places)


@cache
def _luck_of_an_order(options: int) -> int:
    """Return the mean credit of a ranking in a blind order. It is slight with many options.

    >>> [_luck_of_an_order(options) for options in (1, 2, 3, 8)]
    [1000, 500, 167, 30]
    """
    if not 1 < options <= _MOST_ORDERED:
        return WHOLE * (options == 1)
    squares = np.square(np.array([*permutations(range(options))]) - np.arange(options)).sum(axis=1)
    spearman = 1 - 6 * squares / (options**3 - options)
    return round(WHOLE * float(np.maximum(2 * spearman - 1, 0).mean()))
