"""The command that makes up a crowd."""

from typing import Any

import click

from livetally import simulation
from livetally.io.column_names import ANSWER_COLUMNS, GOLD_COLUMNS
from livetally.settings import Settings
from livetally_stream.cli import options
from livetally_stream.cli.outputs import OUTPUT_FILE, Output, output_options, take_output


@click.command()
@click.option("--kind", type=click.Choice(list(simulation.TASKS)), default=Settings().kind)
@options.classes
@click.option("--items", type=click.IntRange(0), default=1000)
@click.option("--annotators", type=click.IntRange(1), default=100)
@click.option("--answers", type=click.IntRange(1), default=5, help="For each item.")
@click.option("--cheaters", type=click.FloatRange(0, 1), default=0.3, help="Their share.")
@click.option("--noise", type=float, help="In honest answers. By default, the kind's own.")
@click.option(
    "--assignment",
    type=click.Choice(["random", "regular"]),
    default="random",
    help="Regular gives every annotator as many items.",
)
@click.option("--seed", type=int, default=0)
@click.option("--truth", type=OUTPUT_FILE, metavar="OUT", help="Write the truth here.")
@output_options
def simulate(truth: str | None, **design: Any) -> None:
    """Simulate a crowd's annotations."""
    output = take_output(design)
    crowd = simulation.simulate(**design)
    if truth:
        rows = ({"item": item, "value": value} for item, value in crowd.truth.items())
        Output(truth).write(rows, GOLD_COLUMNS, design["kind"])
    output.write(crowd.annotations, ANSWER_COLUMNS, design["kind"])
