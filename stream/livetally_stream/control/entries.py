"""The entries of the control topic, `livetally.control`: one class for each type of change.

An entry is a JSON object with its class's fields, its `format`, and a `type`, which is the class's
`tag`. An entry in a newer format is refused with a message. Entries in older formats stay in the
topic, and migration.py upgrades them as they are read.

A "revision" is the position in the topic just past an entry.
"""

import math
import re
from typing import Annotated, TypeAlias

import msgspec

from livetally.errors import SettingsError, quoted
from livetally.settings import Settings
from livetally_stream import limits
from livetally_stream.control.games import Play
from livetally_stream.control.rules import Rules
from livetally_stream.control.tokens import Token
from livetally_stream.control.webhooks import Webhook

FORMAT = 3

# No dots: they separate the parts of a topic's name, and Kafka confuses them with underscores.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")

_Natural = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_Time = Annotated[float, msgspec.Meta(ge=0, le=2**36)]  # in seconds since 1970


class _Entry(msgspec.Struct, kw_only=True):
    format: int = FORMAT


class _ProjectEntry(_Entry):
    project: str

    def __post_init__(self) -> None:
        check_name(self.project)


class Declaration(_ProjectEntry, tag="declare"):
    """Creates a project, or gives it new settings. An optional field that is None is unchanged.

    `uid` is random. The uid of the entry that creates a project ties the project's data in Redis to
    this log.

    `replaces` makes the entry a compare-and-set across API replicas: every process skips the entry
    unless the project's last declaration has that uid. "" means that the project must not exist.
    """

    settings: Settings
    uid: Annotated[str, msgspec.Meta(min_length=1)]
    partitions: Annotated[int, msgspec.Meta(ge=1, le=limits.PARTITIONS)] | None = None
    working_set: Annotated[int, msgspec.Meta(ge=0, le=limits.WORKING_SET)] | None = None
    play: Play | None = None
    replaces: str | None = None  # the uid of the declaration that must be the project's last
    starts: dict[_Natural, _Natural] = {}  # where a new project begins in a deleted one's topic
    decision_starts: dict[_Natural, _Natural] = {}  # and in its decisions topic
    topics: dict[str, str] = {}  # Kafka's ids of a new project's topics, by name
    rules: Rules | None = None
    group: str | None = None


class SharedSettings(_ProjectEntry, tag="share"):
    """Puts a project in a group, or gives it the group's rules. A None field is unchanged."""

    uid: str  # takes the place of the last declaration's
    rules: Rules | None = None
    group: str | None = None


class ProjectDeletion(_ProjectEntry, tag="delete"):
    """Deletes a project, and revokes the tokens that were limited to it."""

    starts: dict[_Natural, _Natural] = {}  # where a later project of this name may begin


class Action(_ProjectEntry):
    """An entry that bans, pauses, passes or merges an annotator, or lifts a ban or a pause."""

    annotator: str
    rule: str = ""  # the sort of rule that acted, or whose action this one lifts
    reason: str = ""
    until: _Time | None = None  # for a ban or a pause that is not for good
    time: _Time = 0  # folding replaces 0 with the log's time

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def annotators(self) -> set[str]:
        """The ids of the annotators that the action mentions."""
        return {self.annotator}

    @property
    def ends_at(self) -> float:
        return math.inf if self.until is None else self.until

    @property
    def duration(self) -> float:
        """The seconds for which the ban or pause was meant to last, or infinity."""
        return round(self.ends_at - self.time, 3)


class Ban(Action, tag="ban"):
    """Bans an annotator: they are given no items, and none of their answers counts."""


class Unban(Action, tag="unban"):
    """Lifts an annotator's ban."""

    pass


class Pause(Action, tag="pause"):
    """Pauses an annotator: they are given no items, but their answers still count."""


class Resume(Action, tag="resume"):
    """Lifts an annotator's pause."""

    pass


class Pass(Action, tag="pass"):
    """Records that an annotator has passed the project's entry test."""


