"""The control topic's entries. Each sort of change has a type, which the JSON names in `type`."""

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
    """Creates a project, or gives it new settings. A choice that is None stays as it was."""

    settings: Settings
    uid: Annotated[str, msgspec.Meta(min_length=1)]
    partitions: Annotated[int, msgspec.Meta(ge=1, le=limits.PARTITIONS)] | None = None
    working_set: Annotated[int, msgspec.Meta(ge=0, le=limits.WORKING_SET)] | None = None
    play: Play | None = None
    replaces: str | None = None  # it counts only if this declaration, or "" for none, stands
    starts: dict[_Natural, _Natural] = {}  # where a new project begins in a deleted one's topic
    decision_starts: dict[_Natural, _Natural] = {}  # and in its decisions topic
    topics: dict[str, str] = {}  # the identities of a new project's topics
    rules: Rules | None = None
    group: str | None = None


class SharedSettings(_ProjectEntry, tag="share"):
    """Puts a project in a group, or gives it the group's rules. What is None stays as it was."""

    uid: str  # takes the place of the last declaration's
    rules: Rules | None = None
    group: str | None = None


class ProjectDeletion(_ProjectEntry, tag="delete"):
    starts: dict[_Natural, _Natural] = {}  # where a later project of this name may begin


class Action(_ProjectEntry):
    """Something that is done to an annotator, by a rule or by hand."""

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
        """The ids that it holds."""
        return {self.annotator}

    @property
    def ends_at(self) -> float:
        return math.inf if self.until is None else self.until

    @property
    def duration(self) -> float:
        """The seconds for which it was meant to stand. It may be infinite."""
        return round(self.ends_at - self.time, 3)


class Ban(Action, tag="ban"):
    """The annotator is not served, and none of their answers counts."""


class Unban(Action, tag="unban"):
    pass


class Pause(Action, tag="pause"):
    """The annotator is not served, but their answers count."""


class Resume(Action, tag="resume"):
    pass


class Pass(Action, tag="pass"):
    """The annotator has passed the entry test."""


class Merge(Action, tag="merge"):
    """The annotator is the same person as another, under whose id their answers now count."""

    into: str = ""

    @property
    def annotators(self) -> set[str]:
        return {self.annotator, self.into}


class Restoring(_ProjectEntry, tag="restoring"):
    """Begins or ends the restoring of a backup, during which the project decides nothing."""

    is_under_way: bool


class AuditSize(_ProjectEntry, tag="audit_size"):
    size: _Natural


class WebhookAddition(_ProjectEntry, tag="add_webhook"):
    webhook: Webhook


class WebhookRemoval(_ProjectEntry, tag="remove_webhook"):
    id: str


class Erasure(_ProjectEntry, tag="erase"):
    """Asks for a compaction, which is to leave out these annotators and items, if there are any."""

    annotators: list[str] = []
    items: list[str] = []


class Compaction(_ProjectEntry, tag="compact"):
    """Has a project start again at later positions, after which lie copies of all that stands.

    For a deleted project, it says where a later one of this name may begin.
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
    """Says that the erasures, or the deletion, up to a revision have left the project's topics."""

    covers: int
    compacted_at: int = 0  # the revision of their `Compaction`, if they needed one


class Purged(_Entry, tag="purged"):
    """Says that what was dropped up to a revision has left the control topic and the files too."""

    covers: int


class TopicIdentities(_Entry, tag="topics"):
    uid: str  # of the declaration that created the project, so a later namesake is not affected
    topics: dict[str, str]


class PlayerKey(_Entry, tag="player_key"):
    uid: str  # of the declaration that created the project
    key: str


class TokenAddition(_Entry, tag="add_token"):
    token: Token


class Revocation(_Entry, tag="revoke"):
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
