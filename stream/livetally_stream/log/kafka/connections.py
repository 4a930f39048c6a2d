"""Sends aiokafka's requests to chosen brokers, which librdkafka has no way to do."""

import asyncio
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias
from weakref import WeakSet

from aiokafka.conn import AIOKafkaConnection
from aiokafka.errors import KafkaConnectionError, KafkaError

Address: TypeAlias = tuple[str, int]

_CLOSE_SECONDS = 1.0


class _Connection(AIOKafkaConnection):  # type: ignore[misc]
    """A connection that closes at once, also when aiokafka closes it after a failure.

    Ending TLS politely needs a reply, which a broker that holds a request may never send.
    """

    def close(self, *arguments: Any, **options: Any) -> Any:
        if self._writer:
            self._writer.transport.abort()
        return super().close(*arguments, **options)


class Connections:
    """Keeps a connection to each broker, on one event loop. Any failure raises KafkaError.

    aiokafka's own client opens its connections in turn, so one silent broker would block them all.
    """

    def __init__(self, login: Mapping[str, Any], seconds: float = 10.0) -> None:
        self._login = {**login, "request_timeout_ms": int(1000 * seconds)}
        self._opening: dict[Address, asyncio.Task[Any]] = {}
        self._closing: WeakSet[asyncio.Future[Any]] = WeakSet()

    async def open(self, address: Address) -> Any:
        """Return the connection to a broker, after opening it and logging in if need be."""
        opening = self._opening.get(address)
        if opening is None or (opening.done() and not _connection_of(opening)):
            opening = self._opening[address] = asyncio.create_task(self._connect(address))
            opening.add_done_callback(_connection_of)  # so that no failure goes unretrieved
        if not opening.done():
            await asyncio.wait([opening])  # others wait for it too, so it must not be cancelled
        if opening.cancelled():
            raise KafkaConnectionError(f"{named(address)} is no longer in use")
        return opening.result()

    async def send(self, address: Address, request: Any) -> Any:
        connection = await self.open(address)
        try:
            return await connection.send(request)
        except (OSError, RuntimeError):  # uvloop raises the second for a closed transport
            self._close(connection)
            raise KafkaConnectionError(f"{named(address)} did not answer") from None

    def keep_only(self, addresses: Collection[Address]) -> None:
        """Close the connections to all brokers but these. Requests waiting on them fail."""
        for address in self._opening.keys() - addresses:
            opening = self._opening.pop(address)
            if not opening.cancel() and (connection := _connection_of(opening)):
                self._close(connection)

    async def close(self) -> None:
        openings = [*self._opening.values()]
        self.keep_only(())
        await asyncio.gather(*openings, return_exceptions=True)
        if closing := [*self._closing]:
            await asyncio.wait(closing, timeout=_CLOSE_SECONDS)

    async def _connect(self, address: Address) -> Any:
        connection = _Connection(*address, **self._login)
        try:
            await connection.connect()
        except asyncio.CancelledError:
            self._close(connection)
            raise
        except KafkaError:
            raise
        except (OSError, RuntimeError) as error:
            cause = str(error) or "no answer in time"
            raise KafkaConnectionError(f"cannot connect to {named(address)}: {cause}") from None
        return connection

    def _close(self, connection: Any) -> None:
        self._closing.add(connection.close())


def named(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _connection_of(opened: "asyncio.Task[Any]") -> Any:
    """Return the task's connection, if it made one and that is still open."""
    if opened.cancelled() or opened.exception() or not opened.result().connected():
        return None
    return opened.result()
