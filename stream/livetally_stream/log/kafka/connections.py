"""A connection to each broker. aiokafka's client opens them in turn, so a silent one blocks all."""

import asyncio
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError

Address: TypeAlias = tuple[str, int]

_TIMEOUT_MS = 10_000


class Connections:
    """Raises KafkaError for any failure."""

    def __init__(self, login: Mapping[str, Any]) -> None:
        self._login = login
        self._opening: dict[Address, asyncio.Task[Any]] = {}

    async def send(self, address: Address, request: Any) -> Any:
        opening = self._opening.get(address)
        if opening is None or (opening.done() and not _connection_of(opening)):
            opening = self._opening[address] = asyncio.create_task(self._open(address))
            opening.add_done_callback(_connection_of)  # so that no failure goes unretrieved
        return await _exchange(await asyncio.shield(opening), request)

    async def send_alone(self, address: Address, request: Any) -> Any:
        """Send on a connection of its own, since a broker answers each one's requests in order."""
        connection = await self._open(address)
        try:
            return await _exchange(connection, request)
        finally:
            _abort(connection)

    def keep_only(self, addresses: Collection[Address]) -> None:
        for address in self._opening.keys() - addresses:
            self._opening.pop(address).add_done_callback(lambda it: _abort(_connection_of(it)))

    async def close(self) -> None:
        openings = [*self._opening.values()]
        self.keep_only(())
        for opening in openings:
            opening.cancel()
        await asyncio.gather(*openings, return_exceptions=True)
        await asyncio.sleep(0)  # for the transports to close

    async def _open(self, address: Address) -> Any:
        try:
            return await create_conn(*address, request_timeout_ms=_TIMEOUT_MS, **self._login)
        except OSError as error:
            cause = str(error) or "no answer in time"
            raise KafkaConnectionError(f"cannot connect to {named(address)}: {cause}") from None


def named(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _connection_of(opened: "asyncio.Task[Any]") -> Any:
    """Return the task's connection, if it made one and that is still open."""
    if opened.cancelled() or opened.exception() or not opened.result().connected():
        return None
    return opened.result()


def _abort(connection: Any) -> None:
    """Close a connection, if there is one, without waiting for the broker to end its TLS."""
    if connection and connection._writer:
        connection._writer.transport.abort()
        connection.close()


async def _exchange(connection: Any, request: Any) -> Any:
    try:
        return await connection.send(request)
    except TimeoutError:
        _abort(connection)
        raise KafkaConnectionError(f"{connection.host} did not answer in time") from None
    except RuntimeError:  # uvloop's error for a write to a closed transport
        _abort(connection)
        raise KafkaConnectionError(f"{connection.host} closed the connection") from None
