"""Routes that read items and annotators."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Annotated, Any, TypeAlias

from fastapi import APIRouter, Query
from starlette.convertors import PathConvertor, register_url_convertor

from livetally.engine.live import with_answers
from livetally.errors import InputError, quoted
from livetally_stream.api import schemas
from livetally_stream.api.dependencies import TheService
from livetally_stream.errors import NotFoundError

router = APIRouter(tags=["results"])

Limit = Annotated[int, Query(ge=1, le=10_000)]
Cursor = Annotated[str, Query(description="The `next` of the page before.")]
ReadStates: TypeAlias = Callable[[Sequence[str]], list[dict[str, Any]]]


class _AnyText(PathConvertor):
    regex = "(?s:.+)"  # an id may hold slashes and line breaks


register_url_convertor("any_text", _AnyText())


@router.get("/{project}/items", response_model=schemas.ItemPage, response_model_exclude_unset=True)
def list_items(project: str, service: TheService, limit: Limit = 100, cursor: Cursor = "") -> Any:
    """A page of items, by id."""
    store = service.open(project).store
    return _page("item", store.item_ids(_after(cursor), limit + 1), store.item_states, limit)


@router.get(
    "/{project}/items/{item:any_text}",
    response_model=schemas.ItemState,
    response_model_exclude_unset=True,
)
def get_item(
    project: str,
    item: str,
    service: TheService,
    answers: Annotated[bool, Query(description="Add its answers and their weights.")] = False,
) -> Any:
    opened = service.open(project)
    if not answers:
        return _one("item", item, opened.store.item_states)

    def read(names: Sequence[str]) -> list[dict[str, Any]]:
        transaction = opened.transaction()
        return [with_answers(transaction, *pair) for pair in transaction.items(names).items()]

    return _one("item", item, read)


@router.get("/{project}/annotators", response_model=schemas.AnnotatorPage)
def list_annotators(
    project: str, service: TheService, limit: Limit = 100, cursor: Cursor = ""
) -> Any:
    """A page of annotators, by id."""
    store = service.open(project).store
    ids = store.annotator_ids(_after(cursor), limit + 1)
    return _page("annotator", ids, store.annotator_states, limit)


@router.get("/{project}/annotators/{annotator:any_text}", response_model=schemas.AnnotatorState)
def get_annotator(project: str, annotator: str, service: TheService) -> Any:
    return _one("annotator", annotator, service.open(project).store.annotator_states)


def _exists(state: dict[str, Any]) -> bool:
    return bool(state["n"] or state.get("gold"))


def _one(noun: str, name: str, read: ReadStates) -> dict[str, Any]:
    for state in read([name.strip()]):
        if _exists(state):
            return state
    raise NotFoundError(f"{noun} {quoted(name)} has no answers in force")


def _page(noun: str, ids: Iterator[list[str]], read: ReadStates, limit: int) -> dict[str, Any]:
    in_force = (state for names in ids for state in read(names) if _exists(state))
    states = list(islice(in_force, limit + 1))
    last = states[limit - 1][noun].encode() if len(states) > limit else b""
    return {f"{noun}s": states[:limit], "next": last.hex() or None}


def _after(cursor: str) -> str:
    try:
        return bytes.fromhex(cursor).decode()
    except ValueError:
        raise InputError(f"the cursor {quoted(cursor)} is not the `next` of any page") from None
