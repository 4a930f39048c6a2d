"""What each release stored opens whole. scripts/stored_fixture.py makes the files."""

import gzip
import json
import sqlite3
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

import httpx
import msgspec
import pytest
import redis
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from livetally_stream.config import Config
from livetally_stream.control.games import Play
from livetally_stream.control.tokens import digest_of
from livetally_stream.games.tokens import player_of
from livetally_stream.queries import listing
from livetally_stream.service import connect
from scripts.local_kafka import broker
from scripts.local_service import redis_server
from scripts.ports import free_port
from tests.driver import Driver
from tests.records import assert_same_results

RELEASES = sorted((Path(__file__).parent.parent / "stored").glob("*.json.gz"))


def read(release):
    return json.loads(gzip.decompress(release.read_bytes()))


def raw(text):
    return None if text is None else text.encode("latin-1")


def restore(url, keys):
    with closing(redis.Redis.from_url(url)) as client:
        for key, (sort, reply) in keys.items():
            if sort == "stream":
                for entry, fields in reply:
                    client.execute_command("XADD", key, entry, *map(raw, fields))
            elif sort == "string":
                client.set(key, *map(raw, reply))
            else:
                command = {"hash": "HSET", "zset": "ZADD", "list": "RPUSH", "set": "SADD"}[sort]
                arguments = reply[::-1] if sort == "zset" else reply
                client.execute_command(command, key, *map(raw, arguments))


@contextmanager
def restored_log(stored, folder):
    """Yields the address of a broker of its own, or None for a SQLite log."""
    if "log" in stored:
        with closing(sqlite3.connect(folder / "log.sqlite3")) as log:
            log.executescript("\n".join(stored["log"]))
        yield None
        return
    with broker(folder / "kafka", port := free_port()):
        settings = {"bootstrap.servers": f"127.0.0.1:{port}"}
        admin, producer = AdminClient(settings), Producer(settings | {"enable.idempotence": True})
        forever = {"retention.ms": "-1"}
        topics = [
            NewTopic(name, len(own), 1, config=forever) for name, own in stored["topics"].items()
        ]
        for creation in admin.create_topics(topics).values():
            creation.result()
        starts = []
        for name, partitions in stored["topics"].items():
            for partition, messages in enumerate(partitions):
                for message in messages:
                    timestamp, body, headers = message or (1, "to be dropped", [])
                    place = {"partition": partition, "timestamp": timestamp}
                    headers = [(key, raw(value)) for key, value in headers]
                    producer.produce(name, raw(body), headers=headers, **place)
                if dropped := messages.count(None):
                    starts.append(TopicPartition(name, partition, dropped))
        assert producer.flush(60) == 0
        for deletion in admin.delete_records(starts).values() if starts else ():
            deletion.result()
        yield settings["bootstrap.servers"]


def test_each_release_stored_both_logs():
    names = {path.name.removesuffix(".json.gz") for path in RELEASES}
    assert names >= {
        f"{it}{log}" for it in ("0.1.0", version("livetally")) for log in ("", "-kafka")
    }


@pytest.mark.parametrize(
    "release",
    [pytest.param(it, marks=[pytest.mark.system] * ("kafka" in it.name)) for it in RELEASES],
    ids=lambda path: path.name,
)
def test_a_release_opens(redis_installed, tmp_path, release, request):
    stored = read(release)
    if "topics" in stored:
        request.getfixturevalue("kafka_installed")
    with restored_log(stored, tmp_path) as kafka:
        for keys in ({}, stored["redis"]):  # the log alone, and then both
            with redis_server(tmp_path) as url:
                restore(url, keys)
                with connect(Config(tmp_path, url, kafka)) as service:
                    check_opens_whole(service, stored, then_add=bool(keys))


@pytest.mark.parametrize("name", ["0.3.0-redis-12", "0.3.0-redis-12-kafka"])
def test_a_backup_with_actions_opens(url, client, project, name):
    stored = read(RELEASES[0].with_name(f"{name}.json.gz"))
    was, route = stored["projects"]["categorical"], f"{url}/v1/projects/{project}/restore"
    httpx.post(route, content=raw(stored["backup"]), timeout=60).raise_for_status()
    assert list(client.annotations(project)) == was["annotations"]
    assert list(client.actions(project)) == was["actions"]
    assert {it["action"] for it in was["actions"]} == {"ban", "pause", "merge"}


def defaults_of(setting, predates_auto):
    """What a setting that a release did not show may turn out to be."""
    return {
        "use_confidence": [None, not predates_auto],
        "working_set": [0, 100],
        "play": [msgspec.to_builtins(Play())],
        "partitions": [None],
        "rules": [[]],
        "group": [None],
    }.get(setting, [{}])


def check_opens_whole(service, stored, then_add):
    assert service.control.tokens[digest_of(stored["token"])].scope == "read"
    assert {it.name for it in service.projects.refresh()} == stored["projects"].keys()
    if "player" in stored:
        binary, categorical = map(service.projects.get, ("binary", "categorical"))
        assert player_of(stored["player"], binary).annotator == "player"
        assert [it.events for it in binary.webhooks.values()] == [("flagged",)]
        assert (binary.working_set, categorical.working_set, categorical.play.gold_rate) == (
            100,
            7,
            0.2,
        )
    else:
        assert not any(it.working_set for it in service.projects.known())
    predates_auto = stored["projects"]["binary"]["settings"]["method"] != "auto"
    for name, was in stored["projects"].items():
        driver = Driver(service).use(name)
        driver.catch_up()
        assert driver.verify() == []
        driver.resync()
        opened = driver.open()
        settings = json.loads(msgspec.json.encode(opened.project.described()))
        if name == "pairwise":  # its methods have gained an option
            was["settings"]["options"] = {"style": True} | was["settings"]["options"]
        assert was["settings"].items() <= settings.items()
        for added in settings.keys() - was["settings"].keys():
            assert settings[added] in defaults_of(added, predates_auto), added
        assert [*opened.project.bans] == was["banned"]
        assert listing.annotations(opened, 1000, "").states == was["annotations"]
        # Confidence is calibrated anew by each release, so it is not among what was stored.
        now, wanted = driver.items(), was["items"]
        if settings["kind"] == "multilabel" and predates_auto:  # a lone answer was overruled
            wanted = [wanted[0] | {"estimate": ["dog"]}, *wanted[1:]]
        now, wanted = ([it | {"confidence": 0} for it in own] for own in (now, wanted))
        assert_same_results(now, wanted, tolerance=1e-6)
        if any("decision" in it for it in wanted):
            facts = [[(it["state"], it.get("decision")) for it in own] for own in (now, wanted)]
            assert facts[0] == facts[1]
        if "points" in was:
            points, stored_points = (
                opened.points.leaders(),
                [(*it.values(),) for it in was["points"]],
            )
            assert dict(points).keys() == dict(stored_points).keys()
            # In other kinds, the files with no version overpaid an answer that ignores its item.
            is_label = settings["kind"] in ("binary", "categorical", "ordinal", "choice")
            if is_label or "version" in stored:
                assert points == stored_points
        assert driver.status()["rejected"] == 1
        if then_add:
            new = {"left": "new", "value": "new"} if name == "pairwise" else {"item": "new"}
            driver.send(was["annotations"][0] | new)
            assert driver.verify() == []
    for older in ("livetally:{binary}:item*", "livetally:{binary:*"):  # formats 4 and 5
        assert service.connection.redis.keys(older) == []
