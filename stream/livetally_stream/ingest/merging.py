"""Merges two annotator ids that belong to one person, and moves the old id's answers.

A merge is an entry in the control topic, and needs no compaction. Each of the old id's answers is
then logged again under the new id, with its own time, and retracted under the old id. If the new id
has answered that item too, the earlier answer stands. Statistics and points follow the answers.
"""

import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from livetally.engine.store.items import Item
from livetally.errors import InputError, quoted
from livetally.records import Annotation, Stamp, as_record
from livetally_stream.control.entries import Ban, Merge, Pass, Pause
from livetally_stream.errors import ConflictError
from livetally_stream.ingest.submit import submit_stored
from livetally_stream.service import Service


def merge(service: Service, name: str, annotator: str, into: str) -> None:
    """Log that `annotator` is the same person as `into`, in a project and its group.

    Any ban, pause, passed test or starting quality carries over. The answers are moved separately,
    by `move_answers`. It is safe to repeat.
    """
    if annotator == into:
        raise InputError(f"{quoted(into)} cannot be merged into itself")
    actions, now = service.projects.get(name, fresh=True).actions, time.time()
    into = actions.present_id(into)
    if not actions.latest(annotator, Merge) and annotator != into:
        # Signing in must neither lift a ban or a pause, nor bring the entry test again.
        carried = [
            replace(standing, annotator=into, time=0)
            for sort in (Ban, Pause, Pass)
            if (standing := actions.in_force(annotator, sort, now))
            and not ((own := actions.in_force(into, sort, now)) and own.ends_at >= standing.ends_at)
        ]
        service.projects.act(name, [*carried, Merge(name, annotator, into=into)])
    actions = service.projects.get(name).actions
    if (present := actions.present_id(annotator)) != actions.present_id(into):
        raise ConflictError(f"{quoted(annotator)} has already been merged into {quoted(present)}")
    for member in service.projects.members(name):
        _carry_starting_quality(service, member.name, annotator, present)
    service.announce_to_group(name)


def move_answers(service: Service, name: str, annotators: Sequence[str]) -> int:
    """Move each of these merged annotators' answers to the id that they were merged into.

    Returns how many answers were moved. The move is a set of new records in the log. Until those
    are counted, a second call logs the same records, which changes nothing.
    """
    moved = 0
    with service.reading(name) as opened:
        present_id = opened.project.actions.present_id
        for old in (it for it in annotators if present_id(it) != it):
            for items in opened.items.chunks(opened.answered_items(old)):
                edits = [
                    edit
                    for item, stored in items.items()
                    for edit in _moving(item, stored, old, present_id(old))
                ]
                if edits:
                    submit_stored(service, name, [as_record(it, timed=True) for it in edits], str)
                moved += sum(it.annotator == old for it in edits)
    return moved


def _moving(name: str, item: Item, old: str, new: str) -> Iterator[Annotation]:
    """Yield the edits that move an answer on one item from the annotator id `old` to `new`.

    If both ids have answered the item, the earlier answer stands.
    """
    answers = {it.annotator: it for it in item.answers(name) if it.annotator in (old, new)}
    stamps = {who: stamp for who, (stamp, _) in item.row_sizes().items()}
    if not (answer := answers.get(old)):
        if old in stamps and new not in stamps:  # a skip, so the item is not asked again
            yield Annotation(name, new, None, stamps[old])
        return
    if new not in answers or answer.stamp < stamps[new]:
        # It keeps its time, and so the day of its points, unless it has a later row to replace.
        stamp = max(answer.stamp, _just_after(stamps[new])) if new in stamps else answer.stamp
        yield replace(answer, annotator=new, stamp=stamp)
    yield Annotation(name, old, None, _just_after(answer.stamp))


def _just_after(stamp: Stamp) -> Stamp:
    return stamp[0] + 1, *stamp[1:]


def _carry_starting_quality(service: Service, name: str, old: str, new: str) -> None:
    project = service.projects.get(name)
    given = project.model.settings.starting_quality or {}
    if old in given and new not in given:
        settings = replace(project.model.settings, starting_quality={**given, new: given[old]})
        service.projects.declare(name, settings, replaces=project.declaration)
