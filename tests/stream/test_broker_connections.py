"""A connection to a real broker, on the event loop that workers use."""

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
