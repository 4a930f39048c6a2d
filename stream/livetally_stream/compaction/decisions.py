"""Rewrites a project's decisions topic without the items and annotators being erased."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import msgspec

from livetally_stream.compaction.traces import State
from livetally_stream.control.erasing import Subjects
from livetally_stream.control.project import Project
from livetally_stream.log.base import Ends, Log, Positions, TopicPartition
from livetally_stream.log.decisions import decisions_in

_AT_ONCE = 1000

_decode_state = msgspec.json.Decoder(State).decode


def has_decision_about(log: Log, project: Project, subjects: Subjects) -> bool:
    ends = log.ends(project.decisions_topic)
    slices = log.scan(project.decisions_topic, project.decisions_from(ends), ends)
    return any(_decode_state(body).is_about(subjects) for _, body in decisions_in(slices))


def copy_decisions(log: Log, project: Project, subjects: Subjects) -> tuple[Positions, Positions]:
    """Copy a project's decisions to the end of their topic, without the erased data.

    A decision is a change of an item's state, such as settling. Returns the offsets at which the
    copies start and end. The project's workers must be paused. Consumers identify a decision by its
    item and number, so they see a copy as a repeat.
    """
    topic = project.decisions_topic
    cut = log.seal([topic])[topic]
    ends: Ends = {TopicPartition(topic, at): end for at, end in cut.items()}
    kept = _kept(log, project, subjects, cut)
    while chunk := [*islice(kept, _AT_ONCE)]:
        batches = defaultdict(list)
        for place, item, body in chunk:
            batches[place].append((item.encode(), body))
        ends = log.publish(batches, ends)
    return cut, {place.partition: end for place, end in ends.items()}


def _kept(
    log: Log, project: Project, subjects: Subjects, cut: Positions
) -> Iterator[tuple[TopicPartition, str, bytes]]:
    topic = project.decisions_topic
    # An item's earlier decisions are in another partition if the project has since grown.
    seen = set[tuple[int, str, int]]()
    for read in log.scan(topic, project.decisions_from(cut), cut):
        for decision, body in decisions_in([read]):
            key = read.partition, decision.item, decision.decision
            if decision.item not in subjects.items and key not in seen:
                seen.add(key)
                place = TopicPartition(topic, read.partition)
                yield place, decision.item, _without_set_aside(body, subjects)


def _without_set_aside(body: bytes, subjects: Subjects) -> bytes:
    """Remove erased annotators from a decision's `set_aside`, its list of uncounted answers."""
    if not _decode_state(body).is_about(subjects):
        return body
    state = msgspec.json.decode(body)
    others = [it for it in state.pop("set_aside") if it["annotator"] not in subjects.annotators]
    return msgspec.json.encode(state | ({"set_aside": others} if others else {}))
