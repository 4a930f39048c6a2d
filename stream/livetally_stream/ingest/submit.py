"""Checks a request's records, and appends them to the log."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from propcache.api import cached_property

from livetally.errors import InputError, quoted
from livetally.kinds.base import Kind
from livetally.records import Annotation, Edit, RetractionById, as_record
from livetally.records.fields import is_missing
from livetally.records.parsing import parse_record, warning_about
from livetally_stream.control.project import Project
from livetally_stream.ingest import headers, messages
from livetally_stream.ingest.item_checks import Checked, refuse_surplus, refuse_unlisted
from livetally_stream.ingest.refusals import Refusal, condensed, excerpt
from livetally_stream.log.base import NewMessage, Positions
from livetally_stream.service import Service
from livetally_stream.store.keys import home_of


@dataclass(frozen=True)
class Receipt:
    checked: Sequence[Checked]  # for each record
    positions: Positions  # the log has to be counted up to these for the edits to show
    warned: Sequence[str | None] = ()  # for each record

    @cached_property
    def edits(self) -> list[Edit]:
        return [it for it in self.checked if not isinstance(it, InputError)]

    @cached_property
    def rejected(self) -> list[dict[str, Any]]:
        errors = ((at, it) for at, it in enumerate(self.checked) if isinstance(it, InputError))
        return [{"index": index, "reason": str(error)} for index, error in errors]

    @cached_property
    def warnings(self) -> list[dict[str, Any]]:
        return [{"index": at, "reason": it} for at, it in enumerate(self.warned) if it]


def submit(
    service: Service, name: str, records: list[object], place_of: Callable[[int], str] | None = None
) -> Receipt:
    """Check each record and make it durable. Refused ones are logged too, to be inspected.

    `place_of` says where in a file the record with an index came from.
    """
    project = service.projects.get(name)
    checked = _check(project.model.kind, records)
    has_labels = bool(project.model.settings.classes)
    if not all(map(partial(_is_as_given, has_labels), records, checked)):
        # Another replica may have added the very class that was refused or respelled.
        latest = service.projects.get(name, fresh=True)
        if latest is not project:
            project, checked = latest, _check(latest.model.kind, records)
    refuse_unlisted(service, project, checked)
    loads = refuse_surplus(service, project, checked)
    if not records:
        return Receipt([], {})
    positions = _append(service, project, project.model.kind, records, checked, place_of)
    service.backlog.add(name, positions, loads)
    warned = [
        None if isinstance(edit, InputError) else warning_about(record, edit, project.model.kind)
        for record, edit in zip(records, checked, strict=True)
    ]
    return Receipt(checked, positions, warned)


def submit_stored(
    service: Service, name: str, records: list[object], place_of: Callable[[int], str]
) -> Receipt:
    """Make a backup's records durable just as their project stored them.

    Only their form is checked. The project held them, even if its present aliases, options or
    limits would respell or refuse a new record like them.
    """
    project = service.projects.get(name)
    kind, verbatim = project.model.kind, project.model.kind.verbatim()
    checked = _check(verbatim, records)
    for at, edit in enumerate(checked):
        if isinstance(edit, Annotation) and edit.value is not None and not kind.covers(edit.value):
            checked[at] = InputError(f"{quoted(edit.value)} is not among the backup's classes")
    positions = _append(service, project, verbatim, records, checked, place_of)
    service.backlog.add(name, positions, {})
    return Receipt(checked, positions)


def _append(
    service: Service,
    project: Project,
    kind: Kind[Any],
    records: Sequence[Any],
    checked: Sequence[Checked],
    place_of: Callable[[int], str] | None,
) -> Positions:
    """Log the records in their plainest form, each in its item's home partition."""
    partitions = 1 if project.has_one_home else service.log.partition_count(project.topic)
    by_partition, refused, is_parsed = defaultdict(list), [], True
    for at, (record, edit) in enumerate(zip(records, checked, strict=True)):
        if isinstance(edit, InputError):
            reason = f"{place_of(at)}: {edit}" if place_of else str(edit)
            refused.append(Refusal(reason, excerpt(record)))
            continue
        plain = as_record(edit, timed=not is_missing(record.get("time")))
        if (value := plain.get("value")) is not None:
            plain["value"] = kind.for_log(record["value"], value)
            is_parsed &= plain["value"] is value
        key = edit.id if isinstance(edit, RetractionById) else edit.item
        by_partition[home_of(key, partitions)].append(plain)
    by_partition[0] += (refusal.for_log() for refusal in condensed(refused))
    packed = [
        NewMessage(partition, body, headers.checked_by(project, body, is_parsed=is_parsed))
        for partition, own in by_partition.items()
        for body in messages.pack(own)
    ]
    return service.log.append(project.topic, packed)


def _is_as_given(has_labels: bool, record: Any, checked: Checked) -> bool:
    if has_labels and isinstance(checked, Annotation) and checked.value is not None:
        given = record["value"]
        hedged = {str(given): record.get("confidence")}
        return checked.value in (given, str(given), hedged)
    return not isinstance(checked, InputError)


def _check(kind: Kind[Any], records: list[object]) -> list[Checked]:
    checked: list[Checked] = []
    now = time.time_ns() // 1000  # about what the log's stamp will be
    for index, record in enumerate(records):
        try:
            checked.append(parse_record(record, kind, (now, 0, 0, index)))
        except InputError as error:
            checked.append(error)
    return checked
