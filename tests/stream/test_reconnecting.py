"""A stock `EventSource`, on a page of another origin, outlasts any temporary failure."""

from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from httpx_sse import connect_sse

from livetally_stream import Client, UnavailableError
from livetally_stream.config import Config
from livetally_stream.service import connect
from scripts.local_service import eventually, http_role, redis_process, role
from scripts.ports import free_port
from tests.driver import Driver
from tests.records import answer
from tests.servers import serving

SECRET = "a-long-enough-secret"
CLOSED = 2
FOLLOW = """([name, url]) => {
    const source = new EventSource(url), seen = [];
    window[name] = { source, seen };
    for (const type of ["ready", "reset", "estimate", "change", "unavailable"]) {
        source.addEventListener(type, ({ data }) => seen.push(JSON.parse(data).item ?? type));
    }
}"""


@contextmanager
def site(folder):
    """Serves an empty page, and gives its origin."""
    (folder / "index.html").write_text("<title>A user's own page</title>")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), handler)) as origin:
        yield origin


class Subscriptions:
    """The `EventSource`s of a page, by name."""

    def __init__(self, page, url):
        self._page, self._url = page, url

    def open(self, name, path, token=SECRET):
        separator = "&" if "?" in path else "?"
        self._page.evaluate(FOLLOW, [name, f"{self._url}/v1/{path}{separator}token={token}"])

    def is_closed(self, name):
        return self._page.evaluate(f"{name}.source.readyState") == CLOSED

    def until(self, name, wanted):
        """Wait for an event, by its item or else its type. Take it and all before it."""

        def taken():
            assert not self.is_closed(name), f"{name} closed for good"
            return self._page.evaluate(
                f"{name}.seen.splice(0, {name}.seen.indexOf({wanted!r}) + 1)"
            )

        return eventually(taken, f"{wanted} on {name}")


@pytest.mark.usefixtures("redis_installed")
def test_a_page_misses_nothing_through_outages_and_restarts(page, tmp_path):
    port, redis_port, data = free_port(), free_port(), tmp_path / "data"
    config, url = Config(data, f"redis://127.0.0.1:{redis_port}"), f"http://127.0.0.1:{port}"
    with site(tmp_path) as origin, ExitStack() as servers, Client(url, token=SECRET) as client:
        options = ["--data", data, "--redis", config.redis, "--admin-token", SECRET]
        options += ["--cors-origin", origin, "--max-subscribers", 3]

        def start_redis():
            return servers.enter_context(redis_process(tmp_path, redis_port))

        redis = start_redis()
        api, _ = servers.enter_context(http_role(tmp_path / "log", "api", *options, port=port))
        driver = Driver(servers.enter_context(connect(config))).create()
        events, pages = f"projects/{driver.name}/events", Subscriptions(page, url)
        page.goto(origin)

        refused = {
            "stranger": (events, "wrong"),
            "absent": ("projects/absent/events",),
            "mistaken": (f"{events}?type=nonsense",),
        }
        for name, request in refused.items():
            pages.open(name, *request)
            eventually(partial(pages.is_closed, name), f"{name} to be refused")

        pages.open("early", events)
        pages.open("changes", "changes")
        pages.until("early", "ready")
        pages.until("changes", "change")

        redis.stop()
        pages.until("early", "unavailable")
        pages.open("late", events)
        pages.until("late", "unavailable")
        with pytest.raises(UnavailableError, match="Redis"):
            client.subscribe(driver.name)
        client.send(driver.name, answer("while-away", "p", "cat"))
        redis = start_redis()
        driver.catch_up()
        for name in ("early", "late"):
            assert "reset" in pages.until(name, "while-away")
            pages.until(name, "ready")

        pages.open("extra", "changes")  # one more than the replica takes
        pages.until("extra", "unavailable")
        page.evaluate("late.source.close()")
        pages.until("extra", "change")

        api.stop()
        driver.send(answer("while-stopped", "p", "cat"))
        with ExitStack() as waiting:  # a `serve` that cannot connect holds the port meanwhile
            nowhere = ["--redis", f"redis://127.0.0.1:{free_port()}", "--port", port]
            waiting.enter_context(role(tmp_path / "log", "serve", *options, *nowhere))
            for name in ("early", "changes"):
                pages.until(name, "unavailable")
        servers.enter_context(http_role(tmp_path / "log", "api", *options, port=port))
        assert "reset" not in pages.until("early", "while-stopped")
        pages.until("changes", "change")

        (data / "log.sqlite3").unlink()
        eventually(lambda: httpx.get(f"{url}/readyz").is_error, "the log to be missed")
        page.evaluate("extra.source.close()")
        pages.open("logless", f"{events}?snapshot=true")
        pages.until("logless", "while-stopped")
        assert not any(map(pages.is_closed, ("early", "changes")))


@pytest.mark.config(max_subscribers=0)
@pytest.mark.parametrize(("cursor", "resumed_from"), [("12-3.4", "12-3.4"), ("", "reset")])
def test_only_a_caller_that_asks_for_a_stream_gets_a_refusal_as_an_event(
    api, driver, cursor, resumed_from
):
    for path in (f"/v1/projects/{driver.create().name}/events", "/v1/changes"):
        with connect_sse(api, "GET", path, headers={"Last-Event-ID": cursor}) as source:
            [notice] = source.iter_sse()
        assert (source.response.status_code, notice.event) == (200, "unavailable")
        assert (notice.id, notice.retry >= 1000) == (resumed_from, True)
        refusal = api.get(path)
        assert (refusal.status_code, refusal.json()) == (429, notice.json())
    counted = 'livetally_http_request_seconds_count{route="follow_changes",status="429"} 2.0'
    assert counted in api.get("/metrics").text


def test_a_new_subscriber_has_its_cursor_even_if_redis_fails_at_once(api, driver):
    opened = driver.create().open()
    driver.service.connection.redis.set(opened.store.keys.outbox, "no stream, so reading it fails")
    with connect_sse(api, "GET", f"/v1/projects/{driver.name}/events") as source:
        assert [(it.event, it.id) for it in source.iter_sse()] == [
            ("ready", opened.checkpoint.outbox_head)
        ]
