"""Chooses which items to ask an annotator about next."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from livetally_stream.games.asking.least_sure import LeastSure
from livetally_stream.games.asking.pairs import Pairs
from livetally_stream.games.asking.picker import Picker
from livetally_stream.games.asking.working_set import WorkingSet
from livetally_stream.queries.paging import up_to_a_page
from livetally_stream.rules.admission import Admission, Door
from livetally_stream.service import OpenProject, Service


class Ask(NamedTuple):
    annotator: str
    limit: int
    gold: int  # how many of them should be gold


def picker_for(opened: OpenProject, door: Door) -> Picker:
    sort = WorkingSet if opened.project.working_set else LeastSure
    picker = Pairs(opened) if opened.model.kind.compares else sort(opened)
    picker.reserved = door.reserved
    return picker


def next_items(service: Service, project: str, asks: Sequence[Ask]) -> list[dict[str, Any]]:
    """Choose the next items for each request: the best open items, with any gold mixed in."""
    with service.reading(project) as opened:
        picker = picker_for(opened, door := Door(service, opened))
        admissions = door.admit({it.annotator for it in asks})
        picked = [_pick(picker, it, admissions[it.annotator]) for it in asks]
        picker.finish()
        return [
            {"items": up_to_a_page(picker.states(names)), **admissions[ask.annotator].described()}
            for ask, names in zip(asks, picked, strict=True)
        ]


def _pick(picker: Picker, ask: Ask, admission: Admission) -> list[str]:
    limit = admission.allowed(ask.limit)
    if admission.stage or not limit:
        return admission.stage.items[:limit] if admission.stage else []
    checks = picker.gold_items(ask.annotator, min(ask.gold, limit)) if ask.gold else []
    wanted = limit - len(checks)
    chosen = picker.open_items(ask.annotator, wanted) if wanted else []
    for check in checks:
        chosen.insert(random.randint(0, len(chosen)), check)
    return chosen
