"""Decides which topics to create, with how many replicas, and what to do about existing ones."""

from collections.abc import Sequence

from livetally_stream.errors import StorageError
from livetally_stream.log.base import CONTROL_TOPIC
from livetally_stream.log.kafka.admin import Admin, Layout
from livetally_stream.log.kafka.topic_settings import OUTPUTS, topics_of
from livetally_stream.log.kafka.topics import Topics

SAFE_COPIES = 3


class Provisioning:
    def __init__(self, admin: Admin, topics: Topics, replication: int | None) -> None:
        self._admin, self._topics, self._replication = admin, topics, replication

    def open_control(self) -> Layout:
        """Create the control topic or correct its settings, and return its layout.

        Raises StorageError if the topic is missing or empty although livetally has published
        results, since the projects have then been lost.
        """
        found = self._admin.ends(CONTROL_TOPIC)
        is_empty = not (found and any(found[1].values()))
        if is_empty and (witness := self._used_output()):
            found = self._admin.ends(CONTROL_TOPIC)  # another process may have just begun
            if not (found and any(found[1].values())):
                raise StorageError(
                    f"{CONTROL_TOPIC} is missing or empty, yet {witness} has been written to: the "
                    "projects, bans and tokens are lost. Restore it, or to start without them "
                    f"delete every livetally topic that ends in {', '.join(OUTPUTS)}"
                )
        if found is None:
            self._topics.create([CONTROL_TOPIC], 1, self._copies(fewest=1))
        layout = self._existing(CONTROL_TOPIC)
        self._topics.mend(CONTROL_TOPIC, layout)
        return layout

    def create_project(self, project: str, partitions: int) -> None:
        """Create a project's topics, or correct the settings and replicas of any that exist.

        A topic that Kafka created automatically for a producer or consumer is also grown to
        `partitions`.
        """
        topics, control = topics_of(project), self._existing(CONTROL_TOPIC)
        copies = self._copies(fewest=min(control.copies, SAFE_COPIES))
        found = self._admin.describe(topics)
        new = [topic for topic in topics if topic not in found]
        self._topics.create(new, partitions, copies)
        # What Kafka gave the new ones shows how many brokers there are, counting any that is down.
        known = [len(self._admin.brokers.alive), *[self._existing(it).copies for it in new]]
        fewest = min(max(*known, copies[-1]), copies[0])
        for topic in topics:
            layout = self._existing(topic)
            is_small = layout.partitions < partitions
            if is_small and self._topics.was_auto_created(topic):
                layout = self._topics.grow(topic, partitions)
            self._bring_up(topic, layout, fewest)

    def mend_project(self, project: str) -> None:
        """Correct the settings of a project's topics, and recreate any missing output topic."""
        source, *outputs = topics = topics_of(project)
        found = self._admin.describe(topics)
        if (model := found.get(source)) is None:
            return
        self._topics.mend(source, model)
        copies = min(model.copies, SAFE_COPIES)
        if lost := [topic for topic in outputs if topic not in found]:
            self._topics.create(lost, model.partitions, [copies])
        for topic in outputs:
            self._bring_up(topic, found.get(topic) or self._existing(topic), copies)

    def _bring_up(self, topic: str, layout: Layout, copies: int) -> None:
        try:
            if layout.copies < copies:
                layout = self._topics.add_copies(topic, layout, copies)
        finally:
            self._topics.mend(topic, layout)

    def _copies(self, fewest: int) -> Sequence[int]:
        """Return the replication factors to try when creating a topic, most preferred first."""
        return [self._replication] if self._replication else range(SAFE_COPIES, fewest - 1, -1)

    def _existing(self, topic: str) -> Layout:
        if layout := self._admin.layout(topic):
            return layout
        raise missing(topic)

    def _used_output(self) -> str | None:
        """Return the name of any project's output topic that has ever had a message, or None.

        Only livetally writes to those topics, so such a topic shows that livetally has already run
        on this cluster.
        """
        for topic in self._admin.topic_names():
            if topic.startswith("livetally.") and topic.endswith(OUTPUTS):
                found = self._admin.ends(topic)
                if found and any(found[1].values()):
                    return topic
        return None


def missing(topic: str) -> StorageError:
    return StorageError(f"the topic {topic} has been deleted; {advice(topic)}")


def advice(topic: str) -> str:
    if topic == CONTROL_TOPIC:
        return "restore the brokers' disks, then restart livetally"
    if topic.endswith(OUTPUTS):
        return "a worker will make it again"
    return "restore the brokers' disks, or delete the project, create it and send its backup"
