"""Keeps only the server-sent events that a subscriber has asked for."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec

OF_ITEMS = ("estimate", "decision")
"""The types of event that hold an item's state."""


class _Subject(msgspec.Struct):
    item: str
    state: str


_decode_subject = msgspec.json.Decoder(_Subject).decode


class EventFilter(NamedTuple):
    """The event types, item states and item ids that a subscriber wants. Empty allows any.

    If `states` or `items` is given without `types`, only `estimate` events pass.
    """

    types: Collection[str] = ()
    states: Collection[str] = ()
    items: Collection[str] = ()

    def allows_type(self, type: str) -> bool:
        if self.types:
            return type in self.types
        return type == "estimate" or not (self.states or self.items)

    def apply(self, text: bytes) -> bytes:
        """Return the allowed server-sent events in `text`, which must hold only whole events.

        Each event keeps its id, so a subscriber can resume from it with any filter.
        """
        if not any(self):
            return text
        return b"".join([it + b"\n\n" for it in text.split(b"\n\n")[:-1] if self._allows(it)])

    def _allows(self, event: bytes) -> bool:
        _, type, data = (line.partition(b": ")[2] for line in event.split(b"\n"))
        if not self.allows_type(type.decode()):
            return False
        if type.decode() not in OF_ITEMS or not (self.states or self.items):
            return True
        subject = _decode_subject(data)
        return (not self.states or subject.state in self.states) and (
            not self.items or subject.item in self.items
        )
