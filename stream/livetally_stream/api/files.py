"""The route that takes a whole file."""

import tempfile
import threading
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import Field, create_model
from tenacity import (
    RetryError,
    Retrying,
    retry_if_exception_type,
    stop_after_delay,
    stop_when_event_set,
    wait_fixed,
)

from livetally.engine.from_files import parsed_columns
from livetally.errors import InputError
from livetally.io.readers.batches import Place
from livetally.io.readers.containers import unpacks_beyond
from livetally.io.readers.files import Files
from livetally.io.readers.folder import File
from livetally.io.readers.options import ReadOptions
from livetally.io.readers.source import Source
from livetally_stream import limits
from livetally_stream.api import schemas
from livetally_stream.api.dependencies import TheService
from livetally_stream.errors import BusyError, TooLargeError, UnavailableError
from livetally_stream.ingest.submit import submit
from livetally_stream.operations.threads import run_reserved
from livetally_stream.service import Service

router = APIRouter(tags=["files"])

_FAULTS_LISTED, _REGISTRATIONS_AT_ONCE = 100, 500
_PATIENCE_SECONDS = 600
_BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

_READ_OPTIONS: dict[str, Any] = {it.name: (it.type, it.default) for it in fields(ReadOptions)}
_READ_OPTIONS["point_radius"] = (float, Field(ReadOptions.point_radius, gt=0, le=1e6))
_Upload = create_model(
    "Upload",
    gold=(bool, Field(False, description="The file holds known values.")),
    strict=(bool, Field(False, description="Take nothing if any record is bad.")),
    **_READ_OPTIONS,
)


@router.post(
    "/{project}/upload",
    status_code=202,
    response_model=schemas.UploadReceipt,
    openapi_extra={"requestBody": {"required": True, "content": _BINARY}},
)
async def upload(
    project: str,
    service: TheService,
    request: Request,
    how: Annotated[_Upload, Query()],  # type: ignore[valid-type]
) -> Any:
    """Send a file as the body, in any form that `livetally send` reads, and with its options."""
    await run_reserved("intake", service.projects.get, project)
    options: dict[str, Any] = dict(how)
    gold, strict = options.pop("gold"), options.pop("strict")
    service.backlog.check(project)
    with tempfile.NamedTemporaryFile() as file:
        async for chunk in request.stream():
            await run_reserved("intake", file.write, chunk)
        file.flush()
        if await run_reserved("intake", unpacks_beyond, Path(file.name), limits.UPLOAD_BYTES):
            raise TooLargeError(
                f"the file unpacks to over {limits.UPLOAD_BYTES >> 20:,} MiB; use `livetally send`"
            )
        open_files = partial(
            Files, [File("", Path(file.name))], ReadOptions(**options), role="gold" * gold
        )
        return await run_reserved(
            "intake", _submit_file, service, project, open_files, strict, request.app.state.stop
        )


def _submit_file(
    service: Service,
    project: str,
    open_files: Callable[[], Files],
    strict: bool,
    stop: threading.Event,
) -> dict[str, Any]:
    kind, files = service.projects.get(project, fresh=True).model.kind, open_files()
    if strict:
        for _ in parsed_columns([files], kind, strict=True):
            pass
    accepted, rejected, faults = 0, 0, list[dict[str, Any]]()
    try:
        for source in files.sources:
            for chunk in source.chunks(kind.name):
                _wait_for_workers(service, project, stop)
                receipt = submit(service, project, [record for _, record in chunk])
                accepted, rejected = accepted + len(receipt.edits), rejected + len(receipt.rejected)
                faults += [
                    _fault(source, chunk[fault["index"]][0], fault["reason"])
                    for fault in receipt.rejected[: _FAULTS_LISTED - len(faults)]
                ]
        registrations = files.registrations(kind.name)
        while accepted and (records := list[object](islice(registrations, _REGISTRATIONS_AT_ONCE))):
            submit(service, project, records)
    except (InputError, UnavailableError) as error:
        taken = f"; the {accepted:,} records before it were taken" if accepted else ""
        raise type(error)(f"{error}{taken}") from None
    return {"accepted": accepted, "rejected": rejected, "faults": faults, "notes": files.notices()}


def _fault(source: Source, place: Place, reason: str) -> dict[str, Any]:
    where = f"{source.name}: " * bool(source.name) + f"{source.unit} {place}"
    return {"line": place if isinstance(place, int) else 0, "place": where, "reason": reason}


def _wait_for_workers(service: Service, project: str, stop: threading.Event) -> None:
    """Wait while the workers are behind, since a file that is half taken cannot get a 429."""
    retrying = Retrying(
        retry=retry_if_exception_type(BusyError),
        wait=wait_fixed(1),
        stop=stop_after_delay(_PATIENCE_SECONDS) | stop_when_event_set(stop),
    )
    try:
        retrying(service.backlog.check, project)
    except RetryError:
        raise UnavailableError(f"the workers are not catching up on project {project}") from None
