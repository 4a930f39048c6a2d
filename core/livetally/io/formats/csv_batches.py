"""Reads CSV quickly into columns, with Arrow.

Arrow reports no line numbers, and guesses at malformed rows. So each line is first matched against
a pattern for one well-formed row. The few lines that fail are parsed by Python's `csv` module, and
rewritten in a well-formed way before Arrow sees them.
"""

import re
from collections.abc import Collection, Iterator
from itertools import chain
from typing import IO, Any

import numpy as np

from livetally.arrays import Bools, Ints
from livetally.errors import InputError
from livetally.io.batches import Column, RowBatch, as_numpy
from livetally.io.formats.base import Header
from livetally.io.formats.csv_rows import quoted_rows

_CHARACTERS_AT_ONCE = 2**23
_ESCAPED = r"""="|'['" ]*[=@\t+-]"""  # see `csv_escaping`
_BLANK = "^[^[:alnum:]]*$"


def read_batches(
    taken: str, text: IO[str], start: int, separator: str, header: Header, names: Collection[str]
) -> Iterator[RowBatch]:
    """Yield a CSV file's rows as batches that have the columns `names`.

    `taken` holds the lines that were already read from `text`, and `start` is the number of its
    first line.
    """
    while content := taken + text.read(_CHARACTERS_AT_ONCE) + text.readline():
        block, taken = _Block(content, start, separator, header), ""
        plain = block.mended(text)
        if len(rows := np.flatnonzero(block.is_row)):
            places = (
                range(start, start + len(rows)) if block.is_row.all() else (rows + start).tolist()
            )
            faults = zip(
                rows.searchsorted([*block.faults]).tolist(), block.faults.values(), strict=True
            )
            yield RowBatch(_columns(plain, separator, header, names), places, dict(faults))
        start = block.end


class _Block:
    """A block of whole CSV lines, which is prepared for Arrow.

    After `mended` has run, `is_row` says which lines start a row, and `faults` has the errors of
    the unreadable rows.
    """

    def __init__(self, text: str, start: int, separator: str, header: Header) -> None:
        self._start, self._separator, self._header = start, separator, header
        self._bytes = text.encode(errors="surrogatepass")
        self._offsets = _line_offsets(self._bytes)
        self.is_row = np.ones(len(self._offsets) - 1, bool)
        self.faults: dict[int, InputError] = {}
        self.end = start + len(self.is_row)  # the next line's number

    def mended(self, later: Iterator[str]) -> bytes:
        """Return the block's rows as well-formed CSV.

        If the block ends inside a quoted cell, the rest of that row is read from `later`.
        """
        pieces, done = [], 0
        for at in np.flatnonzero(self._are_irregular()).tolist():
            if at < done:
                continue
            pieces.append(self._bytes[self._offsets[done] : self._offsets[at]])
            row, count = self._row_at(at, later)
            done = min(at + count, len(self.is_row))
            self.end = max(self.end, self._start + at + count)
            self.is_row[at:done] = False
            if isinstance(row, InputError):
                self.faults[at] = row
            if row:
                self.is_row[at] = True
                pieces.append(self._plain_line({} if isinstance(row, InputError) else row))
        return b"".join([*pieces, self._bytes[self._offsets[done] :]])

    def _are_irregular(self) -> Bools:
        """Flag the lines that Arrow cannot be given as they are.

        These are the lines that are not exactly one row, are blank, have an escaped formula, or may
        repeat the header.
        """
        import pyarrow as pa
        from pyarrow import compute

        buffers = [None, pa.py_buffer(self._offsets.astype(np.int64)), pa.py_buffer(self._bytes)]
        lines = pa.Array.from_buffers(pa.large_binary(), len(self.is_row), buffers)
        mark, names = f"\\x{ord(self._separator):02x}", self._header.names
        cell = f'(?:"(?:[^"]|"")*"|[^{mark}"\\r\\n]*)'
        special = [_BLANK, _ESCAPED]
        if self._header.may_repeat:
            words = re.findall(r"[a-z0-9]+", " ".join(names).lower())
            special.append(f"(?i:^{'[^a-z0-9]*'.join(['', *words[:8]])})")
        is_whole, is_special = (
            as_numpy(compute.match_substring_regex(lines, pattern).cast(pa.int8())).view(bool)
            for pattern in (f"^{mark.join([cell] * len(names))}\\r?\\n?$", "|".join(special))
        )
        irregular: Bools = ~is_whole | is_special
        return irregular

    def _row_at(
        self, at: int, later: Iterator[str]
    ) -> tuple[dict[str, Any] | InputError | None, int]:
        """Return the row that starts at this line, and how many lines it takes."""
        count, ends = 0, self._offsets
        own = (self._bytes[ends[it] : ends[it + 1]] for it in range(at, len(self.is_row)))

        def counted() -> Iterator[str]:
            nonlocal count
            for line in chain((it.decode(errors="surrogatepass") for it in own), later):
                count += 1
                yield line

        _, cells = next(quoted_rows(counted(), self._separator, self._start + at))
        return self._header.row(cells), count

    def _plain_line(self, row: dict[str, Any]) -> bytes:
        cells = (row.get(name, "").replace('"', '""') for name in self._header.names)
        line = self._separator.join(f'"{cell}"' for cell in cells) + "\n"
        return line.encode(errors="surrogatepass")


def _line_offsets(content: bytes) -> Ints:
    """Return where each line starts, and then where the last one ends."""
    codes = np.frombuffer(content, np.uint8)
    is_end = codes == ord("\n")
    if b"\r" in content:
        is_end[:-1] |= (codes[:-1] == ord("\r")) & ~is_end[1:]
    is_end[-1] = True
    return np.concatenate([[0], np.flatnonzero(is_end) + 1])


def _columns(
    content: bytes, separator: str, header: Header, names: Collection[str]
) -> dict[str, Column]:
    import pyarrow as pa
    from pyarrow import compute, csv

    def as_text(column: Any) -> Column:
        try:
            return compute.ascii_ltrim(column.cast(pa.string()), " ")
        except pa.ArrowInvalid:
            return [cell.decode(errors="surrogatepass") for cell in column.to_pylist()]

    numbers = {name: str(at) for at, name in enumerate(header.names)}
    wanted = {name: numbers[name] for name in names if name in numbers}
    table = csv.read_csv(
        pa.py_buffer(b"\n" + content),  # so that it takes no cell's start for a byte order mark
        csv.ReadOptions(
            column_names=[*numbers.values()], block_size=len(content) + 2, use_threads=False
        ),
        csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        csv.ConvertOptions(
            column_types=dict.fromkeys(numbers.values(), pa.binary()),
            include_columns=[*wanted.values()],
        ),
    )
    return {name: as_text(table[number]) for name, number in wanted.items()}
