"""A connection to a real broker, on the event loop that workers use."""

import asyncio

import pytest
import uvloop
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest

from livetally_stream.log.kafka.connections import _exchange


def test_a_request_on_a_connection_that_has_just_closed_fails_as_a_kafka_error(kafka):
    async def send_after_the_close():
        host, port = kafka.split(":")
        connection = await create_conn(host, int(port))
        connection._writer.transport.abort()
        await asyncio.sleep(0)  # the transport has closed, and aiokafka does not know yet
        with pytest.raises(KafkaConnectionError):
            await _exchange(connection, MetadataRequest([]))

    uvloop.run(send_after_the_close())
