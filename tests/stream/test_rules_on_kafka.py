"""Rules on Kafka, with each role in a process of its own."""

from contextlib import ExitStack, closing

import pytest
import redis

from livetally_stream import Client
from scripts.local_service import eventually, http_role, redis_server, role
from tests.stream.test_rules import GOLD, ITEMS, PETS, known, summary, wrong


@pytest.mark.timeout(600)
def test_actions_and_their_undoing_outlast_the_loss_of_redis(kafka, project, tmp_path):
    with ExitStack() as stack:
        where = ["--kafka", kafka, "--redis", url := stack.enter_context(redis_server(tmp_path))]
        _, api = stack.enter_context(http_role(tmp_path / "api.log", "api", *where))
        client = stack.enter_context(Client(api))
        client.create_project(project, **PETS, partitions=3, rules=[GOLD | {"then": "ban"}])
        stack.callback(client.delete_project, project)
        for name in ("worker", "resync"):
            stack.enter_context(role(tmp_path / f"{name}.log", name, *where))
        client.send(project, ITEMS + known(3) + wrong("p") + wrong("forgiven"))
        eventually(lambda: len([*client.actions(project)]) == 2, "the bans", 200)
        client.unban(project, "forgiven")
        client.ban(project, "brief", hours=0.0003)
        eventually(lambda: len([*client.actions(project)]) == 5, "the end of a ban", 200)
        before = [*client.actions(project)]
        with closing(redis.Redis.from_url(url)) as server:
            server.flushall()
        eventually(lambda: client.resync(project, wait=True, timeout=200), "a resync", 200)
        assert [bool(client.next_items(project, it)) for it in ("p", "forgiven")] == [False, True]
        client.send(project, wrong("q"))
        eventually(lambda: [*client.actions(project, "q")], "a new ban", 200)
        assert summary(client.actions(project)) == [*summary(before), ("q", "ban", "gold")]
