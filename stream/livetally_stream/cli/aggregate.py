"""The commands that estimate a file's items: exactly, or as the live engine would."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from livetally.batch import ANNOTATOR_COLUMNS, ITEM_COLUMNS, WEIGHT_COLUMNS, set_aside
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.leaderboard.chances import COLUMNS as CHANCE_COLUMNS
from livetally.engine.leaderboard.chances import chances_between
from livetally.engine.model import Model
from livetally.evaluation.replay import Replay
from livetally.evaluation.replay import replay as replay_edits
from livetally.io.file_parts import count_values, load_files
from livetally.io.readers.files import Files
from livetally.io.readers.inference import ValueCounts
from livetally.io.tasks import ShownItem
from livetally.io.writers import columns_for
from livetally.io.writers import report as report_page
from livetally.mapreduce.parts import Executor
from livetally.records import Edit, count_repeats, without_annotators
from livetally.settings import Settings
from livetally_stream.cli import options
from livetally_stream.cli.inputs import (
    fill_in_kind,
    open_inputs,
    read_edits,
    read_standing,
    report_reading,
    report_repeats,
    values_in,
)
from livetally_stream.cli.outputs import (
    OUTPUT_FILE,
    Output,
    output_options,
    take_output,
)
from livetally_stream.cli.questions import Asked, Table, each_question, joined, write
from livetally_stream.cli.read_options import read_options
from livetally_stream.cli.service_options import dask as dask_option
from livetally_stream.cli.terminal import (
    announce_choice,
    announce_classes,
    announce_leaderboard,
    notice,
    notices,
    progress,
    report,
    showing_elapsed,
    warn_if_no_gold,
)
from livetally_stream.errors import UnavailableError
from livetally_stream.runtime.executors import open_executor
from livetally_stream.runtime.tuning import tune_process

_ATTEMPTS_ON_DASK = 3

_estimating = options.together(
    options.settings,
    options.known_values,
    options.ban,
    click.option(
        "--annotators", type=OUTPUT_FILE, metavar="OUT", help="Write their qualities here."
    ),
    click.option(
        "--weights",
        type=OUTPUT_FILE,
        metavar="OUT",
        help="Write each answer's weight here.",
    ),
    click.option(
        "--chances",
        type=OUTPUT_FILE,
        metavar="OUT",
        help="Write each competitor's chances against the others here.",
    ),
    options.probabilities,
    output_options,
    options.strict,
    read_options,
)


@click.command()
@options.files()
@_estimating
@options.settle_rule
@click.option(
    "--report",
    "page",
    type=OUTPUT_FILE,
    metavar="OUT.html",
    help="Write a page on the results here.",
)
@dask_option
def aggregate(files: Sequence[str], dask: str | None, **arguments: Any) -> None:
    """Estimate every item, exactly.

    A FILE is a table, as CSV, JSON, Parquet or xlsx, a platform's export, or a folder of them; - is
    standard input.
    """
    options.take_settle_rule(arguments)
    output = take_output(arguments)
    tune_process()
    if not dask:
        for to, chunks in _aggregate(files, arguments, output, None):
            to.write_bytes(chunks)
        return
    from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

    if not all(Path(it).is_file() or Path(it).is_dir() for it in files):
        raise click.UsageError("Dask's workers cannot read a pipe; name a file or a folder")
    for attempt in Retrying(
        retry=retry_if_exception_type(UnavailableError),
        stop=stop_after_attempt(_ATTEMPTS_ON_DASK),
        wait=wait_fixed(1),
        before_sleep=lambda it: notice(f"{it.outcome and it.outcome.exception()}; starting again"),
        reraise=True,
    ):
        with attempt, open_executor(dask) as executor:
            spooled = _aggregate(files, arguments, output, executor)
    for to, chunks in spooled:
        to.write_bytes(chunks)


def _aggregate(
    files: Sequence[str], arguments: dict[str, Any], output: Output, dask: Executor | None
) -> list[tuple[Output, Iterable[bytes]]]:
    """Return each output's bytes. None is written yet, since Dask may lose the batch."""
    tables, sections, page, said = {}, [], arguments["page"], len(notices())
    for asked in each_question(files, arguments):
        inputs = open_inputs(files, asked.arguments, asked.reading, in_memory=not dask)
        model, fit = _fit(inputs, asked, output, dask)
        tables[asked.name] = [*_tables(output, model, fit, inputs[-1], **asked.arguments)]
        if page:
            with showing_elapsed("making the report"):
                sections.append(report_page.Section.of(asked.name, fit, notices()[said:]))
            said = len(notices())
    found: list[tuple[Output, Iterable[bytes]]] = [
        (it.to, it.to.spooled(*it[1:])) for it in joined(tables)
    ]
    if page:
        hashes = {name: it for own in reversed(inputs) for name, it in own.hashes().items()}
        given = {
            name: arguments[name]
            for name in (*asked.reading.given(), "gold", "audit", "ban", "strict")
        }
        shown = {
            name: sorted(it) if isinstance(it, set) else it for name, it in given.items() if it
        }
        found.insert(0, (Output(page), [report_page.encode(sections, hashes, shown)]))
    return found


