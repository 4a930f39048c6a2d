"""Follows the control topic, and folds the tokens in it. `projects` folds the rest."""

import logging
import threading
from collections.abc import Callable
from typing import Annotated

import msgspec

from livetally.errors import SettingsError
from livetally_stream import limits
from livetally_stream.control.entries import (
    FORMAT,
    ControlEntry,
    Declaration,
    ProjectDeletion,
    Revocation,
    TokenAddition,
    decode_entry,
)
from livetally_stream.control.migration import upgraded
from livetally_stream.control.tokens import Token
from livetally_stream.errors import NotFoundError, StorageError
from livetally_stream.log.base import CONTROL_TOPIC, Log, Message, NewMessage

logger = logging.getLogger(__name__)


class _Versioned(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]


class ControlTopic:
    """Reads and writes the control topic. Every process folds it alike, and so agrees."""

    def __init__(
        self, log: Log, fold: Callable[[ControlEntry, Message], None] = lambda *_: None
    ) -> None:
        self._log, self._fold = log, fold
        self._lock = threading.Lock()
        self.position = 0
        self._projects: set[str] = set()
        self.tokens: dict[str, Token] = {}  # by digest
        self.has_had_tokens = False  # revoking the last one must not open the service
        self.too_new = ""  # the error, once a newer format hides the rest of the topic

    def refresh(self, end: int | None = None) -> None:
        """Read the topic to its end, or up to an earlier position."""
        ends = self._log.ends(CONTROL_TOPIC) if end is None else {0: end}
        with self._lock:
            for read in self._log.scan(CONTROL_TOPIC, {0: self.position}, ends):
                for message in read.messages:
                    self._take(message)
                    self.position = message.offset + 1

    def append(self, entry: ControlEntry) -> None:
        body = msgspec.json.encode(entry)
        if len(body) > limits.SETTINGS_BYTES:
            raise SettingsError(f"settings may take {limits.SETTINGS_BYTES:,} bytes as JSON")
        self._log.append(CONTROL_TOPIC, [NewMessage(0, body)])
        self.refresh()

    def add_token(self, token: Token) -> None:
        self.append(TokenAddition(token))

    def revoke_token(self, token_id: str) -> None:
        self.refresh()
        if token_id not in {token.id for token in self.tokens.values()}:
            raise NotFoundError("there is no token with that id")  # it might be a secret
        self.append(Revocation(token_id))

    def _take(self, message: Message) -> None:
        try:
            entry = self._decode(message)
        except (ValueError, RecursionError) as error:
            self._skip(message, error)
            return
        match entry:
            case TokenAddition(token):
                self.tokens, self.has_had_tokens = self.tokens | {token.digest: token}, True
            case Revocation(token_id):
                self._revoke(lambda token: token.id == token_id)
            case Declaration(project):
                self._projects.add(project)
            case ProjectDeletion(project) if project in self._projects:
                self._projects.remove(project)  # so that a repeat spares newer tokens
                self._revoke(lambda token: token.project == project)
        self._fold(entry, message)

    def _decode(self, message: Message) -> ControlEntry:
        """Decode an entry. Raises ValueError for junk, and StorageError for a newer format."""
        body = message.value or b""
        if (found := msgspec.json.decode(body, type=_Versioned).format) > FORMAT:
            place = f"{CONTROL_TOPIC}, offset {message.offset},"
            self.too_new = f"{place} has format {found}; upgrade livetally to read it"
            raise StorageError(self.too_new)
        return decode_entry(body) if found == FORMAT else upgraded(body, self._projects)

    def _skip(self, message: Message, cause: Exception) -> None:
        """Pass over junk. What may be a damaged token or revocation can only narrow access."""
        logger.error("%s, offset %d, is skipped: %s", CONTROL_TOPIC, message.offset, cause)
        body = message.value or b""
        self.has_had_tokens |= b'"digest"' in body or b'"token":{' in body
        self._revoke(lambda token: token.id.encode() in body)

    def _revoke(self, is_revoked: Callable[[Token], bool]) -> None:
        self.tokens = {digest: it for digest, it in self.tokens.items() if not is_revoked(it)}
