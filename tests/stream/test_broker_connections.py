"""Connections to brokers, on the event loop that workers use."""

import asyncio
import socket
import ssl
from contextlib import suppress

import pytest
import uvloop
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest

from livetally_stream.log.kafka.connections import Connections


def test_a_request_on_a_connection_that_has_just_closed_fails_as_a_kafka_error(kafka):
    async def send_after_the_close():
        host, port = kafka.split(":")
        address, connections = (host, int(port)), Connections({})
        connection = await connections.open(address)
        connection._writer.transport.abort()
        connection.connected = lambda: True  # the transport has closed; aiokafka does not know yet
        try:
            with pytest.raises(KafkaConnectionError):
                await connections.send(address, MetadataRequest([]))
        finally:
            del connection.connected
        assert (await connections.send(address, MetadataRequest([]))).brokers
        await connections.close()

    uvloop.run(send_after_the_close())


def test_a_connection_that_is_still_logging_in_closes_without_the_brokers_help(certificates):
    """A broker may never answer the end of TLS, and the socket would then outlive its loop."""
    ca, identity = certificates
    server_tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    server_tls.load_cert_chain(identity)
    login = {"security_protocol": "SSL", "ssl_context": ssl.create_default_context(cafile=ca)}

    def take_the_first_request(listener):
        with server_tls.wrap_socket(listener.accept()[0], server_side=True) as tls:
            assert tls.recv(1000)
            return socket.socket(fileno=tls.detach())

    def read_until_hung_up(plain):
        plain.settimeout(20)
        with suppress(ConnectionResetError):
            while plain.recv(1000):
                pass

    async def close_while_opening(listener):
        connections = Connections(login, seconds=120)
        opening = asyncio.create_task(connections.open(listener.getsockname()))
        with await asyncio.to_thread(take_the_first_request, listener) as plain:
            await connections.close()
            await asyncio.to_thread(read_until_hung_up, plain)  # or it raises TimeoutError
        with pytest.raises(KafkaConnectionError, match="no longer in use"):
            await opening

    with socket.create_server(("127.0.0.1", 0)) as listener:
        uvloop.run(close_while_opening(listener))
