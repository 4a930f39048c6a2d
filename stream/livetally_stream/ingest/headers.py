"""The headers by which the API tells the workers what it has already checked."""

import hashlib
import hmac

from livetally_stream.control.project import Project
from livetally_stream.log.base import FORMAT_HEADER, Headers, Message

_SETTINGS = "livetally-settings"  # the log time of the settings that the records were checked by
_SIGNATURE = "livetally-parsed"  # on a message whose values are in their stored form


def checked_by(project: Project, body: bytes, *, is_parsed: bool) -> Headers:
    signature = [(_SIGNATURE, _signature(body, project))] if is_parsed else []
    return [(_SETTINGS, b"%d" % project.history[-1][0]), *signature]


def is_signed(message: Message, project: Project) -> bool:
    """Whether the API parsed this very body for this very project. A copied header fails."""
    found = dict(message.headers).get(_SIGNATURE)
    return found is not None and hmac.compare_digest(
        found, _signature(message.value or b"", project)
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
