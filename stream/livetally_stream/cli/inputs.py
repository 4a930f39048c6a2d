"""From a command's files to edits."""

from collections.abc import Iterable
from typing import Any

import click

from livetally.batch import without_annotators
from livetally.intake import Intake, Skipped
from livetally.kinds.base import Kind
from livetally.records import Edit
from livetally_stream.cli.terminal import notice, reading, report


def read_edits(
    kind: Kind[Any], file: str, gold: str | None, ban: Iterable[str], strict: bool
) -> list[Edit]:
    """A gold file comes first, as it would in a live project."""
    check_one_stdin(file, gold)
    intake = Intake(kind)
    known = read_known(intake, gold, "gold", strict) if gold else []
    skipped = Skipped("line", strict=strict)
    with reading(file) as records:
        answers = list(intake.edits(records, skipped))
    report(skipped)
    return [*known, *without_annotators(answers, {name.strip() for name in ban})]


def read_known(intake: Intake, file: str, role: str, strict: bool) -> list[Edit]:
    skipped = Skipped(f"{role} line", strict=strict)
    with reading(file, gold=True) as records:
        known = list(intake.edits(records, skipped))
    report(skipped)
    if not known:
        notice(f"the {role} file has no values")
    return known


def check_one_stdin(*files: str | None) -> None:
    if files.count("-") > 1:
        raise click.UsageError("only one file can come from standard input")
