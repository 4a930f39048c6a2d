"""One annotator's answers, and how far they have agreed with others over time."""

from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np

from livetally.engine.leaderboard.live import with_competitors
from livetally.engine.weighing import weigh_answers
from livetally.records import Annotation, as_record
from livetally_stream.adapters.redis.items import IdRange
from livetally_stream.service import OpenProject

ITEMS_READ = 250_000
LISTED = 500

_WEIGHED = 2000  # beside those listed
_AT_ONCE = 200
_MOST_POINTS, _FEWEST_A_POINT = 30, 10


def work_of(opened: OpenProject, annotator: str) -> dict[str, Any]:
    """List their latest answers, with a trend. Nothing indexes them, so it scans the items."""
    answers, items_read = list[Annotation](), 0
    for items in opened.items.scan(IdRange("", None)):
        known = (it.answers(name) for name, it in items.items() if it.knows(annotator))
        answers += (answer for own in known for answer in own if answer.annotator == annotator)
        if (items_read := items_read + len(items)) >= ITEMS_READ:
            break
    answers.sort(key=lambda it: it.stamp)
    latest, spread = answers[: -LISTED - 1 : -1], answers[:: len(answers) // _WEIGHED + 1]
    found = dict(_compared(opened, annotator, [*{it.item for it in (*latest, *spread)}]))
    rated = [(it.stamp[0] / 1e6, found.get(it.item, {}).get("agreement")) for it in spread]
    return {
        "answers": [as_record(it, timed=True) | found.get(it.item, {}) for it in latest],
        "found": len(answers),
        "complete": items_read < ITEMS_READ or items_read >= opened.items.count(),
        "trend": _trend([(time, it) for time, it in rated if it is not None]),
    }


def _compared(
    opened: OpenProject, annotator: str, names: Sequence[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each item, with its estimate and the annotator's agreement on it."""
    remaining = iter(names)
    while some := [*islice(remaining, _AT_ONCE)]:
        items = opened.items.get(dict.fromkeys(with_competitors(some)))
        weighed = (it for it in weigh_answers(opened, items) if it["annotator"] == annotator)
        agreements = {it["item"]: it["agreement"] for it in weighed}
        for name in filter(items.__contains__, some):
            estimate = None if opened.model.kind.compares else items[name].outcome.estimate
            yield name, {"estimate": estimate, "agreement": agreements.get(name)}


def _trend(rated: list[tuple[float, float]]) -> list[dict[str, Any]]:
    """Average the agreements over runs of equally many answers."""
    count = min(max(len(rated) // _FEWEST_A_POINT, 1), _MOST_POINTS)
    runs = np.array_split(np.array(rated), count) if rated else []
    return [{"time": it[-1, 0], "answers": len(it), "agreement": fmean(it[:, 1])} for it in runs]
