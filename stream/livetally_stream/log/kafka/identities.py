"""Detects that a topic was deleted and created again, by the id that Kafka gives each topic."""

from livetally_stream.errors import StorageError
from livetally_stream.log.base import CONTROL_TOPIC
from livetally_stream.log.kafka.admin import Layout
from livetally_stream.log.kafka.provisioning import advice, missing


class Identities:
    """Checks that topics still have the Kafka ids that were recorded for them.

    A recorded identity is `<control topic's id>/<topic's id>`, and is checked only if its first
    half still matches. So the whole log can be copied to another cluster, where every id differs.
    """

    def __init__(self, control: Layout) -> None:
        self._prefix = f"{control.id}/"
        self._pinned = {CONTROL_TOPIC: self.of(control)}

    def of(self, layout: Layout) -> str:
        return self._prefix + layout.id

    def pin(self, topic: str, identity: str) -> None:
        is_binding = identity.startswith(self._prefix) and identity != self._prefix
        self._pinned[topic] = identity if is_binding else ""

    def check(self, topic: str, layout: Layout | None) -> Layout:
        if layout is None:
            raise missing(topic)
        if self._pinned.get(topic) not in (None, "", self.of(layout)):
            raise StorageError(
                f"the topic {topic} has been deleted and created again, so its earlier messages "
                f"are lost; {advice(topic)}"
            )
        return layout
