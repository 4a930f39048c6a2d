"""Commands that talk to a running service."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import livetally_stream
from livetally.batch import ANNOTATOR_COLUMNS, has_result
from livetally.errors import InputError, LivetallyError
from livetally.intake import Intake, Skipped
from livetally.kinds.classes import LabelKind
from livetally.model import Model
from livetally.records import values_of
from livetally.settings import Settings
from livetally_stream.cli import options
from livetally_stream.cli.inputs import check_one_stdin
from livetally_stream.cli.terminal import (
    announce_classes,
    item_columns,
    notice,
    progress,
    reading,
    report,
    write_rows,
)
from livetally_stream.errors import RequestError

if TYPE_CHECKING:
    from livetally_stream.client import Client


class _Source(NamedTuple):
    path: str
    gold: bool


@click.command()
@click.argument("file", type=options.FILE_OR_STDIN, required=False)
@options.remote_project
@options.settings(default_kind=None)
@options.settle_rule
@options.gold
@click.option("--wait", is_flag=True, help="Return once everything is counted and exact.")
def send(
    file: str | None, gold: str | None, project: str, url: str, wait: bool, **settings: Any
) -> None:
    """Send a file's annotations, or gold, to a project.

    With --kind, a project that does not exist is created; its classes are the file's, unless
    given. Settings that are given replace those of a project that does.
    """
    check_one_stdin(file, gold)
    options.take_settle_rule(settings)
    sources = [_Source(path, is_gold) for path, is_gold in ((gold, True), (file, False)) if path]
    if not sources:
        raise click.UsageError("give a FILE of annotations, or --gold, or both")
    with livetally_stream.Client(url) as client:
        given = {name: value for name, value in settings.items() if value}
        _prepare(client, project, sources, given)
        usable = [_send_file(client, project, source) for source in sources]
        if wait:
            _make_exact(client, project)
    if not all(usable):
        raise click.ClickException("no record was valid")


@click.command()
@options.remote_project
@click.option("--snapshot", is_flag=True, help="Start with every current state.")
@click.option("--cursor", help="Resume after the event that had this cursor.")
def watch(project: str, url: str, snapshot: bool, cursor: str | None) -> None:
    """Print a project's events as they happen, one JSON object a line."""
    with (
        suppress(KeyboardInterrupt),
        livetally_stream.Client(url) as client,
        client.subscribe(project, cursor=cursor, snapshot=snapshot) as events,
    ):
        notice(f"watching {project}; press Ctrl-C to stop")
        for event in events:
            click.echo(json.dumps({"event": event.type, **event.data, "cursor": event.cursor}))


@click.command()
@options.remote_project
@click.option("--annotators", is_flag=True, help="Export annotators in place of items.")
@click.option("--exact", is_flag=True, help="First resync, and wait for it.")
@options.probabilities
@options.output_format
def export(
    project: str, url: str, annotators: bool, exact: bool, probabilities: bool, output_format: str
) -> None:
    """Print a project's estimates, as `aggregate` would."""
    with livetally_stream.Client(url) as client:
        status = _make_exact(client, project) if exact else client.status(project)
        if not status["exact"]:
            notice("these are live estimates; --exact waits for exact ones")
        states = client.annotators(project) if annotators else client.items(project)
        rows = _counted(filter(has_result, states), status["annotators" if annotators else "items"])
        write_rows(
            rows, ANNOTATOR_COLUMNS if annotators else item_columns(probabilities), output_format
        )


def _prepare(client: "Client", project: str, sources: list[_Source], given: dict[str, Any]) -> None:
    try:
        settings = client.project(project)
    except RequestError as error:
        if error.status != 404:
            raise
        if "kind" not in given:
            raise click.ClickException(f"{error}, by adding --kind") from None
        settings = {
            "project": project,
            "classes": given.get("classes") or _classes_in(sources, given),
        }
    if given.get("method", settings.get("method")) != settings.get("method"):
        settings["options"] = None  # they were the old method's
    if given:
        client.create_project(**settings | given)


def _classes_in(sources: list[_Source], given: dict[str, Any]) -> tuple[str, ...] | None:
    model = Model(Settings(**given))
    if not isinstance(model.kind, LabelKind):
        return None
    if not all(Path(source.path).is_file() for source in sources):
        raise click.UsageError("a pipe can be read only once, so it needs --classes")

    def values() -> Iterator[Any]:
        for source in sources:
            with reading(source.path, gold=source.gold) as records:
                yield from values_of(Intake(model.kind).edits(records, Skipped("line")))

    learned = model.kind.learn(values())
    announce_classes(model.settings, learned)
    return learned.classes


def _send_file(client: "Client", project: str, source: _Source) -> bool:
    """False if it had records, and all were refused."""
    from livetally_stream.client.protocol import RECORDS_A_REQUEST

    role = "gold " * source.gold
    accepted, skipped = 0, Skipped(f"{role}line")
    try:
        with reading(source.path, "sending", gold=source.gold) as records:
            while chunk := list(islice(records, RECORDS_A_REQUEST)):
                accepted += _send_chunk(client, project, chunk, skipped)
    except LivetallyError:
        notice(f"stopped after {accepted:,} records; if you send it again, repeats count once")
        raise
    report(skipped)
    notice(f"sent {accepted:,} {role}records to {project}")
    return bool(accepted or not skipped.count)


def _send_chunk(
    client: "Client", project: str, chunk: list[tuple[int, object]], skipped: Skipped
) -> int:
    faults = {line: str(record) for line, record in chunk if isinstance(record, InputError)}
    readable = [(line, record) for line, record in chunk if line not in faults]
    receipt = client.send(project, [record for _, record in readable])
    faults |= {readable[fault["index"]][0]: fault["reason"] for fault in receipt["rejected"]}
    for line in sorted(faults):
        skipped.add(line, faults[line])
    return int(receipt["accepted"])


def _make_exact(client: "Client", project: str) -> dict[str, Any]:
    from livetally_stream.client.protocol import PATIENCE_SECONDS, POLL_SECONDS, check_patience

    status = client.resync(project)
    backlog, deadline = status["lag"], time.monotonic() + PATIENCE_SECONDS
    with progress("counting and resyncing", " messages", backlog) as bar:
        while not status["exact"]:
            check_patience(project, deadline)
            time.sleep(POLL_SECONDS)
            status = client.status(project)
            bar.update(max(backlog - status["lag"] - bar.n, 0))
    return status


def _counted(states: Iterable[dict[str, Any]], total: int) -> Iterator[dict[str, Any]]:
    with progress("exporting", " rows", total) as bar:
        for state in states:
            yield state
            bar.update()


COMMANDS = (send, watch, export)
