"""Tracks a project's requested erasures and compactions, and how far each has got."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from livetally_stream.control.entries import Compaction, Erasure
from livetally_stream.log.base import Positions


class Subjects(NamedTuple):
    """The annotators and the items that are being erased."""

    annotators: frozenset[str]
    items: frozenset[str]

    @classmethod
    def of(cls, requests: Iterable[Erasure]) -> Self:
        listed = [*requests]
        return cls(
            frozenset(name for it in listed for name in it.annotators),
            frozenset(name for it in listed for name in it.items),
        )

    @property
    def ids(self) -> frozenset[str]:
        return self.annotators | self.items


@dataclass(frozen=True)
class Erasing:
    requests: Mapping[int, Erasure] = field(default_factory=dict)  # the unfinished, by revision
    compaction: Compaction | None = None  # the last one
    compacted_at: int = 0  # its revision
    dropped_at: int = 0  # the revision at which the last request was finished

    @property
    def copy_id(self) -> str:
        """The id that the last compaction put on its copied messages, or "" if there was none.

        A compaction copies the records still in force to the end of the log, and deletes the
        originals. Copies with any other id come from failed attempts, and are ignored.
        """
        return self.compaction.id if self.compaction else ""

    @property
    def delivered(self) -> Positions:
        """The offsets in the decisions topic that the webhooks had reached at the last compaction.

        A compaction rewrites the project's log, which is then replayed. Decisions (such as an item
        settling) from before these offsets are not posted to the webhooks a second time.
        """
        return self.compaction.delivered if self.compaction else {}

    @property
    def delivered_actions(self) -> int:
        """The control topic offset up to which webhooks have already been told of bans and pauses.

        It was recorded when the project's log was last rewritten (compacted), so that the replay
        which follows does not post those actions, or any others on annotators, a second time.
        """
        return self.compaction.delivered_actions if self.compaction else 0

    @property
    def awaits_drop(self) -> bool:
        """Whether the last rewrite of the project's log may have yet to delete the old messages."""
        return self.compaction is not None and self.compaction.covers in self.requests

    def requests_up_to(self, revision: int) -> list[Erasure]:
        return [request for at, request in self.requests.items() if at <= revision]

    def with_request(self, request: Erasure, revision: int) -> Self:
        return replace(self, requests={**self.requests, revision: request})

    def with_drop(self, covers: int, revision: int) -> Self:
        left = {at: request for at, request in self.requests.items() if at > covers}
        return replace(self, requests=left, dropped_at=revision) if left != self.requests else self
