"""Prints notices and progress bars to standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import click
from tqdm import tqdm

from livetally.batch.listener import Listener
from livetally.records.intake import Skipped


def notice(text: str) -> None:
    click.echo(text, err=True)


class Terminal(Listener):
    """Prints a batch's notices as they come."""

    def say(self, text: str, *, is_warning: bool = False) -> None:
        notice(text)
        self.notices.append(text)

    def report(self, skipped: Skipped) -> None:
        for text in skipped.notices():
            self.say(text)

    def working(self, task: str) -> AbstractContextManager[None]:
        return showing_elapsed(task)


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
