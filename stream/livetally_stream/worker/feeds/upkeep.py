"""Checks every project's Kafka topics in the background, and repairs what it can."""

import logging
import threading
import time

from livetally_stream.control.project import Project
from livetally_stream.log.base import CONTROL_TOPIC, Positions
from livetally_stream.log.kafka.log import KafkaLog
from livetally_stream.log.kafka.provisioning import SAFE_COPIES, missing
from livetally_stream.publish.strays import check_for_strays
from livetally_stream.runtime.failures import Failures
from livetally_stream.service import Service

logger = logging.getLogger(__name__)

_ROUND_SECONDS = 5.0
_PROJECT_SECONDS = 0.25  # so that many projects lengthen a round, and cost no more


class Upkeep:
    def __init__(self, service: Service) -> None:
        assert isinstance(service.log, KafkaLog)
        self._service, self._log, self._failures = service, service.log, Failures()
        self._reported: set[str] = set()
        self._decision_ends: dict[str, Positions] = {}  # as of each project's last check

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            began = time.monotonic()
            with self._failures.logged(f"checking {CONTROL_TOPIC}"):
                self._log.mend(CONTROL_TOPIC)
                self._report_few_copies(CONTROL_TOPIC)
            for name in [project.name for project in self._service.projects.known()]:
                if stop.wait(_PROJECT_SECONDS):
                    return
                for project in (it for it in self._service.projects.known() if it.name == name):
                    with self._failures.logged("checking the topics", name):
                        self.check(project)
            stop.wait(began + _ROUND_SECONDS - time.monotonic())

    def check(self, project: Project) -> None:
        """Repair one project's Kafka topics, record their ids, and look for unexpected messages.

        If an output topic has been created anew, every state is published again.
        """
        recorded = project.topics or self._log.identities(project.name)
        self._log.mend_project(project.name)
        self._report_few_copies(project.topic)
        found = self._log.identities(project.name)
        if project.topic not in found:
            raise missing(project.topic)
        self._log.check_not_replaced(project.topic)
        if found != recorded:
            logger.warning("project %s has new topics; every state is emitted again", project.name)
            self._service.renew_epoch(project.name)
        if found != project.topics:
            self._service.projects.record_topics(project, found)
        check_for_strays(self._service, project.name)
        self._check_decisions(project)

    def _check_decisions(self, project: Project) -> None:
        """Make workers claim their partitions again if the log has decisions that Redis lacks.

        A decision is a change of an item's state, such as settling, and a worker reads back any
        missing ones when it claims a partition. One can be missing when a deposed worker writes a
        decision after its successor has started.
        """
        earlier, opened = (
            self._decision_ends.get(project.creator, {}),
            self._service.open(project.name),
        )
        if unread := opened.homes_behind(earlier):
            opened.store.fence_owners(unread)
        self._decision_ends[project.creator] = self._log.ends(project.decisions_topic)

    def _report_few_copies(self, topic: str) -> None:
        """Warn once if a topic has fewer replicas than it could have.

        Adding replicas to a topic in use is left to the operator, who may have chosen fewer.
        """
        layout, brokers = self._log.last_layout(topic), len(self._log.brokers.alive)
        wanted = self._service.config.replication or min(brokers, SAFE_COPIES)
        if layout and layout.copies < wanted and topic not in self._reported:
            self._reported.add(topic)
            logger.warning(
                "%s has %d of the %d copies that it could have, so losing a broker can lose "
                "messages; add replicas with kafka-reassign-partitions",
                *(topic, layout.copies, wanted),
            )
