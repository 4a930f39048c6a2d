"""Many subscribers to server-sent events, at little cost: a few are timed, and the rest drained."""

import asyncio
import re
import socket
import time
from contextlib import suppress
from functools import partial
from itertools import cycle

from benchmarks.speed.trial import check

_TIMED = 10
_DRAIN_SECONDS, _DRAIN_GROUPS = 0.01, 10  # so each of the others is emptied ten times a second
_MARK = re.compile(rb'"post-(\d+)"')
_LONGEST_MARK = 20


def marked_item(number: int) -> str:
    """Return the id of an item whose first event the timed subscribers note."""
    return f"post-{number}"


class _Timed(asyncio.Protocol):
    def __init__(self) -> None:
        self.heard: dict[int, float] = {}
        self.received, self._tail = 0, b""

    def data_received(self, data: bytes) -> None:
        now = time.perf_counter()
        for number in _MARK.findall(self._tail + data):
            self.heard.setdefault(int(number), now)
        self.received, self._tail = self.received + len(data), data[-_LONGEST_MARK:]


class Subscribers:
    """The timed ones are spread evenly over the order of connecting."""

    def __init__(self, port: int, project: str, count: int) -> None:
        self._sockets = [_subscribe(port, project) for _ in range(count)]
        step = max(count // _TIMED, 1)
        self._timed = {it: _Timed() for it in self._sockets[step // 2 :: step]}
        self._drained = {it: 0 for it in self._sockets if it not in self._timed}  # bytes so far

    async def listen(self) -> None:
        """Read every stream until cancelled, and then close them."""
        loop, transports = asyncio.get_running_loop(), []
        others, scratch = list(self._drained), bytearray(2**23)
        try:
            for stream in self._timed:
                protocol = partial(self._timed.__getitem__, stream)
                transport, _ = await loop.create_connection(protocol, sock=stream)
                transports.append(transport)
            for group in cycle(others[at::_DRAIN_GROUPS] for at in range(_DRAIN_GROUPS)):
                await asyncio.sleep(_DRAIN_SECONDS if others else 1)
                for stream in group:
                    with suppress(BlockingIOError):  # MSG_TRUNC discards without copying
                        self._drained[stream] += stream.recv_into(scratch, 0, socket.MSG_TRUNC)
        finally:
            for transport in transports:
                transport.close()
            for stream in others:
                stream.close()

    async def arrivals(self, marks: int) -> list[dict[int, float]]:
        """Return when each timed subscriber heard each mark, once all have been served."""
        while any(len(it.heard) < marks for it in self._timed.values()):
            await asyncio.sleep(0.05)
        # The same events take a few more or fewer bytes, as they are cut into HTTP chunks.
        enough = 0.98 * min(it.received for it in self._timed.values())
        while any(received < enough for received in self._drained.values()):
            await asyncio.sleep(0.05)
        return [it.heard for it in self._timed.values()]


def _subscribe(port: int, project: str) -> socket.socket:
    """Open an event stream, and read it up to its `ready` event."""
    stream, received = socket.create_connection(("127.0.0.1", port), timeout=60), b""
    stream.sendall(
        f"GET /v1/projects/{project}/events HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode()
    )
    while b"ready" not in received:
        received += (data := stream.recv(4096))
        check(data, f"a subscription was closed: {received!r}")
    stream.setblocking(False)
    return stream
