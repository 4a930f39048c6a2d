"""What every role starts from: the log, the projects in it, and Redis."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from livetally_stream.adapters import open_log
from livetally_stream.adapters.log import Log, Positions, lag
from livetally_stream.adapters.redis.connection import Connection
from livetally_stream.adapters.redis.layout import Meta
from livetally_stream.adapters.redis.project import ProjectStore
from livetally_stream.adapters.redis.transaction import Transaction
from livetally_stream.config import Config
from livetally_stream.control.projects import Project, Projects
from livetally_stream.errors import StorageError
from livetally_stream.ingest.backlog import Backlog
from livetally_stream.operations.health import CHECK_SECONDS, Health


@dataclass(frozen=True)
class OpenProject:
    """A project's settings and its store, which agreed with each other when it was opened."""

    project: Project
    store: ProjectStore
    meta: Meta

    def transaction(self) -> Transaction:
        return Transaction(self.store, self.project.model, self.project.bans, self.meta)


class Service:
    def __init__(self, config: Config, log: Log, connection: Connection) -> None:
        self.config, self.log, self.connection = config, log, connection
        self.projects = Projects(log)
        self.control = self.projects.control
        self.health = Health()
        self.backlog = Backlog(config.max_lag, lambda name: self.open(name).meta)

    @property
    def needs_tokens(self) -> bool:
        return bool(self.config.admin_token) or self.control.has_had_tokens

    def watch(self, stop: threading.Event) -> None:
        """Keep health, the backlog and what other processes have declared up to date."""

        def follow_backlog() -> None:
            while not stop.wait(CHECK_SECONDS):
                self.backlog.refresh()

        self.health.watch("log", self.control.refresh, stop)
        self.health.watch("redis", self.connection.ping, stop)
        threading.Thread(target=follow_backlog, name="backlog", daemon=True).start()

    def store(self, name: str) -> ProjectStore:
        return ProjectStore(self.connection, self.projects.get(name).name)

    def open(self, name: str, *, intact_run: str = "") -> OpenProject:
        """Whoever first sees new settings, or a Redis that lost data, asks for the resync."""
        project, store = self.projects.get(name), self.store(name)
        while True:
            meta, renewed = store.open(
                project, relayed=self.log.has_output_topics, intact_run=intact_run
            )
            if renewed and lag(project.starts, ends := self.log.ends(project.topic)):
                store.request_resync(ends)
            if meta.revision == project.revision:
                return OpenProject(project, store, meta)
            project = self.projects.get(name, fresh=True)
            if project.revision < meta.revision:
                store.mark_ahead_of_log()

    def delete(self, name: str) -> None:
        """If it is cut short, repeating it finishes the job."""
        project = self.projects.delete(name)
        ProjectStore(self.connection, name).delete(project)

    def request_resync(self, name: str) -> None:
        """It runs once everything now in the log has been processed."""
        opened = self.open(name)
        opened.store.request_resync(self.log.ends(opened.project.topic))

    def status(self, name: str) -> dict[str, Any]:
        topic = self.projects.get(name).topic
        # The ends come first, so `exact` covers all that was acknowledged before this call.
        ends = self.log.ends(topic)
        opened = self.open(name)
        meta = opened.meta
        if lag(ends, meta.positions):  # usually only because intake went on between the two reads
            self.check_not_ahead(name, meta, self.log.ends(topic))
        behind = lag(meta.positions, ends)
        return {
            **meta.counts,
            **opened.store.rankings.totals(),
            "lag": behind,
            "exact": not behind and meta.is_synced,
            "drift": meta.last_resync["drift"] if meta.last_resync else None,
            "last_resync": meta.last_resync,
            "last_exact_at": meta.last_exact_at,
            "epoch": meta.epoch,
        }

    def lag_seconds(self, opened: OpenProject) -> float:
        """How long the oldest message that is not yet counted has waited."""
        topic, positions = opened.project.topic, opened.meta.positions
        waiting = [at for at, end in self.log.ends(topic).items() if positions.get(at, 0) < end]
        reads = (self.log.read(topic, at, positions.get(at, 0)) for at in waiting)
        times = [read.messages[0].timestamp / 1000 for read in reads if read.messages]
        return max(time.time() - min(times), 0.0) if times else 0.0

    def check_not_ahead(self, name: str, meta: Meta, ends: Positions) -> None:
        """The ends must have been read after the meta."""
        if any(meta.positions.get(partition, 0) > end for partition, end in ends.items()):
            self.store(name).mark_ahead_of_log()


@contextmanager
def connect(config: Config, *, intact_run: str = "") -> Iterator[Service]:
    assert config.redis is not None
    with closing(Connection(config.redis)) as connection:
        connection.check_server()
        with closing(open_log(config)) as log:
            service = Service(config, log, connection)
            # Before anything is appended, which would hide that the log had been cut short.
            for project in service.projects.refresh():
                with suppress(StorageError):  # every use of that project reports it
                    meta = service.open(project.name, intact_run=intact_run).meta
                    service.check_not_ahead(project.name, meta, log.ends(project.topic))
            yield service
