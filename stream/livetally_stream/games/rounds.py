"""Hands items to players, with gold mixed in, and shows nothing that would reveal the gold."""

import random
from collections.abc import Collection, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from livetally.engine.store.items import Item
from livetally.io.tasks import SHOWN_FIELDS
from livetally.records import PRIORITY
from livetally.records.pairs import competitors_of
from livetally_stream.control.games import Play
from livetally_stream.games.asking import picker_for
from livetally_stream.games.asking.pairs import shown_with
from livetally_stream.games.asking.picker import Picker
from livetally_stream.rules.admission import NEWCOMER_ANSWERS, Admission, Door, told_to_player
from livetally_stream.service import OpenProject, Service
from livetally_stream.store.games.hand_outs import Holding, Holdings

_NEWCOMER_FACTOR, _MOST_GOLD_RATE = 3, 0.5


class Round(NamedTuple):
    annotator: str
    limit: int


def holdings_of(opened: OpenProject) -> Holdings:
    return Holdings(opened.store.connection, opened.project.name, opened.project.creator)


def shown_items(name: str) -> Sequence[str]:
    """Return the items that a player sees for this id: a pair's two competitors, or else itself."""
    return competitors_of(name) or [name]


def hand_out(service: Service, project: str, rounds: Sequence[Round]) -> list[dict[str, Any]]:
    """Return each player's next `items`, or why the player is `stopped`.

    Items that a player was handed and has not answered come first, so asking again shows nothing
    new.
    """
    with service.reading(project) as opened:
        # Read before the items, so that an answer on its way shows in one or the other.
        holdings = holdings_of(opened).read({it.annotator for it in rounds})
        counts = {it["annotator"]: it["n"] for it in opened.annotators.states([*holdings])}
        picker = picker_for(opened, door := Door(service, opened))
        picker.read_ahead({name for it in holdings.values() for name in chain(*it)})
        done = {who: _drop_finished(picker, who, it) for who, it in holdings.items()}
        admissions, limits = door.admit(holdings), []
        for who, asked in rounds:
            holding, admission = holdings[who], admissions[who]
            uncounted = {*holding.answered}.difference(done[who])
            limits.append(limit := admission.allowed(asked, len(uncounted)))
            if admission.stage:
                done[who] += _keep_only(holding, admission.stage.items)
                others = (it for it in admission.stage.items if it not in {*chain(*holding)})
                holding.unanswered.extend(islice(others, max(limit - len(holding.unanswered), 0)))
            elif limit:
                done[who] += _keep_only(holding, {*holding.unanswered} - door.reserved)
                rate = gold_rate_for(opened.project.play, counts.get(who, 0))
                _top_up(picker, who, holding, limit, rate)
        picker.finish()
        holdings_of(opened).change({who: (done[who], holdings[who].unanswered) for who in done})
        return [
            _reply(picker, admissions[who], holdings[who].unanswered[:limit])
            for (who, _), limit in zip(rounds, limits, strict=True)
        ]


def gold_rate_for(play: Play, answers: int) -> float:
    """Return the fraction of a player's items that should be gold, given their answer count."""
    rate = play.gold_rate
    return min(_NEWCOMER_FACTOR * rate, _MOST_GOLD_RATE) if answers < NEWCOMER_ANSWERS else rate


def _reply(picker: Picker, admission: Admission, names: list[str]) -> dict[str, Any]:
    if admission.stop:
        return told_to_player(admission.stop)
    items = [_for_player(picker, state) for state in picker.states(names)]
    return {"items": items, **admission.described()}


def _keep_only(holding: Holding, wanted: Collection[str]) -> list[str]:
    """Remove from a player's unanswered items any that are not `wanted`, and return those.

    This is needed when the player starts or ends the entry test.
    """
    others = [name for name in holding.unanswered if name not in wanted]
    holding.unanswered[:] = (name for name in holding.unanswered if name in wanted)
    return others


def _drop_finished(picker: Picker, annotator: str, holding: Holding) -> list[str]:
    """Remove and return a player's handed-out items that are answered in Redis, or deleted.

    An item stays even if others' answers have settled it meanwhile. That never happens to a gold
    item, so if such items vanished, the player could tell which of the rest are likely to be gold.
    """
    done = [
        name
        for name, item in picker.read([*chain(*holding)])
        if item.knows(annotator) or not all(it.exists for _, it in picker.read(shown_items(name)))
    ]
    holding.unanswered[:] = (name for name in holding.unanswered if name not in done)
    return done


def _top_up(picker: Picker, annotator: str, holding: Holding, limit: int, gold_rate: float) -> None:
    """Hand a player more items until they have `limit`, with gold at random places among them."""
    if (missing := limit - len(holding.unanswered)) <= 0:
        return
    held = {*chain(*holding)}
    names = picker.open_items(annotator, missing, held)
    if gold := picker.hidden_gold(annotator, gold_rate, len(names), held):
        forms = {_fields_of(picker, name) for name in names}
        for name in gold:
            if _fields_of(picker, name) in forms:  # or else its metadata would stand out
                names.insert(random.randint(0, len(names)), name)
    holding.unanswered.extend(names)


def _fields_of(picker: Picker, name: str) -> frozenset[str]:
    return frozenset(key for _, item in picker.read(shown_items(name)) for key in _public(item))


def _for_player(picker: Picker, state: dict[str, Any]) -> dict[str, Any]:
    if "item" in state:
        [(name, item)] = picker.read([state["item"]])
        return {"item": name, "metadata": _public(item)}
    shown = shown_with(state).items()
    return state | {
        "metadata": {field: _public(it) for field, name in shown for _, it in picker.read([name])}
    }


def _public(item: Item) -> dict[str, Any]:
    """Return the fields of an item's metadata that players may see, sorted by name.

    Their original order could reveal which upload the item came from.
    """
    fields = sorted((item.metadata or {}).items())
    if item.is_described_by_file:
        return {key: value for key, value in fields if key in SHOWN_FIELDS}
    return {key: value for key, value in fields if key != PRIORITY}
