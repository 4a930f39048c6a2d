"""Reads and appends to the control topic, and tracks its access tokens.

`catalog.py` applies the entries that concern projects.
"""

import logging
import threading
from collections.abc import Callable, Iterable
from typing import Annotated, Self

import msgspec

from livetally.errors import SettingsError
from livetally_stream import limits
from livetally_stream.control.copies import is_copy, read_standing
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
    """Reads the control topic in order, tracks its access tokens, and appends entries to it.

    Every process applies the same entries in the same order, so all processes agree.
    """

    def __init__(
        self,
        log: Log,
        fold: Callable[[ControlEntry, Message], None] = lambda *_: None,
        fold_again: Callable[[], "ControlTopic"] | None = None,
    ) -> None:
        """Follow the log's control topic, calling `fold` with each entry and its message.

        `fold_again` is called if a rewrite has deleted unread entries. It must rebuild the caller's
        state from the whole topic, and return the `ControlTopic` with which it did so.
        """
        self._log, self._fold = log, fold
        self._fold_again = fold_again or (lambda: ControlTopic(log).refreshed())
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
            if ends[0] and not self.position:
                standing = read_standing(self._log)
                self._take_all(standing.messages, standing.end if end is None else end)
                return
            try:
                for read in self._log.scan(CONTROL_TOPIC, {0: self.position}, ends):
                    self._take_all(read.messages, read.end)
            except StorageError:
                if self.position >= self._log.starts(CONTROL_TOPIC)[0]:
                    raise
                fresh = self._fold_again()  # a rewrite has erased messages that we had yet to read
                self.tokens, self.has_had_tokens = fresh.tokens, fresh.has_had_tokens
                self._projects, self.position = fresh._projects, fresh.position

    def refreshed(self) -> Self:
        self.refresh()
        return self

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

    def _take_all(self, messages: Iterable[Message], end: int) -> None:
        for message in messages:
            if message.offset < end and not is_copy(message):
                self.take(message)
                self.position = message.offset + 1
        self.position = end

    def take(self, message: Message) -> None:
        """Decode one control message and apply it. An invalid message is logged and skipped."""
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
        """Log an undecodable message, and treat it in the way that gives the least access.

        If it looks like a token, tokens become required. Any token whose id it contains is revoked.
        """
        logger.error("%s, offset %d, is skipped: %s", CONTROL_TOPIC, message.offset, cause)
        body = message.value or b""
        self.has_had_tokens |= b'"digest"' in body or b'"token":{' in body
        self._revoke(lambda token: token.id.encode() in body)

    def _revoke(self, is_revoked: Callable[[Token], bool]) -> None:
        self.tokens = {digest: it for digest, it in self.tokens.items() if not is_revoked(it)}
