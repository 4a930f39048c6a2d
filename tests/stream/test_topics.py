"""Topics that are deleted, made by others, changed or capped, on a real broker."""

import asyncio
import base64
import json
import threading
from contextlib import suppress
from unittest import mock

import pytest
from confluent_kafka import TopicCollection
from confluent_kafka.admin import NewPartitions

from livetally.settings import Settings
from livetally_stream.config import Config
from livetally_stream.control.entries import Declaration
from livetally_stream.errors import StorageError, TooLargeError, UnavailableError
from livetally_stream.log.base import CONTROL_TOPIC, NewMessage, TopicPartition, topic_of
from livetally_stream.log.kafka import log as kafka_log
from livetally_stream.log.kafka import topic_settings
from livetally_stream.log.kafka.log import KafkaLog
from livetally_stream.publish import relay as relay_module
from livetally_stream.publish.relay import Relay
from livetally_stream.publish.strays import output_ends
from livetally_stream.resync.run import resync
from livetally_stream.roles.maintenance import rebuild
from livetally_stream.service import connect
from livetally_stream.store.server.connection import Connection
from livetally_stream.worker.feeds import upkeep
from scripts.local_service import eventually, redis_server
from tests.driver import Driver
from tests.kafka_tools import Operator, published, working
from tests.records import answer

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Faust's own


@pytest.fixture(scope="module")
def operator(kafka):
    return Operator(kafka)


@pytest.fixture
def service(kafka, redis_url):
    with connect(Config(kafka=kafka, redis=redis_url, partitions=2)) as service:
        before = {project.name for project in service.projects.known()}
        yield service
        for name in {project.name for project in service.projects.refresh()} - before:
            service.delete(name)


def test_a_deleted_topic_is_not_created_again_and_a_new_one_is_not_trusted(
    driver, service, operator, tmp_path, monkeypatch
):
    monkeypatch.setattr(kafka_log, "_CHECK_SECONDS", 0)
    old = [answer(f"old-{number}", "p", "cat") for number in range(4)]
    driver.create().send(old)
    operator.delete(driver.topic)
    uses = (driver.status, lambda: driver.send(old), lambda: rebuild(service, driver.name))
    for use in uses:
        with pytest.raises(StorageError, match="has been deleted; restore"):
            use()
    assert not operator.topic(driver.topic)

    operator.produce(driver.topic, [answer(f"new-{number}", "p", "cat") for number in range(9)])
    for use in uses:
        with pytest.raises(StorageError, match="deleted and created again"):
            use()
    assert len(driver.items()) == len(old)
    with (
        redis_server(tmp_path) as empty,
        connect(Config(kafka=service.config.kafka, redis=empty)) as other,
        pytest.raises(StorageError, match="deleted and created again"),
    ):
        rebuild(other, driver.name)

    service.delete(driver.name)
    assert service.connection.redis.keys(f"*{driver.name}*items") == []
    driver.declare()
    driver.use(driver.name).send(old)
    assert (len(driver.items()), driver.verify()) == (len(old), [])


def test_a_name_can_be_used_again_after_its_topics_were_deleted(driver, service, operator):
    driver.create()
    for _ in range(3):
        driver.append(answer("old", "p", "cat"))
    service.delete(driver.name)
    operator.delete(driver.topic)
    driver.declare()
    driver.use(driver.name).append(answer("new", "p", "cat"))
    driver.catch_up()
    assert [state["item"] for state in driver.items()] == ["new"]


def test_a_topic_that_a_producer_made_is_grown_and_its_timestamps_are_reported(
    driver, service, operator, project, caplog
):
    operator.produce(topic_of(project), [answer("early", "p", 1)])
    service.projects.declare(project, Settings("number"))
    rebuild(service, driver.use(project).name)
    assert (driver.status()["partitions"], driver.status()["annotations"]) == (2, 1)
    assert operator.setting(driver.topic, "message.timestamp.type") == "LogAppendTime"
    assert "partition 0, offset 0, has its producer's timestamp" in caplog.text


def test_a_project_stored_without_its_topics_id_has_it_recorded(service, operator, project):
    service.log.create_project(project)
    service.control.append(Declaration(project, Settings("number"), uid=project))
    before = service.open(project).checkpoint
    upkeep.Upkeep(service).check(service.projects.get(project))
    after = service.open(project).checkpoint
    assert (after.revision, after.epoch) == (before.revision, before.epoch)
    operator.delete(topic_of(project))
    operator.create(topic_of(project), 2)
    with pytest.raises(StorageError, match="deleted and created again"):
        rebuild(service, project)


