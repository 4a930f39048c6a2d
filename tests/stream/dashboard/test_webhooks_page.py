"""Webhooks that are added, fail, or are paused or stopped by their receivers, on the dashboard."""

import re

import httpx
from playwright.sync_api import expect

from livetally_stream import Client
from scripts.local_service import eventually, http_role
from tests.records import gold
from tests.stream.dashboard.steps import press
from tests.stream.test_webhooks import receiving


def test_a_pause_outlasts_a_restart_and_a_stopped_webhook_is_started(
    page, redis_installed, tmp_path
):
    serve = ("serve", "--data", tmp_path / "data", "--webhook-network", "127.0.0.1/32")
    with receiving() as receiver:
        receiver.status, receiver.headers = lambda event: 429, {"Retry-After": "600"}
        with http_role(tmp_path / "log", *serve) as (_, url), Client(url) as client:
            client.create_project("p", "binary", classes=["no", "yes"])
            with_login = receiver.url.replace("//", "//ann:hunter2@")
            httpx.post(f"{url}/v1/projects/p/webhooks", json={"url": with_login})
            client.send("p", [gold(n, "yes") for n in range(20)])
            eventually(lambda: receiver.requests, "the first post")
        receiver.status, receiver.headers = lambda event: 410, {}
        with http_role(tmp_path / "log", *serve) as (_, url), Client(url) as client:
            client.send("p", gold("later", "yes"), wait=True)
            page.goto(f"{url}/#/p/webhooks")
            expect(page.get_by_text("Paused until")).to_be_visible()
            expect(page.get_by_role("heading", name="//ann:***@127.0.0.1")).to_be_visible()
            assert len(receiver.requests) == 1
            press(page, "Retry now")
            expect(page.get_by_text("Stopped, because")).to_be_visible()
            receiver.status = lambda event: 204
            press(page, "Start again")
            expect(page.get_by_text("21 delivered · none waiting")).to_be_visible()

            receiver.status = lambda event: 500
            client.send("p", [gold(f"failing-{n}", "yes") for n in range(5)])
            expect(page.locator("tbody tr")).to_have_text([re.compile("5 events.*and 2 more")])

            receiver.status = lambda event: 204
            press(page, "Add a webhook")
            page.get_by_label("URL").fill(receiver.url)
            for event in ("settled", "reopened", "disputed", "flagged"):
                page.get_by_role("checkbox", name=event).uncheck()
            press(page, "Add")
            press(page, "Done")
            client.ban("p", "cheat")
            expect(page.get_by_text(re.compile("^action · 1 delivered"))).to_be_visible()
            page.goto("about:blank")
