"""Outbound webhooks, sent to receivers of our own on loopback."""

import json
import ssl
import threading
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import standardwebhooks
import trustme

from livetally_stream import Client, limits
from livetally_stream.control.webhooks import new_webhook
from livetally_stream.publish import posting
from livetally_stream.publish.addresses import is_allowed
from livetally_stream.publish.webhooks import deliver
from livetally_stream.roles.maintenance import rebuild
from scripts.local_service import eventually, http_role
from tests.records import answer, gold, retraction

RULE = {"confidence": 0.6, "max_answers": 4}
LOOPBACK = ("127.0.0.0/8", "::1/128")
local = pytest.mark.config(webhook_network=LOOPBACK)


class Receiver(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.requests, self.taken, self.status = [], [], lambda event: 204
        self.headers = {}

    def seen(self):
        return [(event["type"], event["data"].get("item")) for event in self.taken]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, dict(self.headers), body))
        if (status := self.server.status(event := json.loads(body))) == 204:
            self.server.taken.append(event)
        if status:
            self.send_response_only(status)
            for name, value in ({"Location": "/elsewhere"} | self.server.headers).items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving(tls=None):
    with Receiver() as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


class Hook:
    def __init__(self, api, driver, url, **more):
        self._api, self._driver, self._base = api, driver, f"/v1/projects/{driver.name}/webhooks"
        made = api.post(self._base, json={"url": url, **more}).raise_for_status().json()
        self.id, self.secret = made["id"], made["secret"]

    def send(self):
        return deliver(self._driver.service, threading.Event(), self._driver.name, self.id)

    def status(self):
        [own] = (it for it in self._api.get(self._base).json()["webhooks"] if it["id"] == self.id)
        return own

    def retry(self):
        assert self._api.post(f"{self._base}/{self.id}/retry").status_code == 202


def settling(item, value="cat"):
    return [answer(item, name, value) for name in "pq"]


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"),
        *(
            "0.0.0.0",
            "224.0.0.1",
            "255.255.255.255",
            "::",
            "::1",
            "fe80::1%1",
            "fc00::1",
            "ff0e::1",
        ),
        *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "fec0::1"),
    ],
)
def test_an_address_that_is_not_public_needs_the_operators_leave(address):
    assert not is_allowed(address, ["192.0.2.0/24"])
    assert is_allowed(address, ["0.0.0.0/0", "::/0"])


def test_public_addresses_are_allowed():
    public = ("93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34")
    assert all(is_allowed(address, ()) for address in public)


def test_a_private_address_is_refused_when_it_is_set_and_when_it_is_used(api, driver, receiver):
    driver.create(settle=RULE)
    port, route = receiver.server_port, f"/v1/projects/{driver.name}/webhooks"
    for host in ("127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"):
        refusal = api.post(route, json={"url": f"http://{host}:{port}"})
        assert (refusal.status_code, "--webhook-network" in refusal.text) == (422, True)
    for url in ("file:///tmp/x", "http://", "hook", "http://127.0.0.1:99999", "http://[::1"):
        assert "needs a URL" in api.post(route, json={"url": url}).text
    webhook = new_webhook(receiver.url, ("settled",), driver.open().checkpoint.epoch)
    driver.service.projects.add_webhook(driver.name, webhook)
    driver.send(settling("i"))
    deliver(driver.service, threading.Event(), driver.name, webhook.id)
    assert "not a public address" in api.get(route).json()["webhooks"][0]["failures"][0]["error"]
    assert receiver.requests == []


@local
def test_each_change_of_state_is_sent_signed_and_in_order(api, driver, receiver):
    driver.create(settle=RULE).send(settling("before"))
    hook, flags = (
        Hook(api, driver, receiver.url),
        Hook(api, driver, receiver.url, events=["flagged"]),
    )
    for records in (
        settling("é"),
        answer("é", "r", "cat"),
        [retraction("é", "r"), retraction("é", "q")],
        answer("é", "q", "dog"),
        [answer("é", "r", "cat"), answer("é", "s", "dog")],
        gold("é", "cat"),
        gold("é", "dog"),
        {"item": "é", "delete": True},
    ):
        driver.send(records)
    assert hook.send() is None
    types = ["settled", "reopened", "disputed", "settled", "settled", "reopened"]
    assert receiver.seen() == [(type, "é") for type in types]
    assert [it["data"]["estimate"] for it in receiver.taken[3:]] == ["cat", "dog", None]
    for _, headers, body in receiver.requests:
        assert standardwebhooks.Webhook(hook.secret).verify(body, headers)["project"] == driver.name
    assert (hook.status()["delivered"], "secret" in hook.status()) == (6, False)

    receiver.taken.clear()
    values = ["cat", "dog"] * 10
    driver.send([answer(n, name, it) for n, it in enumerate(values) for name in "pqr"])
    driver.send([answer(n, "lazy", "cat") for n in range(len(values))])
    driver.resync()
    flags.send()
    assert [(it["type"], it["data"]["annotator"]) for it in receiver.taken] == [("flagged", "lazy")]


