"""Commands that need no server."""

from typing import Any, TextIO

import click

from livetally import simulation
from livetally.batch import ANNOTATOR_COLUMNS, ITEM_COLUMNS, fit_edits, without_annotators
from livetally.columns import REQUIRED
from livetally.intake import Intake, Skipped
from livetally.kinds import KINDS
from livetally.model import Model
from livetally.records import Edit
from livetally.replay import replay as replay_edits
from livetally.settings import Settings
from livetally_stream.cli import options
from livetally_stream.cli.terminal import (
    announce_classes,
    notice,
    progress,
    reading,
    working,
    write_file,
    write_rows,
)

_file_to_estimates = options.together(
    click.argument("file", type=options.FILE_OR_STDIN),
    options.settings(default_kind=Settings().kind),
    click.option("--ban", metavar="ID", multiple=True, help="Leave out this annotator."),
    click.option(
        "--annotators", type=options.OUTPUT_FILE, metavar="OUT", help="Write their qualities here."
    ),
    options.output_format,
    options.strict,
)


@click.command()
@_file_to_estimates
def aggregate(annotators: TextIO | None, output_format: str, **source: Any) -> None:
    """Estimate every item of a file, exactly.

    FILE is CSV with the columns item, annotator and value, or JSON Lines; - is standard input.
    """
    model, edits = _load(**source)
    with working("estimating"):
        fit = fit_edits(model, edits)
    announce_classes(model.settings, fit.model.settings)
    if not fit.converged:
        notice(f"the method did not converge; these are the results of sweep {fit.sweeps}")
    if annotators:
        write_file(fit.annotator_rows(), ANNOTATOR_COLUMNS, annotators)
    write_rows(fit.item_rows(), ITEM_COLUMNS, output_format)


@click.command()
@_file_to_estimates
@click.option("--shuffle", type=int, metavar="SEED", help="Feed the rows in a random order.")
@click.option("--resync", type=click.Choice(["auto", "never"]), default="auto")
@click.option("--batch-size", type=click.IntRange(1), default=1, help="Annotations at a time.")
def replay(
    annotators: TextIO | None,
    output_format: str,
    shuffle: int | None,
    resync: str,
    batch_size: int,
    **source: Any,
) -> None:
    """Feed a file to the live engine, and compare the result with the batch."""
    model, edits = _load(**source)
    with progress("replaying", " annotations", len(edits)) as bar:
        result = replay_edits(
            model,
            edits,
            shuffle=shuffle,
            auto_resync=resync == "auto",
            batch_size=batch_size,
            advance=bar.update,
        )
    announce_classes(model.settings, result.model.settings)
    if annotators:
        write_file(result.annotators, ANNOTATOR_COLUMNS, annotators)
    write_rows(result.items, ITEM_COLUMNS, output_format)
    notice(f"agreement with the batch: {result.agreement:.2%} of {len(result.items):,} items")


@click.command()
@click.option("--kind", type=click.Choice(list(KINDS)), default=Settings().kind)
@options.classes
@click.option("--items", type=click.IntRange(0), default=1000)
@click.option("--annotators", type=click.IntRange(1), default=100)
@click.option("--answers", type=click.IntRange(1), default=5, help="For each item.")
@click.option("--cheaters", type=click.FloatRange(0, 1), default=0.3, help="Their share.")
@click.option("--seed", type=int, default=0)
@click.option("--truth", type=options.OUTPUT_FILE, metavar="OUT", help="Write the truth here.")
@options.output_format
def simulate(truth: TextIO | None, output_format: str, **design: Any) -> None:
    """Make up a crowd's annotations."""
    crowd = simulation.simulate(**design)
    if truth:
        rows = ({"item": item, "value": value} for item, value in crowd.truth.items())
        write_file(rows, ("item", "value"), truth)
    write_rows(crowd.annotations, REQUIRED, output_format)


def _load(
    file: str, ban: tuple[str, ...], strict: bool, **settings: Any
) -> tuple[Model, list[Edit]]:
    model, skipped = Model(Settings.of(**settings)), Skipped("line", strict=strict)
    with reading(file) as records:
        edits = list(Intake(model.kind).edits(records, skipped))
    if skipped.count:
        notice(skipped.notice())
    return model, list(without_annotators(edits, {name.strip() for name in ban}))


COMMANDS = (aggregate, replay, simulate)
