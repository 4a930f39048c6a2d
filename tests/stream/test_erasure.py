"""Erasing through a running service, checked as an auditor would: in every topic and every file."""

import json
from contextlib import ExitStack, closing

import pytest
import redis
from confluent_kafka import Consumer, KafkaError, TopicPartition

from livetally_stream import Client, RequestError
from scripts import local_kafka
from scripts.local_service import eventually, http_role, redis_process
from scripts.ports import free_port
from tests.kafka_tools import Operator
from tests.records import answer, gold, retraction

PERSON, VISITOR, ITEM = "zoe.q@example.org", "visitor-5e3f9a", "scan-of-passport-0412"
QUICK_TO_DELETE = {
    "log.initial.task.delay.ms": 100,
    "log.retention.check.interval.ms": 300,
    "log.cleaner.backoff.ms": 300,
    "log.segment.delete.delay.ms": 100,
}


def fill(client, project, item=ITEM):
    """Leave the person and the item in every place that a project has for them."""
    settings = {"settle": {"confidence": 0.6}, "starting_quality": {PERSON: 0.9}}
    client.create_project(project, "categorical", classes=["cat", "dog"], **settings)
    items = [item, *(f"item-{n}" for n in range(30))]
    client.send(project, [answer(it, who, "cat") for it in items for who in ("p", "q", PERSON)])
    client.send(project, [answer("item-0", PERSON, "owl"), answer("item-0", "p", "owl")])
    client.send(project, [retraction("item-1", PERSON), answer("other", VISITOR, "dog")])
    client.send(project, [gold(item, "cat"), {"item": "open", "metadata": {}}], wait=True)
    client.merge(project, VISITOR, PERSON)
    client.ban(project, PERSON)
    client.resync(project, wait=True)


def in_files(folder, texts):
    """Return which of the texts each file holds. A server may delete a file meanwhile."""
    found = set()
    for path in filter(lambda it: it.suffix != ".log" or it.stem.isdecimal(), folder.rglob("*")):
        try:
            content = path.read_bytes() if path.is_file() else b""
        except FileNotFoundError:
            continue
        found |= {
            (path.relative_to(folder).as_posix(), it) for it in texts if it.encode() in content
        }
    return found


def in_redis(url, texts):
    """Return which of the texts each key holds, in its name or in its uncompressed value."""
    with closing(redis.Redis.from_url(url)) as server:
        server.config_set("rdbcompression", "no")
        dumps = {key: key + (server.dump(key) or b"") for key in server.scan_iter()}
    return {(key, it) for key, dump in dumps.items() for it in texts if it.encode() in dump}


def read_topics(servers):
    """Read every topic from its start with a stock consumer. Gives the keys and values by topic."""
    settings = {"bootstrap.servers": servers, "group.id": "auditor", "enable.partition.eof": True}
    from_the_start = {"auto.offset.reset": "earliest", "enable.auto.commit": False}
    with closing(Consumer(settings | from_the_start)) as consumer:
        topics = consumer.list_topics(timeout=30).topics
        found = {name: [] for name in topics if name.startswith("livetally.")}
        places = [TopicPartition(it, at) for it in found for at in topics[it].partitions]
        consumer.assign(places)
        unread = {(it.topic, it.partition) for it in places}
        while unread:
            message = consumer.poll(60)
            if error := message.error():
                assert error.code() == KafkaError._PARTITION_EOF
                unread.discard((message.topic(), message.partition()))
            else:
                found[message.topic()].append((message.key() or b"", message.value()))
    return found


def in_topics(servers, texts):
    contents = {name: b"".join(map(b"".join, it)) for name, it in read_topics(servers).items()}
    return {(name, it) for name in contents for it in texts if it.encode() in contents[name]}


def check_erasures(client, cli, url, search):
    """`search` gives the places that hold some texts, once the servers have had their time."""
    for project, item in (("pets", ITEM), ("birds", "egg"), ("cars", ITEM)):
        fill(client, project, item)
    client.create_project("unrelated", "number")
    hook = client._http.post("/v1/projects/cars/webhooks", json={"url": "http://127.0.0.1:9/hook"})
    client.ban("cars", "banned-from-cars")
    of_cars = [hook.raise_for_status().json()["secret"], "banned-from-cars"]
    everything = [PERSON, VISITOR, ITEM, *of_cars]
    eventually(lambda: {it for _, it in search(everything)} == {*everything}, "all to be stored")

    cli("erase", "--url", url, "--project", "cars", "--whole-project", "--yes")
    eventually(lambda: not search(of_cars), "the project to be gone")
    cli("erase", "--url", url, "--project", "pets", "--item", ITEM, "--yes")
    eventually(lambda: not search([ITEM]), "the item to be gone")
    assert search([PERSON])
    said = cli("erase", "--url", url, "--all-projects", "--annotator", PERSON, "--yes").output
    assert "erased from pets, birds, unrelated" in said
    eventually(lambda: not search(everything), "the person to be gone")

    for project, count in (("pets", 60), ("birds", 62)):
        status = client.resync(project, wait=True)
        assert [status[it] for it in ("annotations", "rejected", "erasing")] == [count, 1, False]
        assert [it["annotator"] for it in client.annotators(project)] == ["p", "q"]


