"""What to ask an annotator next."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from livetally_stream.games.asking.least_sure import LeastSure
from livetally_stream.games.asking.pairs import Pairs
from livetally_stream.games.asking.picker import Picker
from livetally_stream.games.asking.working_set import WorkingSet
from livetally_stream.queries.paging import up_to_a_page
from livetally_stream.service import OpenProject, Service


class Ask(NamedTuple):
    annotator: str
    limit: int
    gold: int  # how many of them should be gold


def picker_for(opened: OpenProject) -> Picker:
    if opened.model.kind.compares:
        return Pairs(opened)
    return WorkingSet(opened) if opened.project.working_set else LeastSure(opened)


def next_items(service: Service, project: str, asks: Sequence[Ask]) -> list[list[dict[str, Any]]]:
    """Return, for each ask, the best open items with the gold ones among them."""
    with service.reading(project) as opened:
        picker = picker_for(opened)
        picked = [[] if it.annotator in opened.project.bans else _pick(picker, it) for it in asks]
        picker.finish()
        return [up_to_a_page(picker.states(names)) for names in picked]


def _pick(picker: Picker, ask: Ask) -> list[str]:
    checks = picker.gold_items(ask.annotator, min(ask.gold, ask.limit)) if ask.gold else []
    wanted = ask.limit - len(checks)
    chosen = picker.open_items(ask.annotator, wanted) if wanted else []
    for check in checks:
        chosen.insert(random.randint(0, len(chosen)), check)
    return chosen
