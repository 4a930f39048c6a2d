"""Cuts a large micro-batch into steps, by item, so that each needs a bounded amount of memory.

There is a step for each MiB of messages. A small message can also name many large items, so a step
may load only 4 MiB of stored items, plus 512 bytes for each edit, and is split again if it asks for
more.

The edits to one item stay in one step, however large that item is. So does an edit that retracts an
id which many items used, or deletes a competitor with many pairs.
"""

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
_BYTES_AN_EDIT = 512  # added to STEP_BYTES for each edit, so small items cause no split
_FILL = 0.8  # a split aims to fill this much of each step, since items differ in size


class TurnStep(NamedTuple):
    edits: Edits
    update: Update
    is_last: bool


def steps_of(state: OwnedState, edits: Edits, log_bytes: int) -> Iterator[TurnStep]:
    """Run the engine on the edits in steps of bounded memory, and yield each step's update.

    `log_bytes` is the size of the edits' messages. The caller must commit each step before asking
    for the next. All the edits to one item are in one step, however large that item is.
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
    """Split edits into two or more steps, each of which should load under STEP_BYTES of items.

    `mean_bytes` is the mean size of their stored items.
    """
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
    """Return the key by which an edit is assigned to a step: normally its item's id.

    For a retraction by annotation id, the key is that id in a tuple, so it cannot equal an item's.
    """
    return (edit.id,) if isinstance(edit, RetractionById) else edit.item
