"""The commands `sample` and `totals`: draw an audit, and estimate totals from it."""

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
@click.option(
    "--size",
    type=click.IntRange(1),
    required=True,
    help="The size of the whole audit. Items that are already audited count towards it, and are "
    "not drawn again.",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    help="The seed of the draw. To enlarge an audit, keep the seed and raise --size.",
)
@_reading
def sample(files: Sequence[str], size: int, seed: int, **arguments: Any) -> None:
    """Draw items at random for an audit.

    It reads files, or a running project. The output has the columns `item` and `value`. Fill in
    each item's true value without looking at the estimates, and give the file to another command as
    --audit. See docs/reference/audits.md.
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
@click.option(
    "--by",
    metavar="FIELD",
    help="Add rows for each value of this column or field of the items' metadata. `week` groups "
    "items by the ISO week of their first answer.",
)
@click.option(
    "--compare",
    nargs=2,
    metavar="A B",
    help="Add rows for the difference between two groups of --by, as A minus B.",
)
@click.option(
    "--width",
    type=float,
    help="Add the column `more`: about how many more items to audit for an interval this wide.",
)
@click.option(
    "--size",
    default=0,
    help="For files, the size of the audit that was drawn, if some of it is still unanswered. A "
    "project remembers its own.",
)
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
    """Estimate accuracy, and shares or a mean, with intervals.

    It reads files, or a running project. The intervals need an audit, which `livetally sample`
    draws. See docs/reference/audits.md.

    Each row has a `measure`, a `group`, a `value`, the 95% interval from `low` to `high`, and the
    number `n` of audited items that it rests on.

    \b
    measure           meaning
    accuracy          How often an estimate is right where no gold has
                      replaced it. For binary, categorical, ordinal and choice.
    similarity        For other kinds, the estimates' mean similarity to the
                      truth.
    settled_accuracy  With a settle rule, the accuracy of the settled items.
                      Other kinds have settled_similarity.
    share:CLASS       The share of items that truly have that class.
    mean              The mean of the true values. For number, and for ordinal
                      if its classes are numbers.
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
    """Remove --project, --url and --token from the arguments, and return their values.

    The project is None if files were given. `for_both` names the command's own options that apply
    to a project as well as to files.
    """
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