def _fit(
    inputs: Sequence[Files], asked: Asked, output: Output, dask: Executor | None
) -> tuple[Model, Fit]:
    ban, strict = asked.arguments["ban"], asked.arguments["strict"]
    if dask:
        with showing_elapsed("estimating"):
            model = _model(partial(count_values, dask, inputs), asked, output)
            parts, repeats = load_files(dask, model, inputs, ban, strict, report_reading)
            report_repeats(repeats)
            return model, Fit(model, parts)
    model = _model(partial(values_in, inputs), asked, output)
    part = BatchPart(*read_standing(model.kind, inputs, ban, strict)[:2])
    with showing_elapsed("estimating"):
        return model, Fit.of(model, part)


@click.command()
@options.files()
@_estimating
@click.option("--shuffle", type=int, metavar="SEED", help="Feed the rows in a random order.")
@click.option("--resync", type=click.Choice(["auto", "never"]), default="auto")
@click.option("--batch-size", type=click.IntRange(1), default=1, help="Annotations at a time.")
@options.settle_rule
def replay(
    files: Sequence[str], shuffle: int | None, resync: str, batch_size: int, **arguments: Any
) -> None:
    """Feed a file to the live engine, and compare the result with the batch."""
    options.take_settle_rule(arguments)
    output, tables = take_output(arguments), {}
    for asked in each_question(files, arguments):
        inputs = open_inputs(files, arguments, asked.reading)
        model = _model(partial(values_in, inputs), asked, output)
        edits = read_edits(model.kind, inputs, arguments["strict"])
        report_repeats(count_repeats(edits))
        edits = [*without_annotators(edits, arguments["ban"])]
        with progress("replaying", " annotations", len(edits)) as bar:
            result = replay_edits(
                model,
                edits,
                shuffle=shuffle,
                auto_resync=resync == "auto",
                batch_size=batch_size,
                advance=bar.update,
            )
        tables[asked.name] = [*_tables(output, model, result, inputs[-1], **asked.arguments)]
        _report_replay(model, edits, result)
    write(tables)


def _report_replay(model: Model, edits: list[Edit], result: Replay) -> None:
    if model.rule:
        used, answers = len(edits) - result.dropped, len(edits) or 1
        states = Counter(outcome.state for outcome in result.outcomes.values())
        notice(
            f"used {used:,} of {len(edits):,} annotations ({used / answers:.1%}), "
            f"saving {result.dropped / answers:.1%}; items: "
            + ", ".join(f"{states[state]:,} {state}" for state in ("settled", "disputed", "open"))
        )
    notice(f"agreement with the batch: {result.agreement:.2%} of {len(result.outcomes):,} items")


def _model(values: Callable[[], ValueCounts], asked: Asked, output: Output) -> Model:
    fill_in_kind(values, asked.arguments)
    model = Model(Settings.of(**{it: asked.arguments[it] for it in Settings.__struct_fields__}))
    output.check(ITEM_COLUMNS, "" if asked.name else model.kind.name)
    return model


def _tables(
    output: Output,
    declared: Model,
    results: Fit | Replay,
    files: Files,
    annotators: str | None,
    weights: str | None,
    chances: str | None,
    probabilities: bool,
    strict: bool,
    **_: object,
) -> Iterator[Table]:
    """Report on the results, and yield their tables."""
    if isinstance(results, Fit) and not results.converged:
        notice(f"the method did not converge; these are the results of sweep {results.sweeps}")
    announce_classes(declared.settings, results.model.settings)
    announce_choice(results.choice)
    announce_leaderboard(results.overview)
    report(set_aside(results.set_aside(), strict=strict))
    warn_if_no_gold(results)
    kind = declared.kind.name
    if annotators:
        yield Table(Output(annotators), results.annotator_rows(), ANNOTATOR_COLUMNS, kind)
    if weights:
        yield Table(Output(weights), results.answer_rows(), WEIGHT_COLUMNS, kind)
    if chances:
        yield Table(Output(chances), chances_between(results.item_rows()), CHANCE_COLUMNS)
    rows: Iterable[Mapping[str, Any]]
    columns = columns_for([*ITEM_COLUMNS, *["probabilities"] * probabilities], kind)
    if isinstance(results, Fit) and declared.rule:
        rows, columns = results.rows_with_states(), [*columns, "state"]
    elif isinstance(results, Fit) and output.is_table and not probabilities:
        rows = results.table_rows()
    else:
        rows = results.item_rows()
    if output.format == "label-studio":
        tasks = _fullest(files.tasks(kind, ShownItem.metadata))
        rows = ({**row, "kind": kind, "task": tasks.get(row["item"])} for row in rows)
    yield Table(output, rows, columns, kind)


def _fullest(tasks: Iterable[tuple[str, ShownItem]]) -> dict[str, ShownItem]:
    """Merge what is said of each item. An empty annotation shows no size, and no control."""
    found: dict[str, ShownItem] = {}
    for item, task in tasks:
        known = found.get(item, task)
        found[item] = known._replace(
            size=known.size or task.size,
            control=max(known.control, task.control, key=lambda it: bool(it and it.type)),
        )
    return found
