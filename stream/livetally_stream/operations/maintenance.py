"""`verify` and `rebuild`. Both are safe while the service runs."""

import struct
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from livetally.engine.audit import audit
from livetally.engine.batch import Fit, Snapshot
from livetally.engine.change import movement
from livetally.engine.items import Item
from livetally.engine.memory import collect
from livetally.errors import quoted
from livetally_stream.adapters.log import lag
from livetally_stream.adapters.redis.rankings import BANDS, rank_of
from livetally_stream.errors import UnavailableError
from livetally_stream.ingest.answer_limit import is_full
from livetally_stream.ingest.validation import judge
from livetally_stream.resync.run import resync
from livetally_stream.service import OpenProject, Service
from livetally_stream.worker.processor import process_from_log

Report: TypeAlias = Callable[[int, int], object]
"""Told how many of the log's messages are done, and how many there are."""

_LEASE_WAIT = 60.0
_EXACT_TOLERANCE = 1e-6


def verify(service: Service, name: str, report: Report = lambda done, total: None) -> list[str]:
    """Describe every way in which Redis differs from the log or from itself."""
    try:
        opened = service.open(name)
        items, problems = _check_sums(opened)
        if service.open(name).meta.commits != opened.meta.commits:
            # Intake moved under the scan. Hold it back for as long as a second scan takes.
            with opened.store.hold_writes(_LEASE_WAIT) as token:
                if token is None:
                    raise UnavailableError(f"project {name} is too busy to verify; try again")
                opened = service.open(name)
                items, problems = _check_sums(opened)
    except (ValueError, struct.error) as error:
        return [f"a stored record is damaged: {error}"]
    problems += _compare_with_log(service, opened, items, report)
    if opened.meta.is_synced:
        model = opened.project.model
        snapshot = Snapshot.of(items, opened.project.bans)
        exact = Fit(model, snapshot.answers, snapshot.annotators).outcomes
        problems += [
            f"item {quoted(item)} differs from the batch, though the results are said to be exact"
            for item, outcome in exact.items()
            if movement(items[item].outcome, outcome, model.kind) > _EXACT_TOLERANCE
        ]
    return problems


def rebuild(service: Service, name: str, report: Report = lambda done, total: None) -> None:
    """Forget the project in Redis, replay its log and resync."""
    project = service.projects.get(name)
    ends = service.log.ends(project.topic)
    for partition in ends:
        if ends[partition] > (start := project.starts.get(partition, 0)):
            service.log.read(
                project.topic, partition, start
            )  # refuses a log that has lost its start
    service.store(name).wipe()
    total = sum(ends.values())
    while behind := lag(positions := service.open(name).meta.positions, ends):
        report(total - behind, total)
        for partition, end in ends.items():
            if positions.get(partition, 0) < end:
                process_from_log(service, name, partition)
    if resync(service, name, _LEASE_WAIT) is None:
        raise UnavailableError(f"project {name} is rebuilt, but its resync did not get to run")


def _check_sums(opened: OpenProject) -> tuple[dict[str, Item], list[str]]:
    store = opened.store
    items = {name: it for names in store.item_ids() for name, it in store.stored_items(names)}
    states = (state for names in store.annotator_ids() for state in store.annotator_states(names))
    answer_counts = {state["annotator"]: state["n"] for state in states}
    problems = audit(opened.transaction(), items, answer_counts)
    found = {
        "annotations": sum(answer_counts.values()),
        "annotators": sum(map(bool, answer_counts.values())),
    }
    ranks = {
        name: 2 * number + confidence
        for number, band in enumerate(BANDS)
        for name, confidence in store.rankings.least_sure(band, 0, len(items) + 1)
    }
    problems += [
        f"item {quoted(name)} is misplaced in the index of states"
        for name in sorted(items.keys() | ranks.keys())
        if abs(ranks.get(name, -1) - rank_of(items.get(name, Item()))) > 1e-9
    ]
    return items, problems + [
        f"status counts {opened.meta.counts[what]:,} {what}, but there are {count:,}"
        for what, count in found.items()
        if opened.meta.counts[what] != count
    ]


def _compare_with_log(
    service: Service, opened: OpenProject, items: Mapping[str, Item], report: Report
) -> Iterator[str]:
    project, positions = opened.project, opened.meta.positions
    edits, rejected, done = [], 0, 0
    for read in service.log.scan(project.topic, project.starts, positions):
        accepted, rejections = judge(project, [read])
        edits += accepted
        rejected += len(rejections)
        done += read.end - read.start
        report(done, sum(positions.values()))
    counts = opened.meta.counts
    if (seen := counts["processed"] + counts["rejected"]) != len(edits) + rejected:
        yield f"status counts {seen:,} records, but the log has {len(edits) + rejected:,}"
    logged = collect(edits)
    # Which answers a full item turned away depends on how partitions were interleaved.
    full = {name for name, item in logged.items() if is_full(item)}
    if rejected != (counted := counts["rejected"]) and not (full and counted > rejected):
        yield f"status counts {counted:,} rejected records, but the log has {rejected:,}"
    for name in sorted(logged.keys() | items.keys()):
        here, there = items.get(name, Item()), logged.get(name, Item())
        stored, wanted = here.substance(), there.substance()
        if name in full and is_full(here):
            wanted = {author: it for author, it in wanted.items() if here.knows(author)}
        if stored != wanted:
            yield f"item {quoted(name)}: its answers differ from the log's"
        if here.metadata != there.metadata:
            yield f"item {quoted(name)}: its metadata differs from the log's"
