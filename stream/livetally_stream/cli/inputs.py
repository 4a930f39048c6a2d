"""Opens a command's input files, and makes a batch job for each question in them."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from livetally.batch.job import Job, each_question
from livetally.errors import SettingsError, quoted
from livetally.io.formats.folder import File
from livetally.io.options import ReadOptions
from livetally.io.readers.files import Files
from livetally.mapreduce.parts import Executor
from livetally.settings import Settings
from livetally_stream.cli.terminal import Terminal, notice
from livetally_stream.runtime.temporary import temporary_file, temporary_folder

_ROLES = ("features", "truth", "gold", "audit")


def each_job(
    paths: Sequence[str],
    arguments: Mapping[str, Any],
    *,
    in_memory: bool = True,
    executor: Executor | None = None,
) -> Iterator[Job]:
    """Open the files that a command's arguments name, and yield a job for each question."""
    names = (it.name for it in fields(ReadOptions) if it.name != "question")
    reading = ReadOptions(**{name: arguments[name] for name in names})
    known = {role: arguments[role] for role in _ROLES if arguments.get(role)}
    if [*paths, *known.values()].count("-") > 1:
        raise click.UsageError("only one file can come from standard input")
    for_known = reading.for_companion() if paths else reading
    inputs = [_open([path], for_known, role) for role, path in known.items()]
    inputs += [_open(paths, reading, in_memory=in_memory and not executor)] if paths else []
    try:
        questions = each_question(inputs, arguments["question"], keep=not executor)
    except SettingsError as error:
        raise click.UsageError(str(error)) from None
    settings = {name: arguments.get(name) for name in Settings.__struct_fields__}
    for name, kind, own in questions:
        if name:
            notice(f"question {quoted(name)}:")
        yield Job(
            own,
            settings | {"kind": kind or settings["kind"]},
            Terminal(),
            name=name,
            ban=arguments.get("ban", ()),
            strict=arguments["strict"],
            executor=executor,
        )


def _open(
    paths: Sequence[str], options: ReadOptions, role: str = "", *, in_memory: bool = False
) -> Files:
    named = [
        File("standard input" if it == "-" else it, _local_path(it)) for it in dict.fromkeys(paths)
    ]
    return Files(named, options, role=role, in_memory=in_memory)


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
