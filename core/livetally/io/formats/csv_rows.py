"""Splits CSV into rows, one at a time. A malformed row becomes an InputError that says why."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any

from livetally.errors import InputError
from livetally.io.csv_escaping import unescape
from livetally.io.formats.base import RowCells

_LARGEST_CELL = 2**28
_ADVICE = "; if quotes are ordinary text in this file, add --unquoted"


def reader_of(lines: Iterable[str], separator: str, *, strict: bool) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), _LARGEST_CELL))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def unquoted_rows(
    lines: Iterable[str], separator: str, start: int
) -> Iterator[tuple[int, RowCells]]:
    return enumerate((line.rstrip("\r\n").split(separator) for line in lines), start)


def quoted_rows(lines: Iterable[str], separator: str, start: int) -> Iterator[tuple[int, RowCells]]:
    last_line = ""

    def remembered() -> Iterator[str]:
        nonlocal last_line
        for line in lines:
            last_line = line
            yield line

    reader = reader_of(remembered(), separator, strict=True)
    while True:
        number = start + reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if start + reader.line_num - 1 > number:  # an open quote swallowed the rows after it
                raise InputError(
                    f"line {number}: a quote opens here and never closes{_ADVICE}"
                ) from None
            if (cells := _without_padding(last_line, separator)) is None:
                yield number, InputError(f"misplaced quote{_ADVICE}")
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
        return list(next(reader_of([mended], separator, strict=True)))
    except csv.Error:
        return None
