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
    annotator: Annotated[
        str | None, Query(description="Keep only what belongs to this annotator.")
    ] = None,
) -> str | None:
    return parse_id(annotator, "annotator") if annotator else None


OnlyAnnotator = Annotated[str | None, Depends(_only_annotator)]
TheService = Annotated[Service, Depends(_service)]
Limit = Annotated[
    int, Query(ge=1, le=10_000, description="The greatest number of entries on one page.")
]
Cursor = Annotated[
    str, Query(description="The `next` of the previous page. Leave it out for the first page.")
]


async def _where(
    where: Annotated[
        tuple[str, ...],
        Query(
            description="Keep only the items that have this in their metadata, as `FIELD=VALUE`. "
            "An item must match every field that is named, by any of the values given for that "
            "field."
        ),
    ] = (),
) -> Where:
    return parse_where(where)


ItemsWhere = Annotated[Where, Depends(_where)]
