"""Notices and progress."""

import math
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from tqdm import tqdm

from livetally.engine.leaderboard.batch import Overview
from livetally.errors import quoted
from livetally.evaluation.measures import Results
from livetally.methods.base import Choice
from livetally.records.intake import Skipped
from livetally.settings import Settings


def notice(text: str) -> None:
    click.echo(text, err=True)
    notices().append(text)


def notices() -> list[str]:
    """Return the command's notices so far."""
    context = click.get_current_context(silent=True)
    said: list[str] = context.meta.setdefault("livetally.notices", []) if context else []
    return said


def report(skipped: Skipped) -> None:
    for text in skipped.notices():
        notice(text)


def warn_if_no_gold(results: Results) -> None:
    method = results.model.method
    if method.needs_gold and not results.has_gold:
        notice(f"{method.name} rates annotators on gold; without --gold it is a plain vote")


def announce_choice(choice: Choice | None) -> None:
    if choice:
        notice(f"auto chose {choice.model}, since {choice.reason}")


def announce_leaderboard(overview: Overview | None) -> None:
    if overview and overview.left_bias:
        notice(f"between equals, the left side wins {1 / (1 + math.exp(-overview.left_bias)):.1%}")
    for name, it in overview.style.items() if overview else ():
        notice(
            f"the scores are corrected for {quoted(name)}, whose effect is "
            f"{it.value:+.2f} ({it.low:+.2f} to {it.high:+.2f})"
        )
    if overview and overview.groups > 1:
        notice(overview.of_groups())


def announce_classes(declared: Settings, learned: Settings) -> None:
    """Print the classes found in the data, so that a misspelt label is noticed."""
    if learned.classes and not declared.classes:
        notice(f"classes found ({len(learned.classes):,}): {quoted([*learned.classes])}")


def progress(task: str, unit: str, total: int | None = None, **style: Any) -> "tqdm[Any]":
    """Return a progress bar. It appears after a second, and redraws rarely in a log file."""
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
def showing_elapsed(task: str) -> Iterator[None]:
    """Show the elapsed time, for work that cannot report its progress."""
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
