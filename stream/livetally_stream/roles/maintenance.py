"""Carries out `livetally verify` and `livetally rebuild`. Both are safe while the service runs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias

from msgspec.structs import replace
from tenacity import Retrying, retry_if_result, stop_after_attempt

from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.explain.audit import audit
from livetally.engine.live.announcing import movement
from livetally.engine.live.deciding import decide
from livetally.engine.live.payouts import points_on
from livetally.engine.store.items import BLANK, Item, headers_of
from livetally.engine.store.merge import collect
from livetally.engine.store.snapshot import Snapshot
from livetally.errors import quoted
from livetally.kinds.base import Outcome
from livetally.records import Decision, Edit
from livetally_stream.errors import FencedError, UnavailableError
from livetally_stream.ingest.refusals import count_records
from livetally_stream.ingest.validation import decode_slices
from livetally_stream.log.base import lag
from livetally_stream.log.decisions import last_decisions
from livetally_stream.resync.run import resync
from livetally_stream.service import OpenProject, Service
from livetally_stream.store.items.rankings import scores_of
from livetally_stream.store.queues.inbox import in_transit
from livetally_stream.worker.direct import DirectCounter

Report: TypeAlias = Callable[[int, int], object]
"""Told how many of the log's messages are done, and how many there are."""

_Checked: TypeAlias = tuple[OpenProject, dict[str, Item], list[str]]

_LEASE_WAIT = 60.0
_EXACT_TOLERANCE = 1e-6
_SCANS_TRIED = 3
_RESYNCS_TRIED = 600  # not a time, since one try may be a long replay


def verify(service: Service, name: str, report: Report = lambda done, total: None) -> list[str]:
    """Check a project's data in Redis against the log and itself, and describe each problem."""
    try:
        opened, items, problems = _check_at_rest(service, name) or _check_as_owner(service, name)
    except ValueError as error:
        return [f"a stored record is damaged: {error}"]
    problems += _compare_with_log(service, opened, items, report)
    if opened.checkpoint.is_synced:
        snapshot = Snapshot.of(items, opened.project.bans)
        exact = Fit.of(opened.model, BatchPart(snapshot.answers, snapshot.annotators)).outcomes
        problems += [
            f"item {quoted(item)} differs from the batch, though the results are said to be exact"
            for item, outcome in exact.items()
            if _differs(opened, items[item], outcome)
        ]
    return problems


def _differs(opened: OpenProject, item: Item, exact: Outcome) -> bool:
    """Return whether a stored item differs from `exact`, its result as recomputed from the log.

    It also differs if it should have changed state, such as by settling, and has not.
    """
    wanted, due, _ = decide(opened.model, exact, item.decision)
    if opened.project.is_restoring:
        wanted, due = replace(wanted, state=item.outcome.state), None
    return bool(due) or movement(item.outcome, wanted, opened.model.kind) > _EXACT_TOLERANCE


def rebuild(service: Service, name: str, report: Report = lambda done, total: None) -> None:
    """Erase the project from Redis, count it again from the log, and run a resync."""
    project = service.projects.get(name)
    service.log.check_starts(project.topic, project.starts)
    ends = service.log.ends(project.topic)
    total = sum(ends.values())

    def try_resync() -> object:
        while lag((opened := service.open(name)).checkpoint.positions, ends):
            counter.catch_up(lambda behind: report(max(total - behind, 0), total))
        counter.step()  # another resync may have the lease, and be waiting for us
        summary = resync(service, name, wait=0.1, owner_step=counter.step)
        return summary if _is_intact(opened) else None

    with _in_place_of_workers(service, name) as counter:
        service.store(name).wipe()
        retrying = Retrying(
            retry=retry_if_result(lambda summary: summary is None),
            stop=stop_after_attempt(_RESYNCS_TRIED),
            retry_error_callback=lambda _: None,
        )
        if retrying(try_resync) is None:
            raise UnavailableError(f"project {name} is rebuilt, but its resync did not get to run")


@contextmanager
def _in_place_of_workers(service: Service, name: str) -> Iterator[DirectCounter]:
    with service.store(name).hold_for_maintenance(_LEASE_WAIT) as token:
        if token is None:
            raise UnavailableError(f"another command is repairing project {name}; try again later")
        yield DirectCounter(service, name, token)


def _check_as_owner(service: Service, name: str) -> _Checked:
    """Check a project's stored sums with its workers paused, so nothing changes meanwhile."""
    with _in_place_of_workers(service, name) as counter:
        for _ in range(_SCANS_TRIED):
            counter.catch_up()
            if checked := _check_unless_changed(service.open(name)):
                return checked
    raise UnavailableError(f"project {name} is too busy to verify; try again")


