"""Commands that need no server."""

from collections import Counter
from typing import Any, TextIO

import click

from livetally import simulation
from livetally.batch import ANNOTATOR_COLUMNS, WEIGHT_COLUMNS, fit_edits, set_aside
from livetally.columns import ANSWER_COLUMNS, GOLD_COLUMNS
from livetally.engine.exact import Fit
from livetally.model import Model
from livetally.records import Edit
from livetally.replay import Replay
from livetally.replay import replay as replay_edits
from livetally.settings import Settings
from livetally_stream.cli import options
from livetally_stream.cli.inputs import read_edits
from livetally_stream.cli.terminal import (
    announce_classes,
    item_columns,
    notice,
    progress,
    report,
    warn_if_goldless,
    working,
    write_file,
    write_rows,
)

_file_to_estimates = options.together(
    click.argument("file", type=options.FILE_OR_STDIN),
    options.settings(default_kind=Settings().kind),
    options.gold,
    options.ban,
    click.option(
        "--annotators", type=options.OUTPUT_FILE, metavar="OUT", help="Write their qualities here."
    ),
    click.option(
        "--weights",
        type=options.OUTPUT_FILE,
        metavar="OUT",
        help="Write each answer's weight here.",
    ),
    options.probabilities,
    options.output_format,
    options.strict,
)


@click.command()
@_file_to_estimates
def aggregate(**arguments: Any) -> None:
    """Estimate every item of a file, exactly.

    FILE is CSV with the columns item, annotator and value, or JSON Lines; - is standard input.
    """
    model, edits = _load(**arguments)
    with working("estimating"):
        fit = fit_edits(model, edits)
    if not fit.converged:
        notice(f"the method did not converge; these are the results of sweep {fit.sweeps}")
    _write(model, fit, **arguments)


@click.command()
@_file_to_estimates
@click.option("--shuffle", type=int, metavar="SEED", help="Feed the rows in a random order.")
@click.option("--resync", type=click.Choice(["auto", "never"]), default="auto")
@click.option("--batch-size", type=click.IntRange(1), default=1, help="Annotations at a time.")
@options.settle_rule
def replay(shuffle: int | None, resync: str, batch_size: int, **arguments: Any) -> None:
    """Feed a file to the live engine, and compare the result with the batch."""
    model, edits = _load(**arguments)
    with progress("replaying", " annotations", len(edits)) as bar:
        result = replay_edits(
            model,
            edits,
            shuffle=shuffle,
            auto_resync=resync == "auto",
            batch_size=batch_size,
            advance=bar.update,
        )
    _write(model, result, **arguments)
    if model.rule:
        used, answers = len(edits) - result.dropped, len(edits) or 1
        states = Counter(outcome.state for outcome in result.outcomes.values())
        notice(
            f"used {used:,} of {len(edits):,} annotations ({used / answers:.1%}), "
            f"saving {result.dropped / answers:.1%}; items: "
            + ", ".join(f"{states[state]:,} {state}" for state in ("settled", "disputed", "open"))
        )
    notice(f"agreement with the batch: {result.agreement:.2%} of {len(result.outcomes):,} items")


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
@click.option("--truth", type=options.OUTPUT_FILE, metavar="OUT", help="Write the truth here.")
@options.output_format
def simulate(truth: TextIO | None, output_format: str, **design: Any) -> None:
    """Make up a crowd's annotations."""
    crowd = simulation.simulate(**design)
    if truth:
        rows = ({"item": item, "value": value} for item, value in crowd.truth.items())
        write_file(rows, GOLD_COLUMNS, truth)
    write_rows(crowd.annotations, ANSWER_COLUMNS, output_format)


def _load(
    file: str, gold: str | None, ban: tuple[str, ...], strict: bool, **others: Any
) -> tuple[Model, list[Edit]]:
    options.take_settle_rule(others)
    model = Model(Settings.of(**{name: others[name] for name in Settings.__struct_fields__}))
    return model, read_edits(model.kind, file, gold, ban, strict)


def _write(
    declared: Model,
    results: Fit | Replay,
    annotators: TextIO | None,
    weights: TextIO | None,
    probabilities: bool,
    output_format: str,
    strict: bool,
    **_: object,
) -> None:
    announce_classes(declared.settings, results.model.settings)
    report(set_aside(results.outcomes, strict=strict))
    warn_if_goldless(results)
    if annotators:
        write_file(results.annotator_rows(), ANNOTATOR_COLUMNS, annotators)
    if weights:
        write_file(results.answer_rows(), WEIGHT_COLUMNS, weights)
    write_rows(results.item_rows(), item_columns(probabilities), output_format)


COMMANDS = (aggregate, replay, simulate)
