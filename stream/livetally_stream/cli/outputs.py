"""Writes a command's results to standard output or a file, in any format."""

import os
import secrets
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import click

from livetally.errors import quoted
from livetally.io import writers as writing
from livetally_stream.cli.options import together
from livetally_stream.cli.terminal import notice
from livetally_stream.runtime.temporary import removed_afterwards

OUTPUT_FILE = click.Path(dir_okay=False, writable=True, allow_dash=True)

output_options = together(
    click.option(
        "--format",
        "output_format",
        type=click.Choice(list(writing.MEDIA_TYPES)),
        help="The format of the results. By default, it follows from the name of --output, and "
        "is otherwise CSV. See docs/reference/files.md.",
    ),
    click.option(
        "--output",
        "-o",
        type=OUTPUT_FILE,
        default="-",
        metavar="OUT",
        help="The file to write the results to. `-` is standard output.",
    ),
)


@dataclass(frozen=True)
class Output:
    """Where one of a command's results goes: a file, or standard output if the path is "-"."""

    path: str
    format: writing.Format | None = None

    @property
    def chosen_format(self) -> writing.Format:
        return self.format or writing.format_for_name(self.path)

    def check(self, columns: Sequence[str], kind: str) -> None:
        """Raise if the format cannot be written. Call it before long work."""
        self._encode((), columns, kind)
        is_terminal = self.path == "-" and click.get_binary_stream("stdout").isatty()
        if self.format == "parquet" and is_terminal:
            raise click.UsageError("Parquet is not text; name a file with --output")

    def write(
        self, rows: Iterable[Mapping[str, Any]], columns: Sequence[str], kind: str = ""
    ) -> None:
        self.check(columns, kind)
        self.write_bytes(self._encode(rows, columns, kind))

    def spooled(
        self, rows: Iterable[Mapping[str, Any]], columns: Sequence[str], kind: str = ""
    ) -> Iterator[bytes]:
        """Encode all the rows into a temporary file now, and return its bytes."""
        self.check(columns, kind)
        spool = click.get_current_context().with_resource(tempfile.TemporaryFile())  # noqa: SIM115
        with _naming("a temporary file"):
            spool.writelines(self._encode(rows, columns, kind))
            spool.seek(0)
        return iter(partial(spool.read, 2**20), b"")

    def write_bytes(self, chunks: Iterable[bytes]) -> None:
        with _naming(self.path), _opened(self.path) as out:
            out.writelines(chunks)
            out.flush()

    def _encode(
        self, rows: Iterable[Mapping[str, Any]], columns: Sequence[str], kind: str
    ) -> Iterable[bytes]:
        output_format, escaped = self.chosen_format, Counter[str]()

        def on_escape(text: str) -> None:
            escaped[next(iter(escaped), text)] += 1

        def then_notice() -> Iterator[bytes]:
            for text, count in escaped.items():
                notice(
                    f"{count:,} of the CSV's cells, such as {quoted(text)}, got an apostrophe "
                    "so that no spreadsheet runs them as formulas; JSON Lines keeps text as it is"
                )
            yield from ()

        return chain(writing.encode(rows, columns, output_format, kind, on_escape), then_notice())


class Table(NamedTuple):
    """Rows to write, with their destination. `kind` tells the writer how to type their values."""

    to: Output
    rows: Iterable[Mapping[str, Any]]
    columns: Sequence[str]
    kind: str = ""


def joined(tables_of: Mapping[str | None, Sequence[Table]]) -> Iterator[Table]:
    """Merge the tables of several questions, and yield one combined table for each destination."""
    for tables in zip(*tables_of.values(), strict=True):
        named = zip(tables_of, tables, strict=True)
        yield Table(
            tables[0].to, *writing.joined({name: writing.Rows(*it[1:]) for name, it in named})
        )


def write(tables_of: Mapping[str | None, Sequence[Table]]) -> None:
    for table in joined(tables_of):
        table.to.write(*table[1:])


@contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    """Open the output. Where the folder allows, a file is replaced only once fully written."""
    target = Path(path).resolve()
    is_stream = (
        path == "-" or path.startswith("/dev/") or (target.exists() and not target.is_file())
    )
    if is_stream or not os.access(target.parent, os.W_OK):
        with click.open_file(path, "wb") as out:
            yield out
        return
    with removed_afterwards(target.with_name(f".livetally-{secrets.token_hex(8)}.part")) as draft:
        with draft.open("xb") as out:
            if target.exists():
                shutil.copymode(target, draft)
            yield out
        draft.replace(target)


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """Turn a failure to write into a command's error that names the path."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise click.ClickException(f"cannot write {path}: {error.strerror}") from None


def take_output(arguments: dict[str, Any]) -> Output:
    """Remove --output and --format from a command's arguments, and return them as an `Output`."""
    return Output(arguments.pop("output"), arguments.pop("output_format"))
