"""The command that compares methods."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from livetally.batch import set_aside
from livetally.engine.answers import GOLD_ROW
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.model import Model
from livetally.errors import quoted
from livetally.evaluation import contenders, plots, score, truth_of
from livetally.evaluation.measures import LOWER_IS_BETTER
from livetally.kinds.binary import Binary
from livetally.settings import Settings
from livetally_stream.cli import options
from livetally_stream.cli.inputs import (
    check_one_stdin,
    fill_in_kind,
    open_files,
    open_inputs,
    read_edits,
    read_standing,
    values_in,
)
from livetally_stream.cli.outputs import output_options, take_output
from livetally_stream.cli.questions import Asked, Table, each_question, write
from livetally_stream.cli.read_options import read_options
from livetally_stream.cli.terminal import (
    announce_choice,
    announce_classes,
    notice,
    report,
    showing_elapsed,
    warn_if_no_gold,
)


@click.command()
@options.files()
@click.option(
    "--truth",
    type=options.FILE_OR_STDIN,
    metavar="FILE",
    required=True,
    help="The right values, in the columns item and value. No method sees them.",
)
@options.kind
@click.option(
    "--method",
    "methods",
    metavar="A,B",
    multiple=True,
    help=f"{options.METHOD_NAMES}. By default, all that suit the kind.",
)
@options.method_options("NAME=A,B", "Try each value, on every method that has the option.")
@options.classes
@options.positive
@options.aliases
@options.people_and_models
@options.known_values
@options.ban
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="OUT",
    help="Draw the figures as PNG, SVG or PDF.",
)
@output_options
@options.strict
@read_options
def evaluate(files: Sequence[str], plot: Path | None, **arguments: Any) -> None:
    """Compare methods and settings against the truth, best first."""
    check_one_stdin(*files, arguments["truth"], arguments["gold"], arguments["audit"])
    if plot:
        plots.check_can_plot(plot)
    output, tables = take_output(arguments), {}
    output.check((), "")
    for asked in each_question(files, arguments):
        if plot and asked.name:
            raise click.UsageError("--plot draws one question")
        rows, figures = _compare(files, asked, **asked.arguments)
        tables[asked.name] = [Table(output, rows, [*rows[0]])]
    write(tables)
    if plot:
        plots.plot_comparison(rows, figures, plot)


def _compare(
    files: Sequence[str],
    asked: Asked,
    truth: str,
    methods: tuple[str, ...],
    options: dict[str, str],
    gold: str | None,
    audit: str | None,
    ban: tuple[str, ...],
    strict: bool,
    **settings: Any,
) -> tuple[list[dict[str, Any]], list[str]]:
    """Return a row for each method and setting, best first, and the names of their figures."""
    inputs = open_inputs(files, {"gold": gold, "audit": audit}, asked.reading, in_memory=True)
    fill_in_kind(lambda: values_in(inputs), settings)
    declared = Model(Settings(**settings))
    answers, annotators, *_ = read_standing(declared.kind, inputs, ban, strict)
    known = open_files([truth], asked.reading.for_companion(), "truth")
    values = truth_of(read_edits(declared.kind, [known], strict))
    learned = declared.kind.learn(declared.kind.count_labels(answers.values))
    announce_classes(declared.settings, learned)
    _warn_about_labels(Model(learned), values)
    models = contenders(
        learned,
        [name.strip() for names in methods for name in names.split(",")],
        {name: [value.strip() for value in text.split(",")] for name, text in options.items()},
        gold=bool((answers.annotator == GOLD_ROW).any()),
    )

    rows: list[dict[str, Any]] = []
    for model in models:
        began = time.perf_counter()
        with showing_elapsed(f"running {model.method.name}"):
            fit = Fit.of(model, BatchPart(answers, annotators))
        seconds = round(time.perf_counter() - began, 2)
        if not rows:
            report(set_aside(fit.set_aside(), strict=strict))
        warn_if_no_gold(fit)
        announce_choice(fit.choice)
        scores = score(fit, values)
        rows.append({**_method_columns(model, options), **scores, "seconds": seconds})

    figures = [name for name in scores if name != "items"]
    rows.sort(key=lambda row: row[figures[0]], reverse=figures[0] not in LOWER_IS_BETTER)
    if unscored := len(values) - rows[0]["items"]:
        notice(
            f"{unscored:,} of the truth's {len(values):,} items are not scored: "
            "they are gold, or have no answers of the truth's size"
        )
    return rows, figures


def _method_columns(model: Model, varied: dict[str, str]) -> dict[str, str]:
    chosen = model.settings.options
    pairs = (
        f"{name}={str(chosen[name]).lower().removesuffix('.0')}"
        for name in varied
        if name in chosen
    )
    return {"method": model.method.name, "options": " ".join(pairs)}


def _warn_about_labels(model: Model, truth: dict[str, Any]) -> None:
    """Warn about labels that would make the figures misleading."""
    kind = model.kind
    if unseen := [value for value in truth.values() if not kind.covers(value)]:
        notice(f"{len(unseen):,} true values are in no answer, such as {quoted(unseen[0])}")
    if isinstance(kind, Binary) and kind.classes and model.settings.positive is None:
        notice(f"f1 is for the class {quoted(kind.ranked[0])}; --positive names another")
