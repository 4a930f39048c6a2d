"""The `Service`, which gives every process its access to the log, the projects and Redis."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace
from propcache.api import cached_property
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from livetally.content.notes import notes_on, summary_of
from livetally.decisions.audits import caveats
from livetally.decisions.calibration import Calibration
from livetally.methods.block import Statistics
from livetally_stream.config import Config
from livetally_stream.control.entries import Dropped
from livetally_stream.control.project import Project
from livetally_stream.control.projects import Projects
from livetally_stream.errors import FencedError, RefusedError, StorageError, UnavailableError
from livetally_stream.log import open_log
from livetally_stream.log.base import Log, Positions, Release, lag
from livetally_stream.runtime.health import CHECK_SECONDS, Health
from livetally_stream.service.backlog import Backlog
from livetally_stream.store.annotators.answered import answered_items
from livetally_stream.store.annotators.reader import AnnotatorStore
from livetally_stream.store.checkpoint import Checkpoint
from livetally_stream.store.content import with_weights
from livetally_stream.store.games.hand_outs import HandOuts
from livetally_stream.store.games.points import PointsStore
from livetally_stream.store.integrity import check_intact
from livetally_stream.store.items.rankings import Rankings
from livetally_stream.store.items.reader import ItemStore
from livetally_stream.store.items.references import items_using
from livetally_stream.store.project import ProjectStore
from livetally_stream.store.queues.inbox import in_transit, is_replaying
from livetally_stream.store.server.connection import Connection

logger = logging.getLogger(__name__)

T = TypeVar("T")

BRIEF_SECONDS = 2.0  # the longest that intake waits for Redis at a time
_BRIEF_READS_AT_ONCE = 40


class OpenProject:
    """A project's settings, with readers for its items, annotators and points in Redis.

    The settings and Redis agreed when the project was opened. The object also serves as the
    engine's `Parameters`, for reads.
    """

    def __init__(self, project: Project, store: ProjectStore, checkpoint: Checkpoint) -> None:
        self.project, self.store, self.checkpoint = project, store, checkpoint
        self.model, self.generation = project.model, checkpoint.generation
        self.annotators = AnnotatorStore(store.connection, store.keys)

    @cached_property
    def calibration(self) -> Calibration:
        found = with_weights(self.store.connection, self.store.keys, self.checkpoint.calibration)
        if not (found.repeat_weights and (actions := self.project.actions).former_ids):
            return found
        # Until the next resync, someone who copied under a merged id is known only by that id.
        merged = {actions.present_id(name): it for name, it in found.repeat_weights.items()}
        return replace(found, repeat_weights=merged | found.repeat_weights)

    @cached_property
    def items(self) -> ItemStore:
        name, checkpoint = self.project.name, self.checkpoint
        return ItemStore(
            self.store.connection, name, checkpoint.partitions, checkpoint.largest_item
        )

    @cached_property
    def rankings(self) -> Rankings:
        return Rankings(self.store.connection, self.items.keys)

    @cached_property
    def hand_outs(self) -> HandOuts:
        return HandOuts(self.store.connection, self.store.keys)

    @cached_property
    def points(self) -> PointsStore:
        return PointsStore(self.store.connection, self.store.keys)

    def answered_items(self, annotator: str) -> Iterator[str]:
        """Yield the ids of the items that the annotator has answered, latest first.

        An item may still be listed after its answer was retracted.
        """
        return answered_items(self.store.connection, self.store.keys, annotator)

    def listed_under(self, key: str, most: int) -> list[str]:
        """Return up to `most` ids of a pairwise project's comparisons that are indexed under `key`.

        Comparisons are stored as hidden items. `livetally.records.pairs` makes the keys, such as
        the one for a competitor's pairs.
        """
        return items_using(self.store.connection, self.items.keys, [key], most)[key]

    def statistics(self, annotators: Sequence[str]) -> Statistics:
        return self.annotators.statistics(annotators, self.generation, self.model.method.widths)

    def quality(self, annotator: str) -> float:
        """Return an annotator's present quality, even if they have yet to answer."""
        return float(self.model.rate([annotator], self.statistics([annotator]))[0][0])

    def homes_behind(self, ends: Positions) -> list[int]:
        """Return the partitions for which Redis lacks some logged decisions before `ends`.

        A decision is a change of an item's state, such as settling. `ends` has offsets in the
        project's decisions topic.
        """
        stored = self.project.decisions_from(ends) | self.checkpoint.decided
        homes = range(self.checkpoint.partitions)
        return [at for at in homes if stored.get(at, 0) < ends.get(at, 0)]

    def check_intact(self) -> None:
        """Raise FencedError if Redis has lost any of the project's data since it was opened.

        Call it after reading, and before using what was read. It takes two round trips.
        """
        check_intact(self.store, self.checkpoint)


