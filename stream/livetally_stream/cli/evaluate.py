"""The command that compares methods."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from livetally.batch.job import Job
from livetally.engine.answers import GOLD_ROW
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.model import Model
from livetally.errors import quoted
from livetally.evaluation import contenders, plots, score, truth_of
from livetally.evaluation.measures import LOWER_IS_BETTER
from livetally.kinds.binary import Binary
from livetally_stream.cli import options
from livetally_stream.cli.inputs import each_job
from livetally_stream.cli.outputs import Table, output_options, take_output, write
from livetally_stream.cli.read_options import read_options
from livetally_stream.cli.terminal import notice, showing_elapsed

_FIGURES = """Rows are ranked by the first of their kind's figures:

\b
kind            figures
binary          `accuracy`, with a tie scored at its expected value; and
                `f1` of the positive class.
categorical     `accuracy`, as for binary; and `f1`, averaged over the true
                classes.
ordinal         `error`, the mean absolute error, with classes that are
                words counted as 1 apart; and `accuracy`.
choice          `accuracy`.
taxonomy        `f1`, `precision` and `recall` over the paths' nodes; and
                `accuracy` of whole paths.
multilabel      `f1` over all labels; and `accuracy` of whole sets.
number, vector  `error`, the mean absolute error.
keypoints       `error`, the mean distance; and `visibility`, the share of
                points that are rightly marked as hidden or not.
box             `iou`; and `error`, the largest error on a coordinate.
boxes, points   `f1`, `precision` and `recall` over all objects, matched by
                label and at an IoU of 0.5, or for points within the
                distance that was learned. Also for labelled-boxes and
                segments.
mask            `iou`; and `tp_at_1pct_fp`, the share of true pixels found
                at the threshold that takes in 1% of the other pixels.
ranking         `spearman`; and `kendall_distance`, from 0 to 1.
text            `word_error_rate`, ignoring case and punctuation; and
                `accuracy` of whole texts.
tags, spans     `f1`, `precision` and `recall` of exact matches.
pairwise        `kendall_tau` and `spearman`, against a true score for each
                item, on any scale.
your own        `similarity`.
"""


@click.command(epilog=_FIGURES)
@options.files()
@click.option(
    "--truth",
    type=options.FILE_OR_STDIN,
    metavar="FILE",
    required=True,
    help="A file of the true values, in the columns `item` and `value`. No method sees them.",
)
@options.kind
@click.option(
    "--method",
    "methods",
    metavar="A,B",
    multiple=True,
    help=f"The methods to compare, among {options.METHOD_NAMES}. By default, all that suit the "
    "kind are compared.",
)
@options.method_options(
    "NAME=A,B", "Try each of these values of an option, on every method that has the option."
)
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
    help="Draw the figures in this PNG, SVG or PDF file. It needs matplotlib, which the extra "
    "`plot` installs.",
)
@output_options
@options.strict
@read_options
def evaluate(files: Sequence[str], plot: Path | None, **arguments: Any) -> None:
    """Compare methods and settings against the true values.

    The output has a row for each method and setting, best first, with figures that depend on the
    kind. Items that are given as gold are not scored. This example tries two variants:

    \b
    livetally simulate --kind box --truth truth.csv > boxes.csv
    livetally evaluate boxes.csv --truth truth.csv --set variant=tuned,paper
    """
    if plot:
        plots.check_can_plot(plot)
    output, tables = take_output(arguments), {}
    output.check((), "")
    varied = arguments.pop("options")
    for job in each_job(files, arguments):
        if plot and job.name:
            raise click.UsageError("--plot draws one question")
        rows, figures = _compare(job, arguments["methods"], varied)
        tables[job.name] = [Table(output, rows, [*rows[0]])]
    write(tables)
    if plot:
        plots.plot_comparison(rows, figures, plot)


def _compare(
    job: Job, methods: Sequence[str], options: dict[str, str]
) -> tuple[list[dict[str, Any]], list[str]]:
    """Return a row for each method and setting, best first, and the names of their figures."""
    assert job.truth
    declared, (answers, annotators) = job.model, job.standing()[:2]
    values = truth_of(job.edits([job.truth]))
    learned = declared.kind.learn(declared.kind.count_labels(answers.values))
    job.listener.announce_classes(declared.settings, learned)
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
            job.report_set_aside(fit)
        job.listener.announce_method(fit)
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