@local
@pytest.mark.parametrize("status", [302, 400, 500, None])
def test_a_failing_event_holds_back_only_its_own_item(api, driver, receiver, status, monkeypatch):
    monkeypatch.setattr("livetally_stream.publish.webhooks._FIRST_BACKOFF_SECONDS", 100)
    hook = Hook(api, driver.create(settle=RULE), receiver.url)
    receiver.status = lambda event: status if event["data"]["item"] == "bad" else 204
    for records in (settling("bad"), retraction("bad", "p"), settling("good")):
        driver.send(records)
    assert 80 < hook.send() <= 120
    hook.retry()
    assert 180 < hook.send() <= 240
    [failure] = hook.status()["failures"]
    assert (failure["subject"], failure["attempts"], hook.status()["waiting"]) == ("item:bad", 2, 2)
    assert str(status or "disconnected") in failure["error"]
    assert f'livetally_webhook_failures{{project="{driver.name}"}} 1' in api.get("/metrics").text
    receiver.status = lambda event: 204
    hook.retry()
    hook.send()
    assert receiver.seen() == [("settled", "good"), ("settled", "bad"), ("reopened", "bad")]
    assert [headers["webhook-id"] for _, headers, _ in receiver.requests].count(failure["id"]) == 3
    assert {path for path, *_ in receiver.requests} == {"/hook"}


@local
@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {}, 100),
        (502, {}, 100),
        (504, {"Retry-After": "soon"}, 100),
        (429, {"Retry-After": "nan"}, 100),
        (429, {"Retry-After": "Sun, 06 Nov 1994 08:49:37 GMT"}, 100),
        (503, {"Retry-After": "1000"}, 1000),
        (429, {"Retry-After": "9" * 400}, 86_400),
        (429, {"Retry-After": "Sun Nov  6 09:00:00 1994", "Date": "6 Nov 1994 08:00 GMT"}, 3600),
    ],
)
def test_an_overloaded_receiver_pauses_its_whole_webhook(
    api, driver, receiver, status, headers, seconds, monkeypatch
):
    monkeypatch.setattr("livetally_stream.publish.webhooks._FIRST_BACKOFF_SECONDS", 100)
    hook = Hook(api, driver.create(settle=RULE), receiver.url)
    receiver.status, receiver.headers = lambda event: status, headers
    driver.send([it for n in range(20) for it in settling(n)])
    assert seconds - 20 < hook.send() <= 1.2 * seconds
    driver.send(settling("later"))
    assert hook.send() > seconds - 40  # each turn has a new sender, which knows only what is stored
    shown = hook.status()
    assert (len(receiver.requests), shown["state"], shown["waiting"]) == (1, "paused", 21)
    assert shown["failures"][0]["next_attempt_at"] >= shown["paused_until"]
    receiver.status = lambda event: 204
    hook.retry()
    while hook.send() is not None:
        pass
    assert (len({*receiver.seen()}), hook.status()["state"]) == (21, "active")


@local
def test_posts_start_again_one_at_a_time_when_a_pause_ends(api, driver, receiver, monkeypatch):
    monkeypatch.setattr("livetally_stream.publish.webhooks._FIRST_BACKOFF_SECONDS", 0.01)
    hook, rounds, post = (
        Hook(api, driver.create(settle=RULE), receiver.url),
        [],
        posting.Poster.post,
    )
    monkeypatch.setattr(
        posting.Poster, "post", lambda it, of: rounds.append(len(of)) or post(it, of)
    )
    receiver.status = lambda event: 429 if len(rounds) in (3, 4) else 204
    driver.send([it for n in range(50) for it in settling(n)])
    while hook.send() is not None:
        pass
    assert (rounds[:9], len({*receiver.seen()})) == ([1, 2, 4, 1, 1, 2, 4, 8, 16], 50)


