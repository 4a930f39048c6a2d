"""Follows the control topic, and folds the tokens in it. `projects` folds the rest."""

import logging
import threading
from collections.abc import Callable

import msgspec

from livetally.errors import SettingsError
from livetally_stream import limits
from livetally_stream.control.entries import FORMAT, Entry, decode
from livetally_stream.control.migration import upgraded
from livetally_stream.control.tokens import Token
from livetally_stream.errors import NotFoundError, StorageError
from livetally_stream.log.base import CONTROL_TOPIC, Log, Message, NewMessage

logger = logging.getLogger(__name__)


class Control:
    """Reads and writes the control topic. Every process folds it alike, and so agrees."""

    def __init__(self, log: Log, fold: Callable[[Entry, Message], None] = lambda *_: None) -> None:
        self._log, self._fold = log, fold
        self._lock = threading.Lock()
        self.position = 0
        self._projects: set[str] = set()
        self.tokens: dict[str, Token] = {}  # by digest
        self.has_had_tokens = False  # revoking the last one must not open the service
        self.too_new = ""  # the error, once a newer format hides the rest of the topic

    def refresh(self) -> None:
        """Read the topic to its end."""
        ends = self._log.ends(CONTROL_TOPIC)
        with self._lock:
            for read in self._log.scan(CONTROL_TOPIC, {0: self.position}, ends):
                for message in read.messages:
                    self._take(message)
                    self.position = message.offset + 1

    def append(self, entry: Entry) -> None:
        body = msgspec.json.encode(entry)
        if len(body) > limits.SETTINGS_BYTES:
            raise SettingsError(f"settings may take {limits.SETTINGS_BYTES:,} bytes as JSON")
        self._log.append(CONTROL_TOPIC, [NewMessage(0, body)])
        self.refresh()

    def add_token(self, token: Token) -> None:
        self.append(Entry(FORMAT, token=token))

    def revoke_token(self, token_id: str) -> None:
        self.refresh()
        if token_id not in {token.id for token in self.tokens.values()}:
            raise NotFoundError("there is no token with that id")  # it might be a secret
        self.append(Entry(FORMAT, revoke=token_id))

    def _take(self, message: Message) -> None:
        try:
            if (entry := decode(message)).format < FORMAT:
                is_creation = entry.project not in self._projects
                entry = upgraded(entry, message.value or b"", is_creation=is_creation)
        except StorageError as error:
            self.too_new = str(error)
            raise
        except ValueError as error:
            self._skip(message, error)
            return
        if entry.token:
            self.tokens, self.has_had_tokens = self.tokens | {entry.token.digest: entry.token}, True
        elif entry.revoke is not None:
            self._revoke(lambda token: token.id == entry.revoke)
        else:
            if entry.settings:
                self._projects.add(entry.project)
            elif entry.delete and entry.project in self._projects:  # a repeat spares newer tokens
                self._projects.remove(entry.project)
                self._revoke(lambda token: token.project == entry.project)
            self._fold(entry, message)

    def _skip(self, message: Message, cause: ValueError) -> None:
        """Pass over junk. What may be a damaged token or revocation can only narrow access."""
        logger.error("%s, offset %d, is skipped: %s", CONTROL_TOPIC, message.offset, cause)
        body = message.value or b""
        self.has_had_tokens |= b'"digest"' in body or b'"token":{' in body
        self._revoke(lambda token: token.id.encode() in body)

    def _revoke(self, is_revoked: Callable[[Token], bool]) -> None:
        self.tokens = {digest: it for digest, it in self.tokens.items() if not is_revoked(it)}
