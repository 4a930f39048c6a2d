"""The command that makes up a crowd."""

from typing import Any

import click

from livetally import simulation
from livetally.io.column_names import ANSWER_COLUMNS, GOLD_COLUMNS
from livetally.settings import Settings
from livetally_stream.cli import options
from livetally_stream.cli.outputs import OUTPUT_FILE, Output, output_options, take_output

_CROWDS = """Each kind's crowd is made as follows. Where an error rate or a noise is given, it is
the default of --noise.

\b
kind            truth and honest answers
binary          A class. Each annotator errs at their own rate, from 1/3 to
                5/3 times 0.15.
categorical     As for binary.
multilabel      Each label applies to 30% of items. Annotators miss labels
                at 1.5 times the rate for binary, and invent them at half
                that rate.
ordinal         A class from 1 to 5. Each annotator errs at 1/3 to 5/3
                times 0.25, mostly by one class.
choice          One of four numbers. Each annotator errs at 1/3 to 5/3
                times 0.25.
taxonomy        A path of three levels. Annotators err on a level at about
                the rate for binary.
text            4 to 12 words. Annotators err on a word at about the rate
                for binary.
spans           1 to 6 spans. Annotators err on a span at about the rate
                for binary.
tags            2 to 5 of 5,000 words. Annotators think of two in three,
                and add a stray tag to half their answers. Most cheaters
                draw on the same five tags.
number, vector  One or four numbers from 0 to 100, with Gaussian noise of 5.
box             Sides of 100 to 500 on a canvas of 1,000, with Gaussian
                noise of 20.
boxes           Up to four boxes with sides of 100 to 300, with Gaussian
                noise of 10. Annotators miss 15%, and invent a box on 10%
                of items.
labelled-boxes  As for boxes, with four labels. Annotators guess 15% of the
                labels.
keypoints       Five points, with Gaussian noise of 10. Annotators miss 5%.
points          Up to 12 points on a canvas of 1,000, with Gaussian noise
                of 5. Annotators miss 15%, and invent a point on 30% of
                items.
segments        Up to four labelled stretches of 1 to 5 s in a minute, with
                Gaussian noise of 0.1. Annotators miss 15%, and invent a
                few.
mask            A rectangle, an ellipse or a star of radius 8 to 18, on a
                canvas of 64. Annotators trace 48 points of its contour
                with Gaussian noise of 4, smoothed over 5 points.
ranking         Ten options. Annotators swap up to 1 pair of neighbours.
pairwise        A normally distributed score. Each answer compares an item
                with a random other, with logistic noise of 1 and a bias of
                0.2 for the left.
"""


@click.command(epilog=_CROWDS)
@click.option(
    "--kind",
    type=click.Choice(list(simulation.TASKS)),
    default=Settings().kind,
    metavar="NAME",
    help=f"The kind of answer: {', '.join(simulation.TASKS)}.",
)
@options.classes
@click.option("--items", type=click.IntRange(0), default=1000, help="The number of items.")
@click.option(
    "--annotators",
    type=click.IntRange(1),
    default=100,
    help="The number of annotators in the crowd.",
)
@click.option(
    "--answers",
    type=click.IntRange(1),
    default=5,
    help="The number of annotators who answer each item.",
)
@click.option(
    "--cheaters",
    type=click.FloatRange(0, 1),
    default=0.3,
    help="The share of the annotators who cheat.",
)
@click.option(
    "--noise",
    type=float,
    help="How much honest annotators err. Each kind has its own unit and default, as listed below.",
)
@click.option(
    "--assignment",
    type=click.Choice(["random", "regular"]),
    default="random",
    help="How items are shared out. With `regular`, every annotator gets the same number of items.",
)
@click.option(
    "--seed",
    type=int,
    default=0,
    help="The seed of the simulation. The same seed gives the same crowd.",
)
@click.option(
    "--truth", type=OUTPUT_FILE, metavar="OUT", help="Write each item's true value to this file."
)
@output_options
def simulate(truth: str | None, **design: Any) -> None:
    """Make up a crowd's annotations, with a known truth.

    Cheaters answer at random. With labels, half of them always give the same answer instead.
    """
    output = take_output(design)
    crowd = simulation.simulate(**design)
    if truth:
        rows = ({"item": item, "value": value} for item, value in crowd.truth.items())
        Output(truth).write(rows, GOLD_COLUMNS, design["kind"])
    output.write(crowd.annotations, ANSWER_COLUMNS, design["kind"])
