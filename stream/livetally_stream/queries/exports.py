"""Reads an export's rows from Redis, filters them, and encodes them as a file."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TypeAlias

from livetally.batch.columns import export_columns, has_result
from livetally.io import writers as writing
from livetally.records.metadata import Where, meets
from livetally_stream.queries import listing
from livetally_stream.queries.paging import Page, State
from livetally_stream.service import OpenProject

Exported: TypeAlias = Literal["items", "annotators", "annotations"]

_ROWS_AT_ONCE = 1000


class Export(NamedTuple):
    """What to export, in which format, and with which filters.

    `state` and `where` select items. In an export of annotations, they select by each annotation's
    item.
    """

    of: Exported
    format: writing.Format
    state: listing.StateFilter | None = None
    annotator: str | None = None
    where: Where = ()
    probabilities: bool = False

    def page(self, opened: OpenProject, place: str) -> Page:
        if self.of == "annotations":
            return listing.annotations(
                opened, _ROWS_AT_ONCE, place, self.annotator, self.state, self.where
            )
        if self.of == "annotators":
            return listing.annotators(opened, "id", False, None, "", _ROWS_AT_ONCE, place)
        return listing.items_by_id(opened, _ROWS_AT_ONCE, place)

    def encode(self, pages: Iterable[list[State]], kind: str) -> Iterator[bytes]:
        held = ([*filter(self._holds, rows)] for rows in pages)
        columns = export_columns(self.of, kind, probabilities=self.probabilities)
        return writing.encode_chunks(held, columns, self.format, kind)

    def _holds(self, row: State) -> bool:
        if self.of == "items":
            is_chosen = listing.is_in(self.state, row)
            return is_chosen and has_result(row) and meets(self.where, row.get("metadata"))
        if self.of == "annotators":
            return has_result(row) and self.annotator in (None, row["annotator"])
        return True
