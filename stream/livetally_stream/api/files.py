"""Routes that take and give whole files."""

import io
import tempfile
from collections.abc import Iterator
from itertools import islice
from typing import IO, Annotated, Any, Literal, cast

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from livetally.batch import ANNOTATOR_COLUMNS, ITEM_COLUMNS, has_result
from livetally.errors import InputError
from livetally.readers import read_gold, read_records
from livetally.writers import write_csv, write_json_lines
from livetally_stream import listing
from livetally_stream.api import schemas
from livetally_stream.api.dependencies import TheService
from livetally_stream.intake import submit
from livetally_stream.service import Service

router = APIRouter(tags=["files"])

_ROWS_AT_ONCE = 1000
_FAULTS_LISTED = 100
_BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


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
    gold: Annotated[bool, Query(description="The file holds known values.")] = False,
) -> Any:
    """The body is a file, in any form that `livetally send` reads."""
    await run_in_threadpool(service.projects.get, project)
    with tempfile.TemporaryFile() as file:
        async for chunk in request.stream():
            await run_in_threadpool(file.write, chunk)
        file.seek(0)
        return await run_in_threadpool(_submit_file, service, project, file, gold)


@router.get("/{project}/export", response_class=StreamingResponse)
def export(
    project: str,
    service: TheService,
    of: Literal["items", "annotators"] = "items",
    format: Literal["csv", "jsonl"] = "csv",
) -> StreamingResponse:
    """What `livetally export` prints, as a download."""
    opened = service.open(project)

    def page(cursor: str) -> listing.Page:
        if of == "items":
            return listing.items_by_id(opened, _ROWS_AT_ONCE, cursor)
        return listing.annotators(opened, "id", False, None, "", _ROWS_AT_ONCE, cursor)

    def parts() -> Iterator[str]:
        columns = ITEM_COLUMNS if of == "items" else ANNOTATOR_COLUMNS
        for number, states in enumerate(listing.every(page)):
            text, rows = io.StringIO(), filter(has_result, states)
            if format == "csv":
                write_csv(rows, columns, text, header=not number)
            else:
                write_json_lines(rows, text)
            yield text.getvalue()

    return StreamingResponse(
        parts(),
        media_type="text/csv" if format == "csv" else "application/x-ndjson",
        headers={"Content-Disposition": f'attachment; filename="{project}-{of}.{format}"'},
    )


def _submit_file(service: Service, project: str, file: IO[bytes], gold: bool) -> dict[str, Any]:
    records = (read_gold if gold else read_records)(cast(io.BufferedReader, file))
    accepted, rejected, faults = 0, 0, list[dict[str, Any]]()
    try:
        while chunk := list(islice(records, _ROWS_AT_ONCE)):
            receipt = submit(service, project, [record for _, record in chunk])
            accepted, rejected = accepted + len(receipt.edits), rejected + len(receipt.rejected)
            faults += [
                {"line": chunk[fault["index"]][0], "reason": fault["reason"]}
                for fault in receipt.rejected[: _FAULTS_LISTED - len(faults)]
            ]
    except InputError as error:
        taken = f"; the {accepted:,} records before it were taken" if accepted else ""
        raise InputError(f"{error}{taken}") from None
    return {"accepted": accepted, "rejected": rejected, "faults": faults}
