"""The settings that each of our topics needs."""

from collections.abc import Mapping

from livetally_stream import limits
from livetally_stream.log.base import topic_of

LARGEST_STATE = 64 * 2**20  # a vote of noisy masks can be far larger than any one of them
ORDINARY_BYTES = 1_000_000
"""Every topic must take messages of this size. More is only asked for."""

SIZE, IN_SYNC, CLEANUP = "max.message.bytes", "min.insync.replicas", "cleanup.policy"
OUTPUTS = ("estimates", "annotators", "rejected", "decisions")

_UNCLEAN = "unclean.leader.election.enable"
_FOREVER = {"retention.ms": "-1", "retention.bytes": "-1", CLEANUP: "delete"}
# The broker's clock orders revisions and new classes; producers' clocks may be anything.
_TRUTH = _FOREVER | {"message.timestamp.type": "LogAppendTime"}
_COMPACTED = {CLEANUP: "compact"}
_NEEDED = {
    "control": _TRUTH,
    "annotations": _TRUTH,
    "estimates": _COMPACTED,
    "annotators": _COMPACTED,
    "rejected": _FOREVER,
    "decisions": _FOREVER,
}
_WANTED_BYTES = {
    "annotations": limits.MESSAGE_BYTES,
    "estimates": LARGEST_STATE,
    "decisions": LARGEST_STATE,
}

SIZES = (*(it * 2**20 for it in (64, 32, 20, 16, 8, 4, 2)), ORDINARY_BYTES)
"""The sizes to try in turn, since managed brokers cap it, and do not say at what."""

CHECKED = (*_TRUTH, SIZE, IN_SYNC, _UNCLEAN)


def topics_of(project: str) -> list[str]:
    return [topic_of(project, holding) for holding in ("annotations", *OUTPUTS)]


def wanted_size(topic: str) -> int:
    return _WANTED_BYTES.get(_holding(topic), ORDINARY_BYTES)


def to_create(topic: str, copies: int, most_bytes: int) -> dict[str, str]:
    settings = _needed(topic, copies)
    if wanted_size(topic) > ORDINARY_BYTES:
        settings[SIZE] = str(min(wanted_size(topic), most_bytes))
    return settings


def to_mend(topic: str, copies: int, present: Mapping[str, str]) -> dict[str, str]:
    """Return the settings to change on an existing topic, other than its limit on message size.

    A setting that the broker does not report is left alone.
    """
    needed = _needed(topic, copies) | {_UNCLEAN: "false"}
    if int(present.get(IN_SYNC, 0)) > 1:
        needed.pop(IN_SYNC, None)
    return {name: value for name, value in needed.items() if present.get(name, value) != value}


def _needed(topic: str, copies: int) -> dict[str, str]:
    # With three copies, an acknowledgement waits for two, so one broker can be lost.
    return _NEEDED[_holding(topic)] | ({IN_SYNC: "2"} if copies > 2 else {})


def _holding(topic: str) -> str:
    return topic.rpartition(".")[2]
