"""The command that measures how far a file's annotators agree."""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from livetally import reliability
from livetally.batch.job import Job
from livetally_stream.cli import options
from livetally_stream.cli.inputs import each_job
from livetally_stream.cli.outputs import (
    OUTPUT_FILE,
    Output,
    Table,
    output_options,
    take_output,
    write,
)
from livetally_stream.cli.read_options import read_options
from livetally_stream.cli.terminal import notice, showing_elapsed

_AS_NUMBERS = "number"  # the kind of the column `value`


@click.command()
@options.files()
@click.option(
    "--level",
    type=click.Choice(["nominal", "ordinal", "interval"]),
    help="The level of measurement, which sets the distance between two answers. By default, it "
    "follows from the kind.",
)
@options.kind
@options.classes
@options.aliases
@options.ban
@click.option(
    "--by-class", type=OUTPUT_FILE, metavar="OUT", help="Write each class's own kappa to this file."
)
@click.option(
    "--pairs",
    type=OUTPUT_FILE,
    metavar="OUT",
    help="Write Cohen's kappa for each pair of annotators to this file.",
)
@click.option(
    "--min-overlap",
    type=click.IntRange(1),
    default=reliability.FEWEST_SHARED,
    help="The number of items that two annotators must both have answered to be in --pairs.",
)
@output_options
@options.strict
@read_options
def agreement(files: Sequence[str], **arguments: Any) -> None:
    """Measure how far annotators agree with each other.

    The measures are Krippendorff's alpha and Fleiss's kappa. The output has the columns `measure`
    and `value`, and the 95% interval as `low` and `high`. A value of 1 is full agreement, and 0 is
    chance. See docs/reference/annotators.md.
    """
    output = take_output(arguments)
    output.check(reliability.MEASURE_COLUMNS, _AS_NUMBERS)
    write({it.name: [*_measured(it, output, **arguments)] for it in each_job(files, arguments)})


def _measured(
    job: Job,
    output: Output,
    level: str | None,
    by_class: str | None,
    pairs: str | None,
    min_overlap: int,
    **_: object,
) -> Iterator[Table]:
    model, (answers, annotators) = job.model, job.standing()[:2]
    with showing_elapsed("measuring"):
        found = reliability.measure_agreement(
            model, answers, annotators, level, min_overlap, None if pairs else 0
        )
    notice(
        f"level: {found['level']}; {found['answers']:,} answers, "
        f"on the {found['items']:,} items that have two or more"
    )
    if by_class:
        yield Table(Output(by_class), found["classes"], reliability.CLASS_COLUMNS, _AS_NUMBERS)
    if pairs:
        yield Table(Output(pairs), found["pairs"], reliability.PAIR_COLUMNS, _AS_NUMBERS)
    rows = [{"measure": name, **found[name]} for name in reliability.MEASURES]
    yield Table(output, rows, reliability.MEASURE_COLUMNS, _AS_NUMBERS)