def test_a_worker_mends_topics_and_outlasts_a_deleted_one(service, operator, monkeypatch, caplog):
    monkeypatch.setattr(upkeep, "_ROUND_SECONDS", 0.1)
    monkeypatch.setattr(upkeep, "_PROJECT_SECONDS", 0)
    lost, kept = Driver(service).create(), Driver(service).create()
    estimates, annotators = (topic_of(kept.name, it) for it in ("estimates", "annotators"))
    operator.delete(lost.topic)

    def has_state(topic):
        with suppress(StorageError):
            return published(service, topic)

    with working(service):
        kept.append(answer("i", "p", "cat"))
        [first, *_] = eventually(lambda: has_state(estimates), "the estimate")
        for topic, name, wrong, right in (
            (CONTROL_TOPIC, "retention.ms", "604800000", "-1"),
            (kept.topic, "message.timestamp.type", "CreateTime", "LogAppendTime"),
            (kept.topic, "unclean.leader.election.enable", "true", "false"),
            (estimates, "cleanup.policy", "delete", "compact"),
        ):
            operator.set(topic, name, wrong)
            eventually(lambda t=topic, n=name, v=wrong: f"{t} had {{'{n}'" in caplog.text, name)
            eventually(lambda t=topic, n=name, v=right: operator.setting(t, n) == v, name)
        operator.admin.delete_topics([annotators])[annotators].result()
        eventually(lambda: "has new topics" in caplog.text, "the new topic")
        eventually(lambda: resync(service, kept.name), "the resync that a new epoch brings")
        assert eventually(lambda: has_state(annotators), "the annotator")[0]["n"] == 1
        assert operator.setting(annotators, "cleanup.policy") == "compact"
        assert kept.status()["epoch"] > first["epoch"]
        assert f"{lost.topic} has been deleted" in caplog.text
        assert not operator.topic(lost.topic)


class TestRelay:
    @pytest.fixture(autouse=True)
    def no_pauses(self, driver, monkeypatch):
        for name in ("_PAUSE_SECONDS", "_HANDOVER_SECONDS"):
            monkeypatch.setattr(relay_module, name, 0)
        self.driver, self.service = driver.create(), driver.service
        self.estimates, self.epoch = topic_of(driver.name, "estimates"), driver.status()["epoch"]
        self.relay = Relay(self.service, threading.Event())

    def relay_all(self, relay=None):
        """Run a relay until it rests, and return the states on the estimates topic."""
        for _ in range(50):
            with suppress(UnavailableError):
                if (relay or self.relay).publish(self.driver.name) is None:
                    return published(self.service, self.estimates)
        raise AssertionError("the relay is stuck")

    def stray(self, topic, key, body):
        log = self.service.log
        place = TopicPartition(topic, relay_module.partition_of(key, log.partition_count(topic)))
        KafkaLog.publish(log, {place: [(key, body)]}, output_ends(log, self.driver.name))

    def assert_newest_is_last(self, n, past):
        self.driver.resync()
        *_, last = (it for it in self.relay_all() if it.get("item") == "i")
        assert (last["n"], last["epoch"]) == (n, self.driver.status()["epoch"])
        assert last["epoch"] > past

    def test_a_publication_takes_one_round_trip_to_redis_and_no_look_up(self, monkeypatch):
        self.driver.send(answer("i", "p", "cat"))
        self.relay_all()
        self.driver.send(answer("i", "q", "cat"))
        monkeypatch.setattr(self.service.log, "ends", None)
        with mock.patch.object(Connection, "run", autospec=True, side_effect=Connection.run) as run:
            assert self.relay.publish(self.driver.name) == 0
        assert run.call_count == 1
        monkeypatch.undo()
        assert [it["n"] for it in published(self.service, self.estimates)] == [1, 2]

    def test_a_lost_receipt_or_a_dead_relay_costs_a_repeat_and_no_epoch(self, monkeypatch):
        def lose_the_receipt(*arguments):
            del self.service.log.publish
            self.service.log.publish(*arguments)
            raise UnavailableError("the receipt was lost")

        self.driver.send(answer("i", "p", "cat"))
        self.relay_all()
        self.service.log.publish = lose_the_receipt
        self.driver.send(answer("i", "q", "cat"))
        self.relay_all()
        self.driver.send(answer("i", "r", "cat"))
        self.relay.publish(self.driver.name)  # it dies before it has recorded this
        upkeep.Upkeep(self.service).check(self.service.projects.get(self.driver.name))
        states = self.relay_all(Relay(self.service, threading.Event()))
        assert [it["n"] for it in states] == [1, 2, 2, 3, 3]
        assert self.driver.status()["epoch"] == self.epoch

    @pytest.mark.parametrize("finder", ["upkeep", "the relay", "the next relay"])
    def test_an_old_state_that_a_deposed_relay_left_on_top_is_replaced(self, finder):
        for annotator in "pq":
            self.driver.send(answer("i", annotator, "cat"))
            states = self.relay_all()
        self.stray(self.estimates, b"i", json.dumps(states[0]).encode())
        if finder == "upkeep":
            upkeep.Upkeep(self.service).check(self.service.projects.get(self.driver.name))
        else:
            self.driver.send([answer(f"other-{number}", "p", "cat") for number in range(9)])
            self.relay_all(finder != "the relay" and Relay(self.service, threading.Event()))
        self.assert_newest_is_last(2, self.epoch)

    def test_a_relay_that_is_overtaken_while_it_publishes_is_followed_by_a_new_epoch(self):
        def be_overtaken(*arguments):
            del self.service.log.publish
            self.driver.send(answer("i", "q", "cat"))
            self.relay_all(Relay(self.service, threading.Event()))
            return self.service.log.publish(*arguments)

        self.driver.send(answer("i", "p", "cat"))
        self.service.log.publish = be_overtaken
        assert [it["n"] for it in self.relay_all()] == [1, 2, 1]
        upkeep.Upkeep(self.service).check(self.service.projects.get(self.driver.name))
        self.assert_newest_is_last(2, self.epoch)

    def test_the_epoch_passes_one_that_a_deposed_redis_had_published(self):
        later = self.epoch + 10**7
        self.stray(self.estimates, b"i", json.dumps({"epoch": later}).encode())
        self.stray(topic_of(self.driver.name, "annotators"), b"p", b"not ours")
        self.driver.send(answer("i", "p", "cat"))
        self.relay_all()
        self.assert_newest_is_last(1, later)


