"""Redis's append-only file ends in the middle of a commit."""

import os

from livetally_stream.config import Config
from livetally_stream.service import connect
from scripts.local_service import redis_process
from scripts.ports import free_port
from tests.driver import Driver
from tests.records import answer


def test_half_a_commit_that_returns_at_the_second_restart_is_noticed(tmp_path, redis_installed):
    port = free_port()
    config = Config(data=tmp_path / "data", redis=f"redis://127.0.0.1:{port}", partitions=1)
    settings = ("appendonly yes", "appendfsync always")
    with redis_process(tmp_path, port, *settings), connect(config) as service:
        name = (driver := Driver(service).create()).name
        driver.send([answer("a", "p", "cat"), answer("a", "q", "cat")])

    # The cut leaves the annotators' counts raised, and their share still waiting to be added.
    [file] = tmp_path.glob("appendonlydir/*.incr.aof")
    os.truncate(file, file.read_bytes().rindex(b":inbox"))
    with redis_process(tmp_path, port, *settings), connect(config) as service:
        service.request_resync(name)  # a whole commit after the half
    with redis_process(tmp_path, port, *settings), connect(config) as service:
        (driver := Driver(service).use(name)).catch_up()
        assert {it["annotator"]: it["n"] for it in driver.annotators()} == {"p": 1, "q": 1}
