"""Reads CSV, TSV and similar text, and finds the separator and the header.

The separator is a comma, semicolon, tab or bar, or is given by Excel's `sep=` line. Up to 50 lines
of titles may come before the header.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice
from typing import IO, NamedTuple

from livetally.errors import InputError, quoted
from livetally.io.formats.base import (
    TITLE_ROWS,
    Contents,
    Header,
    IsHeader,
    find_header,
    note_title,
    numbered_columns,
    unique_names,
)
from livetally.io.formats.csv_batches import read_batches
from livetally.io.formats.csv_rows import quoted_rows, reader_of, unquoted_rows
from livetally.io.options import Notes, ReadOptions

_SEPARATORS = ",;\t|"
_MOST_FOR_ARROW = 2100  # columns, since a pattern is made that has them all
_LONGEST_HEADER = 2000  # lines
_HINT = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)  # Excel's


class _Split(NamedTuple):
    """A file's first lines as split by one candidate separator, with scores for the fit."""

    has_header: bool
    even_lines: int  # in the rows of the commonest width
    width: int
    separator: str
    rows: list[list[str]]  # by line; a row that spans lines is at its first


def read_delimited(
    text: IO[str], options: ReadOptions, notes: Notes, is_header: IsHeader
) -> Contents:
    notes.used |= {"separator", "unquoted", "no_header"}
    separator, blank = options.separator, "" if options.no_header else _SEPARATORS
    first = next((pair for pair in enumerate(text, 1) if pair[1].strip().strip(blank)), None)
    if first is None:
        return Contents(None, iter(()))
    start, top = first[0], [first[1], *islice(text, TITLE_ROWS)]
    if not options.unquoted:  # so that a header whose names span many lines is whole
        top += _to_closing_quote(top, text)
    if (hint := _HINT.fullmatch(top[0].rstrip("\r\n"))) and top[1:]:
        start, top, separator = start + 1, top[1:], separator or hint[1]
    splits = (
        _split(top, it, is_header) for it in (_checked(separator) if separator else _SEPARATORS)
    )
    *_, separator, split = max(splits, key=lambda it: it[:3])
    rows_of = unquoted_rows if options.unquoted else quoted_rows
    if options.no_header:
        header = Header(numbered_columns(split), notes, is_in_file=False)
        at = next((at for at, row in enumerate(split) if row[1:]), 0)
        note_title(split[:at], "line", notes)
        start, top = start + at, top[at:]
    else:
        lacks_corner = _lacks_corner(split)
        at = 0 if lacks_corner else find_header(split, is_header)
        note_title(split[:at], "line", notes)
        lines = iter(top[at:])
        place, names = next(rows_of(lines, separator, start + at))
        if isinstance(names, InputError):
            is_json = top[at].lstrip().startswith(("{", "["))
            cause = (
                "it looks like JSON, which may have no other text before it" if is_json else names
            )
            raise InputError(f"line {place}: {cause}")
        header, rest = Header([""] * lacks_corner + [*names], notes), [*lines]
        start, top = start + len(top) - len(rest), rest
    contents = header.above(rows_of(chain(top, text), separator, start), "line")
    if options.unquoted or not separator.isascii() or len(header.names) > _MOST_FOR_ARROW:
        return contents
    return contents._replace(
        batches=partial(read_batches, "".join(top), text, start, separator, header)
    )


def _lacks_corner(rows: Sequence[Sequence[str]]) -> bool:
    """Detect R's `write.table`, whose header has no cell above the rows' names."""
    header, *others = [row for row in rows if row] or [[]]
    if len(header) < 2 or len(others) < 2 or {*map(len, others)} != {len(header) + 1}:
        return False
    first, *later = others
    # Under a title, the next row would be a header, and so would share no cell with later rows.
    is_data = not {*first[1:]}.isdisjoint(it for row in later for it in row if it)
    are_named = len({row[0] for row in others}) == len(others)
    return is_data and are_named and all(header) and any(row[-1].strip() for row in later)


def _to_closing_quote(top: Sequence[str], text: IO[str]) -> list[str]:
    """Return the further lines of `text` that are needed to close a quote in the first line.

    `top` has the lines that were already read.
    """
    quotes, more = 0, list[str]()
    for at, line in enumerate(chain(top, islice(text, _LONGEST_HEADER))):
        more += [line] * (at >= len(top))
        if not (quotes := quotes + line.count('"')) % 2:
            break
    return more


def _checked(separator: str) -> str:
    separator = {"tab": "\t", "\\t": "\t"}.get(separator, separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"the separator must be one character or 'tab', not {quoted(separator)}")
    return separator


def _split(lines: Sequence[str], separator: str, is_header: IsHeader) -> _Split:
    """Split a file's first lines by a candidate separator, and score the result.

    The lines are parsed both as one CSV text and one by one, since a stray quote in a title would
    swallow the lines after it. The better result is returned.
    """

    def judged(rows: list[list[str]], spans: Sequence[int]) -> _Split:
        lines_by_width, rows_by_width = Counter[int](), Counter(map(len, rows))
        for row, span in zip(rows, spans, strict=True):
            if len(row) > 1:
                lines_by_width[len(row)] += span if rows_by_width[len(row)] > 1 else 1
        [(width, count)] = lines_by_width.most_common(1) or [(0, 0)]
        has_header = any(is_header(unique_names(row)) for row in rows)
        return _Split(has_header, count, width, separator, rows)

    alone: list[list[str]] = [
        next(reader_of([it.rstrip("\r\n")], separator, strict=False), []) for it in lines
    ]
    together: list[list[str]] = [[] for _ in lines]
    spans, reader, at = [0] * len(lines), reader_of(lines, separator, strict=False), 0
    for row in reader:
        together[at], spans[at], at = row, reader.line_num - at, reader.line_num
    return max(judged(together, spans), judged(alone, [1] * len(lines)), key=lambda it: it[:3])
