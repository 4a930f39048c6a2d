"""A command's input files: opening them, inferring their kind, and reporting on them."""

import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from livetally.engine.store.standing import StandingAnswers, standing_answers
from livetally.errors import InputError, quoted
from livetally.io.file_parts import SourceReport, count_values
from livetally.io.formats.folder import File
from livetally.io.options import ReadOptions
from livetally.io.readers.files import Files
from livetally.io.readers.inference import Guess, ValueCounts, guess_kind
from livetally.kinds.base import Kind
from livetally.mapreduce.parts import InProcess
from livetally.records import Edit
from livetally.records.edits import Edits
from livetally.records.intake import Intake, Skipped
from livetally_stream.cli.options import KNOWN_VALUES
from livetally_stream.cli.terminal import notice, report, showing_elapsed
from livetally_stream.runtime.temporary import temporary_file, temporary_folder


def open_files(
    paths: Sequence[str], options: ReadOptions, role: str = "", *, in_memory: bool = False
) -> Files:
    named = [
        File("standard input" if it == "-" else it, _local_path(it)) for it in dict.fromkeys(paths)
    ]
    return Files(named, options, role=role, in_memory=in_memory)


def open_inputs(
    paths: Sequence[str], known: Mapping[str, Any], options: ReadOptions, *, in_memory: bool = False
) -> list[Files]:
    """Return the inputs, after the `gold` and the `audit` in `known`, as in a live project."""
    companions = {role: known[role] for role in KNOWN_VALUES if known.get(role)}
    check_one_stdin(*paths, *companions.values())
    reading = options.for_companion() if paths else options
    first = [open_files([path], reading, role) for role, path in companions.items()]
    return [*first, open_files(paths, options, in_memory=in_memory)] if paths else first


def check_one_stdin(*files: str | None) -> None:
    if files.count("-") > 1:
        raise click.UsageError("only one file can come from standard input")


def values_in(inputs: Sequence[Files]) -> ValueCounts:
    with showing_elapsed("reading"):
        return count_values(InProcess(), inputs)


def fill_in_kind(values: Callable[[], ValueCounts], settings: dict[str, Any]) -> None:
    """Infer the kind if it was not given, and print the choice."""
    if settings["kind"] is None:
        guess = guess_kind(values, settings["classes"], settings["positive"])
        settings["kind"] = announce_kind(guess)


def announce_kind(guess: Guess) -> str:
    notice(f"kind: {guess.kind}, since {guess.why}; --kind names another")
    if guess.rival:
        notice(f"say --kind {guess.rival}")
    return guess.kind


def read_edits(kind: Kind[Any], inputs: Sequence[Files], strict: bool) -> list[Edit]:
    """Read every edit as an object, in order."""
    intake, edits = Intake(kind), list[Edit]()
    for files in inputs:
        reports = []
        for source in files.sources:
            skipped, before = files.skipped(source, strict=strict), len(edits)
            with showing_elapsed("reading"):
                edits += intake.edits(source.records(kind.name), skipped)
            reports.append(SourceReport(source.notes, skipped, len(edits) > before))
        report_reading(files, reports)
    return edits


def read_standing(
    kind: Kind[Any], inputs: Sequence[Files], ban: Collection[str], strict: bool
) -> StandingAnswers:
    intake, edits = Intake(kind), list[Edits]()
    for files in inputs:
        reports = []
        for source in files.sources:
            skipped = files.skipped(source, strict=strict)
            with showing_elapsed("reading"):
                own = [batch.edits(intake, skipped) for batch in source.batches(kind.name)]
            reports.append(SourceReport(source.notes, skipped, any(own)))
            edits += own
        report_reading(files, reports)
    standing = standing_answers(edits, ban)
    report_repeats(standing.repeats)
    report_idle_bans(ban, standing.annotators)
    return standing


def report_reading(files: Files, reports: Sequence[SourceReport]) -> None:
    """Print how the files were read. Raise InputError if one had only bad records."""
    notes, skipped = [it.notes for it in reports], Skipped("")
    files.check_alike(notes)
    for it in reports:
        skipped.include(it.skipped)
    lines = files.notices(notes)
    if files.role and not any(it.has_edits for it in reports):
        lines.append(f"the {files.role} file has no values")
    for line in lines:
        notice(line)
    report(skipped)
    if skipped.count and not any(it.has_edits for it in reports):
        name = f"{files.sources[0].name}: " if len(reports) == 1 else ""
        raise InputError(f"{name}no record was valid")


def report_repeats(repeats: int) -> None:
    if repeats:
        notice(f"repeats: {repeats:,}; only an annotator's latest answer on an item counts")


def report_idle_bans(ban: Collection[str], annotators: Collection[str]) -> None:
    if ban and (absent := sorted({*ban} - {*annotators})):
        notice(f"--ban has no effect on {quoted(absent)}, who gave no answer")


def _local_path(path: str) -> Path:
    """Return a file's path. A pipe is copied to a temporary file, since it is read again."""
    if path != "-" and (Path(path).is_file() or Path(path).is_dir()):
        return Path(path).absolute()
    context = click.get_current_context()
    copies: dict[str, Path] = context.meta.setdefault("livetally.copies", {})
    if path not in copies:
        # The link gives the copy a name, which may stand for its annotator.
        copy = context.with_resource(temporary_folder()) / f"input-{len(copies) + 1}"
        copy.symlink_to(context.with_resource(temporary_file()))
        with click.open_file(path, "rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        copies[path] = copy
    return copies[path]
