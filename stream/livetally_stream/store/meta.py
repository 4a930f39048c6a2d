"""A project's `meta` hash: its counters, log positions and fences."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from propcache.api import cached_property

from livetally.decisions.calibration import Calibration
from livetally_stream.log.base import Positions

LATENCY_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)  # seconds


def bytes_up_to(entry_id: str) -> int:
    """Return the bytes written to the outbox up to this entry, which its id counts."""
    return int(entry_id.partition("-")[0] or 0)


@dataclass(frozen=True)
class Meta:
    """The hash at one moment. docs/architecture.md defines the counters."""

    fields: Mapping[str, bytes]

    def number(self, name: str) -> int:
        return int(self.fields.get(name, 0))

    def text(self, name: str) -> str:
        return self.fields.get(name, b"").decode()

    def named(self, prefix: str) -> dict[str, int]:
        """Return the numbers whose fields start with this prefix, by the rest of the name."""
        found = (name for name in self.fields if name.startswith(prefix))
        return {name.removeprefix(prefix): self.number(name) for name in found}

    @property
    def epoch(self) -> int:
        return self.number("epoch")

    @property
    def revision(self) -> int:
        return self.number("revision")

    @property
    def generation(self) -> int:
        return self.number("generation")

    @property
    def instance(self) -> str:
        """A random id that a wipe replaces. It ties the partitions' keys to these."""
        return self.text("instance")

    @property
    def partitions(self) -> int:
        """How many partitions are homes to items. The log may have gained more since."""
        return self.number("partitions")

    @cached_property
    def positions(self) -> Positions:
        return {int(partition): at for partition, at in self.named("at:").items()}

    @property
    def replay_ends(self) -> Positions:
        """Where the log ended when the epoch began, until an owner has seen that counted."""
        return msgspec.json.decode(self.fields.get("replay", b"{}"), type=dict[int, int])

    @property
    def counts(self) -> dict[str, int]:
        names = ("annotations", "annotators", "rejected", "processed")
        return {name: self.number(name) for name in names}

    @property
    def calibration(self) -> Calibration:
        return msgspec.json.decode(self.fields.get("calibration", b"{}"), type=Calibration)

    @property
    def crowded_items(self) -> frozenset[str]:
        return frozenset(self.named("crowded:"))

    @property
    def largest_item(self) -> int:
        """A number of bytes that no item's record has ever passed, or 0 if there is no item."""
        return max(map(int, self.named("item_bytes:")), default=0)

    @property
    def failure(self) -> str | None:
        """What keeps a worker or the resync from going on, if anything does."""
        failures = sorted(it for it in self.fields if it.startswith("failure:"))  # workers' first
        return self.text(failures[0]) if failures else None

    @property
    def outbox_head(self) -> str:
        return self.text("head")

    @property
    def unrelayed_bytes(self) -> int:
        return bytes_up_to(self.outbox_head) - bytes_up_to(self.text("relayed") or self.outbox_head)

    @property
    def latencies(self) -> list[int]:
        """How many messages waited for no longer than each bound, and then for longer."""
        return [self.number(f"latency:{at}") for at in range(len(LATENCY_BOUNDS) + 1)]

    @property
    def is_synced(self) -> bool:
        """Whether no answer or setting has changed since the last resync began."""
        return self.number("changes") == self.number("synced")

    @property
    def last_resync(self) -> dict[str, Any] | None:
        summary: dict[str, Any] | None = msgspec.json.decode(self.text("last_resync") or "null")
        return summary

    @property
    def requested_positions(self) -> Positions | None:
        """How far the log must be counted before the requested resync, if there is one."""
        if (request := self.text("resync_request")) not in ("", self.text("served_request")):
            return msgspec.json.decode(request, type=tuple[dict[int, int], str])[0]
        return None
