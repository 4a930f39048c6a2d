"""What `wait=true` returns: the items' new states, and a score for each answer."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec

from livetally.records import Annotation, Edit, RetractionById
from livetally.records.comparisons import with_sides
from livetally.records.pairs import is_pair, with_competitors
from livetally_stream import limits
from livetally_stream.queries.weighing import weighed_chunks
from livetally_stream.service import OpenProject
from livetally_stream.store.items.references import items_using


def results_of(
    opened: OpenProject, requests: Sequence[Sequence[Edit]]
) -> list[dict[str, Any] | None]:
    """Read what `wait=true` returns for several requests: item states, and answers' scores.

    Reading for several costs little more than for one. Each state is already encoded as JSON. A
    request gets None if its states are over the limit on a body's size.
    """
    withdrawn = {edit.id for edit in chain(*requests) if isinstance(edit, RetractionById)}
    by_id = items_using(opened.store.connection, opened.items.keys, withdrawn)

    def items_of(edits: Sequence[Edit]) -> list[str]:
        named = [edit.item for edit in edits if not isinstance(edit, RetractionById)]
        named += chain(*(by_id[edit.id] for edit in edits if isinstance(edit, RetractionById)))
        return [*dict.fromkeys(with_competitors(named))]

    touched = [*map(items_of, requests)]
    answers = [
        dict.fromkeys((edit.item, edit.annotator) for edit in edits if isinstance(edit, Annotation))
        for edits in requests
    ]
    sent, size = {*chain(*answers)}, 0
    states: dict[str, msgspec.Raw] = {}
    scores: dict[tuple[str, str], dict[str, Any]] = {}
    for items, weighed in weighed_chunks(opened, dict.fromkeys(chain(*touched))):
        for name in (name for name in items if not is_pair(name)):
            states[name] = msgspec.Raw(msgspec.json.encode(items[name].view(name)))
            size += len(states[name])
        scores |= {key: _score(it) for it in weighed if (key := _key(it)) in sent}
        if size > limits.BODY_BYTES:
            states.clear()
            return [results_of(opened, [it])[0] for it in requests] if requests[1:] else [None]
    authors = opened.annotators.states([*{annotator for _, annotator in sent}])
    qualities = {state["annotator"]: state["quality"] for state in authors}
    return [
        {
            "items": [states[name] for name in names if name in states],
            "scores": [
                scores[item, who] | {"quality": qualities[who]}
                for item, who in own
                if (item, who) in scores and who in qualities
            ],
        }
        for names, own in zip(touched, answers, strict=True)
    ]


def _key(answer: dict[str, Any]) -> tuple[str, str]:
    return answer["item"], answer["annotator"]


def _score(answer: dict[str, Any]) -> dict[str, Any]:
    return {name: it for name, it in with_sides(answer).items() if name not in ("value", "weight")}
