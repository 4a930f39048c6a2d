"""Commands that read from a running service."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import click

import livetally_stream
from livetally.batch.columns import export_columns, has_result
from livetally.io.writers import TIMESHEET_COLUMNS
from livetally.records.metadata import parse_where
from livetally_stream.cli import options
from livetally_stream.cli.exact import exported_rows, is_still_exact, wait_for_resync
from livetally_stream.cli.outputs import output_options, take_output
from livetally_stream.cli.releases import describe_export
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


def _split_conditions(ctx: object, parameter: object, given: Iterable[str]) -> dict[str, list[str]]:
    return {field: sorted(values) for field, values in parse_where(given)}


@click.command()
@remote_project
@click.option("--annotators", is_flag=True, help="Export annotators in place of items.")
@click.option("--annotations", is_flag=True, help="Export the records, which `send` reads.")
@click.option("--exact", is_flag=True, help="Give the batch's results on all that was sent.")
@click.option("--at", metavar="RELEASE", help="Make an earlier export's exact results again.")
@click.option(
    "--where",
    metavar="FIELD=VALUE",
    multiple=True,
    callback=_split_conditions,
    help="Only items with this in their metadata.",
)
@click.option("--since", metavar="DATE", help="With --annotators: list their work from this day.")
@click.option("--until", metavar="DATE", help="Likewise, up to the end of this day.")
@options.probabilities
@output_options
def export(
    project: str,
    url: str,
    token: str | None,
    annotators: bool,
    annotations: bool,
    exact: bool,
    at: str | None,
    where: dict[str, list[str]],
    since: str | None,
    until: str | None,
    probabilities: bool,
    **others: Any,
) -> None:
    """Print a project's estimates, as `aggregate` would, with each item's state and gold.

    An export of items to a file gets FILE.release.json beside it, which says what made it.
    """
    if annotators and annotations:
        raise click.UsageError("choose either --annotators or --annotations")
    if (annotations and at) or (annotators and where):
        raise click.UsageError("--at is not for --annotations, nor --where for --annotators")
    if (since or until) and (at or not annotators):
        raise click.UsageError("--since and --until need --annotators, and cannot go with --at")
    from livetally_stream.client.protocol import conditions

    output = take_output(others)
    of = "annotations" if annotations else "annotators" if annotators else "items"
    with livetally_stream.Client(url, token=token) as client:
        kind = client.project(project)["kind"]
        columns = export_columns(of, kind, probabilities=probabilities)
        output.check(columns, kind)
        status = wait_for_resync(client, project) if exact and not at else client.status(project)
        if since or until:
            work = exported_rows(url, token, project, of=of, since=since, until=until)
            output.write(work, TIMESHEET_COLUMNS)
            return

        def rows(release: str | None = None) -> Iterator[dict[str, Any]]:
            if release:
                found = exported_rows(
                    url, token, project, of=of, at=release, where=conditions(where)
                )
            elif annotators:
                found = client.annotators(project)
            else:
                found = getattr(client, of)(project, where=where)
            return _with_progress(found if annotations else filter(has_result, found), status[of])

        if annotations:
            output.write(rows(), columns, kind)
            return
        content, release = None, at or status["release"]
        description = client.release(project, release)
        if not at and (status["exact"] or not exact):
            content = output.spooled(rows(), columns, kind)
        is_exact = is_still_exact(status, client.status(project))
        if content is None or (exact and not is_exact):
            if not at:
                notice("the project is still changing; these results are exact as of one release")
            content, is_exact = output.spooled(rows(release), columns, kind), True
        elif not is_exact:
            notice("these are live estimates; --exact gives exact ones")
    output.write_bytes(content)
    if of == "items":
        describe_export(output, description | {"where": where}, is_exact=is_exact)


def _with_progress(states: Iterable[dict[str, Any]], total: int) -> Iterator[dict[str, Any]]:
    with progress("exporting", " rows", total) as bar:
        for state in states:
            yield state
            bar.update()


COMMANDS = (watch, export)