class Service:
    def __init__(self, config: Config, log: Log, connection: Connection) -> None:
        self.config, self.log, self.connection = config, log, connection
        self.projects = Projects(log)
        self.control = self.projects.control
        self.health = Health()
        self._epochs: dict[str, int] = {}  # the latest that each project is known to have had
        self._brief_reads = ThreadPoolExecutor(_BRIEF_READS_AT_ONCE, "brief read")
        self.backlog = Backlog(
            config.max_lag,
            partial(self.read_briefly, read=lambda it: it.checkpoint),
            lambda name: bool((it := self.projects.find(name)) and it.erasing.awaits_drop),
        )

    @property
    def needs_tokens(self) -> bool:
        return bool(self.config.admin_token) or self.control.has_had_tokens

    def watch(self, stop: threading.Event) -> None:
        """Start threads that check the log and Redis, and follow the control topic and backlog."""

        def check_log() -> None:
            self.control.refresh()
            self.log.check_writable()

        def check_redis() -> None:
            self.connection.check_server()
            self.connection.ping()

        def follow_backlog() -> None:
            while not stop.wait(CHECK_SECONDS):
                self.backlog.refresh()

        self.health.watch("log", check_log, stop)
        self.health.watch("redis", check_redis, stop)
        threading.Thread(target=follow_backlog, name="backlog", daemon=True).start()

    def store(self, name: str) -> ProjectStore:
        project = self.projects.get(name)
        self.health.check_answers("redis")
        self.connection.check_server()  # in case it was away at the start
        return ProjectStore(self.connection, project.name)

    def open(self, name: str, *, intact_run: str = "") -> OpenProject:
        """Return a project for reading, first telling Redis of any change to its settings.

        If there was one, a full recomputation (resync) is requested too.

        A project's epoch is a number that rises whenever Redis may have lost writes. During a Redis
        failover, the old primary may reach a higher epoch than the new one. Subscribers keep the
        highest epoch, so they would ignore the new primary. To prevent that, a process that has
        seen the higher epoch starts a new one above it.
        """
        project, store = self.projects.get(name), self.store(name)
        while True:
            seen = self._epochs.get(name, 0)
            checkpoint = store.open(project, self.log, intact_run)
            if checkpoint.revision != project.revision:
                project = self.projects.get(name, fresh=True)
                if project.revision < checkpoint.revision:
                    store.mark_ahead_of_log()
            elif checkpoint.epoch < seen:  # the primary before a failover had got further
                store.end_epoch(checkpoint.epoch, past=seen)
            else:
                self._epochs[name] = max(checkpoint.epoch, self._epochs.get(name, 0))
                return OpenProject(project, store, checkpoint)

    def renew_epoch(self, name: str, past: int = 0) -> None:
        """Have the state of every item and annotator in the project published again.

        They get a new epoch, above `past`. That is the number by which subscribers tell newer
        states from older ones.
        """
        self._epochs[name] = max(past, self.open(name).checkpoint.epoch + 1)
        self.open(name)

    def announce_change(self, name: str) -> None:
        """Tell Redis, and so the workers, of the project's new settings or bans.

        The change is already in the log, so it stands. If Redis is down, the next process to open
        the project tells Redis instead.
        """
        try:
            with suppress(UnavailableError):
                self.open(name)
        except StorageError as error:
            raise StorageError(f"the change is stored, but {error}") from None

    def announce_to_group(self, name: str) -> None:
        """Tell the workers of new settings or bans, for this project and the rest of its group."""
        for member in self.projects.members(name):
            if self.projects.find_usable(member.name):
                self.announce_change(member.name)

    def read_briefly(self, name: str, read: Callable[[OpenProject], T]) -> T:
        """Call `read` on the opened project, and raise UnavailableError if that takes over 2 s.

        This is for look-ups that the intake of records can skip when Redis is slow or down.
        """
        self.health.check_answers("redis")
        reading = self._brief_reads.submit(lambda: read(self.open(name)))
        try:
            return reading.result(BRIEF_SECONDS)
        except TimeoutError:
            reading.cancel()
            raise UnavailableError("Redis is slow to answer") from None

    @contextmanager
    def reading(self, name: str) -> Iterator[OpenProject]:
        """Open a project for reading in a `with` block, and ensure that it sees complete data.

        Raises UnavailableError at the start if the project is being replayed from the log, or at
        the end if Redis has lost any of its data.
        """
        opened = self.open(name)
        opened.project.check_restored()
        if is_replaying(opened.checkpoint):
            raise UnavailableError(
                f"project {name} is being replayed from the log; try again once its lag has fallen"
            )
        yield opened
        opened.check_intact()

    def delete(self, name: str) -> None:
        """Delete a project, and erase it from its topics and Redis. Repeating it is safe."""
        self.projects.delete(name)
        self.finish_deletion(name)

    def finish_deletion(self, name: str) -> None:
        project = self.projects.deleted(name)
        try:
            partitions = self.log.partition_count(project.topic)
            ProjectStore(self.connection, name).delete(project, partitions)
        except UnavailableError as error:
            raise UnavailableError(
                f"project {name} is deleted, but its results are still in Redis; they will be "
                f"erased once it is back ({error})"
            ) from None
        finally:  # after Redis, so that no worker has anything left to publish
            self.projects.empty_topics(name)
        self.control.append(Dropped(name, project.revision))

    def request_resync(self, name: str) -> None:
        """Ask for the project to be recomputed in a batch, once all now in its log is counted."""
        opened = self.open(name)
        opened.store.request_resync(self.log.ends(opened.project.topic))

    @retry(retry=retry_if_exception_type(FencedError), stop=stop_after_attempt(3), reraise=True)
    def status(self, name: str) -> dict[str, Any]:
        topic = self.projects.get(name, fresh=True).topic  # another replica may have begun erasing
        # The ends come first, so `exact` covers all that was acknowledged before this call.
        ends = self.log.ends(topic)
        opened = self.open(name)
        checkpoint = opened.checkpoint
        if lag(ends, checkpoint.positions):  # usually, intake went on between the two reads
            self.check_not_ahead(name, checkpoint, self.log.ends(topic))
        behind = lag(checkpoint.positions, ends) + in_transit(checkpoint)
        totals, flagged = opened.rankings.totals(), opened.annotators.flagged_count()
        opened.check_intact()
        resync = checkpoint.last_resync or {}
        notes = [] if opened.model.kind.compares else caveats(checkpoint.calibration)
        return {
            **checkpoint.counts,
            **totals,
            "flagged": flagged,
            "lag": behind,
            "ends": dict(ends),
            "failure": checkpoint.failure or opened.project.unfinished_restore,
            "exact": not behind and checkpoint.is_synced and not opened.project.is_restoring,
            **{name: resync.get(name) for name in ("drift", "choice", "leaderboard")},
            "last_resync": checkpoint.last_resync,
            "last_exact_at": resync.get("finished_at"),
            "epoch": checkpoint.epoch,
            "partitions": checkpoint.partitions,
            "deciding": not (checkpoint.decision_hold or opened.project.is_restoring),
            "erasing": self.projects.is_erasing(opened.project),
            "audited": checkpoint.calibration.audited,
            "notes": notes + notes_on(checkpoint.calibration.content),
            "content": summary_of(checkpoint.calibration.content),
            "release": str(Release(checkpoint.revision, ends, checkpoint.decided)),
        }

    def lag_seconds(self, opened: OpenProject) -> float:
        """Return how long the oldest message that is not yet counted has waited."""
        topic, positions = opened.project.topic, opened.checkpoint.positions
        waiting = [at for at, end in self.log.ends(topic).items() if positions.get(at, 0) < end]
        reads = (self.log.read(topic, at, positions.get(at, 0)) for at in waiting)
        times = [read.messages[0].timestamp / 1000 for read in reads if read.messages]
        return max(time.time() - min(times), 0.0) if times else 0.0

    def check_not_ahead(self, name: str, checkpoint: Checkpoint, ends: Positions) -> None:
        """Stop the project, and raise StorageError, if Redis has counted past the log's `ends`.

        That means that the log has lost messages. `ends` must have been read after `checkpoint`,
        which is Redis's record of how far it has counted.
        """
        if any(checkpoint.positions.get(partition, 0) > end for partition, end in ends.items()):
            self.store(name).mark_ahead_of_log()


@contextmanager
def connect(config: Config, *, intact_run: str = "", needs_redis: bool = True) -> Iterator[Service]:
    """Open the log and Redis, and yield the `Service` that uses them.

    With `needs_redis=False`, an unreachable Redis only logs a warning.
    """
    assert config.redis is not None
    with closing(Connection(config.redis)) as connection:
        has_redis = False
        with _tolerating_outage(not needs_redis):
            connection.check_server()
            has_redis = True
        with closing(open_log(config)) as log:
            service = Service(config, log, connection)
            projects = service.projects.refresh()
            # Before anything is appended, which would hide that the log had been cut short.
            with _tolerating_outage(not needs_redis):
                for project in projects if has_redis else ():
                    with suppress(StorageError):  # later requests to the project raise it again
                        checkpoint = service.open(project.name, intact_run=intact_run).checkpoint
                        service.check_not_ahead(project.name, checkpoint, log.ends(project.topic))
            yield service


@contextmanager
def _tolerating_outage(is_tolerated: bool) -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        if not is_tolerated or isinstance(error, RefusedError):
            raise
        logger.warning("starting all the same, to take annotations: %s", error)
