"""What each release stored opens whole. scripts/stored_fixture.py makes the files."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
import redis

from livetally_stream.config import Config
from livetally_stream.control.tokens import digest_of
from livetally_stream.queries import listing
from livetally_stream.service import connect
from scripts.local_service import redis_server
from tests.driver import Driver
from tests.records import assert_same_results

RELEASES = sorted((Path(__file__).parent.parent / "stored").glob("*.json.gz"))


def restore(url, keys):
    def raw(parts):
        return [part.encode("latin-1") for part in parts]

    with closing(redis.Redis.from_url(url)) as client:
        for key, (sort, reply) in keys.items():
            if sort == "stream":
                for entry, fields in reply:
                    client.execute_command("XADD", key, entry, *raw(fields))
            else:
                command = {"hash": "HSET", "zset": "ZADD", "list": "RPUSH"}[sort]
                client.execute_command(command, key, *raw(reply[::-1] if sort == "zset" else reply))


def test_there_is_a_release():
    assert RELEASES


@pytest.mark.parametrize("with_redis", [True, False], ids=["both", "log-alone"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_release_opens(redis_installed, tmp_path, release, with_redis):
    stored = json.loads(gzip.decompress(release.read_bytes()))
    with closing(sqlite3.connect(tmp_path / "log.sqlite3")) as log:
        log.executescript("\n".join(stored["log"]))
    with redis_server(tmp_path) as url:
        restore(url, stored["redis"] if with_redis else {})
        with connect(Config(tmp_path, url)) as service:
            assert service.control.tokens[digest_of(stored["token"])].scope == "read"
            assert {it.name for it in service.projects.refresh()} == stored["projects"].keys()
            for name, was in stored["projects"].items():
                driver = Driver(service).use(name)
                driver.catch_up()
                assert driver.verify() == []
                driver.resync()
                opened = driver.open()
                settings = json.loads(msgspec.json.encode(opened.project.model.settings))
                assert was["settings"].items() >= (settings | {"project": name}).items()
                assert [*opened.project.bans] == was["banned"]
                assert listing.annotations(opened, 1000, "").states == was["annotations"]
                assert_same_results(driver.items(), was["items"], tolerance=1e-6)
                assert driver.status()["rejected"] == 1
                driver.send(was["annotations"][0] | {"item": "new"})
                assert driver.verify() == []
