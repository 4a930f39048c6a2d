"""The types and header handling that the readers of all file formats share."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from livetally.arrays.dictionary import DictionaryColumn
from livetally.errors import InputError
from livetally.io.batches import Place, RowBatch
from livetally.io.column_names import column_key
from livetally.io.options import Notes
from livetally.records.fields import is_missing

T = TypeVar("T")
Row: TypeAlias = Mapping[str, Any]
RowCells: TypeAlias = Sequence[Any] | InputError
IsHeader: TypeAlias = Callable[[Sequence[str]], bool]

TITLE_ROWS = 50  # how far down a header is looked for

_SAMPLE = 200
_ROWS_A_CHUNK, _BYTES_A_CHUNK, _ROWS_A_LOOK = 50_000, 2**23, 50


class Contents(NamedTuple):
    """An open file's header, and its rows with their line or row numbers.

    An InputError stands in for each unreadable row. For JSON, the header is None. Formats that can
    be read by column also have `batches`, a quicker way to get the same rows with only the
    requested columns.
    """

    header: list[str] | None
    rows: Iterator[tuple[Place, Any]]
    unit: str = "line"
    batches: Callable[[Collection[str]], Iterator[RowBatch]] | None = None
    bytes_read: Callable[[], int] = int

    def columns(self, names: Collection[str]) -> Iterator[RowBatch]:
        """Yield the file's non-empty rows in batches, which have at least the columns `names`."""
        if self.batches:
            return self.batches(names)
        rows = self.rows if self.header is None else (it for it in self.rows if it[1] != {})
        return map(RowBatch.of, self.chunks(rows))

    def expanded(self, records: Callable[[int, Row], Iterable[Row]]) -> Iterator[RowBatch]:
        """Yield batches of the records that `records(number, row)` makes from each row."""
        return map(RowBatch.of, self.chunks(self.reshaped(records).rows))

    def reshaped(self, records: Callable[[int, Row], Iterable[Row]]) -> "Contents":
        """Return contents in which each row is replaced by the rows of `records(number, row)`."""

        def placed() -> Iterator[tuple[Place, object]]:
            for number, (place, row) in enumerate(self.rows):
                if not isinstance(row, dict):
                    yield place, row
                elif row or self.header is None:
                    try:
                        yield from [(place, record) for record in records(number, row)]
                    except InputError as error:
                        yield place, error

        return self._replace(rows=placed(), batches=None)

    def chunks(self, rows: Iterator[T]) -> Iterator[list[T]]:
        """Group `rows` into lists of about 50,000, or fewer if they take 8 MB of the file."""
        chunk, start = list[T](), self.bytes_read()
        while more := [*islice(rows, _ROWS_A_LOOK)]:
            chunk += more
            if len(chunk) >= _ROWS_A_CHUNK or self.bytes_read() - start > _BYTES_A_CHUNK:
                yield chunk
                chunk, start = [], self.bytes_read()
        if chunk:
            yield chunk

    def with_columns(self, constants: Row) -> "Contents":
        """Add columns that have the same value in every row, unless the file has such columns."""
        added = {name: it for name, it in constants.items() if name not in (self.header or ())}
        header = self.header and [*self.header, *added]
        rows = ((at, added | it if it and isinstance(it, dict) else it) for at, it in self.rows)
        own = self.batches

        def batches(names: Collection[str]) -> Iterator[RowBatch]:
            for batch in own([name for name in names if name not in added]) if own else ():
                size = len(batch.places)
                more = {name: DictionaryColumn.constant(it, size) for name, it in added.items()}
                yield batch._replace(columns={**batch.columns, **more})

        return self._replace(header=header, rows=rows, batches=own and batches)


class Container(Protocol):
    """A file or a table, which is opened anew for each pass over its rows."""

    def open(self, notes: Notes) -> AbstractContextManager[Contents]: ...


class Top(NamedTuple):
    """A table's header and first 200 rows, from which its layout is decided."""

    header: list[str]  # for JSON, the keys of those rows
    has_header: bool
    sample: Sequence[Row]
    unit: str

    @classmethod
    def of(cls, contents: Contents) -> "Top":
        sample = [it for _, it in islice(contents.rows, _SAMPLE) if it and isinstance(it, dict)]
        keys = [*dict.fromkeys(str(key) for row in sample for key in row)]
        return cls(contents.header or keys, contents.header is not None, sample, contents.unit)

    def filled(self, name: str) -> list[Any]:
        """Return the cells in a column that are not empty."""
        return [row[name] for row in self.sample if not is_missing(row.get(name))]

    def all_differ(self, *names: str) -> bool:
        """Return whether no two sampled rows have the same cells in all these columns."""
        keys = {tuple(str(row.get(name)) for name in names) for row in self.sample}
        return len(keys) == len(self.sample)


def unique_names(names: Iterable[object]) -> list[str]:
    """Make column names unique by appending spaces, which the matching of names ignores."""
    header: dict[str, None] = {}
    for cell in names:
        name = "" if cell is None else str(cell)
        while name in header:
            name += " "
        header[name] = None
    return list(header)


def find_header(rows: Sequence[Sequence[Any]], is_header: IsHeader) -> int:
    """Return the index of a table's header among its first rows, which may start with titles.

    The header is the first row that passes `is_header`, or else the row with most filled cells.
    """
    for at, row in enumerate(rows):
        if is_header(unique_names(row)):
            return at
    # A wide table's first column may have no name.
    filled = [sum(not is_missing(cell) for cell in row[1:]) for row in rows]
    return filled.index(max(filled))


def note_title(rows: Iterable[Sequence[Any]], unit: str, notes: Notes) -> None:
    """Note how many rows above the header were passed over."""
    if count := sum(not all(map(is_missing, row)) for row in rows):
        notes.say(f"passed over {count} {unit}{'s' * (count > 1)} above the header")


def numbered_columns(rows: Iterable[Sequence[Any]]) -> list[str]:
    """Name the columns of a table that has no header."""
    return [str(number) for number in range(1, max(map(len, rows)) + 1)]


class Header:
    """A table's header, which turns each later row's cells into a dict by column name."""

    def __init__(self, cells: Sequence[Any], notes: Notes, *, is_in_file: bool = True) -> None:
        names = list(cells)
        while len(names) > 1 and is_missing(names[-1]):
            names.pop()
        self.names, self._notes = unique_names(names), notes
        self._keys = [*map(column_key, self.names)]
        self.may_repeat = is_in_file and len(names) > 2

    def row(self, cells: RowCells) -> dict[str, Any] | InputError | None:
        """Return a dict by column name, or None for a blank line or a repeat of the header."""
        width = len(self.names)
        if isinstance(cells, InputError):
            return cells
        if len(cells) > width and not all(map(is_missing, cells[width:])):
            return InputError(f"{len(cells)} cells, but the header has {width}")
        if self.may_repeat and len(cells) >= width and self._is_repeat(cells):
            self._notes.left_out["a repeat of the header"] += 1
            return None
        if not all(map(is_missing, cells)):
            return dict(zip(self.names, cells, strict=False))
        return {} if len(cells) > 1 else None  # it still counts where row numbers are the items

    def above(self, rows: Iterable[tuple[int, RowCells]], unit: str) -> Contents:
        named = ((at, row) for at, cells in rows if (row := self.row(cells)) is not None)
        return Contents(self.names, named, unit)

    def _is_repeat(self, cells: Sequence[Any]) -> bool:
        for at in reversed(range(len(self._keys))):
            if not isinstance(cell := cells[at], str) or column_key(cell) != self._keys[at]:
                return False
        return True
