"""Checks a request's records, and appends them to the log.

Small requests are checked and appended on the event loop. A request moves to a thread only if it is
large or needs a look-up: for a record that is refused or whose label is respelled, for answers that
must be checked against their item's options or size, for a nearly full item, or for this process's
first append to the project.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any

from msgspec.structs import replace
from propcache.api import cached_property

from livetally.errors import InputError, quoted
from livetally.kinds.base import Kind
from livetally.records import Annotation, Edit, RetractionById, as_record
from livetally.records.fields import is_missing
from livetally.records.parsing import parse_record, warning_about
from livetally_stream.control.project import Project
from livetally_stream.ingest import headers, messages
from livetally_stream.ingest.item_checks import (
    Checked,
    loads_and_risks,
    refuse_surplus,
    refuse_unlisted,
)
from livetally_stream.ingest.refusals import Refusal, condensed, excerpt
from livetally_stream.log.base import NewMessage, Positions
from livetally_stream.runtime.threads import logging_outage, run_reserved
from livetally_stream.service import Service
from livetally_stream.store.keys import home_of

SMALL_BODY_BYTES = 8 * 1024  # quick enough to decode and check on the event loop

_RECORDS_ON_THE_LOOP = 1000  # more, as pile up behind a slow append, would hold up other requests


@dataclass(frozen=True)
class SubmitResult:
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
) -> SubmitResult:
    """Check records, and append them to the project's log. Refused ones are logged as refused.

    `place_of` turns a record's index into its place in a file, such as "line 7", for error
    messages.
    """
    project = service.projects.get(name)
    checked = _check(project.model.kind, records)
    if not _are_as_given(project, records, checked):
        # Another replica may have added the very class that was refused or respelled.
        latest = service.projects.get(name, fresh=True)
        if latest is not project:
            project, checked = latest, _check(latest.model.kind, records)
    refuse_unlisted(service, project, checked)
    loads = refuse_surplus(service, project, checked)
    if not records:
        return SubmitResult([], {})
    logged = _with_merged_retractions(project, records, checked)
    packed = _messages(service, project, project.model.kind, *logged, place_of)
    positions = service.log.append(project.topic, packed)
    service.backlog.add(name, positions, loads)
    return SubmitResult(checked, positions, _warnings(project, records, checked))


async def submit_together(
    service: Service, name: str, requests: Sequence[list[object]]
) -> list[SubmitResult]:
    """Check several small requests, log them in one append, and return a result for each."""
    records = [*chain.from_iterable(requests)]
    whole = await _submit_from_memory(service, name, records)
    whole = whole or await run_reserved("intake", submit, service, name, records)
    if len(requests) == 1:
        return [whole]
    return [
        SubmitResult(
            whole.checked[start:end],
            whole.positions if end > start else {},
            whole.warned[start:end],
        )
        for start, end in pairwise(accumulate(map(len, requests), initial=0))
    ]


async def _submit_from_memory(
    service: Service, name: str, records: list[object]
) -> SubmitResult | None:
    """Check and log records on the event loop, if that needs no blocking look-up or heavy work.

    Otherwise returns None, having logged nothing, and the caller must run `submit` on a thread.
    """
    project = service.projects.find_usable(name)
    if not (
        0 < len(records) <= _RECORDS_ON_THE_LOOP and project and service.backlog.has_followed(name)
    ):
        return None
    kind = project.model.kind
    # An item's options are in Redis, and a short polygon can take long to draw as a mask.
    if kind.takes_options or kind.sized:
        return None
    checked = _check(kind, records)
    loads, at_risk = loads_and_risks(project, checked, service.backlog.crowded_items(name))
    if at_risk or not _are_as_given(project, records, checked):
        return None
    packed = _messages(service, project, kind, *_with_merged_retractions(project, records, checked))
    positions = await logging_outage("intake", service.log.append_async(project.topic, packed))
    service.backlog.add(name, positions, loads)
    return SubmitResult(checked, positions, _warnings(project, records, checked))


def submit_stored(
    service: Service, name: str, records: list[object], place_of: Callable[[int], str]
) -> SubmitResult:
    """Log records that a project has already accepted once, such as a backup's, unchanged.

    Only their form and classes are checked. The project's present aliases, options or limits might
    respell or refuse a new record like them, and are not applied.
    """
    project = service.projects.get(name)
    kind, verbatim = project.model.kind, project.model.kind.verbatim()
    checked = _check(verbatim, records)
    for at, edit in enumerate(checked):
        if isinstance(edit, Annotation) and edit.value is not None and not kind.covers(edit.value):
            checked[at] = InputError(f"{quoted(edit.value)} is not among the backup's classes")
    packed = _messages(service, project, verbatim, records, checked, place_of)
    positions = service.log.append(project.topic, packed)
    service.backlog.add(name, positions, {})
    return SubmitResult(checked, positions)


def _with_merged_retractions(
    project: Project, records: list[object], checked: list[Checked]
) -> tuple[list[object], list[Checked]]:
    """For each retraction by an annotator who was merged into another id, add one under that id.

    A merge moves answers to the new id. The original retraction is kept too, since an answer that
    arrived after the merge may not have moved yet.
    """
    if not project.actions.former_ids:
        return records, checked
    more_records, more_checked = [*records], [*checked]
    for record, edit in zip(records, checked, strict=True):
        if isinstance(edit, Annotation) and edit.value is None:
            present = project.actions.present_id(edit.annotator)
            if present != edit.annotator:
                more_records.append(record)
                more_checked.append(replace(edit, annotator=present))
    return more_records, more_checked


def _messages(
    service: Service,
    project: Project,
    kind: Kind[Any],
    records: Sequence[Any],
    checked: Sequence[Checked],
    place_of: Callable[[int], str] | None = None,
) -> list[NewMessage]:
    """Pack checked records into log messages, each for the partition that stores its items.

    Refused records go to partition 0, marked as refused.
    """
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
            if "suggested" in plain:
                plain["suggested"] = kind.for_log(record["suggested"], plain["suggested"])
        key = edit.id if isinstance(edit, RetractionById) else edit.item
        by_partition[home_of(key, partitions)].append(plain)
    if refused:
        by_partition[0] += (refusal.for_log() for refusal in condensed(refused))
    return [
        NewMessage(partition, body, headers.checked_by(project, body, is_parsed=is_parsed))
        for partition, own in by_partition.items()
        for body in messages.pack(own)
    ]


def _warnings(project: Project, records: list[object], checked: list[Checked]) -> list[str | None]:
    return [
        None if isinstance(edit, InputError) else warning_about(record, edit, project.model.kind)
        for record, edit in zip(records, checked, strict=True)
    ]


def _are_as_given(project: Project, records: list[object], checked: list[Checked]) -> bool:
    """Return whether every record was accepted with its label unchanged.

    If so, newer settings would read the records in the same way, and need not be fetched.
    """
    return all(map(partial(_is_as_given, bool(project.model.settings.classes)), records, checked))


def _is_as_given(has_labels: bool, record: Any, checked: Checked) -> bool:
    if has_labels and isinstance(checked, Annotation) and checked.value is not None:
        if checked.suggested != record.get("suggested"):
            return False
        given = record["value"]
        if checked.value in (given, str(given)):
            return True
        return bool(checked.value == {str(given): record.get("confidence")})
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
