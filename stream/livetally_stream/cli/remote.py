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

_WORK = """To pay a team, export each annotator's work between two dates:

\b
livetally export --annotators --since 2026-03-01 --until 2026-03-31

A date is a whole day in UTC, and both days are included. For another zone, give times such as
`2026-04-01T00:00:00+02:00`; an answer at exactly --until is then left out. Either end may be
omitted. This export cannot be repeated with --at, so keep the file.

\b
column         meaning
answers        The annotator's answers whose time is in the period,
               including any that are banned or set aside. A revised answer
               counts once, at its latest time. A retracted answer does not
               count.
timed          How many of those answers have `seconds`.
seconds        The sum of the answers' `seconds`.
checked        How many of the answers are on items that have gold, or at
               least two answers in force.
accuracy       The checked answers' mean similarity to their items' present
               estimates. An answer helps to make its own item's estimate,
               so this flatters. Prefer `gold_accuracy` for pay.
gold_n         How many of the answers are on items that have gold.
gold_accuracy  The mean similarity to the gold of the answers on gold.
flag           The annotator's present flag, if they have one.
banned         Whether the annotator is banned now.
"""


@click.command()
@remote_project
@click.option(
    "--snapshot", is_flag=True, help="Start with the current state of every item and annotator."
)
@click.option("--cursor", help="Resume after the event that was printed with this `cursor`.")
def watch(project: str, url: str, token: str | None, snapshot: bool, cursor: str | None) -> None:
    """Print a running project's events as they happen.

    Each event is one line of JSON. See docs/reference/events.md.
    """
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


@click.command(epilog=_WORK)
@remote_project
@click.option(
    "--annotators",
    is_flag=True,
    help="Export the annotators and their qualities, in place of the items.",
)
@click.option(
    "--annotations",
    is_flag=True,
    help="Export the answers, gold and metadata, as records that `send` and `aggregate` read.",
)
@click.option(
    "--exact",
    is_flag=True,
    help="Resync first, so that the results are the batch's on all that was sent.",
)
@click.option(
    "--at",
    metavar="RELEASE",
    help="Export the exact results as of this release, to repeat an earlier export.",
)
@click.option(
    "--where",
    metavar="FIELD=VALUE",
    multiple=True,
    callback=_split_conditions,
    help="Keep only the items that have this value in their metadata. An item must match every "
    "field that is named, by any of the values given for that field.",
)
@click.option(
    "--since",
    metavar="DATE",
    help="With --annotators, export their work from the start of this day, or from this time.",
)
@click.option(
    "--until",
    metavar="DATE",
    help="With --annotators, export their work up to the end of this day, or up to this time.",
)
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
    """Print a running project's estimates, annotators or records.

    By default the output is that of `aggregate`, with each item's `state` and `is_gold`. An export
    of items to a file also writes FILE.release.json, which says how to make the same export again.
    See docs/reference/audits.md.

    If the project keeps changing, --exact has the service run the batch on the log, and the command
    prints the release: a name for the moment in the log that the results are for. That batch holds
    all the project's records in memory on the API's machine, so it is refused past 10 million
    records.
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