def test_appends_go_on_after_a_batch_is_refused(driver, service, operator, monkeypatch):
    monkeypatch.setattr(kafka_log, "_CHECK_SECONDS", 1e6)
    topic, accepted = driver.create().topic, []

    def is_refused():
        try:
            accepted.append(service.log.append(topic, [NewMessage(0, b" " * 2000)]))
        except UnavailableError as error:
            return str(error)

    assert not is_refused()
    operator.set(topic, "max.message.bytes", "1000")
    assert "too large" in eventually(is_refused, "a refusal")
    assert service.log.append(topic, [NewMessage(0, b"[]")]) == {0: len(accepted) + 1}
    monkeypatch.setattr(kafka_log, "_CHECK_SECONDS", 0)
    eventually(lambda: not is_refused(), "the limit to be mended")


def test_a_producer_that_knows_too_few_partitions_is_replaced(driver, service, operator):
    topic, log = driver.create().topic, service.log
    log.append(topic, [NewMessage(0, b"[]")])
    operator.admin.create_partitions([NewPartitions(topic, 3)])[topic].result()
    sending = lambda: log._producer.append(topic, [NewMessage(2, b"[]")]).result()  # noqa: E731
    with pytest.raises(UnavailableError, match="Unknown partition"):
        sending()
    assert eventually(sending, "a new producer") == {(topic, 2): 1}


def test_an_event_loop_appends_with_no_thread(driver, service, monkeypatch):
    monkeypatch.setattr(kafka_log, "_CHECK_SECONDS", 1e6)
    topic, messages = driver.create().topic, [NewMessage(at, b"[]") for at in (0, 1, 1)]
    assert asyncio.run(service.log.append_async(topic, messages)) == {0: 1, 1: 2}
    monkeypatch.setattr(asyncio, "to_thread", None)
    assert asyncio.run(service.log.append_async(topic, messages)) == {0: 2, 1: 4}
    assert asyncio.run(service.log.append_async(topic, [])) == {}


def test_a_topics_identity_is_spelled_as_it_was_stored(driver, service, operator):
    names = [CONTROL_TOPIC, driver.create().topic]
    described = operator.admin.describe_topics(TopicCollection(names))
    ids = [base64.b64decode(f"{described[it].result().topic_id}==").hex() for it in names]
    assert service.log.identities(driver.name)[driver.topic] == "/".join(ids)


def test_the_largest_size_that_the_broker_allows_is_used(driver, service, operator, monkeypatch):
    """Any broker refuses 2 GiB, as a managed one refuses 64 MiB."""
    sizes = (2**31, 2 * 2**20, topic_settings.ORDINARY_BYTES)
    monkeypatch.setattr(topic_settings, "SIZES", sizes)
    for holding in ("annotations", "estimates"):
        monkeypatch.setitem(topic_settings._WANTED_BYTES, holding, sizes[0])
    estimates = topic_of(driver.create().name, "estimates")
    assert operator.setting(estimates, "max.message.bytes") == str(sizes[1])
    with pytest.raises(TooLargeError, match="only 2,097,152"):
        driver.append(b" " * 3_000_000)
    driver.append(b" " * 2_000_000)

    lengths = (1, 3_000_000, 2_000_000, 2)
    states = [{"version": at, "estimate": "x" * it} for at, it in enumerate(lengths)]
    service.log.publish(
        {TopicPartition(estimates, 0): [(b"i", json.dumps(it).encode()) for it in states]}, {}
    )
    states[1] = {"version": 1, "omitted": ["estimate"]}
    assert published(service, estimates) == states
