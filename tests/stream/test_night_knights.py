"""A real game's answers through a real broker, with one of two workers killed midway."""

import csv
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition

from benchmarks.speed.topics import PARTITIONS, Kafka, by_player, topic_of
from livetally_stream import Client
from scripts.local_service import eventually, http_role, role

STORED = 1e-6
EMITTED = 1e-3 + STORED  # smaller moves are stored, but not emitted
PATIENCE = 400


@pytest.mark.timeout(900)
def test_the_estimates_topic_ends_equal_to_the_batch_though_a_worker_is_killed(
    datasets, kafka, redis_url, project, cli, tmp_path
):
    file = datasets / "night_knights" / "annotations.csv"
    records = list(csv.DictReader(file.read_text().splitlines()))
    classes = sorted({record["value"] for record in records})
    settings = ["--kind", "categorical", "--method", "dawid-skene"]
    printed = cli("aggregate", file, *settings, "--format", "jsonl").stdout
    batch = {state["item"]: state for state in map(json.loads, printed.splitlines())}

    where, broker = ["--kafka", kafka, "--redis", redis_url], Kafka(kafka)
    with ExitStack() as stack:
        api = http_role(tmp_path / "api.log", "api", *where, "--partitions", PARTITIONS)
        _, url = stack.enter_context(api)
        client = stack.enter_context(Client(url))
        client.create_project(project, "categorical", "dawid-skene", classes=classes)
        stack.callback(client.delete_project, project)
        victim, survivor, resync = (
            stack.enter_context(role(tmp_path / f"{number}-{name}.log", name, *where))
            for number, name in enumerate(["worker", "worker", "resync"])
        )

        def both_hold_partitions():
            held = broker.holdings({topic_of(project)})
            return len(held) == 2 and all(held) and sum(held) == PARTITIONS

        eventually(both_hold_partitions, "both workers to hold partitions")
        # A player's answers share a partition, and idempotence keeps them in the file's order.
        # So of any repeats, the log's latest is the file's.
        unlimited = {"queue.buffering.max.messages": 0}
        producer = Producer({"bootstrap.servers": kafka, "enable.idempotence": True} | unlimited)
        messages, third = by_player(records), len(records) // 3

        def send(some):
            for key, body in some:
                producer.produce(topic_of(project), body, key)
            assert producer.flush(PATIENCE) == 0

        def processed():
            return client.status(project)["processed"]

        # The kill falls as the second third is being counted. The last third is held back, so that
        # however fast the workers are, the survivor must go on from what the victim committed.
        send(messages[:third])
        eventually(lambda: processed() == third, "the first third", PATIENCE)
        assert both_hold_partitions()
        with ThreadPoolExecutor(1) as thread:
            sending = thread.submit(send, messages[third : 2 * third])
            eventually(lambda: processed() > third, "the second third to begin", PATIENCE)
            victim.process.kill()
            assert victim.process.wait() == -signal.SIGKILL
            sending.result()
        send(messages[2 * third :])

        status = client.resync(project, wait=True, timeout=PATIENCE)
        assert (status["processed"], status["rejected"]) == (len(records), 0)
        assert status["annotations"] == sum(state["n"] for state in batch.values())
        assert_equal({state["item"]: state for state in client.items(project)}, batch, STORED)

        published = f'livetally_relay_lag_bytes{{project="{project}"}} 0.0\n'
        eventually(lambda: published in httpx.get(f"{url}/metrics").text, "the relay", PATIENCE)
        assert_equal(last_states(kafka, topic_of(project, "estimates")), batch, EMITTED)
        assert survivor.running
        assert resync.running


def last_states(kafka, topic):
    """Return each key's last state, as compaction would leave it: versions are not compared."""
    latest, ended = {}, set()

    def has_read_all():
        for message in consumer.consume(50_000, 0.1):
            if error := message.error():
                assert error.code() == KafkaError._PARTITION_EOF, error
                ended.add(message.partition())
            else:
                latest[message.key().decode()] = message.value()
        return len(ended) == PARTITIONS

    settings = {"bootstrap.servers": kafka, "group.id": topic, "enable.partition.eof": True}
    with closing(Consumer(settings)) as consumer:
        consumer.assign([TopicPartition(topic, at, OFFSET_BEGINNING) for at in range(PARTITIONS)])
        eventually(has_read_all, "the end of the estimates topic")
    return {item: json.loads(state) for item, state in latest.items()}


def assert_equal(found, wanted, tolerance):
    assert found.keys() == wanted.keys()
    for item, state in wanted.items():
        for field in ("estimate", "n", "tie"):
            assert found[item][field] == state[field], (item, field)
        for field in ("confidence", "probabilities"):
            assert found[item][field] == pytest.approx(state[field], abs=tolerance), (item, field)
