"""Routes that back up a whole project, and restore one."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from livetally.errors import InputError
from livetally.io.formats.backup import DECISION_KEY
from livetally.records.fields import parse_id
from livetally_stream.api import schemas
from livetally_stream.api.access import TheToken
from livetally_stream.api.bodies import (
    FILE_BODY,
    Reporting,
    new_upload,
    saved_body,
    while_connected,
)
from livetally_stream.api.dependencies import TheService
from livetally_stream.api.reads import Download
from livetally_stream.api.routes.projects import declare
from livetally_stream.api.schemas.settings import ProjectSettings
from livetally_stream.api.waiting import caught_up
from livetally_stream.control import backup
from livetally_stream.control.entries import Ban, check_name
from livetally_stream.control.project import Project
from livetally_stream.errors import ConflictError
from livetally_stream.log.base import TopicPartition, topic_of
from livetally_stream.log.decisions import decisions_in, decode_decision
from livetally_stream.queries import listing
from livetally_stream.queries.paging import Listing, State, after_first_page
from livetally_stream.runtime.threads import run_reserved
from livetally_stream.service import Service
from livetally_stream.store.keys import home_of

router = APIRouter(tags=["files"])


@router.get("/{project}/backup", response_class=StreamingResponse)
async def get_backup(project: str, service: TheService, request: Request) -> StreamingResponse:
    """Download a backup of the project, as gzipped JSON Lines.

    It has the settings, the actions on annotators, the records and the decisions.
    """
    await caught_up(request, project)
    return Download(request, _backup(service, project), "application/gzip", f"{project}.backup.gz")


def _backup(service: Service, name: str) -> Iterator[bytes]:
    project = service.projects.get(name, fresh=True)

    def pages() -> Iterator[list[State]]:
        yield from Listing(service, name, listing.everything_stored).pages()
        yield from Listing(service, name, listing.retractions_by_id, is_by_id=False).pages()
        # Last, so that the backup has every number that was used by the time of its records.
        topic, ends = project.decisions_topic, service.log.ends(project.decisions_topic)
        for read in service.log.scan(topic, project.decisions_from(ends), ends):
            yield [{DECISION_KEY: msgspec.Raw(it)} for _, it in decisions_in([read])]
        # A class that was added meanwhile may be in the records, and is not in the heading.
        if service.projects.get(name, fresh=True).model.settings != project.model.settings:
            raise ConflictError(f"project {name} had its settings changed during the backup")

    yield from after_first_page(pages(), partial(backup.encode_backup, project))


@router.post(
    "/{project}/restore",
    status_code=202,
    response_model=schemas.UploadReceipt,
    responses={412: {"model": schemas.Problem, "description": "The project exists already."}},
    openapi_extra=FILE_BODY,
)
async def restore(
    project: str,
    service: TheService,
    token: TheToken,
    request: Request,
    how: Annotated[Reporting, Query()],
) -> Any:
    """Create a project from the backup in the body."""
    async with saved_body(request) as path:
        await run_reserved("intake", _create, service, project, path, token.allows("admin", None))
        intake = await new_upload(request, project, how)

        def take() -> dict[str, Any]:
            for chunk in backup.chunks(path):
                if records := _take_decisions(service, intake.project, chunk):
                    intake.take(records, "line", are_stored=True)
            _start_deciding(service, intake.project)
            return intake.receipt([])

        return await while_connected(request, intake, take)


def _create(service: Service, project: str, path: Path, may_join: bool) -> None:
    check_name(project)
    heading, actions = backup.read_heading(path, project)
    try:
        settings = ProjectSettings.model_validate(heading.settings)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"the backup's setting {fault['loc'][0]}: {fault['msg']}") from None
    bans = [parse_id(it, "annotator") for it in heading.bans]
    settings.partitions = _possible_partitions(service, project, settings.partitions)
    # A copy under another name stays apart, or it would act on the original's annotators.
    group, settings.group = settings.group, None if settings.group else settings.group
    declare(service, project, settings, replaces="")
    service.projects.set_restoring(project, is_under_way=True)
    service.projects.set_audit_size(project, heading.audit_size)
    service.projects.act(project, actions)
    banned = service.projects.get(project).bans  # an older backup has bans, but no actions
    service.projects.act(project, (Ban(project, it) for it in bans if it not in banned))
    if group and may_join and project == heading.project:
        service.projects.join(project, group)
    service.announce_to_group(project)


def _take_decisions(
    service: Service, project: Project, lines: list[tuple[int, object]]
) -> list[tuple[int, object]]:
    """Add the decisions among a backup's lines to the log, and return the other lines.

    A decision is a change of an item's state, such as settling.
    """
    topic, records, batches = project.decisions_topic, [], defaultdict(list)
    count = 1 if project.has_one_home else service.log.partition_count(project.topic)
    for number, line in lines:
        if backup.is_action(line):
            continue
        if not (isinstance(line, dict) and line.keys() == {DECISION_KEY}):
            records.append((number, line))
            continue
        try:
            item = decode_decision(body := msgspec.json.encode(line[DECISION_KEY])).item
        except msgspec.ValidationError as error:
            raise InputError(f"line {number} holds no decision: {error}") from None
        batches[TopicPartition(topic, home_of(item, count))].append((item.encode(), body))
    if batches:
        if len(ends := service.log.ends(topic)) < count:
            service.log.grow(topic, count)
        service.log.publish(batches, {TopicPartition(topic, at): it for at, it in ends.items()})
    return records


def _start_deciding(service: Service, project: Project) -> None:
    """End a restore, and let the project's items settle and reopen again.

    The workers first read the restored decisions (items' changes of state) back from the log. The
    next resync then compares each item with its last decision.
    """
    opened = service.open(project.name)
    opened.store.hold_decisions(service.log.ends(project.topic))
    opened.store.fence_owners(range(opened.checkpoint.partitions))
    service.projects.set_restoring(project.name, is_under_way=False)
    service.announce_change(project.name)


def _possible_partitions(service: Service, project: str, wanted: int | None) -> int | None:
    """Choose a restored project's number of partitions, where its backup has `wanted`.

    The result is higher if a leftover Kafka topic already has more. It is None without Kafka, or if
    the backup gives no number.
    """
    if wanted is None or not service.config.kafka:
        return None
    service.log.create_project(project, wanted)  # a deleted project may have left its topic
    return max(wanted, len(service.log.ends(topic_of(project))))
