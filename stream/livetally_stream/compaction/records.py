"""Copies the records still in force to the end of a project's annotations topic.

A header gives each copy its original's time and place in the log, so anything sent since the
original overrides the copy. Each copy is first decoded in memory, and checked against its original.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from livetally.engine.store.items import BLANK, Item
from livetally.engine.store.merge import collect
from livetally.errors import quoted
from livetally.records import Annotation, Deletion, Edit, RetractionById, Stamp, Stamped, as_record
from livetally.records.pairs import is_pair, with_competitors
from livetally.records.stamps import pack_stamps
from livetally_stream.compaction.traces import DISTINCTIVE, is_erased, mentioning
from livetally_stream.control.entries import Compaction
from livetally_stream.control.erasing import Subjects
from livetally_stream.control.project import Project
from livetally_stream.errors import StorageError
from livetally_stream.ingest import headers, messages
from livetally_stream.ingest.answer_limit import FOR_WORKERS, ItemLimit, surplus
from livetally_stream.ingest.refusals import Refusal, excerpt
from livetally_stream.ingest.validation import acknowledged, decode_slices
from livetally_stream.log.base import Log, Message, NewMessage, Slice
from livetally_stream.store.keys import home_of

_RECORDS_AT_ONCE = 10_000
_NO_STAMP = (0, 0, 0, 0)  # for an edit that has to replace nothing, or that holds at any time
_REASON_ERASED = "the reason was erased, with the first of these records"


class _Copy(NamedTuple):
    record: dict[str, Any]
    stamp: Stamp
    edit: Edit | None  # that the record must give back; None for a refused record


@dataclass
class _Standing:
    """The data that a compaction keeps: a project's items, retracted ids and rejections.

    It is built by reading the log, and leaves out whatever is being erased.
    """

    items: dict[str, Item] = field(default_factory=dict)
    withdrawn: set[str] = field(default_factory=set)  # annotation ids
    rejections: list[dict[str, Any]] = field(default_factory=list)
    acknowledged: set[tuple[int, int]] = field(default_factory=set)


def copy_records(
    log: Log, project: Project, entry: Compaction, subjects: Subjects, check: Callable[[], object]
) -> None:
    """Copy to the end of the log each record before `entry.starts` that is still in force.

    The annotators and items in `subjects` are left out. `check` is called now and then, and may
    raise to stop the work.
    """
    standing = _read(log, project, entry, subjects, check)
    partitions = 1 if project.has_one_home else log.partition_count(project.topic)
    compacted = replace(project, erasing=replace(project.erasing, compaction=entry))
    copies = _copies(project, standing, subjects)
    while chunk := [*islice(copies, _RECORDS_AT_ONCE)]:
        by_home = defaultdict(list)
        for copy in chunk:
            by_home[home_of(getattr(copy.edit, "item", ""), partitions)].append(copy)
        packed = [it for home, own in by_home.items() for it in _packed(compacted, home, own)]
        _check_same(compacted, chunk, packed)
        check()
        log.append(project.topic, packed)


def _read(
    log: Log, project: Project, entry: Compaction, subjects: Subjects, check: Callable[[], object]
) -> _Standing:
    standing, erased_ids, touched = _Standing(), set[str | None](), set[str]()

    def edits() -> Iterator[Edit]:
        for read in log.scan(project.topic, project.starts, entry.starts):
            check()
            found, rejections = decode_slices(project, [read])
            standing.rejections += rejections
            standing.withdrawn |= found.withdrawn
            standing.acknowledged |= acknowledged([read])
            for edit in found:
                if is_erased(edit, subjects):
                    erased_ids.add(getattr(edit, "id", None))
                    touched.add(getattr(edit, "item", ""))
                else:
                    yield edit

    standing.items = collect(edits())
    # An item that had only the subjects' records gets a deletion, for consumers to hear of.
    emptied = {*with_competitors(touched)} - {*with_competitors(standing.items)} - subjects.items
    standing.items |= collect(Deletion(it, _NO_STAMP) for it in emptied if not is_pair(it))
    # An annotation id may be made from a subject's. A short one may also match by chance.
    may_mention = mentioning(subjects.ids)
    mentions = mentioning([it for it in subjects.ids if len(it) >= DISTINCTIVE])
    standing.withdrawn -= {
        it for it in standing.withdrawn if mentions(it) or (it in erased_ids and may_mention(it))
    }
    return standing


def _copies(project: Project, standing: _Standing, subjects: Subjects) -> Iterator[_Copy]:
    limit = ItemLimit.of(project.model.kind, FOR_WORKERS)
    for name, item in standing.items.items():
        edits, refused = _edits_of(name, item), {}
        # Workers turn no copy away, so what they had no room for is copied as a refused record.
        if item.row_count > limit.annotators or len(item.texts) > limit.size:
            edits.sort(key=lambda it: it.stamp[1:])
            refused = surplus(edits, {name: BLANK}, limit, standing.acknowledged)
        for at, edit in enumerate(edits):
            record = as_record(edit, timed=False)
            if at in refused:
                yield _Copy(Refusal(refused[at], excerpt(record)).for_log(), edit.stamp, None)
            else:
                yield _Copy(record, edit.stamp, edit)
    for retraction in map(RetractionById, sorted(standing.withdrawn)):
        yield _Copy(as_record(retraction, timed=False), _NO_STAMP, retraction)
    mentions = mentioning(subjects.ids)
    for it in standing.rejections:
        if refusal := _without_mentions(it, mentions):
            yield _Copy(refusal.for_log(), (0, it["partition"], it["offset"], it["index"]), None)


def _edits_of(name: str, item: Item) -> list[Stamped]:
    """List the fewest edits that would rebuild an item.

    The item's deletion and retractions are included, so that they still override an older record
    that arrives late.
    """
    deletion = [Deletion(name, item.deleted_at)] if item.deleted_at else []
    retractions = (it for it in item.removals(name) if isinstance(it, Annotation))
    return [*deletion, *retractions, *item.edits(name)]


def _without_mentions(
    rejection: Mapping[str, Any], mentions: Callable[[str], object]
) -> Refusal | None:
    """Return a rejection without the text that mentions an erased id, or None if nothing is left.

    A rejection of several records has a line for each, and keeps its other lines.
    """
    count, reason, text = rejection.get("count", 1), rejection["reason"], rejection["record"]
    if not count:  # a warning, about a record that is copied in its plainest form
        return None
    if not (mentions(reason) or mentions(text)):
        return Refusal(reason, text, count)
    first, *others = text.split("\n") if count > 1 else [text]
    kept = [line for line in others if not mentions(line)]
    if mentions(reason) or mentions(first):
        reason = _REASON_ERASED
    else:
        kept.insert(0, first)
    return Refusal(reason, "\n".join(kept), len(kept)) if kept else None


def _packed(project: Project, partition: int, copies: Sequence[_Copy]) -> Iterator[NewMessage]:
    stamps = (it.stamp for it in copies)
    for body in messages.pack(it.record for it in copies):
        count = len(msgspec.msgpack.decode(body, type=list[msgspec.Raw]))
        own = pack_stamps(islice(stamps, count)).tobytes()
        yield NewMessage(partition, body, headers.of_copy(project, body, own))


def _check_same(project: Project, copies: Collection[_Copy], packed: Sequence[NewMessage]) -> None:
    """Raise StorageError unless the packed copies decode to exactly the original edits.

    The originals are about to be deleted, so a difference could not be repaired.
    """
    read = Slice(0, 0, 0, [Message(0, 0, it.body, it.headers) for it in packed])
    found = {*map(msgspec.json.encode, decode_slices(project, [read])[0])}
    for copy in copies:
        if copy.edit and msgspec.json.encode(copy.edit) not in found:
            raise StorageError(
                f"project {project.name} cannot be compacted, since a copy would differ from its "
                f"record, on the item {quoted(getattr(copy.edit, 'item', ''))}; replace that record"
            )
