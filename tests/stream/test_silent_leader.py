"""A partition's leader that does not answer, or is still starting, is an outage and no more."""

import signal
from contextlib import closing

import pytest
from confluent_kafka import KafkaError, TopicPartition

from livetally_stream.config import Config
from livetally_stream.errors import StorageError, UnavailableError
from livetally_stream.log import open_log
from livetally_stream.log.base import CONTROL_TOPIC
from livetally_stream.log.kafka.brokers import failure
from scripts.local_kafka import broker
from scripts.ports import free_port


@pytest.mark.system
@pytest.mark.usefixtures("kafka_installed")
def test_a_silent_leader_does_not_make_the_log_seem_cut_short(tmp_path):
    with (
        broker(tmp_path, port := free_port()) as child,
        closing(open_log(Config(kafka=f"127.0.0.1:{port}"))) as log,
        closing(open_log(Config(kafka=f"127.0.0.1:{port}"))) as eraser,
    ):
        assert log.ends(CONTROL_TOPIC) == eraser.ends(CONTROL_TOPIC) == {0: 0}
        child.process.send_signal(signal.SIGSTOP)
        try:
            # Asked directly, since with one broker the request before this one would fail first.
            with pytest.raises(UnavailableError):
                log._admin._list_ends(CONTROL_TOPIC, 1)
            cuts = [TopicPartition(CONTROL_TOPIC, 0, 0)]
            with pytest.raises(UnavailableError):  # nor may an erasure seem to have been done
                eraser._admin._attempt(
                    "erase", lambda it, seconds: it.delete_records(cuts, request_timeout=seconds)
                )
        finally:
            child.process.kill()


@pytest.mark.parametrize(
    ("code", "sort"),
    [
        (KafkaError.FENCED_LEADER_EPOCH, UnavailableError),
        (KafkaError.UNKNOWN_LEADER_EPOCH, UnavailableError),
        (KafkaError.OFFSET_NOT_AVAILABLE, UnavailableError),
        (KafkaError.TOPIC_AUTHORIZATION_FAILED, StorageError),
    ],
)
def test_a_change_of_leader_is_waited_out_but_a_refusal_is_not(code, sort):
    assert type(failure("find an end", code, "why")) is sort
