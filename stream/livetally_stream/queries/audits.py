"""Draws a project's random audit, and estimates its totals, from the items that Redis holds."""

from typing import Any

import msgspec

from livetally.decisions.audits import draw
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.batch.totals import Question, totals_of
from livetally.engine.store.snapshot import ItemFacts, Snapshot
from livetally_stream.config import Config
from livetally_stream.service import Service, connect
from livetally_stream.store.items.reader import IdRange


def draw_as_json(config: Config, name: str, size: int, seed: int) -> list[bytes]:
    """Draw random answered items for an expert to check, until the audit has `size` items.

    The audit's size is recorded in the control topic. Returns the drawn items as JSON.
    """
    with connect(config) as service:
        drawn = _draw(service, name, size, seed)
        service.projects.set_audit_size(name, drawn["size"])
    return [msgspec.json.encode(drawn)]


def unanswered_as_json(config: Config, name: str, size: int, seed: int) -> list[bytes]:
    """Return, as JSON, the items that an expert must still check in a random audit of `size`.

    This only reads: the audit's size is not recorded.
    """
    with connect(config) as service:
        return [msgspec.json.encode(_draw(service, name, size, seed))]


def totals_as_json(config: Config, name: str, question: Question) -> list[bytes]:
    with connect(config) as service, service.reading(name) as opened:
        items, facts = opened.items.scan(IdRange("", None)), ItemFacts()
        snapshot = Snapshot(items, opened.project.bans, facts)
        project = service.projects.get(name, fresh=True)  # which has every class that was read
    fit = Fit.of(project.model, BatchPart(snapshot.answers, snapshot.annotators))
    question = question._replace(size=project.audit_size)
    rows, notes = totals_of(fit, question, facts.metadata, facts.settled)
    return [msgspec.json.encode({"totals": rows, "notes": notes})]


def _draw(service: Service, name: str, size: int, seed: int) -> dict[str, Any]:
    answered, audited = list[str](), set[str]()
    with service.reading(name) as opened:
        for chunk in opened.items.scan(IdRange("", None)):
            outcomes = {item: it.outcome for item, it in chunk.items()}
            answered += (item for item, it in outcomes.items() if it.n)
            audited.update(item for item, it in outcomes.items() if it.audit)
    items = draw(answered, audited, size, seed)
    return {"items": items, "size": len(audited) + len(items), "audited": len(audited)}
