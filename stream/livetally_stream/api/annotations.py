"""The route by which annotations come in."""

import time
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from livetally.records import Annotation
from livetally_stream.api import schemas
from livetally_stream.api.dependencies import TheService
from livetally_stream.errors import UnavailableError
from livetally_stream.intake import Receipt, submit
from livetally_stream.log.base import lag
from livetally_stream.service import Service

router = APIRouter(tags=["annotations"])

MAX_BODY_BYTES = 64 * 2**20
WAIT_SECONDS = 25.0  # under the 30 s after which many clients and proxies give up


@router.post(
    "/{project}/annotations",
    status_code=202,
    response_model=schemas.Receipt,
    response_model_exclude_unset=True,
    responses={
        200: {"model": schemas.Receipt, "description": "Counted; only with `wait=true`."},
        202: {"description": "Durable, but perhaps not yet counted."},
        422: {"model": schemas.Receipt, "description": "No record was valid."},
    },
    openapi_extra={"requestBody": schemas.ANNOTATIONS_BODY},
)
async def post_annotations(
    project: str,
    service: TheService,
    request: Request,
    response: Response,
    wait: Annotated[bool, Query(description="Answer once counted, with the new states.")] = False,
) -> Any:
    """Send a record or a list of records. Bad ones never hold up the rest."""
    receipt = await run_in_threadpool(submit, service, project, await _body(request))
    answer: dict[str, Any] = {"accepted": len(receipt.edits), "rejected": receipt.rejected}
    if receipt.rejected and not receipt.edits:
        response.status_code = 422
    elif wait:
        deadline, pause = time.monotonic() + WAIT_SECONDS, 0.002
        while time.monotonic() < deadline and not request.app.state.stop.is_set():
            states = await run_in_threadpool(_states_if_counted, service, project, receipt)
            if states is not None:
                response.status_code = 200
                return answer | {"items": states}
            await anyio.sleep(pause)
            pause = min(pause * 1.3, 0.1)
    return answer


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(
                413, f"the body is over {MAX_BODY_BYTES >> 20} MiB; send it in parts"
            )
    return bytes(body)


def _states_if_counted(service: Service, name: str, receipt: Receipt) -> list[Any] | None:
    try:
        opened = service.open(name)
        if lag(opened.meta.positions, receipt.positions):
            return None
        names = [edit.item for edit in receipt.edits if isinstance(edit, Annotation)]
        by_id = [edit.id for edit in receipt.edits if not isinstance(edit, Annotation)]
        names += opened.store.items_with_ids(by_id)
        return opened.store.item_states(list(dict.fromkeys(names)))
    except UnavailableError:
        return None  # the records are durable, so this must not look like a failure to take them
