"""Past each limit there is a clear refusal, and nothing else is held up."""

import gzip
import json
import socket
import threading
import time
import tracemalloc

import pytest

from livetally_stream import Client, limits
from livetally_stream.ingest.validation import decode_slices
from livetally_stream.store.queues import outbox
from scripts.local_service import eventually
from tests.records import answer


@pytest.fixture
def path(driver):
    return f"/v1/projects/{driver.create().name}"


def reasons(driver):
    driver.catch_up()
    return [rejection["reason"] for rejection in driver.store.recent_rejections(100)]


def request_by_hand(api, text):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect(("127.0.0.1", api.base_url.port))
    connection.sendall(f"{text}\r\nHost: localhost\r\n\r\n".encode())
    return connection


def test_a_large_body_is_refused_before_it_is_sent(api, path):
    line = f"POST {path}/annotations HTTP/1.1\r\nContent-Length: {limits.BODY_BYTES + 1}"
    with request_by_hand(api, line) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_sizes_that_show_only_on_reading(api, path, monkeypatch):
    for name in ("BODY_BYTES", "UPLOAD_BYTES"):
        monkeypatch.setattr(limits, name, 1000)
    monkeypatch.setattr(limits, "RECORDS_A_BODY", 3)
    for method, route in (("POST", "/annotations"), ("POST", "/upload"), ("PUT", "")):
        assert api.request(method, path + route, content=iter([b" " * 600] * 2)).status_code == 413
    assert "unpacks to" in api.post(f"{path}/upload", content=gzip.compress(b" " * 2000)).text
    assert "over 3 records" in api.post(f"{path}/annotations", json=[1] * 4).text


def test_the_limits_hold_for_other_producers(driver):
    good, deep = answer("i", "p", "cat"), json.loads("[" * 40 + "]" * 40)
    driver.create().append(b" " * limits.MESSAGE_BYTES + json.dumps(good).encode())
    driver.append([1] * (limits.RECORDS_A_MESSAGE + 1))
    driver.append([good | {"extra": deep}, good | {"item": "x" * 3000}, good])
    driver.append(b"[" * 100_000)
    driver.append(b"x\n" * 2_000_000)
    causes = [
        "not valid JSON",
        "nests too deeply",
        "limit is 2,048",
        "nests over 32",
        "100,000 records",
        "16 MiB",
    ]
    assert all(cause in reason for cause, reason in zip(causes, reasons(driver), strict=True))
    assert driver.status()["annotations"] == 1


def test_metadata_is_measured_in_its_own_bytes(driver):
    fits, too_large = ({"item": "i", "metadata": {"text": "猫" * n}} for n in (5400, 5500))
    assert [it["index"] for it in driver.create().send([fits, too_large]).rejected] == [1]
    assert driver.items()[0]["metadata"] == fits["metadata"]


@pytest.mark.parametrize("records", [[1] * 50_000, [*range(20_000)], [{"a": "é"}] * 9000])
def test_refused_records_take_little_more_of_the_log_than_they_had(driver, records):
    assert len(driver.create().send([*records, answer("i", "p", "cat")]).rejected) == len(records)
    log, sent = driver.service.log, json.dumps(records, separators=(",", ":"))
    slices = [*log.scan(driver.topic, {}, log.ends(driver.topic))]
    assert sum(len(it.value) for read in slices for it in read.messages) < 5 * len(sent)
    rejections = decode_slices(driver.open().project, slices)[1]
    assert [json.loads(it) for kept in rejections for it in kept["record"].split("\n")] == records
    assert [driver.status()[count] for count in ("rejected", "annotations")] == [len(records), 1]
    assert driver.verify() == []


def test_ordinary_refusals_each_keep_their_own_reason(driver):
    driver.create().send([answer(f"item-{n}", "player-1", f"bird-{n}") for n in range(900)])
    kept = driver.store.recent_rejections(1000)[::-1]
    assert [f"'bird-{n}'" in it["reason"] for n, it in enumerate(kept)] == [True] * 900


@pytest.mark.config(max_lag=0.2)
def test_when_workers_fall_behind_intake_says_429_and_the_client_waits(api, path, driver):
    def post():
        return api.post(f"{path}/annotations", json=answer("i", "p", "cat"))

    assert post().status_code == 202
    eventually(lambda: post().status_code == 429, "the refusal")
    assert post().headers["Retry-After"] == "1"
    assert api.post(f"{path}/upload", content="").status_code == 429
    worker = threading.Timer(0.5, driver.catch_up)
    worker.start()
    with Client(str(api.base_url)) as client:
        assert client.send(driver.name, answer("j", "p", "cat"))["accepted"] == 1
    worker.join()


@pytest.mark.config(rate_limit=2)
def test_the_request_rate(api):
    refused = eventually(lambda: (it := api.get("/v1/kinds")).is_error and it, "a refusal")
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert api.get("/healthz").is_success
    eventually(lambda: api.get("/v1/kinds").is_success, "the allowance to return")


@pytest.mark.config(max_subscribers=1)
def test_subscribers(api, path):
    def subscribe():
        with api.stream("GET", f"{path}/events") as stream:
            return stream.status_code

    with api.stream("GET", f"{path}/events") as first:
        assert (first.status_code, subscribe()) == (200, 429)
        assert "livetally_subscribers 1.0" in api.get("/metrics").text
    eventually(lambda: subscribe() == 200, "the place to be free")


def test_a_subscriber_that_reads_nothing_holds_no_backlog(api, path, driver, monkeypatch):
    monkeypatch.setattr(outbox, "OUTBOX_BYTES", 2**20)
    with request_by_hand(api, f"GET {path}/events HTTP/1.1") as connection:
        connection.recv(10)
        tracemalloc.start()
        for turn in range(100):  # 40 MB of events
            driver.send([{"item": n, "metadata": {"a": f"{turn:10000}"}} for n in range(40)])
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert held < 15e6
        assert driver.service.connection.redis.xlen(driver.store.keys.outbox) < 10
        seen, deadline = b"", time.monotonic() + 60
        while b"event: reset" not in seen and time.monotonic() < deadline:
            seen = seen[-20:] + connection.recv(2**20)
        assert b"event: reset" in seen
