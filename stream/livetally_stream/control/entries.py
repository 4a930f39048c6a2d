"""The control topic's records, and what makes one valid."""

import re
from typing import Annotated

import msgspec

from livetally.errors import SettingsError, quoted
from livetally.settings import Settings
from livetally_stream import limits
from livetally_stream.control.games import Play
from livetally_stream.control.tokens import Token
from livetally_stream.control.webhooks import Webhook
from livetally_stream.errors import StorageError
from livetally_stream.log.base import CONTROL_TOPIC, Message

FORMAT = 2

# No dots: they separate the parts of a topic's name, and Kafka confuses them with underscores.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")

_Natural = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class _Versioned(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]


class Entry(_Versioned, omit_defaults=True):
    """One change.

    With a project, it is its settings, a ban, a webhook, the end of either of those, or its own
    end. With none, it is a token or a revocation; or else the topics' identities or the players'
    key of the project that has this uid.
    """

    project: str = ""
    settings: Settings | None = None
    uid: str = ""
    replaces: str | None = None  # settings count only if this declaration, or "" for none, stands
    partitions: Annotated[int, msgspec.Meta(ge=1, le=limits.PARTITIONS)] | None = None
    working_set: Annotated[int, msgspec.Meta(ge=0, le=limits.WORKING_SET)] | None = None
    play: Play | None = None
    starts: dict[_Natural, _Natural] = {}
    ban: str | None = None
    unban: str | None = None
    webhook: Webhook | None = None
    remove_webhook: str | None = None
    delete: bool = False
    player_key: str | None = None
    token: Token | None = None
    revoke: str | None = None
    topics: dict[str, str] = {}  # their identities; with settings, as the project was created


def decode(message: Message) -> Entry:
    """Raise ValueError for junk, and StorageError for a newer format."""
    body = message.value or b""
    try:
        if (found := msgspec.json.decode(body, type=_Versioned).format) > FORMAT:
            place = f"{CONTROL_TOPIC}, offset {message.offset},"
            raise StorageError(f"{place} has format {found}; upgrade livetally to read it")
        entry = msgspec.json.decode(body, type=Entry)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    of_webhooks = (entry.webhook, entry.remove_webhook)
    of_project = (entry.settings, entry.ban, entry.unban, *of_webhooks, entry.delete or None)
    of_uid = (None if entry.settings else entry.topics or None, entry.player_key)
    actions = [it for it in (*of_project, entry.token, entry.revoke, *of_uid) if it is not None]
    if len(actions) != 1:
        raise ValueError(f"it must make one change, not {len(actions)}")
    if entry.settings and not entry.uid:
        raise ValueError("its settings have no uid")
    if entry.project or actions[0] in of_project:
        check_name(entry.project)
    return entry


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise SettingsError(
            f"{quoted(name)} cannot name a project: use 1 to 64 letters, digits, '-' and '_', "
            "starting with a letter or digit"
        )
