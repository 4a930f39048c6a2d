"""CSV, TSV and their like."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

from livetally.errors import InputError, quoted
from livetally.io.csv_escaping import unescape
from livetally.io.readers.containers.base import (
    TITLE_ROWS,
    Contents,
    IsHeader,
    RowCells,
    find_header,
    note_title,
    rows_by_header,
    unique_names,
)
from livetally.io.readers.options import Notes, ReadOptions

_SEPARATORS = ",;\t|"
_LARGEST_CELL = 2**28
_ADVICE = "; if quotes are ordinary text in this file, add --unquoted"
_HINT = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)  # Excel's


def read_delimited(
    text: IO[str], options: ReadOptions, notes: Notes, is_header: IsHeader
) -> Contents:
    separator = options.separator
    csv.field_size_limit(max(csv.field_size_limit(), _LARGEST_CELL))
    lines = enumerate(text, 1)
    first = next((pair for pair in lines if pair[1].strip().strip(_SEPARATORS)), None)
    if first is None:
        return Contents(None, iter(()))
    start, top = first[0], [first[1], *islice(text, TITLE_ROWS)]
    if (hint := _HINT.fullmatch(top[0].rstrip("\r\n"))) and top[1:]:
        start, top, separator = start + 1, top[1:], separator or hint[1]
    separator = _checked(separator) if separator else _likeliest(top, is_header)
    split = _split_each(top, separator)
    at = find_header(split, is_header)
    note_title(split[:at], "line", notes)
    rest = chain(top[at:], text)
    rows = (_unquoted_rows if options.unquoted else _rows)(rest, separator, start + at)
    place, names = next(rows)
    if isinstance(names, InputError):
        raise InputError(f"line {place}: {names}")
    return rows_by_header(names, rows, "line", notes)


def _checked(separator: str) -> str:
    separator = {"tab": "\t", "\\t": "\t"}.get(separator, separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"the separator must be one character or 'tab', not {quoted(separator)}")
    return separator


def _likeliest(lines: Sequence[str], is_header: IsHeader) -> str:
    """Pick the separator that gives a known header, or else the most lines of one width."""

    def score(separator: str) -> tuple[bool, int, int]:
        rows = _split_each(lines, separator)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        return any(is_header(unique_names(row)) for row in rows), count, width

    return max(_SEPARATORS, key=score)


def _split_each(lines: Sequence[str], separator: str) -> list[list[str]]:
    """Split each line on its own, so that a quote in a title cannot swallow the header."""
    return [next(_reader([line.rstrip("\r\n")], separator, strict=False), []) for line in lines]


def _reader(lines: Iterable[str], separator: str, *, strict: bool) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _unquoted_rows(
    lines: Iterable[str], separator: str, start: int
) -> Iterator[tuple[int, RowCells]]:
    return enumerate((line.rstrip("\r\n").split(separator) for line in lines), start)


def _rows(lines: Iterable[str], separator: str, start: int) -> Iterator[tuple[int, RowCells]]:
    last_line = ""

    def remembered() -> Iterator[str]:
        nonlocal last_line
        for line in lines:
            last_line = line
            yield line

    reader = _reader(remembered(), separator, strict=True)
    while True:
        number = start + reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if start + reader.line_num - 1 > number:  # an open quote swallowed the rows after it
                raise InputError(
                    f"line {number}: a quote opens here and never closes{_ADVICE}"
                ) from None
            if (cells := _without_padding(last_line, separator)) is None:
                yield number, InputError(f"misplaced quote ({error}){_ADVICE}")
                continue
        spans_lines = start + reader.line_num - 1 > number
        if spans_lines and separator == "\t" and "".join(cells).count("\t") >= len(cells) - 1:
            yield number, InputError(f"a quoted cell seems to hold whole rows{_ADVICE}")
            continue
        yield number, [unescape(cell) if "'" in cell or '="' in cell else cell for cell in cells]


def _without_padding(line: str, separator: str) -> list[str] | None:
    """Split a line whose only fault is spaces after closing quotes, or else return None."""
    mended = re.sub(rf'("(?:[^"]|"")*+") *(?={re.escape(separator)}|\s*$)', r"\1", line)
    try:
        return list(next(_reader([mended], separator, strict=True)))
    except csv.Error:
        return None
