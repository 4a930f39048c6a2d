"""Parameters and dependencies that routes share."""

from typing import Annotated

from fastapi import Depends, Query, Request
from starlette.convertors import PathConvertor, register_url_convertor

from livetally.records.fields import parse_id
from livetally.records.metadata import Where, parse_where
from livetally_stream.service import Service


class _AnyText(PathConvertor):
    regex = "(?s:.+)"  # an id may hold slashes and line breaks


register_url_convertor("any_text", _AnyText())


async def _service(request: Request) -> Service:
    # Async, because FastAPI runs a plain function in a thread.
    service: Service = request.app.state.service
    return service


async def _only_annotator(
    annotator: Annotated[str | None, Query(description="Only this annotator's.")] = None,
) -> str | None:
    return parse_id(annotator, "annotator") if annotator else None


OnlyAnnotator = Annotated[str | None, Depends(_only_annotator)]
TheService = Annotated[Service, Depends(_service)]
Limit = Annotated[int, Query(ge=1, le=10_000)]
Cursor = Annotated[str, Query(description="The `next` of the page before.")]


async def _where(
    where: Annotated[
        tuple[str, ...], Query(description="FIELD=VALUE: only items with that in their metadata.")
    ] = (),
) -> Where:
    return parse_where(where)


ItemsWhere = Annotated[Where, Depends(_where)]
