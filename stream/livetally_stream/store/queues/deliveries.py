"""A project's queue of events for webhooks, and each webhook's progress through that queue.

The queue is separate from the subscribers' stream of events, which is trimmed too soon for a
webhook whose receiver is down. A worker queues each decision in the commit that stores the
decision.

Each webhook has a cursor, a short list of pending events, and a lease. The lease is the string
`livetally:{<project>}:webhook_lease:<id>`, which holds a token from server/lease.py.
"""

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager

import msgspec

from livetally_stream import limits
from livetally_stream.control.webhooks import Webhook
from livetally_stream.errors import FencedError
from livetally_stream.store.commit import Commit, nonce, packed
from livetally_stream.store.keys import FORMAT, project_key
from livetally_stream.store.project import ProjectStore
from livetally_stream.store.server import lease


class WebhookEvent(msgspec.Struct, array_like=True):
    """An event that is queued for webhooks. Every attempt to deliver it sends the same body."""

    id: str
    type: str
    subject: str  # its item or annotator, whose events go in order
    body: bytes
    revision: int  # webhooks that were added later do not get it


class Delivery(msgspec.Struct, array_like=True):
    event: WebhookEvent
    attempts: int = 0
    due_at: float = 0.0
    error: str = ""


class Progress(msgspec.Struct, array_like=True):
    epoch: int
    cursor: int = 0  # the number of the last event that was taken from the queue
    pending: list[Delivery] = []  # taken but not yet delivered, oldest first
    delivered: int = 0
    at_once: int = 1  # the posts in a round, which grow while the receiver keeps up
    slowdowns: int = 0  # the rounds in a row in which the receiver asked for fewer posts
    paused_until: float = 0.0
    is_stopped: bool = False
    retry: bytes | None = None  # the token of the last request for a retry that was acted on

    @property
    def failures(self) -> list[Delivery]:
        return [it for it in self.pending if it.error]


_decode_event = msgspec.msgpack.Decoder(WebhookEvent).decode
_decode_progress = msgspec.msgpack.Decoder(Progress).decode


def queue(commit: Commit, project: str, events: Iterable[WebhookEvent]) -> None:
    """Add commands to `commit` that append events to the project's queue for webhooks.

    The entries are numbered from 1, so that a reader notices if any were trimmed away.
    """
    key, bound = project_key(project, "transitions"), ("MAXLEN", "~", limits.UNDELIVERED_EVENTS)
    for event in events:
        commit.add("XADD", key, (*bound, "0-*", "event", packed(event)))


class Deliveries:
    """Reads and saves one webhook's progress through the project's queue of events.

    Only the process that holds the webhook's lease can save progress.
    """

    def __init__(self, store: ProjectStore, webhook: Webhook) -> None:
        self._store, self._connection, self._keys = store, store.connection, store.keys
        self._webhook, self._lease = webhook, project_key(store.name, f"webhook_lease:{webhook.id}")

    def hold(self) -> AbstractContextManager[str | None]:
        return lease.hold(self._connection, self._lease)

    def progress(self) -> Progress:
        """Read the webhook's progress. If an admin has asked for a retry, cancel its delays."""
        stored, retry = self._connection.fields(self._keys.deliveries, self._fields[1:])
        progress = _decode_progress(stored) if stored else Progress(self._webhook.epoch)
        if retry != progress.retry:
            progress.retry, progress.paused_until, progress.is_stopped = retry, 0.0, False
            for delivery in progress.pending:
                delivery.due_at = 0.0
        return progress

    def after(self, cursor: int, count: int) -> dict[int, WebhookEvent]:
        """Read up to `count` queued events that follow `cursor`, keyed by their numbers."""
        found = self._connection.redis.xrange(
            self._keys.transitions, f"0-{cursor + 1}", count=count
        )
        return {_number(id): _decode_event(fields[b"event"]) for id, fields in found}

    def last(self) -> int:
        """Return the number of the queue's latest event."""
        found = self._connection.redis.xrevrange(self._keys.transitions, count=1)
        return _number(found[0][0]) if found else 0

    def is_drained(self, epoch: int) -> bool:
        """Return whether the webhook has no event left to deliver, and has caught up with `epoch`.

        The project's epoch is a number that rises whenever Redis may have lost writes. The webhook
        has caught up once its saved progress has that number.
        """
        last, progress = self.last(), self.progress()
        return progress.epoch == epoch and progress.cursor >= last and not progress.pending

    def save(self, token: str, progress: Progress, webhooks: Collection[str]) -> None:
        keys = [self._keys.checkpoint, self._lease, self._keys.deliveries, self._keys.transitions]
        own = [self._webhook.id, progress.cursor, packed(progress)]
        if not self._connection.run("delivered", keys, [progress.epoch, token, *own, *webhooks]):
            raise FencedError

    def request_retry(self) -> None:
        commit = Commit.to(self._keys.checkpoint, format=FORMAT)
        commit.add("HSET", self._keys.deliveries, (self._fields[-1], nonce()))
        self._store.commit(commit)

    def forget(self, *, is_last: bool) -> None:
        self._connection.redis.hdel(self._keys.deliveries, *self._fields)
        if is_last:
            self._connection.redis.xtrim(self._keys.transitions, 0, approximate=False)

    @property
    def _fields(self) -> list[str]:
        return [f"{name}:{self._webhook.id}" for name in ("cursor", "progress", "retry")]


def _number(entry_id: bytes) -> int:
    return int(entry_id.removeprefix(b"0-"))
