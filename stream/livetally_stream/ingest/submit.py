"""From a request's records to the log."""

import zlib
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from livetally.engine.items import Item
from livetally.errors import InputError
from livetally.records import Annotation, Edit, RetractionById, as_record, is_missing, parse_record
from livetally_stream import limits
from livetally_stream.adapters.log import Positions
from livetally_stream.control.projects import Project
from livetally_stream.errors import UnavailableError
from livetally_stream.ingest import messages
from livetally_stream.ingest.answer_limit import surplus
from livetally_stream.service import Service


@dataclass(frozen=True)
class Receipt:
    edits: list[Edit]
    rejected: list[dict[str, Any]]
    positions: Positions  # processing has to reach these for the edits to show


def submit(service: Service, name: str, records: list[object]) -> Receipt:
    """Check each record and make it durable. Refused ones are logged too, to be inspected."""
    project = service.projects.get(name)
    verdicts = _check(project, records)
    has_labels = bool(project.model.settings.classes)
    if not all(map(partial(_is_verbatim, has_labels), records, verdicts)):
        # Another replica may have added the very class that was refused or respelled.
        latest = service.projects.get(name, fresh=True)
        if latest is not project:
            project, verdicts = latest, _check(latest, records)

    _refuse_surplus(service, name, verdicts)

    partition_count = service.log.partition_count(project.topic)
    edits, rejected = [], []
    by_partition = defaultdict(list)
    for index, (record, verdict) in enumerate(zip(records, verdicts, strict=True)):
        if isinstance(verdict, InputError):
            rejected.append({"index": index, "reason": str(verdict)})
            by_partition[0].append(messages.refusal(str(verdict), messages.excerpt(record)))
            continue
        assert isinstance(record, dict)
        edits.append(verdict)
        # CRC-32 is how librdkafka places keys, so those producers and ours agree.
        key = verdict.id if isinstance(verdict, RetractionById) else verdict.item
        plain = as_record(verdict, timed=not is_missing(record.get("time")))
        if "value" in plain:
            plain["value"] = project.model.kind.for_log(record["value"], plain["value"])
        by_partition[zlib.crc32(key.encode()) % partition_count].append(plain)
    packed = [(part, body) for part, plain in by_partition.items() for body in messages.pack(plain)]
    if not packed:
        return Receipt(edits, rejected, {})
    positions = service.log.append(project.topic, packed, checked=project.history[-1][0])
    service.backlog.add(name, positions)
    return Receipt(edits, rejected, positions)


def _refuse_surplus(service: Service, name: str, verdicts: list[Edit | InputError]) -> None:
    """The workers would, but only after the answers had been acknowledged."""
    crowded = set(service.backlog.crowded_items(name))
    if len(verdicts) > (many := limits.ANSWERS_AN_ITEM / 10):
        counts = Counter(it.item for it in verdicts if isinstance(it, Annotation))
        crowded |= {item for item, count in counts.items() if count > many}
    crowding = {
        at: it
        for at, it in enumerate(verdicts if crowded else ())
        if isinstance(it, Annotation) and it.item in crowded
    }
    items = {it.item: Item() for it in crowding.values()}
    with suppress(UnavailableError):
        items.update(service.store(name).stored_items([*items]))
    places = [*crowding]
    for at, reason in surplus([*crowding.values()], items).items():
        verdicts[places[at]] = InputError(reason)


def _is_verbatim(has_labels: bool, record: Any, verdict: Edit | InputError) -> bool:
    if has_labels and isinstance(verdict, Annotation) and verdict.value is not None:
        return verdict.value in (record["value"], str(record["value"]))
    return not isinstance(verdict, InputError)


def _check(project: Project, records: list[object]) -> list[Edit | InputError]:
    verdicts: list[Edit | InputError] = []
    for record in records:
        try:
            verdicts.append(parse_record(record, project.model.kind.parse, (0, 0, 0, 0)))
        except InputError as error:
            verdicts.append(error)
    return verdicts
