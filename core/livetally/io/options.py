"""The options for reading a file, and the notices that reading gives back."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Literal, Self
from unicodedata import normalize

from livetally.errors import quoted

_MAY_LOOK_ALIKE = re.compile(r"[^!-~]")
_SPACES = re.compile(r"[\s\u200b\u2060\ufeff]+")
_MOST_ID_BYTES, _BYTES_AN_ID = 2**26, 150


@dataclass(frozen=True)
class ReadOptions:
    """The options for reading a file. They are needed only if the file is unusual or ambiguous."""

    item_column: tuple[str, ...] = ()  # several make one id together
    annotator_column: str | None = None
    value_column: str | None = None
    time_column: str | None = None
    left_column: str | None = None
    right_column: str | None = None
    question_column: str | None = None
    context_column: tuple[str, ...] = ()
    style: tuple[str, ...] = ()
    ignore_column: tuple[str, ...] = ()
    keep_column: tuple[str, ...] = ()
    wide: bool = False
    raters_in_rows: bool = False
    counts: bool = False
    no_header: bool = False
    answered_by: str | None = None
    missing: tuple[str, ...] = ()
    keep_empty: bool = False
    box_format: Literal["xyxy", "xywh", "cxcywh"] | None = None
    separator: str | None = None
    unquoted: bool = False
    encoding: str | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    question: str | None = None
    label: str | None = None
    anonymous: Literal["address", "each", "drop"] = "each"
    workflow_version: tuple[str, ...] = ()
    accepted_as_gold: bool = False
    point_radius: float = 10.0
    point: tuple[str, ...] = ()

    def for_companion(self) -> Self:
        """Return the options for reading a gold or truth file that goes with the answers.

        Options about the layout and the format are reset, since that file may differ in both.
        """
        table = replace(self, wide=False, raters_in_rows=False, counts=False, answered_by=None)
        return replace(
            table, no_header=False, separator=None, unquoted=False, encoding=None, sheet=None
        )

    def given(self) -> list[str]:
        """Name the options that are not at their defaults."""
        return [it.name for it in fields(self) if getattr(self, it.name) != it.default]


class Notes:
    """What to tell the user about how a file was read: the guesses made and the rows left out."""

    def __init__(self) -> None:
        self._said: dict[str, bool] = {}  # whether each is a warning
        self.left_out: Counter[str] = Counter()
        self.used: set[str] = set()  # the options that had a bearing
        self.choices: dict[str, object] = {}  # by option; files that are read together must agree
        self._odd_ids: set[tuple[str, str]] = set()
        self._id_bytes = 0
        self.is_legacy_text = False  # guessed to be Windows-1252
        self.rows_are_items = False  # numbered from 0, so that another file's would be the same

    def include(self, others: Self) -> None:
        self._said |= others._said
        self.left_out += others.left_out
        self._odd_ids |= others._odd_ids
        self.used |= others.used
        self.choices |= others.choices
        self.rows_are_items |= others.rows_are_items
        self.is_legacy_text |= others.is_legacy_text

    def say(self, text: str) -> None:
        """Note a routine decision. The command prints it, and the Python API only records it."""
        self._said[text] = False

    def warn(self, text: str) -> None:
        """Note a guess that changes which answers count. The Python API issues it as a warning."""
        self._said[text] = True

    def warnings(self) -> list[str]:
        return [text for text, is_warning in self._said.items() if is_warning]

    def see_ids(self, field: str, ids: Iterable[object]) -> None:
        """Remember ids that have spaces or accents, to report different ids that look the same."""
        texts = [it for it in ids if type(it) is str]
        if self._id_bytes < _MOST_ID_BYTES and _MAY_LOOK_ALIKE.search("".join(texts)):
            odd = filter(_MAY_LOOK_ALIKE.search, map(str.strip, texts))
            new = {(field, it) for it in odd} - self._odd_ids
            self._id_bytes += sum(_BYTES_AN_ID + sys.getsizeof(it) for _, it in new)
            self._odd_ids |= new

    def lines(self) -> list[str]:
        counts = (f"left out {count:,}: {why}" for why, count in self.left_out.items())
        return [*self._said, *self._lookalike_ids(), *counts]

    def _lookalike_ids(self) -> list[str]:
        spellings = defaultdict(list)
        for field, name in self._odd_ids:
            spellings[field, _SPACES.sub(" ", normalize("NFC", name))].append(name)
        groups = sorted((key[0], sorted(it)) for key, it in spellings.items() if it[1:])
        return [
            f"the {field}s {quoted(names)} differ only in their spaces or in how their accents "
            "are encoded, and are kept apart"
            + f"; so are {len(groups) - 1:,} more such groups"
            * (len(groups) > 1)
            for field, names in groups[:1]
        ]
