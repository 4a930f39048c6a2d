"""Routes that take records, and list the records that a project holds."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter

from livetally.records.comparisons import with_vote_ids
from livetally_stream import limits
from livetally_stream.api import access, schemas
from livetally_stream.api.dependencies import Cursor, ItemsWhere, Limit, OnlyAnnotator, TheService
from livetally_stream.api.direct import PROJECT, DirectRoute, as_json, query
from livetally_stream.api.reads import json_in_turn
from livetally_stream.api.retries import RETRY_HEADERS, first_attempt_of
from livetally_stream.api.waiting import caught_up
from livetally_stream.client.protocol import KEY_HEADER
from livetally_stream.errors import TooLargeError
from livetally_stream.ingest import messages, retries
from livetally_stream.ingest.submit import SMALL_BODY_BYTES, submit
from livetally_stream.queries import listing
from livetally_stream.queries.paging import Listing, Page
from livetally_stream.runtime.threads import run_reserved
from livetally_stream.service import OpenProject

router = APIRouter(tags=["annotations"])

_FLAG = TypeAdapter(bool)
_PARAMETERS = [
    PROJECT,
    {
        "name": "wait",
        "in": "query",
        "description": "Answer only once the records are counted, with the new states and scores.",
        "schema": {"type": "boolean", "default": False},
    },
    *RETRY_HEADERS,
]


async def post_annotations(request: Request) -> Response:
    """Send a record or a list of records. A bad record never holds up the others.

    See docs/reference/records.md.
    """
    access.authorise(request)
    state, project = request.app.state, request.path_params["project"]
    wait = query(request, "wait", _FLAG, False)
    state.service.backlog.check(project)
    body = await request.body()
    first_attempt = await first_attempt_of(request, body)
    key = request.headers.get(KEY_HEADER)
    if len(body) <= SMALL_BODY_BYTES:
        receipt = await state.batches.appends.submit(project, _records(body, first_attempt, key))
    else:
        receipt = await run_reserved(
            "intake", lambda: submit(state.service, project, _records(body, first_attempt, key))
        )
    status, answer = 202, {"accepted": len(receipt.edits), "rejected": receipt.rejected}
    if receipt.warnings:
        answer["warnings"] = receipt.warnings
    if receipt.rejected and not receipt.edits:
        status = 422
    elif wait and (
        results := await state.waiters.once_counted(project, receipt.positions, receipt.edits)
    ):
        status, answer = 200, answer | results
    return as_json(answer, status)


router.add_api_route(
    "/{project}/annotations",
    post_annotations,
    methods=["POST"],
    route_class_override=DirectRoute,
    status_code=202,
    response_model=schemas.Receipt,
    responses={
        200: {
            "model": schemas.Receipt,
            "description": "With `wait=true`, the records are counted.",
        },
        202: {
            "description": "The records are stored, but perhaps not yet counted. With `wait=true`, "
            "counting took over 25 s, or the states came to over 32 MiB."
        },
        422: {"model": schemas.Receipt | schemas.Problem, "description": "No record was valid."},
    },
    openapi_extra={"requestBody": schemas.ANNOTATIONS_BODY, "parameters": _PARAMETERS},
)


@router.get("/{project}/annotations", response_model=schemas.AnnotationPage)
async def list_annotations(
    project: str,
    service: TheService,
    request: Request,
    annotator: OnlyAnnotator,
    where: ItemsWhere,
    limit: Limit = 100,
    cursor: Cursor = "",
) -> Any:
    """List the current records: answers, gold and metadata. An item's records share one page.

    The first page waits up to 25 s until all that was sent is counted, and otherwise answers 503.
    """
    if not cursor:
        await caught_up(request, project)

    def read(opened: OpenProject, place: str) -> Page:
        return listing.annotations(opened, limit, place, annotator, where=where)

    pages = Listing(service, project, read)
    return await json_in_turn(request, lambda: pages.page(cursor).named("annotations"))


def _records(body: bytes, first_attempt: int | None, key: str | None) -> list[object]:
    records = messages.decode_body(body)
    if len(records) > limits.RECORDS_A_BODY:
        raise TooLargeError(
            f"the body has over {limits.RECORDS_A_BODY:,} records; send it in parts"
        )
    if key:
        records = [*with_vote_ids(records, retries.hash_of(key.encode()).hex())]
    return retries.dated(records, first_attempt)
