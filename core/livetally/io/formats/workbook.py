"""Reads Excel's xlsx workbooks, a row at a time.

A formula counts as its saved result. A formula with no saved result is reported as an error.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache
from itertools import chain, islice
from typing import IO, Any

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
from livetally.io.options import Notes, ReadOptions
from livetally.records.fields import is_missing

_Rows = Iterator[tuple[int, list[Any]]]


def sheet_tops(file: IO[bytes]) -> dict[str, list[list[object]]]:
    with closing(_load(file, data_only=True)) as book:
        tops = {page.title: islice(_rows(file, page), TITLE_ROWS) for page in book.worksheets}
        return {name: [cells for _, cells in top] for name, top in tops.items()}


@contextmanager
def open_workbook(
    file: IO[bytes], options: ReadOptions, notes: Notes, is_header: IsHeader
) -> Iterator[Contents]:
    notes.used |= {"sheet", "no_header"}
    with closing(_load(file, data_only=True)) as book:
        sheets = {page.title: _rows(file, page) for page in book.worksheets}
        tops = {
            name: list(islice(rows, TITLE_ROWS * (options.sheet in (None, name))))
            for name, rows in sheets.items()
        }
        name = _choose(tops, options.sheet, is_header)
        if name is None or not (top := tops[name]):
            yield Contents(None, iter(()), "row")
            return
        if sum(map(bool, tops.values())) > 1:
            notes.say(f"read the sheet {quoted(name)}; --sheet names another")
        rows = [cells for _, cells in top]
        if options.no_header:
            header, at = Header(numbered_columns(rows), notes, is_in_file=False), -1
        else:
            header = Header(rows[at := find_header(rows, is_header)], notes)
            note_title(rows[:at], "row", notes)
        yield header.above(chain(top[at + 1 :], sheets[name]), "row")


def _load(file: IO[bytes], *, data_only: bool) -> Any:
    import openpyxl

    with _as_input_errors(), warnings.catch_warnings(action="ignore"):  # about styles and the like
        return openpyxl.load_workbook(file, read_only=True, data_only=data_only)


def _choose(
    tops: Mapping[str, Sequence[tuple[int, list[Any]]]], wanted: str | None, is_header: IsHeader
) -> str | None:
    if wanted is not None:
        if wanted not in tops:
            raise InputError(f"there is no sheet {quoted(wanted)} among {quoted([*tops])}")
        return wanted
    filled = [name for name, top in tops.items() if top]
    known = [name for name in filled if any(is_header(unique_names(row)) for _, row in tops[name])]
    if len(known or filled) > 1:
        raise InputError(f"it has the sheets {quoted(known or filled)}; choose with --sheet")
    return next(iter(known or filled), None)


def _rows(file: IO[bytes], page: Any) -> _Rows:
    @cache
    def formulas() -> set[str]:
        """Return the coordinates of the cells that hold formulas.

        This takes a second pass, since openpyxl gives either formulas or their results.
        """
        with closing(_load(file, data_only=False)) as book:
            cells = chain.from_iterable(_cells(book[page.title]))
            return {cell.coordinate for cell in cells if cell.data_type == "f"}

    def value(cell: Any) -> object:
        """Return a cell's value, keeping the leading zeros that Excel shows, as in the id 007.

        A cell that holds an error, or a formula with no saved result, gives an InputError.
        """
        if cell.data_type == "e":
            return InputError(f"the cell {cell.coordinate} holds the error {cell.value}")
        is_blank = cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")
        if is_blank and cell.coordinate in formulas():
            return InputError(
                f"the formula in {cell.coordinate} has no saved result; "
                "open the workbook in a spreadsheet, and save it"
            )
        if type(cell.value) is int and not cell.number_format.strip("0"):
            return str(cell.value).zfill(len(cell.number_format))
        return cell.value

    with _as_input_errors():
        for number, row in enumerate(_cells(page), 1):
            cells = [*map(value, row)]
            if not all(map(is_missing, cells)):
                yield number, cells


def _cells(page: Any) -> Any:
    page.reset_dimensions()  # some writers understate them, which would hide rows
    return page.iter_rows()


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # damage surfaces as any error of zipfile, XML or openpyxl
        raise InputError("this zip file is damaged, or is not a readable xlsx workbook") from error
