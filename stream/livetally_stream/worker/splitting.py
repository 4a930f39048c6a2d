"""Cuts a large micro-batch into steps, by item, so that each needs a bounded amount of memory."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, pairwise, starmap
from operator import eq
from typing import NamedTuple

from livetally.engine.live.apply import apply_edits
from livetally.engine.live.state import Update
from livetally.records import Edit, RetractionById
from livetally.records.edits import Edits
from livetally_stream.store.keys import home_of
from livetally_stream.worker.cache import TooManyBytesError
from livetally_stream.worker.state import OwnedState

STEP_BYTES = 4 * 2**20
"""The most bytes of stored items in one step. Refreshing them takes ten times that, or more."""

_STEP_LOG_BYTES = 2**20  # of messages, for one step: some 18,000 labels
_BYTES_AN_EDIT = 512  # that a step may load besides, so that small items cause no split
_FILL = 0.8  # of a step that a split aims at, since items differ in size


class TurnStep(NamedTuple):
    edits: Edits
    update: Update
    is_last: bool


def steps_of(state: OwnedState, edits: Edits, log_bytes: int) -> Iterator[TurnStep]:
    """Apply edits that came in so many bytes. The caller must commit each step before the next.

    All the edits to one item are in one step, however large that item is.
    """
    waiting = [edits] if edits else []
    if (count := math.ceil(log_bytes / _STEP_LOG_BYTES)) > 1:
        waiting = _split(edits, lambda subject: home_of(str(subject), count))
    while waiting:
        part = waiting.pop()
        is_one = all(starmap(eq, pairwise(_subjects(part))))
        try:
            with state.loading_at_most(
                math.inf if is_one else STEP_BYTES + _BYTES_AN_EDIT * len(part)
            ):
                update = apply_edits(state, part)
        except TooManyBytesError as error:
            waiting += reversed(_split_to_fit(part, error.mean_bytes))
        else:
            yield TurnStep(part, update, not waiting)


def _split_to_fit(edits: Edits, mean_bytes: float) -> list[Edits]:
    """Cut edits into two parts or more, which should fit if their items have this mean size."""
    subjects = dict.fromkeys(_subjects(edits))
    fitting = int(_FILL * STEP_BYTES / max(mean_bytes - _BYTES_AN_EDIT, 1))
    size = max(min(fitting, math.ceil(len(subjects) / 2)), 1)
    numbers = {subject: at // size for at, subject in enumerate(subjects)}
    return _split(edits, numbers.__getitem__)


def _split(edits: Edits, part_of: Callable[[str | tuple[str]], int]) -> list[Edits]:
    return [*edits.split(part_of, lambda edit: [part_of(_subject(edit))]).values()]


def _subjects(edits: Edits) -> Iterator[str | tuple[str]]:
    return chain(edits.item, map(_subject, edits.others))


def _subject(edit: Edit) -> str | tuple[str]:
    """Return the edit's item or, kept apart from those, the annotation id that it retracts."""
    return (edit.id,) if isinstance(edit, RetractionById) else edit.item
