"""A project chooses its number of partitions, and gains more while it runs."""

import httpx
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from benchmarks.speed.topics import Kafka, topic_of
from livetally.settings import Settings
from livetally_stream import Client, RequestError
from livetally_stream.config import Config
from livetally_stream.errors import StorageError
from livetally_stream.log.base import NewMessage
from livetally_stream.service import connect
from scripts.local_service import eventually, http_role, role
from tests.driver import Driver
from tests.load import PETS, Load
from tests.records import answer, as_csv

SETTINGS = {"kind": "categorical", "classes": PETS}


def test_without_kafka_there_is_one_partition(api, project):
    url = f"/v1/projects/{project}"
    refusal = api.put(url, json=SETTINGS | {"partitions": 2})
    assert (refusal.status_code, "one partition" in refusal.text) == (422, True)
    for bad in (0, 1025, 1.5, True, "1"):
        assert api.put(url, json=SETTINGS | {"partitions": bad}).status_code == 422
    assert api.put(url, json=SETTINGS | {"partitions": 1}).status_code == 201


class TestByHand:
    @pytest.fixture
    def driver(self, kafka, redis_url):
        with connect(Config(kafka=kafka, redis=redis_url, partitions=2)) as service:
            yield (driver := Driver(service).create())
            service.delete(driver.name)

    def test_another_replica_sees_new_partitions_at_once(self, driver):
        assert driver.status()["exact"]
        with connect(driver.service.config) as other:
            other.log.grow(driver.topic, 3)
            other.log.append(driver.topic, [NewMessage(2, b"[]")])
        assert (driver.status()["exact"], driver.status()["lag"]) == (False, 1)

    def test_a_project_whose_log_lost_its_start_does_not_grow(self, driver, kafka):
        driver.append(answer("i", "p", "cat"))
        driver.catch_up()
        admin = AdminClient({"bootstrap.servers": kafka})
        [deletion] = admin.delete_records([TopicPartition(driver.topic, 0, 1)]).values()
        deletion.result()
        with pytest.raises(StorageError, match="Kafka has deleted"):
            driver.service.projects.declare(driver.name, Settings(classes=tuple(PETS)), 4)
        assert (driver.status()["annotations"], driver.status()["partitions"]) == (1, 2)


class TestWithRolesRunning:
    @pytest.fixture(scope="class")
    @staticmethod
    def url(kafka, redis_url, tmp_path_factory):
        """The service, with a second worker."""
        log, where = (
            tmp_path_factory.mktemp("serve") / "log",
            ["--kafka", kafka, "--redis", redis_url],
        )
        with role(log, "worker", *where), http_role(log, "serve", *where) as (_, url):
            yield url
        assert "Traceback" not in log.read_text()

    def test_partitions_can_be_chosen_and_repeated_but_not_removed(self, client, project, url):
        chosen = client.create_project(project, **SETTINGS, partitions=3)
        assert chosen["partitions"] == client.status(project)["partitions"] == 3
        epoch = client.status(project)["epoch"]
        assert client.create_project(**chosen) == client.project(project) == chosen
        assert httpx.put(f"{url}/v1/projects/{project}", json=SETTINGS).json() == chosen
        with pytest.raises(RequestError, match=r"has 3 partitions.*cannot remove") as refusal:
            client.create_project(project, "categorical", classes=[*PETS, "fox"], partitions=2)
        assert (refusal.value.status, client.project(project)) == (409, chosen)
        assert client.status(project)["epoch"] == epoch

    def test_a_project_that_chose_none_has_the_services_default(self, client, url, pets):
        assert (client.project(pets)["partitions"], client.status(pets)["partitions"]) == (None, 8)
        assert httpx.get(f"{url}/v1/projects/{pets}?whole=true").json()["partitions"] == 8

    def test_send_creates_and_grows(self, client, project, url, cli, file):
        path = file(as_csv([("item", "annotator", "value"), ("i", "p", "cat"), ("i", "q", "dog")]))
        for count in (1, 2):
            where = ["--url", url, "--project", project, "--partitions", count]
            cli("send", path, *where, "--kind", "categorical", "--wait")
            status = client.status(project)
            assert (status["partitions"], status["annotations"]) == (count, 2)

    def test_a_project_grows_under_load(self, project, url, kafka, redis_url, cli):
        group, topics = Kafka(kafka), {topic_of(project)}
        with Client(url) as client:
            client.create_project(project, **SETTINGS, partitions=2)
            eventually(lambda: group.holdings(topics) == [1, 1], "a partition for each worker")
            with Load(client, project).running() as load:
                for count in (4, 10):
                    client.create_project(project, **SETTINGS, partitions=count)
                    # Well within the 30 s after which the workers would notice anyway.
                    eventually(lambda n=count: sum(group.holdings(topics)) == n, "owners", 15)
                    load.wait_for_progress()
            assert client.status(project)["partitions"] == 10
            assert (
                "ok"
                in cli(
                    "verify", "--project", project, "--kafka", kafka, "--redis", redis_url
                ).stdout
            )
            client.delete_project(project)
