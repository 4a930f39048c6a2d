"""The routes by which annotations come in, and go out again."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from livetally.engine.micro_batch import weigh_answers
from livetally.records import Annotation, Edit, RetractionById
from livetally_stream import limits
from livetally_stream.api import schemas
from livetally_stream.api.dependencies import Cursor, Limit, TheService
from livetally_stream.api.waiting import caught_up, once_counted
from livetally_stream.errors import TooLargeError
from livetally_stream.ingest import messages
from livetally_stream.ingest.submit import Receipt, submit
from livetally_stream.queries import listing
from livetally_stream.service import OpenProject, Service

router = APIRouter(tags=["annotations"])


@router.post(
    "/{project}/annotations",
    status_code=202,
    response_model=schemas.Receipt,
    response_model_exclude_unset=True,
    responses={
        200: {"model": schemas.Receipt, "description": "Counted; only with `wait=true`."},
        202: {"description": "Durable, but perhaps not yet counted."},
        422: {"model": schemas.Receipt | schemas.Problem, "description": "No record was valid."},
    },
    openapi_extra={"requestBody": schemas.ANNOTATIONS_BODY},
)
async def post_annotations(
    project: str,
    service: TheService,
    request: Request,
    response: Response,
    wait: Annotated[
        bool, Query(description="Answer once counted, with states and scores.")
    ] = False,
) -> Any:
    """Send a record or a list of records. Bad ones never hold up the rest."""
    service.backlog.check(project)
    receipt = await run_in_threadpool(_submit, service, project, await request.body())
    answer: dict[str, Any] = {"accepted": len(receipt.edits), "rejected": receipt.rejected}
    if receipt.rejected and not receipt.edits:
        response.status_code = 422
    elif wait:
        read = partial(_results, edits=receipt.edits)
        if results := await once_counted(request, project, receipt.positions, read):
            response.status_code = 200
            return answer | results
    return answer


@router.get("/{project}/annotations", response_model=schemas.AnnotationPage)
async def list_annotations(
    project: str, service: TheService, request: Request, limit: Limit = 100, cursor: Cursor = ""
) -> Any:
    """Every answer that stands, with gold and metadata, as records. A page holds whole items."""
    if not cursor:
        await caught_up(request, project)
    page = await run_in_threadpool(
        lambda: listing.annotations(service.open(project), limit, cursor)
    )
    return {"annotations": page.states, "next": page.next}


def _submit(service: Service, project: str, body: bytes) -> Receipt:
    records = messages.decode(body)
    if len(records) > limits.RECORDS_A_BODY:
        raise TooLargeError(
            f"the body has over {limits.RECORDS_A_BODY:,} records; send it in parts"
        )
    return submit(service, project, records)


def _results(opened: OpenProject, edits: list[Edit]) -> dict[str, Any]:
    """The new states, and a score for each of these answers that is in force."""
    names = [edit.item for edit in edits if not isinstance(edit, RetractionById)]
    by_id = [edit.id for edit in edits if isinstance(edit, RetractionById)]
    names += opened.store.items_with_ids(by_id)
    items = dict(opened.store.stored_items(list(dict.fromkeys(names))))

    sent = dict.fromkeys(
        (edit.item, edit.annotator) for edit in edits if isinstance(edit, Annotation)
    )
    rows = {
        (row["item"], row["annotator"]): row for row in weigh_answers(opened.transaction(), items)
    }
    authors = opened.store.annotator_states([*{annotator for _, annotator in sent}])
    qualities = {state["annotator"]: state["quality"] for state in authors}
    scores = [
        {
            "item": item,
            "annotator": annotator,
            "agreement": rows[item, annotator]["agreement"],
            "quality": qualities[annotator],
        }
        for item, annotator in sent
        if (item, annotator) in rows
    ]
    return {"items": [item.state(name) for name, item in items.items()], "scores": scores}
