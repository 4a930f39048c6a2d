"""A partition's leader that does not answer, or is still starting, is an outage and no more."""

import signal
from contextlib import closing

import pytest
from confluent_kafka import KafkaError

from livetally_stream.config import Config
from livetally_stream.errors import StorageError, UnavailableError
from livetally_stream.log import open_log
from livetally_stream.log.base import CONTROL_TOPIC
from livetally_stream.log.kafka.brokers import failure
from scripts.local_kafka import broker
from scripts.ports import free_port


@pytest.mark.system
@pytest.mark.usefixtures("kafka_installed")
def test_requests_to_a_silent_leader_fail_and_harm_nothing(tmp_path, monkeypatch):
    with (
        broker(tmp_path, port := free_port()) as child,
        closing(open_log(Config(kafka=f"127.0.0.1:{port}"))) as log,
    ):
        assert log.ends(CONTROL_TOPIC) == {0: 0}
        brokers, leaders = log._admin.brokers, log._admin.layout(CONTROL_TOPIC).leaders
        child.process.send_signal(signal.SIGSTOP)
        try:
            with monkeypatch.context() as patch:
                patch.setattr("livetally_stream.log.kafka.brokers.ATTEMPT_SECONDS", 0.002)
                patch.setattr("livetally_stream.log.kafka.brokers.CHANGE_SECONDS", 0.002)
                for _ in range(200):  # many, since timeouts like these can crash librdkafka
                    with pytest.raises(UnavailableError):  # or the log would seem cut short
                        brokers.ends(CONTROL_TOPIC, leaders)
                    with pytest.raises(UnavailableError):  # or an erasure would seem done
                        brokers.delete_records(CONTROL_TOPIC, leaders, {0: 0})
        finally:
            child.process.send_signal(signal.SIGCONT)
        assert log.ends(CONTROL_TOPIC) == {0: 0}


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
