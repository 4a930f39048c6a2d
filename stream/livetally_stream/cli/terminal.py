"""Input files, results, notices and progress."""

import io
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import click
from tqdm import tqdm

from livetally.batch import ITEM_COLUMNS
from livetally.errors import InputError, quoted
from livetally.evaluation.measures import Results
from livetally.intake import Skipped
from livetally.readers import read_gold, read_records
from livetally.settings import Settings
from livetally.writers import write_csv, write_json_lines

_ROWS_A_REPORT = 1000


def notice(text: str) -> None:
    click.echo(text, err=True)


def report(skipped: Skipped) -> None:
    if skipped.count:
        notice(skipped.notice())


def warn_if_goldless(results: Results) -> None:
    method = results.model.method
    if method.needs_gold and not any(outcome.gold for outcome in results.outcomes.values()):
        notice(f"{method.name} rates annotators on gold; without --gold it is a plain vote")


def item_columns(probabilities: bool) -> tuple[str, ...]:
    return (*ITEM_COLUMNS, "probabilities") if probabilities else ITEM_COLUMNS


def announce_classes(declared: Settings, learned: Settings) -> None:
    """A misspelt label would otherwise become a class unseen."""
    if learned.classes and not declared.classes:
        notice(f"classes found ({len(learned.classes):,}): {quoted([*learned.classes])}")


def progress(task: str, unit: str, total: int | None = None, **style: Any) -> "tqdm[Any]":
    """Silent for quick work, and sparing when stderr is a log file."""
    interval = 0.1 if sys.stderr.isatty() else 5.0
    return tqdm(
        desc=task,
        unit=unit,
        total=total,
        unit_scale=True,
        delay=1,
        mininterval=interval,
        leave=False,
        **style,
    )


@contextmanager
def working(task: str) -> Iterator[None]:
    """A running clock, for work that cannot tell how far along it is."""
    done = threading.Event()

    def tick() -> None:
        with progress(task, "", bar_format="{desc}: {elapsed}", miniters=0) as bar:
            while not done.wait(0.5):
                bar.update()

    clock = threading.Thread(target=tick)
    clock.start()
    try:
        yield
    finally:
        done.set()
        clock.join()


@contextmanager
def reading(
    path: str, task: str = "reading", *, gold: bool = False
) -> Iterator[Iterator[tuple[int, object]]]:
    """A file's numbered records. An error in reading them gains the file's name."""

    def records(source: io.BufferedReader, bar: "tqdm[Any]") -> Iterator[tuple[int, object]]:
        for count, numbered in enumerate((read_gold if gold else read_records)(source), 1):
            yield numbered
            if not count % _ROWS_A_REPORT:
                bar.update(source.tell() - bar.n if bar.total else _ROWS_A_REPORT)

    try:
        with click.open_file(path, "rb") as file:
            source: Any = file if hasattr(file, "peek") else io.BufferedReader(file)
            size = Path(path).stat().st_size if path != "-" and source.seekable() else None
            with progress(task, "B" if size else " rows", size) as bar:
                yield records(source, bar)
    except InputError as error:
        raise InputError(f"{'standard input' if path == '-' else path}: {error}") from None


def write_rows(
    rows: Iterable[Mapping[str, Any]],
    columns: Sequence[str],
    output_format: str,
    out: TextIO | None = None,
) -> None:
    out = out or click.get_text_stream("stdout", encoding="utf-8")
    if output_format == "jsonl":
        write_json_lines(rows, out)
    else:
        write_csv(rows, columns, out)
    out.flush()


def write_file(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], out: TextIO) -> None:
    """The file's name decides its format."""
    write_rows(rows, columns, "jsonl" if out.name.endswith((".jsonl", ".ndjson")) else "csv", out)
