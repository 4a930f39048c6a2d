"""The command that sends files to a running service."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click
import msgspec

import livetally_stream
from livetally.batch.job import Job
from livetally.engine.leaderboard.batch import Overview
from livetally.engine.model import Model
from livetally.errors import InputError, LivetallyError, SettingsError, quoted
from livetally.io.batches import Place
from livetally.io.file_parts import SourceReport, classes_in, parsed_columns
from livetally.io.readers.files import Files
from livetally.kinds import KINDS
from livetally.kinds.base import Kind
from livetally.kinds.labelled import NOT_A_CLASS
from livetally.methods.base import Choice
from livetally.records.intake import Skipped
from livetally.settings import Settings
from livetally_stream import limits
from livetally_stream.cli import options
from livetally_stream.cli.exact import wait_for_resync
from livetally_stream.cli.inputs import each_job
from livetally_stream.cli.read_options import read_options
from livetally_stream.cli.service_options import remote_project
from livetally_stream.cli.terminal import Terminal, notice, progress
from livetally_stream.control.question_projects import projects_for
from livetally_stream.errors import RequestError

if TYPE_CHECKING:
    from livetally_stream.client import Client


@click.command()
@options.files(required=False)
@remote_project
@options.settings
@options.settle_rule
@click.option(
    "--partitions",
    type=click.IntRange(1, limits.PARTITIONS),
    help="The number of partitions, which is how many workers can share the project. It can rise "
    "later, but not fall.",
)
@options.known_values
@click.option(
    "--wait",
    is_flag=True,
    help="Return only once the results are exact or, if more records keep arriving, once a "
    "resync has covered these files.",
)
@click.option(
    "--strict", is_flag=True, help="Check the files first, and send nothing if any record is bad."
)
@read_options
def send(
    files: Sequence[str], project: str, url: str, token: str | None, wait: bool, **arguments: Any
) -> None:
    """Send annotations or known values to a running project.

    Give any of FILE, --gold, --audit and --features. A FILE is read as `aggregate` reads it.

    If the project does not exist, it is created, by default with the files' kind and classes. A
    project's kind cannot change, so the command asks for --kind if the files leave it in doubt. If
    the project exists, any settings that you give replace its own, but aliases and starting
    qualities are added to those that it has.

    With several questions, each goes to the project PROJECT-QUESTION. The projects that this
    creates share their bans and rules.
    """
    options.take_settle_rule(arguments)
    if not files and not any(map(arguments.get, options.KNOWN_VALUES)):
        raise click.UsageError("give a FILE of annotations, or --gold or --audit or --features")
    names = list[str]()
    with livetally_stream.Client(url, token=token) as client:
        for job in each_job(files, arguments, in_memory=False):
            names += [job.name] if job.name else []
            own = projects_for(project, names)[job.name] if job.name else project
            _send_question(client, own, job, arguments["partitions"], project if job.name else None)
            if wait:
                _wait(client, own)


def _send_question(
    client: "Client", project: str, job: Job, partitions: int | None, group: str | None
) -> None:
    inputs, settings = job.inputs, job.settings | {"partitions": partitions}
    for files in inputs:
        files.check_is_no_backup()
    current = _current_settings(client, project)
    if current is None and settings["kind"] is None:
        settings["kind"] = job.model.kind.name if job.name else _plain_kind(project, job)
    given = {name: value for name, value in settings.items() if value or value is False}
    wanted = _wanted_settings(project, current, inputs, given)
    if current is None:
        wanted["group"] = group
    checked = {name: wanted.get(name) for name in ("kind", "classes", "aliases")}
    reading = msgspec.structs.replace(Settings(), **checked)
    if kind := _local_kind(reading, is_needed=job.strict):
        for files in inputs:
            files.check_readable(kind)
        for _ in parsed_columns(inputs, kind, strict=True) if job.strict else ():
            pass
    # Repeating the settings is no change, and so needs no admin token.
    if given and msgspec.json.encode(wanted) != msgspec.json.encode(current):
        client.create_project(**wanted)
    for it in inputs:
        _send_files(client, project, reading, job, it)


def _local_kind(settings: Settings, *, is_needed: bool) -> Kind[Any] | None:
    """Return the project's kind, or None if it is one that only the service has installed."""
    try:
        return Model(settings).kind
    except SettingsError:
        if is_needed or settings.kind in KINDS:
            raise
        return None


