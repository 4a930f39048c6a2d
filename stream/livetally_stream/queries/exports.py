"""What an export holds, and its rows as Redis has them."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TypeAlias

from livetally.batch import ANNOTATOR_COLUMNS, ITEM_COLUMNS, has_result
from livetally.io import writers as writing
from livetally_stream.queries import listing
from livetally_stream.queries.paging import Page, State
from livetally_stream.service import OpenProject

Exported: TypeAlias = Literal["items", "annotators", "annotations"]

_ROWS_AT_ONCE = 1000
_COLUMNS = {
    "items": ITEM_COLUMNS,
    "annotators": ANNOTATOR_COLUMNS,
    "annotations": writing.BACKUP_COLUMNS,
}


class Export(NamedTuple):
    of: Exported
    format: writing.Format
    state: listing.StateFilter | None = (
        None  # of the items, or of those that the annotations are on
    )
    annotator: str | None = None

    def page(self, opened: OpenProject, place: str) -> Page:
        if self.of == "annotations":
            return listing.annotations(opened, _ROWS_AT_ONCE, place, self.annotator, self.state)
        if self.of == "annotators":
            return listing.annotators(opened, "id", False, None, "", _ROWS_AT_ONCE, place)
        return listing.items_by_id(opened, _ROWS_AT_ONCE, place)

    def encode(self, pages: Iterable[list[State]], kind: str) -> Iterator[bytes]:
        held = ([*filter(self._holds, rows)] for rows in pages)
        return writing.encode_chunks(held, _COLUMNS[self.of], self.format, kind)

    def _holds(self, row: State) -> bool:
        if self.of == "items":
            return has_result(row) and listing.is_in(self.state, row)
        if self.of == "annotators":
            return has_result(row) and self.annotator in (None, row["annotator"])
        return True
