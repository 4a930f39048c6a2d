"""One annotator's answers, and how far they have agreed with others over time."""

from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np

from livetally.engine.store.items import Item
from livetally.records import Annotation, Stamp, as_record
from livetally_stream.queries.paging import up_to_a_page
from livetally_stream.queries.weighing import weighed_chunks
from livetally_stream.runtime.threads import check_wanted
from livetally_stream.service import OpenProject

ITEMS_READ = 250_000
LISTED = 500

_WEIGHED = 2000  # beside those listed
_MOST_POINTS, _FEWEST_A_POINT = 30, 10


def work_of(opened: OpenProject, annotator: str) -> dict[str, Any]:
    """Return the annotator's latest answers, and how their agreement has changed over time.

    Only the items that they answered are read.
    """
    answered, unread = list[tuple[Stamp, str]](), opened.answered_items(annotator)
    for items in opened.items.chunks(islice(unread, ITEMS_READ)):
        check_wanted()
        own = (_answer(name, it, annotator) for name, it in items.items())
        answered += ((answer.stamp, answer.item) for answer in own if answer)
    names = [name for _, name in sorted(answered)]
    latest, spread = names[: -LISTED - 1 : -1], names[:: len(names) // _WEIGHED + 1]
    rated = [(it.stamp[0] / 1e6, score) for it, _, score in _compared(opened, annotator, spread)]
    rows = (
        as_record(answer, timed=True)
        | {"estimate": None if opened.model.kind.compares else item.outcome.estimate}
        | {"agreement": agreement}
        for answer, item, agreement in _compared(opened, annotator, latest)
    )
    return {
        "answers": up_to_a_page(rows),
        "found": len(names),
        "complete": next(unread, None) is None,
        "trend": _trend([(time, it) for time, it in rated if it is not None]),
    }


def _answer(name: str, item: Item, annotator: str) -> Annotation | None:
    if not item.knows(annotator):
        return None
    return next((it for it in item.answers(name) if it.annotator == annotator), None)


def _compared(
    opened: OpenProject, annotator: str, names: Sequence[str]
) -> Iterator[tuple[Annotation, Item, float | None]]:
    """Yield the annotator's answer on each of these items, with the item and their agreement."""
    for items, weighed in weighed_chunks(opened, names):
        check_wanted()
        agreements = {it["item"]: it["agreement"] for it in weighed if it["annotator"] == annotator}
        for name, item in items.items():
            if answer := _answer(name, item, annotator):
                yield answer, item, agreements.get(name)


def _trend(rated: list[tuple[float, float]]) -> list[dict[str, Any]]:
    """Average (time, agreement) pairs in equal consecutive groups, into up to 30 chart points."""
    count = min(max(len(rated) // _FEWEST_A_POINT, 1), _MOST_POINTS)
    runs = np.array_split(np.array(rated), count) if rated else []
    return [{"time": it[-1, 0], "answers": len(it), "agreement": fmean(it[:, 1])} for it in runs]
