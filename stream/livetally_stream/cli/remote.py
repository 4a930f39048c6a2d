"""Commands that read from a running service."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

import livetally_stream
from livetally.batch import ANNOTATOR_COLUMNS, has_result
from livetally.io.writers import BACKUP_COLUMNS
from livetally_stream.cli import options
from livetally_stream.cli.outputs import item_columns, output_options, take_output
from livetally_stream.cli.service_options import remote_project
from livetally_stream.cli.terminal import notice, progress

if TYPE_CHECKING:
    from livetally_stream.client import Client


@click.command()
@remote_project
@click.option("--snapshot", is_flag=True, help="Start with every current state.")
@click.option("--cursor", help="Resume after the event that had this cursor.")
def watch(project: str, url: str, token: str | None, snapshot: bool, cursor: str | None) -> None:
    """Print a project's events as they happen, one JSON object a line."""
    with (
        suppress(KeyboardInterrupt),
        livetally_stream.Client(url, token=token) as client,
        client.subscribe(project, cursor=cursor, snapshot=snapshot) as events,
    ):
        notice(f"watching {project}; press Ctrl-C to stop")
        for event in events:
            click.echo(json.dumps({"event": event.type, **event.data, "cursor": event.cursor}))


@click.command()
@remote_project
@click.option("--annotators", is_flag=True, help="Export annotators in place of items.")
@click.option("--annotations", is_flag=True, help="Export a backup that `send` can restore.")
@click.option("--exact", is_flag=True, help="First resync, and wait for it.")
@options.probabilities
@output_options
def export(
    project: str,
    url: str,
    token: str | None,
    annotators: bool,
    annotations: bool,
    exact: bool,
    probabilities: bool,
    **others: Any,
) -> None:
    """Print a project's estimates, as `aggregate` would."""
    if annotators and annotations:
        raise click.UsageError("choose either --annotators or --annotations")
    output = take_output(others)
    with livetally_stream.Client(url, token=token) as client:
        kind = client.project(project)["kind"]
        status = make_exact(client, project) if exact else client.status(project)
        if annotations:
            records = _with_progress(client.annotations(project), status["annotations"])
            output.write(records, BACKUP_COLUMNS, kind)
            return
        if not status["exact"]:
            notice("these are live estimates; --exact waits for exact ones")
        states = client.annotators(project) if annotators else client.items(project)
        rows = _with_progress(
            filter(has_result, states), status["annotators" if annotators else "items"]
        )
        output.write(rows, ANNOTATOR_COLUMNS if annotators else item_columns(probabilities), kind)


def make_exact(client: "Client", project: str) -> dict[str, Any]:
    """Resync the project, showing progress, and return its status once it is exact."""
    from livetally_stream.client.retries import until_exact

    status = client.resync(project)
    if status["exact"]:
        return status
    backlog = status["lag"]
    with progress("counting and resyncing", " messages", backlog) as bar:

        @until_exact(project)
        def poll() -> dict[str, Any]:
            status = client.status(project)
            bar.update(max(backlog - status["lag"] - bar.n, 0))
            return status

        exact: dict[str, Any] = poll()
    return exact


def _with_progress(states: Iterable[dict[str, Any]], total: int) -> Iterator[dict[str, Any]]:
    with progress("exporting", " rows", total) as bar:
        for state in states:
            yield state
            bar.update()


COMMANDS = (watch, export)
