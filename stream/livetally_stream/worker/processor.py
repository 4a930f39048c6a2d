"""One micro-batch, from the log to Redis."""

from collections.abc import Sequence
from typing import Any

from livetally.engine.micro_batch import apply_edits
from livetally.records import Annotation, Edit, as_record
from livetally_stream.adapters.log import BATCH_BYTES, Slice, cut
from livetally_stream.adapters.redis.transaction import Verdict
from livetally_stream.ingest.answer_limit import surplus
from livetally_stream.ingest.messages import excerpt
from livetally_stream.ingest.validation import judge, rejection, was_checked
from livetally_stream.service import OpenProject, Service

_OPTIMISTIC_ATTEMPTS = 3
_LARGE = 200  # edits
_LOCK_WAIT = 2.0  # any longer, and one busy project would hold up the others


def process(service: Service, opened: OpenProject, slices: Sequence[Slice]) -> bool:
    """Count these slices exactly once. Returns False if nothing was committed.

    1. Decode and judge the messages, and read the control topic to its end if that could matter.
    2. Read the items they touch and those items' annotators, and run the method.
    3. Commit items, statistics, log positions and announcements together, provided that the
       positions and the items are still as they were read.
    4. After a conflict go back to 2; after a few, take the write lease first.
    """
    project = opened.project
    edits, rejections = judge(project, slices)
    # What our API let through is as valid under any later settings.
    is_sure = not rejections and was_checked(slices)
    if not is_sure and service.projects.get(project.name, fresh=True) is not project:
        return False

    def attempt(token: str = "") -> Verdict:
        transaction = opened.transaction()
        answered = {edit.item for edit in edits if isinstance(edit, Annotation)}
        refused = surplus(edits, transaction.items(answered))
        taken = [edit for at, edit in enumerate(edits) if at not in refused] if refused else edits
        return transaction.commit(
            apply_edits(transaction, taken),
            slices=slices,
            processed=len(taken),
            rejections=rejections + [_turned_away(edits[at], why) for at, why in refused.items()],
            write_token=token,
        )

    # A large batch would meet the resync nearly every time, and costs too much to repeat often.
    tries = _OPTIMISTIC_ATTEMPTS if len(edits) < _LARGE else int(not opened.store.is_resyncing())
    verdict = Verdict.CONFLICT
    while verdict is Verdict.CONFLICT and tries:
        verdict, tries = attempt(), tries - 1
    if verdict in (Verdict.CONFLICT, Verdict.LOCKED):
        with opened.store.hold_writes(_LOCK_WAIT) as token:
            verdict = attempt(token) if token else verdict
    return verdict is Verdict.COMMITTED


def process_from_log(
    service: Service, name: str, partition: int, most_bytes: int = BATCH_BYTES
) -> Slice:
    """Process a partition's next micro-batch, straight from the log. Returns what it counted."""
    opened = service.open(name)
    start = opened.meta.positions.get(partition, 0)
    [read] = cut([service.log.read(opened.project.topic, partition, start)], most_bytes)
    if read.end > start and process(service, opened, [read]):
        return read
    return Slice(partition, start, start, [])


def _turned_away(edit: Edit, reason: str) -> dict[str, Any]:
    assert isinstance(edit, Annotation)
    return rejection(edit.stamp, reason, excerpt(as_record(edit, timed=True)))
