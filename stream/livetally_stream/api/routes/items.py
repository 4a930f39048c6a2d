"""Routes that read, register, delete and hand out items."""

from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from livetally.engine.explain.effects import effects_of
from livetally.engine.store.items import BLANK, Item
from livetally.errors import InputError, quoted
from livetally.records import NO_OPTIONS
from livetally.records.fields import parse_id
from livetally_stream.api import schemas
from livetally_stream.api.access import TheToken
from livetally_stream.api.dependencies import Cursor, ItemsWhere, Limit, TheService
from livetally_stream.api.parameters import inapplicable
from livetally_stream.api.reads import json_in_turn
from livetally_stream.api.schemas.rules import NextItems
from livetally_stream.api.waiting import has_caught_up
from livetally_stream.errors import NotFoundError
from livetally_stream.games.asking import Ask
from livetally_stream.ingest.submit import submit
from livetally_stream.queries import listing
from livetally_stream.queries.gold_pairs import gold_pairs
from livetally_stream.queries.paging import Listing, Page
from livetally_stream.queries.weighing import state_with_answers
from livetally_stream.runtime.threads import run_reserved
from livetally_stream.service import OpenProject, Service

router = APIRouter(tags=["items"])

_ONE = "/{project}/items/{item:any_text}"
_CATCH_UP_SECONDS = 2.0
_LOGGED: dict[int | str, dict[str, Any]] = {
    202: {"description": "The change is stored, but was not counted within 25 s."}
}


class GoldPair(BaseModel):
    """A comparison whose winner is known."""

    left: str = Field(description="The left competitor.")
    right: str = Field(description="The right competitor.")
    context: str = Field(
        "", description="What the two are compared on, if the comparison has a context."
    )
    value: str = Field(description="The id of the competitor that wins, or `tie`.")


class GoldPairs(BaseModel):
    """The list of a pairwise project's comparisons that have gold."""

    pairs: list[GoldPair] = Field(description="The comparisons whose winner is known.")


@router.get("/{project}/items", response_model=schemas.ItemPage, response_model_exclude_unset=True)
async def list_items(
    project: str,
    service: TheService,
    request: Request,
    where: ItemsWhere,
    limit: Limit = 100,
    cursor: Cursor = "",
    order: Annotated[
        Literal["id", "confidence", "score"] | None,
        Query(
            description="The order of the items, which is `id` by default. `confidence` lists "
            "the least sure first. `score` lists a pairwise project's best 10,000 competitors, "
            "best first."
        ),
    ] = None,
    state: Annotated[
        listing.StateFilter | None,
        Query(description="Keep only the items in this state, and list the least sure first."),
    ] = None,
    prefix: Annotated[
        str,
        Query(description="Keep only the ids that start with this text. The order must be by id."),
    ] = "",
    search: Annotated[
        str,
        Query(
            description="Keep only the ids that contain this text, ignoring case. The order must "
            "be by id. One page looks at up to 200,000 ids."
        ),
    ] = "",
    answered: Annotated[
        bool,
        Query(
            description="With `order=confidence` or `state`, leave out the items that have no "
            "answers and no estimate."
        ),
    ] = False,
    contested: Annotated[
        bool,
        Query(
            description="Keep only the items whose features are against their answers, and so "
            "whose labels are likely wrong. It lists the least sure first."
        ),
    ] = False,
) -> Any:
    """List the items' states, by id or in another order."""
    by_confidence = bool(state) or order == "confidence"
    if by_confidence and (prefix or search or order == "id"):
        raise InputError("items of one state come by confidence, and those with a prefix by id")
    if order == "score" and (state or prefix or search or where):
        raise InputError("items by score cannot be filtered")
    if contested and (order or state or prefix or search):
        raise InputError(
            "contested items come in an order of their own, and only `where` filters them"
        )
    if answered and not by_confidence:
        raise inapplicable("answered", "without order=confidence or a state")

    def unfiltered(opened: OpenProject, limit: int, place: str) -> Page:
        if contested:
            return listing.contested_items(opened, limit, place)
        if order == "score":
            return listing.items_by_score(opened, limit, place)
        if by_confidence:
            return listing.items_by_confidence(opened, state, limit, place, answered)
        if search:
            return listing.items_holding(opened, limit, place, prefix, search)
        return listing.items_by_id(opened, limit, place, prefix)

    def read(opened: OpenProject, place: str) -> Page:
        return listing.items_where(where, partial(unfiltered, opened), limit, place)

    pages = Listing(
        service, project, read, is_by_id=not (state or contested) and order in (None, "id")
    )
    return await json_in_turn(request, lambda: pages.page(cursor).named("items"))


@router.get(_ONE, response_model=schemas.ItemState, response_model_exclude_unset=True)
async def get_item(
    project: str,
    item: str,
    service: TheService,
    request: Request,
    answers: Annotated[
        bool, Query(description="Also list the item's answers, with their weights.")
    ] = False,
    effects: Annotated[
        bool,
        Query(
            description="Also list the item's answers, each with its annotator's flag and its "
            "effect on the estimate."
        ),
    ] = False,
    wait: Annotated[
        bool, Query(description="First wait, for up to 2 s, until all that was sent is counted.")
    ] = False,
) -> Any:
    """Give one item's state.

    It answers 404 if the item has no answer in force, gold or metadata.
    """

    def read() -> dict[str, Any]:
        name = item.strip()
        with service.reading(project) as opened:
            stored = opened.items.get([name]).get(name, BLANK)
            if stored.exists:
                if effects:
                    return _with_effects(opened, name, stored)
                if answers:
                    return state_with_answers(opened, name, stored)
                return stored.state(name)
        raise NotFoundError(f"item {quoted(item)} has no answers in force")

    if wait:
        await has_caught_up(request, project, _CATCH_UP_SECONDS)
    return await (json_in_turn(request, read) if answers or effects else run_in_threadpool(read))