@pytest.mark.system
@pytest.mark.usefixtures("redis_installed")
def test_nothing_erased_is_left_in_sqlite_or_in_redis(tmp_path, cli):
    data, network = tmp_path / "data", ("--webhook-network", "127.0.0.1/32")
    with (
        http_role(tmp_path / "serve.log", "serve", "--data", data, *network) as (_, url),
        Client(url) as client,
    ):
        redis_url = (data / "redis" / "lock").read_text()

        def search(texts):
            return in_redis(redis_url, texts) | in_files(data, texts)

        check_erasures(client, cli, url, search)
        assert (data / "redis" / "dump.rdb").exists()
        with closing(redis.Redis.from_url(redis_url)) as server:
            [marker] = server.keys("*cars*")
            assert 0 < server.ttl(marker) <= 600
        assert "ok" in cli("verify", "--data", data).output
    assert "Traceback" not in (tmp_path / "serve.log").read_text()


@pytest.mark.timeout(400)
@pytest.mark.usefixtures("redis_installed", "kafka_installed")
def test_nothing_erased_is_left_in_kafka_or_in_redis(tmp_path, cli):
    servers, port = f"127.0.0.1:{free_port()}", free_port()
    settings = local_kafka.node_settings(1, servers, [f"127.0.0.1:{free_port()}"]) | QUICK_TO_DELETE
    redis_url, folder = f"redis://127.0.0.1:{port}", tmp_path / "kafka"
    storage = ("--kafka", servers, "--redis", redis_url)
    options = (*storage, "--partitions", 3, "--webhook-network", "127.0.0.1/32")
    with ExitStack() as stack:
        broker = local_kafka.launched(folder, settings, local_kafka.new_cluster_id())
        local_kafka.wait_for_start(stack.enter_context(broker), folder)
        stack.enter_context(redis_process(tmp_path / "redis", port, "appendonly yes", "save 1 1"))
        _, url = stack.enter_context(http_role(tmp_path / "serve.log", "serve", *options))
        client = stack.enter_context(Client(url))

        def search(texts):
            return (
                in_redis(redis_url, texts) | in_topics(servers, texts) | in_files(tmp_path, texts)
            )

        check_erasures(client, cli, url, search)
        assert "ok" in cli("verify", *storage).output

        def published(holding):
            return [json.loads(it) for _, it in read_topics(servers)[f"livetally.pets.{holding}"]]

        def last_states():
            return {it["item"]: it["state"] for it in published("estimates")}

        # Only the erased person had answered `other`.
        wanted = {it["item"]: it["state"] for it in client.items("pets")} | {"other": "deleted"}
        eventually(lambda: last_states() == wanted, "every state to be published again")
        assert {it["item"] for it in published("decisions")} >= {f"item-{n}" for n in range(30)}
        assert [json.loads(it["record"])["annotator"] for it in published("rejected")] == ["p"]
        ages = {Operator(servers).setting(it, "segment.ms") for it in read_topics(servers)}
        assert ages == {"604800000"}
    assert "Traceback" not in (tmp_path / "serve.log").read_text()


def test_a_persons_data_is_theirs_alone(client, cli, url, project):
    fill(client, project)
    where = ("--url", url, "--project", project)
    [data] = json.loads(cli("personal-data", VISITOR, *where).stdout)
    assert data["ids"] == [PERSON, VISITOR]
    assert {it["annotator"] for it in data["records"]} == {PERSON, VISITOR}
    assert [it.get("value") for it in data["records"] if it["item"] == "item-1"] == ["cat", None]
    assert [*map(json.loads, data["refused"])] == [answer("item-0", PERSON, "owl")]
    assert [it["action"] for it in data["actions"]] == ["merge", "ban"]
    assert (data["state"]["banned"], data["starting_quality"][PERSON]["quality"]) == (True, 0.9)
    assert client.personal_data(project, "p")[0]["points"][0]["answers"] == 31
    cli("erase", *where, "--annotator", VISITOR, stdin="y\n")
    assert client.personal_data(project, PERSON) == []
    assert "compacted" in cli("compact", *where).output


def test_an_erasure_needs_one_subject_one_scope_and_a_yes(cli, url, client, pets):
    client.send(pets, answer("i", "p", "cat"), wait=True)
    erase = ("erase", "--url", url)
    assert "choose one of" in cli(*erase, "--project", pets, "--yes", status=2).output
    assert "either --project" in cli(*erase, "--annotator", "p", "--yes", status=2).output
    assert "only for" in cli(*erase, "--all-projects", "--whole-project", "--yes", status=2).output
    cli(*erase, "--project", pets, "--annotator", "p", stdin="n\n", status=1)
    assert (client.status(pets)["annotations"], client.status(pets)["erasing"]) == (1, False)
    with pytest.raises(RequestError, match="there is no project"):
        client.erase_annotator("nowhere", "p")


@pytest.mark.config(admin_token="a-long-enough-secret")
def test_only_an_admin_may_erase_and_only_an_admin_of_all_from_all(api, driver):
    path = f"/v1/projects/{driver.create().name}"

    def bearing(scope):
        admin = {"Authorization": "Bearer a-long-enough-secret"}
        made = api.post("/v1/tokens", json={"scope": scope, "project": driver.name}, headers=admin)
        return {"Authorization": f"Bearer {made.json()['token']}"}

    writer, admin = bearing("write"), bearing("admin")
    for route in (f"{path}/annotators/p", f"{path}/items/i?erase=true", "/v1/annotators/p"):
        assert api.delete(route, headers=writer).status_code == 403
    assert api.post(f"{path}/compact", headers=writer).status_code == 403
    assert api.get(f"{path}/personal-data?annotator=p", headers=writer).status_code == 403
    assert api.delete("/v1/annotators/p", headers=admin).status_code == 403
    assert not driver.status()["erasing"]
    assert api.delete(f"{path}/annotators/a%2Fb", headers=admin).status_code == 202
    [request] = driver.open().project.erasing.requests.values()
    assert request.annotators == ["a/b"]
