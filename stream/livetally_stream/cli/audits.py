"""The commands that draw an audit, and give the totals that it supports."""

from collections.abc import Sequence
from typing import Any

import click

import livetally_stream
from livetally.engine.batch.totals import Question, totals_of
from livetally_stream.cli import options
from livetally_stream.cli.inputs import each_job
from livetally_stream.cli.outputs import Table, output_options, take_output, write
from livetally_stream.cli.read_options import read_options
from livetally_stream.cli.service_options import files_or_project
from livetally_stream.cli.terminal import notice

_reading = options.together(
    options.files(required=False),
    files_or_project,
    options.settings,
    options.known_values,
    options.ban,
    output_options,
    options.strict,
    read_options,
)


@click.command()
@click.option("--size", type=click.IntRange(1), required=True, help="With those already audited.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Keep it, to top an audit up.")
@_reading
def sample(files: Sequence[str], size: int, seed: int, **arguments: Any) -> None:
    """Draw items at random for an audit, from files or from a running project.

    Fill in each item's true value, and give the result as --audit. The same items give the same
    draw, and a larger size adds to it.
    """
    output, drawn = take_output(arguments), dict[str | None, list[str]]()
    project, url, token = _take_project(files, arguments, "size", "seed")
    if project:
        with livetally_stream.Client(url, token=token) as client:
            drawn[None] = client.sample(project, size, seed=seed)
    for job in each_job(files, arguments) if files else ():
        drawn[job.name] = job.draw(size, seed)
    rows = {name: [{"item": it, "value": None} for it in own] for name, own in drawn.items()}
    write({name: [Table(output, own, ("item", "value"))] for name, own in rows.items()})
    notice(
        f"drew {sum(map(len, drawn.values())):,} items; answer them without seeing the estimates"
    )


@click.command()
@click.option("--by", metavar="FIELD", help="Group by a column or field of the items, or by week.")
@click.option("--compare", nargs=2, metavar="A B", help="Add the difference of two groups.")
@click.option("--width", type=float, help="Say how many more to audit for intervals this wide.")
@click.option("--size", default=0, help="That was drawn, if the audit is not yet finished.")
@_reading
@options.settle_rule
def totals(
    files: Sequence[str],
    by: str | None,
    compare: tuple[str, str] | None,
    width: float | None,
    size: int,
    **arguments: Any,
) -> None:
    """Estimate accuracy, and each class's share or a number's mean, with 95% intervals.

    The intervals need an audit: see `livetally sample`.
    """
    output, question = take_output(arguments), Question(by, compare or (), width, size)
    project, url, token = _take_project(files, arguments, "by", "compare", "width")
    options.take_settle_rule(arguments)
    found: dict[str | None, tuple[list[dict[str, Any]], list[str]]] = {}
    if project:
        with livetally_stream.Client(url, token=token) as client:
            reply = client.totals(project, by=by, compare=question.compare, width=width)
        found[None] = reply["totals"], reply["notes"]
    for job in each_job(files, arguments) if files else ():
        fit = job.fit()
        more = job.answers.values_by_item(job.model.kind.name, by) if by else {}
        found[job.name] = totals_of(fit, question, job.metadata | more)
    for note in dict.fromkeys(note for _, notes in found.values() for note in notes):
        notice(note)
    write({name: [Table(output, rows, question.columns)] for name, (rows, _) in found.items()})


def _take_project(
    files: Sequence[str], arguments: dict[str, Any], *for_both: str
) -> tuple[str | None, str, str | None]:
    """Remove and return the project, its service and the token. With files there is no project."""
    project, url, token = (arguments.pop(name) for name in ("project", "url", "token"))
    context = click.get_current_context()
    given = [
        it
        for it in context.command.params
        if context.get_parameter_source(str(it.name)) == click.ParameterSource.COMMANDLINE
    ]
    if bool(files) == bool(project) and (not files or "project" in [it.name for it in given]):
        raise click.UsageError("give either a FILE or --project")
    allowed = ("project", "url", "token", "output", "output_format", *for_both)
    for option in (it for it in given if it.name not in allowed and not files):
        raise click.UsageError(f"{option.opts[0]} is for a FILE; a project has its own")
    return None if files else project, url, token
