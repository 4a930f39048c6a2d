"""Runs a command once for each question that --question names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import chain
from typing import Any, NamedTuple

import click

from livetally.errors import LivetallyError, quoted
from livetally.io.options import ReadOptions
from livetally.io.platforms.submission import ALL
from livetally.io.writers import columns_for
from livetally.kinds import KINDS
from livetally_stream.cli.inputs import open_files
from livetally_stream.cli.outputs import Output
from livetally_stream.cli.terminal import notice


class Asked(NamedTuple):
    """One question, with a command's arguments for it."""

    name: str | None  # if there are several
    reading: ReadOptions
    arguments: dict[str, Any]


class Table(NamedTuple):
    to: Output
    rows: Iterable[Mapping[str, Any]]
    columns: Sequence[str]
    kind: str = ""


def each_question(files: Sequence[str], arguments: dict[str, Any]) -> Iterator[Asked]:
    """Take the reading options from a command's arguments, and yield each question in turn."""
    rest = dict(arguments)
    kinds = dict(map(_with_kind, rest.pop("question")))
    reading = ReadOptions(
        **{it.name: rest.pop(it.name) for it in fields(ReadOptions) if it.name in rest}
    )
    is_several = len(kinds) > 1 or ALL in kinds
    companions = [*filter(None, map(rest.get, ("gold", "audit", "truth")))]
    if ALL in kinds:
        kinds = (
            dict.fromkeys(_questions_in(files or companions[:1], reading), kinds.pop(ALL)) | kinds
        )
    for companion in companions if is_several else ():
        if not kinds.keys() & {*open_files([companion], reading.for_companion()).questions()}:
            raise click.UsageError(
                f"{companion} does not say which question it is for; "
                "give it a column named question, or one for each"
            )
    for name, kind in kinds.items() or [(None, None)]:
        if is_several:
            notice(f"question {quoted(name)}:")
        own = rest | {"kind": kind or rest["kind"]}
        yield Asked(name if is_several else None, replace(reading, question=name), own)


def joined(tables_of: Mapping[str | None, Sequence[Table]]) -> list[Table]:
    """Join the questions' tables for each output, under a column that names the question."""
    if None in tables_of:
        return [*tables_of[None]]

    def join(*tables: Table) -> Table:
        names = dict.fromkeys(chain(["question"], *(table.columns for table in tables)))
        named = zip(tables_of, tables, strict=True)
        rows = ({"question": name, **row} for name, table in named for row in table.rows)
        kind, *others = kinds = {table.kind for table in tables}
        return Table(tables[0].to, rows, columns_for([*names], *kinds), "" if others else kind)

    return [*map(join, *tables_of.values())]


def write(tables_of: Mapping[str | None, Sequence[Table]]) -> None:
    for table in joined(tables_of):
        table.to.write(*table[1:])


def _with_kind(question: str) -> tuple[str | None, str | None]:
    name, _, kind = question.rpartition("=")
    return (name, kind) if name and kind in KINDS else (question, None)


def _questions_in(files: Sequence[str], reading: ReadOptions) -> list[str]:
    if not (names := open_files(files, reading).questions()):
        raise LivetallyError(f"{files[0]} answers no question")
    return names