def _plain_kind(project: str, job: Job) -> str:
    """Infer a new project's kind of answer. Raise if in doubt, since the kind cannot be changed."""
    guess = job.guess()
    if guess.has_values and not job.answers.role and not guess.rival:
        notice(f"creating the project {quoted(project)}")
        job.listener.announce_kind(guess)
        return guess.kind
    rival = f"; or {guess.rival}" if guess.rival else ""
    raise click.ClickException(
        f"there is no project {quoted(project)}; create it first, by adding --kind. "
        f"The file looks like --kind {guess.kind}, since {guess.why}{rival}"
    )


def _wait(client: "Client", project: str) -> None:
    status = wait_for_resync(client, project)
    Terminal().announce_choice(msgspec.convert(status.get("choice"), Choice | None))
    Terminal().announce_leaderboard(msgspec.convert(status.get("leaderboard"), Overview | None))
    for note in status["notes"] if status.get("content") else ():
        notice(note)
    if not status["exact"]:
        notice("all of it is counted and resynced, but the project has changed again since")


def _current_settings(client: "Client", project: str) -> dict[str, Any] | None:
    try:
        return client.project(project)
    except RequestError as error:
        if error.status != 404:
            raise
        return None


def _wanted_settings(
    project: str, current: dict[str, Any] | None, inputs: Sequence[Files], given: dict[str, Any]
) -> dict[str, Any]:
    """Return the project's current settings, or a new project's, with the given ones on top."""
    settings = dict(current or {})
    if current is None:
        of_model = {name: value for name, value in given.items() if name != "partitions"}
        classes = given.get("classes") or _classes_in(inputs, Model(Settings(**of_model)))
        settings = {"project": project, "classes": classes}
    if given.get("method", settings.get("method")) != settings.get("method"):
        settings["options"] = None  # they were the old method's
    added = {
        it: settings.get(it, {}) | given[it]
        for it in ("aliases", "starting_quality")
        if it in given
    }
    return settings | given | added


def _classes_in(inputs: Sequence[Files], model: Model) -> tuple[str, ...] | None:
    learned = classes_in(inputs, model)
    Terminal().announce_classes(model.settings, learned)
    return learned.classes


def _send_files(client: "Client", project: str, settings: Settings, job: Job, files: Files) -> None:
    accepted, reports = 0, []
    try:
        with progress("sending", " records") as bar:
            for source in files.sources:
                skipped = files.skipped(source)
                for chunk in source.chunks(settings):
                    accepted += _send_chunk(client, project, chunk, skipped)
                    skipped.rows += len(chunk)
                    bar.update(len(chunk))
                reports.append(SourceReport(source.notes, skipped))
        described = (
            client.send(project, files.registrations(settings.kind))["accepted"] if accepted else 0
        )
    except LivetallyError:
        notice(f"stopped after {accepted:,} records; if you send it again, repeats count once")
        raise
    job.report_reading(files, reports)
    if any(NOT_A_CLASS in fault for report in reports for fault in report.skipped.first):
        notice(
            "to count a label that the project lacks, send the file again with --alias "
            "LABEL=CLASS, or with --classes and a list of both the old classes and the new"
        )
    if described:
        notice(f"kept what the other columns say of {described:,} items as their metadata")
    notice(" ".join(filter(None, [f"sent {accepted:,}", files.role, f"records to {project}"])))


def _send_chunk(
    client: "Client", project: str, chunk: list[tuple[Place, object]], skipped: Skipped
) -> int:
    faults = {at: str(it) for at, (_, it) in enumerate(chunk) if isinstance(it, InputError)}
    readable = [at for at in range(len(chunk)) if at not in faults]
    receipt = client.send(project, [chunk[at][1] for at in readable])
    faults |= {readable[fault["index"]]: fault["reason"] for fault in receipt["rejected"]}
    for at in sorted(faults):
        skipped.add(chunk[at][0], faults[at])
    for it in receipt.get("warnings", ()):
        skipped.add_warning(chunk[readable[it["index"]]][0], it["reason"])
    return int(receipt["accepted"])
