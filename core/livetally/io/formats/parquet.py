"""Reads Parquet files, a batch of rows at a time."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO

from livetally.errors import InputError
from livetally.io.batches import RowBatch
from livetally.io.formats.base import Contents, unique_names

PARQUET = b"PAR1"

_BYTES_AT_ONCE, _MOST_ROWS_AT_ONCE, _DICTS_AT_ONCE = 2**24, 2**20, 4096


def read_parquet(file: IO[bytes]) -> Contents:
    from pyarrow import parquet

    file.seek(max(file.seek(0, os.SEEK_END) - len(PARQUET), 0))
    if file.read() != PARQUET:
        raise InputError("the Parquet file is cut short")
    with _as_input_errors():
        table = parquet.ParquetFile(file, pre_buffer=False)
        about, own_names = table.metadata, table.schema_arrow.names
        size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
    header, fitting = unique_names(own_names), _BYTES_AT_ONCE * about.num_rows // max(size, 1)

    def batches(names: Collection[str], most: int = _MOST_ROWS_AT_ONCE) -> Iterator[RowBatch]:
        wanted = [name for name in header if name in names] if header == own_names else header
        start, columns = 1, wanted if header == own_names else None
        with _as_input_errors():
            for it in table.iter_batches(min(fitting + 1, most), None, columns, False):
                it.validate(full=True)
                places = range(start, start := start + len(it))
                yield RowBatch(dict(zip(wanted, it.columns, strict=True)), places)

    def rows() -> Iterator[tuple[int, object]]:
        with _as_input_errors():
            yield from chain.from_iterable(map(RowBatch.rows, batches(header, _DICTS_AT_ONCE)))

    return Contents(header or None, rows(), "row", batches)


@contextmanager
def _as_input_errors() -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except InputError:
        raise
    except (ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(
            "the Parquet file is damaged, or holds values that cannot be read"
        ) from error
