"""Tells a table's header from the titles and notes that may stand above it."""

from collections.abc import Sequence

from livetally.errors import InputError
from livetally.io import platforms
from livetally.io.column_names import find_columns, missing_fields
from livetally.io.options import ReadOptions


class HeaderTest:
    """Says whether a row names the fields that a table needs, or is a platform's header."""

    def __init__(self, options: ReadOptions, *, gold: bool) -> None:
        self._options, self._gold = options, gold
        self._known: dict[tuple[str, ...], bool] = {}

    def __call__(self, names: Sequence[str]) -> bool:
        if (key := tuple(names)) not in self._known:
            self._known[key] = len(names) > 1 and self._has_known_names(names)
        return self._known[key]

    def _has_known_names(self, names: Sequence[str]) -> bool:
        try:
            found = find_columns(names, self._options, gold=self._gold)
        except InputError:  # it is the header, and its fault is reported later
            return True
        missing = {*missing_fields(found, gold=self._gold)}
        if self._options.answered_by:
            missing.discard("annotator")
        return not missing or platforms.recognise(names) is not None
