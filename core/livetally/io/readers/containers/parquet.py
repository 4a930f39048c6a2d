"""Parquet, a batch of rows at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from livetally.errors import InputError
from livetally.io.readers.containers.base import Contents, unique_names

PARQUET = b"PAR1"

_ROWS_AT_ONCE = 4096


def read_parquet(file: IO[bytes]) -> Contents:
    from arro3.io import read_parquet as read_batches

    file.seek(max(file.seek(0, os.SEEK_END) - len(PARQUET), 0))
    if file.read() != PARQUET:
        raise InputError("the Parquet file is cut short")
    file.seek(0)
    with _as_input_errors():
        batches = read_batches(file, batch_size=_ROWS_AT_ONCE)
        header = unique_names(batches.schema.names)

    def rows() -> Iterator[dict[str, Any]]:
        while True:
            with _as_input_errors():
                if (batch := next(batches, None)) is None:
                    return
                columns = [column.to_pylist() for column in batch.columns]
            yield from (dict(zip(header, row, strict=True)) for row in zip(*columns, strict=True))

    return Contents(header or None, enumerate(rows(), 1), "row")


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in the library's Rust is not an Exception
        raise InputError(f"the Parquet file cannot be read: {error}") from None
