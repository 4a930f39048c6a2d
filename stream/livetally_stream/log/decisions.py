"""Reads a project's decisions topic, which records each time an item settles or reopens."""

import logging
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal

import msgspec

from livetally.records import Decision, PastDecision
from livetally_stream.log.base import Slice

logger = logging.getLogger(__name__)


class DecisionMessage(msgspec.Struct, gc=False):
    """The fields of a message in the decisions topic that are stored with the item.

    The message itself is the item's whole state at the time of the decision.
    """

    item: Annotated[str, msgspec.Meta(min_length=1)]
    decision: Annotated[int, msgspec.Meta(ge=1, le=2**53)]
    state: Literal["open", "settled", "disputed", "deleted"]
    estimate: Any = None
    gold: bool = False

    def as_edit(self) -> PastDecision:
        state = "open" if self.state == "deleted" else self.state
        estimate = self.estimate if state == "settled" else None
        return PastDecision(self.item, Decision(self.decision, state, estimate, self.gold))


decode_decision = msgspec.json.Decoder(DecisionMessage).decode


def decisions_in(slices: Iterable[Slice]) -> Iterator[tuple[DecisionMessage, bytes]]:
    """Yield each decision in these messages, decoded and as one line of JSON.

    A message that is not a valid decision is logged and skipped.
    """
    for read in slices:
        for message in (it for it in read.messages if not it.is_seal):
            body = (message.value or b"").replace(b"\n", b"").replace(b"\r", b"")
            try:
                yield decode_decision(body), body
            except (ValueError, RecursionError) as error:
                where = f"partition {read.partition}, offset {message.offset}"
                logger.error("a decisions topic's message at %s is skipped: %s", where, error)


def last_decisions(slices: Iterable[Slice]) -> dict[str, Decision]:
    """Return each item's latest decision (a change of state, such as settling) in these messages.

    An item's decisions are numbered in order. Of two with the same number, the first wins.
    """
    found: dict[str, Decision] = {}
    for message, _ in decisions_in(slices):
        if message.item not in found or message.decision > found[message.item].number:
            found[message.item] = message.as_edit().decision
    return found