class Merge(Action, tag="merge"):
    """Records that `annotator` is the same person as `into`, under whose id their answers count."""

    into: str = ""

    @property
    def annotators(self) -> set[str]:
        return {self.annotator, self.into}


class Restoring(_ProjectEntry, tag="restoring"):
    """Marks the start or the end of a backup's restore, during which no item changes its state.

    That is, no item is declared settled or is reopened until the whole backup is in.
    """

    is_under_way: bool


class AuditSize(_ProjectEntry, tag="audit_size"):
    """Sets how many random items an expert is to check, in the project's audit of accuracy."""

    size: _Natural


class WebhookAddition(_ProjectEntry, tag="add_webhook"):
    """Adds a webhook to a project, with the secret that signs its posts."""

    webhook: Webhook


class WebhookRemoval(_ProjectEntry, tag="remove_webhook"):
    """Removes the project's webhook that has this id."""

    id: str


class Erasure(_ProjectEntry, tag="erase"):
    """Requests a rewrite of the project's log that keeps only the records still in force.

    The records of any annotators and items that the entry lists are left out too.
    """

    annotators: list[str] = []
    items: list[str] = []


class Compaction(_ProjectEntry, tag="compact"):
    """A control entry that commits a compaction: the project's log now begins at `starts`.

    A compaction first copies every record still in force to after those offsets. For a deleted
    project, the entry only says where a later project of the same name may begin.
    """

    follows: int  # it counts only if this is still the project's `started_at`
    starts: dict[_Natural, _Natural]
    decision_starts: dict[_Natural, _Natural]
    id: str = ""  # which the copies carry
    covers: int = 0  # the revision of the last `Erasure` that it carries out
    ends: dict[_Natural, _Natural] = {}  # every copy lies before these
    delivered: dict[_Natural, _Natural] = {}  # the webhooks have had the decisions before these
    delivered_actions: int = 0  # and the actions up to this revision


class Dropped(_ProjectEntry, tag="dropped"):
    """Records that erased or deleted data has been removed from the project's topics.

    The entry marks as finished the project's erasures, or its deletion, that were requested up to
    the position `covers` in the control topic.
    """

    covers: int
    compacted_at: int = 0  # the revision of their `Compaction`, if they needed one


class Purged(_Entry, tag="purged"):
    """Records that erased data has also left the control topic, and SQLite's and Redis's files.

    It applies to every erasure or deletion whose data had left the project's own topics (a
    `Dropped` entry) by the position `covers` in the control topic.
    """

    covers: int


class TopicIdentities(_Entry, tag="topics"):
    """Records Kafka's ids of a project's topics, so that a recreated topic is noticed."""

    uid: str  # of the declaration that created the project, so a later namesake is not affected
    topics: dict[str, str]


class PlayerKey(_Entry, tag="player_key"):
    """Gives a project the key that signs its players' tokens. Of several keys, the first stands."""

    uid: str  # of the declaration that created the project
    key: str


class TokenAddition(_Entry, tag="add_token"):
    """Adds an access token. The entry has a hash of the token's secret, and never the secret."""

    token: Token


class Revocation(_Entry, tag="revoke"):
    """Revokes the access token that has this id."""

    id: str


AnyAction: TypeAlias = Ban | Unban | Pause | Resume | Pass | Merge
ControlEntry: TypeAlias = (
    Declaration
    | ProjectDeletion
    | SharedSettings
    | AnyAction
    | Restoring
    | AuditSize
    | WebhookAddition
    | WebhookRemoval
    | Erasure
    | Compaction
    | Dropped
    | Purged
    | TopicIdentities
    | PlayerKey
    | TokenAddition
    | Revocation
)

decode_entry = msgspec.json.Decoder(ControlEntry).decode


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise SettingsError(
            f"{quoted(name)} cannot name a project: use 1 to 64 letters, digits, '-' and '_', "
            "starting with a letter or digit"
        )
