"""Three brokers, each on a host of its own. They take long to start, so one test has them all."""

from contextlib import closing
from dataclasses import replace

import pytest
from aiokafka.protocol.metadata import MetadataRequest

from livetally.settings import Settings
from livetally_stream.config import Config
from livetally_stream.errors import StorageError, UnavailableError
from livetally_stream.log import open_log
from livetally_stream.log.base import CONTROL_TOPIC, topic_of
from livetally_stream.log.kafka import admin
from livetally_stream.log.kafka.brokers import Brokers
from livetally_stream.log.kafka.topic_settings import topics_of
from livetally_stream.service import connect
from scripts.local_brokers import kafka_cluster
from scripts.local_network import in_own_network, network
from scripts.local_service import eventually, redis_server
from tests.driver import Driver
from tests.kafka_tools import Operator, working
from tests.records import answer

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Faust's own


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("kafka_installed", "redis_installed", "namespaces")
@in_own_network
def test_a_broker_is_cut_off(tmp_path, monkeypatch):
    with (
        network() as net,
        kafka_cluster(tmp_path, [net.add_host() for _ in range(3)]) as brokers,
        redis_server(tmp_path) as redis,
    ):
        config = Config(kafka=brokers.servers, redis=redis, partitions=1)
        with connect(config) as service, connect(config) as idle:
            check_an_early_topic_gains_copies(service, Operator(brokers.servers))
            driver = Driver(service).create()
            leader = Operator(brokers.servers).topic(driver.topic).partitions[0].leader
            rest = [node for node in brokers.hosts if node != leader]
            cut, others = [brokers.hosts[leader]], [brokers.hosts[node] for node in rest]
            with working(service):
                driver.append(answer("before", "p", "cat"))
                eventually(lambda: idle.status(driver.name)["annotations"], "the first answer")
                with net.partition(cut, others):
                    for node in rest:
                        operator = once_without(leader, brokers.addresses[node])
                    check_counting_goes_on(driver, operator)
                    check_a_listed_but_deposed_leader_gives_no_end(
                        driver, leader, brokers.addresses[leader]
                    )
                    check_a_new_project_has_every_copy(service, operator)
                    with net.partition([net.here], others), monkeypatch.context() as patch:
                        patch.setattr(admin, "TIMEOUT", 1.0)
                        with pytest.raises(UnavailableError):  # it hears only the deposed leader
                            idle.status(driver.name)
                    assert eventually(lambda: idle.status(driver.name), "status")["lag"] == 0
                    alone = replace(config, kafka=brokers.addresses[leader])
                    with connect(alone) as newcomer:
                        assert newcomer.status(driver.name)["annotations"] == 3
                # A lost control topic is told from a new one by what has been published.
                estimates = topic_of(driver.name, "estimates")
                eventually(lambda: service.log.ends(estimates)[0], "a published state", 120)
            check_a_lost_control_topic_stops_everything(service, operator, brokers)


def once_without(node, address):
    """Return a client that has never heard of the node, and so cannot be misled by it."""

    def unaware():
        operator = Operator(address)
        return node not in operator.admin.list_topics(timeout=30).brokers and operator

    return eventually(unaware, "the broker to be fenced")


def assert_fully_copied(operator, project):
    for topic in topics_of(project):
        assert [len(it.replicas) for it in operator.topic(topic).partitions.values()] == [3]
        eventually(lambda it=topic: operator.setting(it, "min.insync.replicas") == "2", topic)


def check_an_early_topic_gains_copies(service, operator):
    operator.create(topic_of("early"))
    service.projects.declare("early", Settings("number"))
    eventually(lambda: all(map(operator.topic, topics_of("early"))), "the topics")
    assert_fully_copied(operator, "early")


def check_counting_goes_on(driver, operator):
    operator.produce(driver.topic, [answer("direct", "p", "cat")])
    assert driver.service.log.ends(driver.topic) == {0: 2}
    # The log has a new producer now, and an append can time out while that waits to start.
    eventually(lambda: driver.append(answer("by the API", "p", "cat")) is None, "an append", 120)
    eventually(lambda: driver.status()["annotations"] == 3, "the worker to follow")


def check_a_listed_but_deposed_leader_gives_no_end(driver, node, address):
    """A deposed broker can be listed as alive again before it learns of the new leaders."""
    host, port = address.split(":")
    with closing(Brokers(driver.service.log.brokers.servers, {})) as brokers:
        send = brokers._connections.send

        async def send_and_list_it(to, request):
            reply = await send(to, request)
            if isinstance(request, MetadataRequest):
                reply.brokers.append((node, host, int(port), None))
            return reply

        brokers._connections.send = send_and_list_it
        brokers.call_roll()
        assert node in brokers.alive
        with pytest.raises(UnavailableError, match="leaders"):
            brokers.ends(driver.topic, [node])


def check_a_new_project_has_every_copy(service, operator):
    eventually(lambda: service.projects.declare("during", Settings("number")), "the project")
    assert_fully_copied(operator, "during")


def wait_for_every_broker(service, brokers, topic, *, exists):
    """A broker that was cut off is listed as alive again before it has caught up."""
    ours, request = service.log.brokers, MetadataRequest([topic], allow_auto_topic_creation=False)

    def has_topic(address):
        host, port = address.split(":")
        reply = ours._call(lambda: ours._connections.send((host, int(port)), request), 10)
        return not reply.topics[0][0]

    for address in brokers.addresses.values():
        eventually(lambda it=address: has_topic(it) == exists, f"{address} to catch up", 120)


def check_a_lost_control_topic_stops_everything(service, operator, brokers):
    def refusal():
        try:
            service.projects.refresh()
        except StorageError as error:
            return str(error)

    wait_for_every_broker(service, brokers, topic_of("during"), exists=True)
    operator.delete(CONTROL_TOPIC)
    assert "has been deleted" in eventually(refusal, "the deletion")
    for is_back in (False, True):
        if is_back:
            operator.create(CONTROL_TOPIC)
        wait_for_every_broker(service, brokers, CONTROL_TOPIC, exists=is_back)
        with pytest.raises(StorageError, match="projects, bans and tokens are lost"):
            open_log(service.config)
        assert bool(operator.topic(CONTROL_TOPIC)) == is_back
    assert "created again" in refusal()