def _check_at_rest(service: Service, name: str) -> _Checked | None:
    """Check an idle project's stored sums without pausing its workers, or return None if busy.

    A project with lag cannot be checked this way, since its items may be ahead of its stored log
    positions.
    """
    opened = service.open(name)
    if lag(opened.checkpoint.positions, service.log.ends(opened.project.topic)):
        return None
    return _check_unless_changed(opened)


def _check_unless_changed(opened: OpenProject) -> _Checked | None:
    checkpoint = opened.checkpoint
    covered = [
        checkpoint.home_commits.get(partition, 0) for partition in range(checkpoint.partitions)
    ]
    if in_transit(checkpoint):
        return None
    items, problems = _check_sums(opened)
    is_same = opened.items.commit_counts() == covered
    now = opened.store.checkpoint()
    is_same &= all(
        getattr(now, it) == getattr(checkpoint, it)
        for it in ("epoch", "revision", "processed", "decided")
    )
    return (opened, items, problems) if _is_intact(opened) and is_same else None


def _is_intact(opened: OpenProject) -> bool:
    try:
        opened.check_intact()
    except FencedError:
        return False
    return True


def _check_sums(opened: OpenProject) -> tuple[dict[str, Item], list[str]]:
    annotators = opened.annotators
    items = {
        name: it for names in opened.items.ids() for name, it in opened.items.get(names).items()
    }
    states = (state for names in annotators.ids() for state in annotators.states(names))
    answer_counts = {state["annotator"]: state["n"] for state in states}
    problems = audit(opened, items, answer_counts)
    found = {
        "annotations": sum(answer_counts.values()),
        "annotators": sum(map(bool, answer_counts.values())),
    }
    scores = zip(items.items(), scores_of(headers_of([*items.values()])), strict=True)
    ranks = {name: score for (name, item), score in scores if item.exists}
    misplaced = {name for name, _ in ranks.items() ^ opened.rankings.scores().items()}
    problems += [
        f"item {quoted(it)} is misplaced in the index of states" for it in sorted(misplaced)
    ]
    mispaid = points_on(opened, items).items() ^ {*opened.points.leaders()}
    problems += [
        f"annotator {quoted(it)}: their points differ from the items'"
        for it in sorted({name for name, _ in mispaid})
    ]
    return items, problems + [
        f"status counts {opened.checkpoint.counts[what]:,} {what}, but there are {count:,}"
        for what, count in found.items()
        if opened.checkpoint.counts[what] != count
    ]


def _answers(name: str, item: Item) -> dict[str, tuple[object, ...]]:
    answers = item.answers(name)
    return {it.annotator: (it.value, it.familiarity, it.seconds, it.suggested) for it in answers}


def _compare_with_log(
    service: Service, opened: OpenProject, items: Mapping[str, Item], report: Report
) -> Iterator[str]:
    project, positions = opened.project, opened.checkpoint.positions
    accepted = rejected = done = 0

    def edits() -> Iterator[Edit]:
        nonlocal accepted, rejected, done
        for read in service.log.scan(project.topic, project.starts, positions):
            found, rejections = decode_slices(project, [read])
            accepted, rejected = accepted + len(found), rejected + count_records(rejections)
            done += read.end - read.start
            report(done, sum(positions.values()))
            yield from found

    logged, checkpoint = collect(edits()), opened.checkpoint
    surplus = checkpoint.surplus
    for what, count in (("processed", accepted - surplus), ("rejected", rejected + surplus)):
        if (counted := checkpoint.counts[what]) != count:
            yield f"status counts {counted:,} {what} records, but the log has {count:,}"
    # Which answers a full item turned away depends on how partitions were interleaved.
    full = checkpoint.crowded if surplus else ()
    starts = project.decisions_from(checkpoint.decided)
    decided = last_decisions(service.log.scan(project.decisions_topic, starts, checkpoint.decided))
    for name in sorted({*logged, *items, *decided}):
        here, there = items.get(name, BLANK), logged.get(name, BLANK)
        if name not in full and _answers(name, here) != _answers(name, there):
            yield f"item {quoted(name)}: its answers differ from the log's"
        if here.metadata != there.metadata:
            yield f"item {quoted(name)}: its metadata differs from the log's"
        if _gist(here.decision) != _gist(decided.get(name)):
            yield f"item {quoted(name)}: its last decision differs from the log's"


def _gist(decision: Decision | None) -> object:
    """Return the sequence number and new state of an item's decision, to compare Redis and log.

    The estimate is left out, since the log may hold a shortened form of it.
    """
    return decision and (decision.number, decision.state)
