"""Message headers that tell the workers which checks a message's records have already passed.

The API writes them, and so does a compaction, which copies records to the end of the log.
"""

import hashlib
import hmac

from livetally_stream.control.project import Project
from livetally_stream.log.base import COPY_HEADER, FORMAT_HEADER, Headers, Message

_SETTINGS = "livetally-settings"  # the log time of the settings that the records were checked by
_SIGNATURE = "livetally-parsed"  # on a message whose values are in their stored form
_STAMPS = "livetally-stamps"  # on a compaction's copy: the packed stamps of its records' originals


def checked_by(project: Project, body: bytes, *, is_parsed: bool) -> Headers:
    signature = [(_SIGNATURE, _signature(body, project))] if is_parsed else []
    return [(_SETTINGS, b"%d" % project.history[-1][0]), *signature]


def of_copy(project: Project, body: bytes, stamps: bytes) -> Headers:
    """Return the headers for a message of records that a compaction is copying.

    `stamps` has the packed times and log places of the original records.
    """
    id = project.erasing.copy_id.encode()
    signed = checked_by(project, body + id + stamps, is_parsed=True)
    return [*signed, (COPY_HEADER, id), (_STAMPS, stamps)]


def copy_in(message: Message) -> tuple[str, bytes]:
    """Return the id of the compaction that copied a message, and its records' original times.

    A compaction copies the records still in force to the end of the log. The second result packs
    each original record's time together with its place in the log. Both results are empty for an
    ordinary message.
    """
    found = dict(message.headers)
    return (found.get(COPY_HEADER) or b"").decode("latin-1"), found.get(_STAMPS) or b""


def is_signed(message: Message, project: Project) -> bool:
    """Return whether the message's signature shows that livetally parsed it for this project.

    A signature that was copied from another message or project does not match.
    """
    found = dict(message.headers)
    parts = (message.value, found.get(COPY_HEADER), found.get(_STAMPS))
    return _SIGNATURE in found and hmac.compare_digest(
        found[_SIGNATURE] or b"", _signature(b"".join(filter(None, parts)), project)
    )


def settings_time(message: Message) -> int:
    return _number(message, _SETTINGS)


def format_of(message: Message) -> int:
    return _number(message, FORMAT_HEADER)


def _signature(body: bytes, project: Project) -> bytes:
    key = project.creator.encode()[:64]
    return hashlib.blake2b(body, key=key, digest_size=16).hexdigest().encode()


def _number(message: Message, wanted: str) -> int:
    for name, value in message.headers:
        if name == wanted and value and value[:18].isdigit():
            return int(value[:18])
    return 0