@router.put(
    _ONE, response_model=schemas.ItemState, response_model_exclude_unset=True, responses=_LOGGED
)
async def put_item(
    project: str, item: str, body: schemas.ItemRegistration, service: TheService, request: Request
) -> Any:
    """Register an item so that it can be handed out, or replace its metadata or its features."""
    record: dict[str, Any] = {"item": item, "metadata": body.metadata, "options": body.options}
    if body.features is not None:
        record["features"] = body.features
        if "metadata" not in body.model_fields_set:
            del record["metadata"]
    kind = (await run_in_threadpool(service.projects.get, project)).model.kind
    if body.options is not None and not kind.takes_options:
        raise InputError(NO_OPTIONS)
    states = await _edit(request, service, project, [record])
    return states[0] if states else Response(status_code=202)


@router.delete(_ONE, status_code=204, responses=_LOGGED)
async def delete_item(
    project: str,
    item: str,
    service: TheService,
    request: Request,
    token: TheToken,
    erase: Annotated[
        bool,
        Query(
            description="Also erase the item from the log. This needs the scope `admin`, and "
            "answers 202."
        ),
    ] = False,
) -> Response:
    """Delete an item with its answers, gold and metadata. A newer record brings it back."""
    if erase and not token.allows("admin", project):
        raise HTTPException(403, "erasing needs a token with the scope admin on this project")
    # Even an item that is to be erased is deleted first, so that subscribers hear that it has gone.
    states = await _edit(request, service, project, [{"item": item, "delete": True}])
    if erase:
        erased = [parse_id(item, "item")]
        await run_in_threadpool(service.projects.request_erasure, project, items=erased)
    return Response(status_code=202 if erase or states is None else 204)


@router.get("/{project}/next", response_model=NextItems, response_model_exclude_unset=True)
async def get_next(
    project: str,
    annotator: Annotated[str, Query(description="The annotator's id.")],
    request: Request,
    response: Response,
    limit: Annotated[
        int, Query(ge=1, le=1000, description="The greatest number of items to hand out.")
    ] = 1,
    gold: Annotated[
        int, Query(ge=0, description="The greatest number of gold items to mix in among them.")
    ] = 0,
) -> Any:
    """Hand out the open items that an annotator should answer next, best first.

    The annotator never gets an item that they have answered, and items that were just handed to
    others come last. A pairwise project hands out pairs. The project's rules may allow fewer items,
    or only those of the entry test. See docs/reference/decisions.md.
    """
    name = parse_id(annotator, "annotator")
    # Their last answer may be acknowledged but not yet counted.
    await has_caught_up(request, project, _CATCH_UP_SECONDS)
    response.headers["Cache-Control"] = "no-store"
    return await request.app.state.batches.asks.submit(project, Ask(name, limit, gold))


@router.get("/{project}/chances", response_model=schemas.Chances)
async def get_chances(
    project: str,
    service: TheService,
    request: Request,
    item: Annotated[
        list[str],
        Query(
            max_length=100,
            description="A competitor to include, up to 100. By default, the best 20 are.",
        ),
    ] = [],  # noqa: B006
) -> Any:
    """Give the chance that each of some competitors beats each other, in a pairwise project."""

    def read() -> dict[str, Any]:
        with service.reading(project) as opened:
            return {"chances": listing.chances(opened, [it.strip() for it in item])}

    return await json_in_turn(request, read)


@router.get("/{project}/gold-pairs", response_model=GoldPairs, response_model_exclude_unset=True)
async def list_gold_pairs(
    project: str,
    service: TheService,
    request: Request,
    item: Annotated[str, Query(description="Keep only this competitor's comparisons.")] = "",
) -> Any:
    """List up to 1,000 comparisons whose winner is known, in a pairwise project."""

    def read() -> dict[str, Any]:
        with service.reading(project) as opened:
            return {"pairs": gold_pairs(opened, item.strip())}

    return await json_in_turn(request, read)


def _with_effects(opened: OpenProject, name: str, stored: Item) -> dict[str, Any]:
    state = state_with_answers(opened, name, stored)
    effects = effects_of(opened, opened.calibration, name, stored)
    flags = opened.annotators.flags([*{it["annotator"] for it in state["answers"]}])
    for answer in state["answers"]:
        answer |= {"flag": flags[answer["annotator"]], "effect": effects.get(answer["annotator"])}
    return state


async def _edit(
    request: Request, service: Service, project: str, records: list[Any]
) -> list[dict[str, Any]] | None:
    """Submit the records, and return their item's state once they are counted."""
    service.backlog.check(project)
    receipt = await run_reserved("intake", submit, service, project, records)
    if receipt.rejected:
        raise InputError(receipt.rejected[0]["reason"])
    results = await request.app.state.waiters.once_counted(
        project, receipt.positions, receipt.edits
    )
    return None if results is None else [*map(msgspec.json.decode, results["items"])]
