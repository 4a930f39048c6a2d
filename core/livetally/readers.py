"""CSV and JSON Lines files, read as a stream of (line number, record)."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from livetally.columns import ANSWER_COLUMNS, GOLD_COLUMNS, locate_columns
from livetally.decoding import decode_json
from livetally.errors import InputError
from livetally.formulas import unescape
from livetally.records import as_gold

_SEPARATORS = ",;\t|"
_LARGEST_CELL = 2**28
_OTHER_FORMATS = {b"\x1f\x8b": "gzip", b"PK\x03\x04": "xlsx or zip", b"PAR1": "Parquet"}


def read_records(
    source: io.BufferedReader, required: Sequence[str] = ANSWER_COLUMNS
) -> Iterator[tuple[int, object]]:
    """Tell the format from the contents. A row that cannot be read comes as an InputError."""
    start = source.peek(4)
    for signature, name in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise InputError(f"this is a {name} file; save it as plain CSV or JSON Lines")
    wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Bytes that are not UTF-8 survive as surrogates, so that only their own row is refused.
    lines = io.TextIOWrapper(
        source, "utf-16" if wide else "utf-8-sig", "surrogateescape", newline=""
    )
    try:
        for number, line in enumerate(lines, 1):
            if line.strip().strip(_SEPARATORS):
                if line.lstrip()[0] in "{[":
                    yield from _json_lines(number, line, lines)
                else:
                    yield from _table(number, line, lines, required)
                return
    except UnicodeError as error:
        raise InputError(f"the file starts as UTF-16 but is damaged: {error}") from None
    finally:
        if not source.closed:
            lines.detach()


def read_gold(source: io.BufferedReader) -> Iterator[tuple[int, object]]:
    """A file of known values, as gold records."""
    return ((line, as_gold(record)) for line, record in read_records(source, GOLD_COLUMNS))


def _json_lines(start: int, first: str, rest: Iterable[str]) -> Iterator[tuple[int, object]]:
    if first.lstrip().startswith("["):
        raise InputError(f"line {start}: this is a JSON list; write one record a line instead")
    for number, line in enumerate(chain([first], rest), start):
        if line.strip():
            yield number, decode_json(line)


def _table(
    start: int, first: str, rest: Iterable[str], required: Sequence[str]
) -> Iterator[tuple[int, object]]:
    csv.field_size_limit(max(csv.field_size_limit(), _LARGEST_CELL))
    rows = csv.reader(
        chain([first], rest),
        delimiter=max(_SEPARATORS, key=first.count),
        skipinitialspace=True,
        strict=True,
    )
    number = start
    try:
        header = next(rows)
        columns = locate_columns(header, required)
    except (csv.Error, InputError) as error:
        raise InputError(f"line {start}: {error}") from None
    while True:
        number = start + rows.line_num
        try:
            row = next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            if start + rows.line_num - 1 > number:  # an open quote swallowed the rows after it
                raise InputError(f"line {number}: a quote opens here and never closes") from None
            yield number, InputError(f"misplaced quote ({error})")
            continue
        if any(cell.strip() for cell in row[len(header) :]):
            yield number, InputError(f"{len(row)} cells, but the header has {len(header)}")
        elif "".join(row).strip():
            yield (
                number,
                {field: unescape(row[at]) for field, at in columns.items() if at < len(row)},
            )