@local
def test_events_that_fail_together_are_not_retried_together(api, driver, receiver, monkeypatch):
    monkeypatch.setattr("livetally_stream.publish.webhooks._FIRST_BACKOFF_SECONDS", 300)
    hook, receiver.status = Hook(api, driver.create(settle=RULE), receiver.url), lambda event: 500
    driver.send([it for n in range(31) for it in settling(n)])
    while not hook.send():
        pass
    times = [datetime.fromisoformat(it["next_attempt_at"]) for it in hook.status()["failures"]]
    assert (max(times) - min(times)).total_seconds() > 25


@local
def test_a_receiver_that_is_gone_stops_its_webhook_until_it_is_started(api, driver, receiver):
    hook, receiver.status = Hook(api, driver.create(settle=RULE), receiver.url), lambda event: 410
    for item in "abc":
        driver.send(settling(item))
        assert hook.send() is None
    shown = hook.status()
    assert (len(receiver.requests), shown["state"], shown["waiting"]) == (1, "stopped", 3)
    assert shown["failures"][0]["next_attempt_at"] is None
    hook.retry()
    assert (hook.send(), len(receiver.requests), hook.status()["state"]) == (None, 2, "stopped")
    receiver.status = lambda event: 204
    hook.retry()
    hook.send()
    assert sorted(receiver.seen()) == [("settled", item) for item in "abc"]


@local
def test_a_receiver_is_told_of_events_that_were_lost(api, driver, receiver, monkeypatch):
    hook = Hook(api, driver.create(settle=RULE), receiver.url)
    driver.send(settling("first"))
    hook.send()
    monkeypatch.setattr(limits, "UNDELIVERED_EVENTS", 10)
    driver.send([it for n in range(150) for it in settling(n)])
    hook.send()
    assert [type for type, _ in receiver.seen()].count("reset") == 1
    monkeypatch.undo()
    receiver.taken.clear()
    rebuild(driver.service, driver.name)
    while hook.send() is not None:
        pass
    assert {*receiver.seen()} >= {("reset", None), ("settled", "first"), ("settled", "0")}
    assert driver.service.connection.redis.xlen(driver.store.keys.transitions) == 1


@local
def test_tls_is_checked_against_the_hosts_name(api, driver, monkeypatch):
    authority, theirs = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(theirs)
    authority.configure_trust(ours := ssl.create_default_context())
    monkeypatch.setattr(posting, "_trusted", lambda: ours)
    driver.create(settle=RULE)
    with receiving(theirs) as receiver:
        hosts = [f"{host}:{receiver.server_port}" for host in ("localhost", "127.0.0.1")]
        named, unnamed = (Hook(api, driver, f"https://{host}") for host in hosts)
        driver.send(settling("i"))
        named.send(), unnamed.send()
    assert [headers["Host"] for _, headers, _ in receiver.requests] == hosts[:1]
    assert "CERTIFICATE_VERIFY_FAILED" in unnamed.status()["failures"][0]["error"]


@pytest.mark.system
def test_a_receiver_that_hangs_delays_no_other_and_gets_all_after_a_restart(
    redis_installed, tmp_path, receiver
):
    serve = (
        tmp_path / "log",
        "serve",
        "--data",
        tmp_path / "data",
        "--webhook-network",
        "127.0.0.1",
    )
    wanted, released = {("settled", str(n)) for n in range(40)}, threading.Event()
    with receiving() as hanging:
        hanging.status = lambda event: released.wait(60) and None
        with http_role(*serve) as (_, url), Client(url) as client:
            client.create_project("p", "binary", classes=["cat", "dog"], settle=RULE)
            route = f"{url}/v1/projects/p/webhooks"
            ids = [
                httpx.post(route, json={"url": it.url}).json()["id"] for it in (hanging, receiver)
            ]
            for n in range(40):
                client.send("p", settling(n), wait=True)
            eventually(lambda: {*receiver.seen()} == wanted, "the live receiver's events")
            assert httpx.delete(f"{route}/{ids[1]}").status_code == 204
            released.set()
        hanging.status = lambda event: 204
        with http_role(*serve):
            eventually(lambda: {*hanging.seen()} == wanted, "the other's events")
    assert len(receiver.taken) == 40
    assert "Traceback" not in (tmp_path / "log").read_text()
