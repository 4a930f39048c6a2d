"""Gives a result's ids the types that they had in the caller's data, so that the two join."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from livetally.io.formats.tables_in_memory import Frame
from livetally.io.options import Notes
from livetally.io.readers.files import Files
from livetally.io.record_batch import as_id
from livetally.records.fields import is_missing
from livetally.settings import Settings

# Each column of ids in a result, and the fields that its ids were read from.
_SOURCES = {
    **dict.fromkeys(("item", "left", "right", "opponent"), ("item", "left", "right")),
    "annotator": ("annotator",),
    "context": ("context",),
}


class GivenIds:
    """Maps ids, which the engine holds as text, back to the values that the caller's data had.

    For example, the item "7" becomes the integer 7 again. Without `files`, ids stay as text.
    """

    def __init__(self, files: Files | None = None, settings: Settings | None = None) -> None:
        self._cells: dict[str, dict[str, Any]] = defaultdict(dict)  # by field, and then by text
        self._parts: dict[str, dict[str, Any]] = defaultdict(dict)  # of items' ids, by column
        self._types: dict[str, Any] = {}
        for source in files.sources if files and settings else ():
            assert settings
            columns = source.columns(settings.kind)
            if isinstance(source.data, Frame):
                series = source.data.series
                self._types = {
                    field: series[it].dtype for field, it in columns.items() if it in series
                }
            for batch in source.unparsed(settings, Notes()):
                for field in batch.columns.keys() & _SOURCES.keys():
                    cells = (it for it in batch.encoded(field).distinct if not is_missing(it))
                    self._cells[field] |= {str(as_id(it)).strip(): it for it in cells}
                for part in (it for it in batch.columns if it.startswith("item:")):
                    name = columns[part.removesuffix(":0")]
                    self._parts[name] |= zip(
                        batch.encoded("item"), batch.encoded(part), strict=True
                    )
        for field, known in [*self._cells.items()]:  # most ids are text already
            self._cells[field] = {text: it for text, it in known.items() if it != text}
        if self._parts:
            self._types.pop("item", None)

    def columns_in(self, rows: Sequence[Mapping[str, Any]]) -> list[str]:
        """Return the names of the rows' fields that hold ids which `restored` may change."""
        has_any = self._parts or any(self._cells.values())
        return [name for name in _SOURCES if has_any and rows and name in rows[0]]

    def restored(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        """Return a table's columns with the ids as the caller gave them.

        If several columns made up the item's id, each of those columns is added too.
        """
        found: dict[str, Any] = {}
        for name, cells in columns.items():
            given = {
                text: it
                for field in _SOURCES.get(name, ())
                for text, it in self._cells.get(field, {}).items()
            }
            found[name] = _as_given(cells, given) if given else cells
            for part, by_item in self._parts.items() if name == "item" else ():
                found[part if part not in columns else f"{part}_given"] = [*map(by_item.get, cells)]
        return found

    def types(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        """Return the dtype to give each of the result's id columns, so that it matches the input.

        Only integer and categorical dtypes are kept, and only if they can hold the column's ids.
        """
        found = {}
        for name in columns.keys() & _SOURCES.keys():
            own = next((self._types[it] for it in _SOURCES[name] if it in self._types), None)
            if own is not None and _fits(own, columns[name]):
                found[name] = own
        return found


def _fits(dtype: Any, ids: Iterable[Any]) -> bool:
    import narwhals as nw

    if isinstance(dtype, nw.Enum):
        return {*ids} <= {*dtype.categories}
    return {*map(type, ids)} == (
        {int} if dtype.is_integer() else {str} if dtype == nw.Categorical else None
    )


def _as_given(texts: Iterable[Any], given: Mapping[str, Any]) -> list[Any]:
    """Turn ids from text back into their given values.

    An id that appears only in gold or an audit takes the type of the other ids, if it can.
    """
    usual = type(next(iter(given.values())))

    def like_the_others(text: Any) -> Any:
        with suppress(ValueError, TypeError):
            if usual in (int, float) and str(int(text)) == text:
                return usual(text)
        return text

    return [given[it] if it in given else like_the_others(it) for it in texts]
