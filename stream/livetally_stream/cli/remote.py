"""Commands that read from a running service."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import click

import livetally_stream
from livetally.batch import ANNOTATOR_COLUMNS, has_result
from livetally.io.writers import BACKUP_COLUMNS
from livetally_stream.cli import options
from livetally_stream.cli.exact import is_still_exact, rows_as_of_now, wait_for_resync
from livetally_stream.cli.outputs import item_columns, output_options, take_output
from livetally_stream.cli.service_options import remote_project
from livetally_stream.cli.terminal import notice, progress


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
@click.option("--annotations", is_flag=True, help="Export the records, which `send` reads.")
@click.option("--exact", is_flag=True, help="Give the batch's results on all that was sent.")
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
    of = "annotations" if annotations else "annotators" if annotators else "items"
    columns = {"annotations": BACKUP_COLUMNS, "annotators": ANNOTATOR_COLUMNS}.get(
        of, item_columns(probabilities)
    )
    with livetally_stream.Client(url, token=token) as client:
        kind = client.project(project)["kind"]
        output.check(columns, kind)
        status = wait_for_resync(client, project) if exact else client.status(project)

        def stored_rows() -> Iterator[dict[str, Any]]:
            rows = getattr(client, of)(project)
            return _with_progress(rows if annotations else filter(has_result, rows), status[of])

        if annotations or not exact:
            if not annotations and not status["exact"]:
                notice("these are live estimates; --exact gives exact ones")
            output.write(stored_rows(), columns, kind)
            return
        if status["exact"]:
            content = output.spooled(stored_rows(), columns, kind)
            if is_still_exact(status, client.status(project)):
                output.write_bytes(content)
                return
        output.write(rows_as_of_now(url, token, project, of), columns, kind)


def _with_progress(states: Iterable[dict[str, Any]], total: int) -> Iterator[dict[str, Any]]:
    with progress("exporting", " rows", total) as bar:
        for state in states:
            yield state
            bar.update()


COMMANDS = (watch, export)
