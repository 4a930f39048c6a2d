"""Topics that are deleted, made by others, changed or capped, on a real broker."""

import json
import threading
from contextlib import suppress

import pytest

from livetally.settings import Settings
from livetally_stream.config import Config
from livetally_stream.control.entries import Declaration
from livetally_stream.errors import StorageError, TooLargeError, UnavailableError
from livetally_stream.log.base import CONTROL_TOPIC, NewMessage, topic_of
from livetally_stream.log.kafka import log as kafka_log
from livetally_stream.log.kafka import producer, topic_settings
from livetally_stream.publish.relay import Relay
from livetally_stream.resync.run import resync
from livetally_stream.roles.maintenance import rebuild
from livetally_stream.service import connect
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


def test_an_old_state_that_a_dead_relay_left_on_top_is_replaced(driver, service, monkeypatch):
    relay, checks = Relay(service, threading.Event()), upkeep.Upkeep(service)
    estimates, publish = topic_of(driver.create().name, "estimates"), service.log.publish
    epoch, attempts = driver.status()["epoch"], []

    def fail_once_after_publishing(messages):
        attempts.append(publish(messages))
        if len(attempts) == 2:
            raise UnavailableError("the receipt was lost")
        return attempts[-1]

    def relay_and_check():
        while relay.publish(driver.name) is not None:
            pass
        checks.check(service.projects.get(driver.name))
        return published(service, estimates)

    monkeypatch.setattr(service.log, "publish", fail_once_after_publishing)
    for annotator in "pqr":
        driver.send(answer("i", annotator, "cat"))
        states = relay_and_check()
    assert ([it["n"] for it in states], driver.status()["epoch"]) == ([1, 2, 2, 3], epoch)

    publish({estimates: [(b"i", json.dumps(states[0]).encode())]})
    driver.send(answer("another", "p", "cat"))
    relay_and_check()
    driver.resync()
    *_, last = (it for it in relay_and_check() if it["item"] == "i")
    assert (last["n"], last["epoch"]) == (3, driver.status()["epoch"])
    assert last["epoch"] > epoch


def test_the_epoch_passes_one_that_a_deposed_redis_had_published(driver, service):
    relay, estimates = (
        Relay(service, threading.Event()),
        topic_of(driver.create().name, "estimates"),
    )
    later = driver.status()["epoch"] + 10**7
    service.log.publish({estimates: [(b"i", json.dumps({"epoch": later}).encode())]})
    service.log.publish({topic_of(driver.name, "annotators"): [(b"p", b"not ours")]})
    driver.send(answer("i", "p", "cat"))
    relay.publish(driver.name)
    driver.resync()
    while relay.publish(driver.name) is not None:
        pass
    assert published(service, estimates)[-1]["epoch"] == driver.status()["epoch"] > later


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
    assert "MessageSizeTooLarge" in eventually(is_refused, "a refusal")
    assert service.log.append(topic, [NewMessage(0, b"[]")]) == {0: len(accepted) + 1}
    monkeypatch.setattr(kafka_log, "_CHECK_SECONDS", 0)
    eventually(lambda: not is_refused(), "the limit to be mended")


def test_appends_go_on_past_the_last_sequence_number(driver, service):
    topic = driver.create().topic
    # A broker takes any first number from a producer that is new to the partition.
    service.log._producer._txn_manager._sequence_numbers[topic, 0] = 2**31 - 2
    ends = [service.log.append(topic, [NewMessage(0, b"[]")]) for _ in range(4)]
    assert ends == [{0: 1}, {0: 2}, {0: 3}, {0: 4}]


def test_a_producer_that_gave_up_is_replaced(driver, service):
    topic, log = driver.create().topic, service.log
    log._loop.call(log._producer._sender.close())
    assert producer.has_crashed(log._producer)
    assert log.append(topic, [NewMessage(0, b"[]")]) == {0: 1}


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
    service.log.publish({estimates: [(b"i", json.dumps(it).encode()) for it in states]})
    states[1] = {"version": 1, "omitted": ["estimate"]}
    assert published(service, estimates) == states
