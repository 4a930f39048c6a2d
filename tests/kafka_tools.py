"""An operator's own Kafka client, and a worker in this process."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
)

from livetally_stream.worker.feeds.kafka import FaustFeed
from livetally_stream.worker.worker import Worker
from scripts.local_service import eventually


class Operator:
    """Changes topics with a third party's client."""

    def __init__(self, servers):
        self.settings = {"bootstrap.servers": servers}
        self.admin = AdminClient(self.settings)

    def topic(self, name):
        return self.admin.list_topics(timeout=30).topics.get(name)

    def setting(self, topic, name):
        [described] = self.admin.describe_configs([ConfigResource("topic", topic)]).values()
        return described.result()[name].value

    def set(self, topic, name, value):
        change = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", topic, incremental_configs=[change])
        self.admin.incremental_alter_configs([resource])[resource].result()

    def create(self, topic, partitions=1):
        new = NewTopic(topic, partitions, 1)
        _request(lambda: self.admin.create_topics([new])[topic], KafkaError.TOPIC_ALREADY_EXISTS)
        eventually(lambda: self.topic(topic), "the new topic")

    def delete(self, topic):
        _request(lambda: self.admin.delete_topics([topic])[topic], KafkaError.UNKNOWN_TOPIC_OR_PART)
        eventually(lambda: not self.topic(topic), "the deletion")

    def produce(self, topic, records):
        """The broker creates the topic if it is missing."""
        sender = Producer(self.settings)
        for record in records:
            sender.produce(topic, json.dumps(record), partition=0)
        assert sender.flush(30) == 0


def _request(send, if_already_done):
    """librdkafka drops a request in flight when the list of brokers changes, so send it again."""
    for attempt in range(3):
        try:
            return send().result()
        except KafkaException as error:
            code = error.args[0].code()
            if attempt and code == if_already_done:
                return None
            if code != KafkaError._DESTROY_BROKER or attempt == 2:
                raise
    return None


def published(service, topic):
    ends = service.log.ends(topic)
    reads = service.log.scan(topic, {}, ends)
    return [json.loads(message.value) for read in reads for message in read.messages]


@contextmanager
def working(service):
    stop = threading.Event()
    with ThreadPoolExecutor() as threads:
        running = threads.submit(Worker(service, FaustFeed(service), stop).run)
        try:
            yield
        finally:
            stop.set()
        running.result()
