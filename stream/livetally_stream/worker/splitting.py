"""Cuts a micro-batch whose items are large into steps that each load a bounded number of bytes."""

import math
from collections.abc import Iterator
from itertools import chain, pairwise, starmap
from operator import eq

from livetally.engine.live.apply import apply_edits
from livetally.engine.live.state import Update
from livetally.records import Edit, RetractionById
from livetally.records.edits import Edits
from livetally_stream.worker.cache import TooManyBytesError
from livetally_stream.worker.state import OwnedState

STEP_BYTES = 4 * 2**20
"""The most bytes of stored items in one step. Refreshing them takes ten times that, or more."""

_BYTES_AN_EDIT = 512  # that a step may load besides, so that small items cause no split
_FILL = 0.8  # of a step that a split aims at, since items differ in size


def updates_of(state: OwnedState, edits: Edits) -> Iterator[tuple[Update, bool]]:
    """Yield each step's update, and whether it is the last. Commit each before taking the next.

    All the edits to one item are in one step, however large that item is.
    """
    waiting = [edits] if edits else []
    while waiting:
        part = waiting.pop()
        is_one = all(starmap(eq, pairwise(_subjects(part))))
        try:
            with state.loading_at_most(
                math.inf if is_one else STEP_BYTES + _BYTES_AN_EDIT * len(part)
            ):
                update = apply_edits(state, part)
        except TooManyBytesError as error:
            waiting += reversed(_split(part, error.mean_bytes))
        else:
            yield update, not waiting


def _split(edits: Edits, mean_bytes: float) -> list[Edits]:
    """Cut edits into two parts or more, which should fit if their items have this mean size."""
    subjects = dict.fromkeys(_subjects(edits))
    fitting = int(_FILL * STEP_BYTES / max(mean_bytes - _BYTES_AN_EDIT, 1))
    size = max(min(fitting, math.ceil(len(subjects) / 2)), 1)
    numbers = {subject: at // size for at, subject in enumerate(subjects)}
    return [*edits.split(numbers.__getitem__, lambda it: [numbers[_subject(it)]]).values()]


def _subjects(edits: Edits) -> Iterator[str | tuple[str]]:
    return chain(edits.item, map(_subject, edits.others))


def _subject(edit: Edit) -> str | tuple[str]:
    """Return the edit's item or, kept apart from those, the annotation id that it retracts."""
    return (edit.id,) if isinstance(edit, RetractionById) else edit.item
