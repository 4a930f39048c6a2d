"""The commands `aggregate` and `replay`: estimate a file's items in batch, or live."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from livetally.batch.columns import ANNOTATOR_COLUMNS, ITEM_COLUMNS, WEIGHT_COLUMNS, item_columns
from livetally.batch.job import Job
from livetally.batch.result import with_tasks
from livetally.engine.batch.fit import Fit
from livetally.engine.leaderboard.chances import COLUMNS as CHANCE_COLUMNS
from livetally.engine.leaderboard.chances import chances_between
from livetally.engine.model import Model
from livetally.evaluation.replay import Replay
from livetally.evaluation.replay import replay as replay_edits
from livetally.io.writers import report as report_page
from livetally.mapreduce.parts import Executor
from livetally.records import Edit, count_repeats, without_annotators
from livetally_stream.cli import options
from livetally_stream.cli.inputs import each_job
from livetally_stream.cli.outputs import (
    OUTPUT_FILE,
    Output,
    Table,
    joined,
    output_options,
    take_output,
    write,
)
from livetally_stream.cli.read_options import read_options
from livetally_stream.cli.service_options import dask as dask_option
from livetally_stream.cli.terminal import notice, progress, showing_elapsed
from livetally_stream.errors import UnavailableError
from livetally_stream.runtime.executors import open_executor
from livetally_stream.runtime.tuning import tune_process

_ATTEMPTS_ON_DASK = 3

_estimating = options.together(
    options.settings,
    options.known_values,
    options.ban,
    click.option(
        "--annotators",
        type=OUTPUT_FILE,
        metavar="OUT",
        help="Write each annotator's quality, flag, and accuracy on gold and on any audit to "
        "this file.",
    ),
    click.option(
        "--weights",
        type=OUTPUT_FILE,
        metavar="OUT",
        help="Write each answer's item, annotator, value, weight and agreement to this file.",
    ),
    click.option(
        "--chances",
        type=OUTPUT_FILE,
        metavar="OUT",
        help="For comparisons, write the chance that each competitor beats each other to this "
        "file.",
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
    help="Write a report on the results to this file, as one HTML page.",
)
@dask_option
def aggregate(files: Sequence[str], dask: str | None, **arguments: Any) -> None:
    """Estimate every item in files, from all the answers at once.

    A FILE is a table (CSV, JSON, Parquet or xlsx), a platform's export, a folder or a zip file of
    those, or a project's backup. Give `-` to read standard input. See docs/reference/files.md.

    The output has a row for each item, sorted by item, with the columns `item`, `estimate`,
    `confidence`, `n` and `tie`. Text and comparisons have further columns, and --settle adds each
    item's `state`. Items that have only gold get a row too. The fields are those of `ItemState` in
    docs/reference/http.md.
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
    """Return each output with its bytes, unwritten, since a run on Dask may yet be retried."""
    tables, sections, page = {}, [], arguments["page"]
    for job in each_job(files, arguments, executor=dask):
        output.check(ITEM_COLUMNS, "" if job.name else job.model.kind.name)
        fit = job.fit()
        tables[job.name] = [*_tables(output, job, fit, **arguments)]
        if page:
            with showing_elapsed("making the report"):
                sections.append(report_page.Section.of(job.name, fit, job.listener.notices))
    found: list[tuple[Output, Iterable[bytes]]] = [
        (it.to, it.to.spooled(*it[1:])) for it in joined(tables)
    ]
    if page:
        hashes = {name: it for own in reversed(job.inputs) for name, it in own.hashes().items()}
        names = (*job.answers.options.given(), "gold", "audit", "features", "ban", "strict")
        given = {name: arguments[name] for name in names if arguments[name]}
        shown = {name: sorted(it) if isinstance(it, set) else it for name, it in given.items()}
        found.insert(0, (Output(page), [report_page.encode(sections, hashes, shown)]))
    return found


@click.command()
@options.files()
@_estimating
@click.option(
    "--shuffle",
    type=int,
    metavar="SEED",
    help="Feed the rows in a random order, drawn with this seed. It does not change which of an "
    "annotator's repeated answers counts as the later.",
)
@click.option(
    "--resync",
    type=click.Choice(["auto", "never"]),
    default="auto",
    help="With `auto`, the engine resyncs each time the annotations have grown by a tenth.",
)
@click.option(
    "--batch-size",
    type=click.IntRange(1),
    default=1,
    help="The number of annotations that the engine takes at a time.",
)
@options.settle_rule
def replay(
    files: Sequence[str], shuffle: int | None, resync: str, batch_size: int, **arguments: Any
) -> None:
    """Feed files to the live engine, and compare with the batch.

    The output is that of `aggregate`, with the live estimates as they stand after the last
    annotation. Their mean similarity to the batch's estimates goes to standard error.

    With --settle, the replay drops new annotators' answers on items that the rule has already
    settled or marked as disputed, and reports how many answers that saves. The batch still gets
    every answer.
    """
    options.take_settle_rule(arguments)
    output, tables = take_output(arguments), {}
    for job in each_job(files, arguments, in_memory=False):
        model = job.model
        output.check(ITEM_COLUMNS, "" if job.name else model.kind.name)
        edits = job.edits(job.inputs)
        job.report_repeats(count_repeats(edits))
        edits = [*without_annotators(edits, job.ban)]
        with progress("replaying", " annotations", len(edits)) as bar:
            result = replay_edits(
                model,
                edits,
                shuffle=shuffle,
                auto_resync=resync == "auto",
                batch_size=batch_size,
                advance=bar.update,
            )
        job.announce(result)
        tables[job.name] = [*_tables(output, job, result, **arguments)]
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


def _tables(
    output: Output,
    job: Job,
    results: Fit | Replay,
    annotators: str | None,
    weights: str | None,
    chances: str | None,
    probabilities: bool,
    **_: object,
) -> Iterator[Table]:
    kind = job.model.kind.name
    if annotators:
        yield Table(Output(annotators), results.annotator_rows(), ANNOTATOR_COLUMNS, kind)
    if weights:
        yield Table(Output(weights), results.answer_rows(), WEIGHT_COLUMNS, kind)
    if chances:
        yield Table(Output(chances), chances_between(results.item_rows()), CHANCE_COLUMNS)
    has_state = isinstance(results, Fit) and job.model.rule is not None
    is_plain = output.chosen_format in ("csv", "parquet") and not probabilities
    rows: Iterable[Mapping[str, Any]]
    if isinstance(results, Fit) and (has_state or is_plain):
        rows = results.rows_with_states() if has_state else results.table_rows()
    else:
        rows = results.item_rows()
    content = isinstance(results, Fit) and bool(results.calibration.used_content)
    columns = item_columns(kind, probabilities=probabilities, state=has_state, content=content)
    yield Table(output, with_tasks(rows, output.chosen_format, kind, job.answers), columns, kind)
