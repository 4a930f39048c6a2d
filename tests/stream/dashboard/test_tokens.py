"""What each token sees, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.records import answer
from tests.stream.dashboard.steps import dialog, press, skip_in_firefox


@pytest.mark.config(admin_token="a-long-enough-secret")
def test_signing_in_and_out(page, api, driver):
    driver.create().send(answer("i", "p", "cat"))
    page.goto(f"{api.base_url}/#/{driver.name}/overview")
    page.get_by_label("Token").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_text("unknown or revoked")).to_be_visible()
    page.get_by_label("Token").fill("a-long-enough-secret")
    press(page, "Sign in")
    driver.resync()
    press(page, "Export")
    skip_in_firefox(page, "see the download of a file that the page made")
    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.suggested_filename == f"{driver.name}-items.csv"
    press(page, "Sign out")
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_page_from_another_origin_can_neither_write_nor_read(browser, url, api, driver):
    target = f"{api.base_url}/v1/projects/{driver.create().name}"
    attempts = """async (target) => {
        const body = JSON.stringify({item: "i", annotator: "p", value: "cat"});
        await fetch(`${target}/annotations`, {method: "POST", mode: "no-cors", body});
        return fetch(`${target}/status`).then(() => "read", () => "refused");
    }"""
    with browser.new_page() as page:
        page.goto(f"{url}/healthz")
        assert page.evaluate(attempts, target) == "refused"
        assert driver.status()["lag"] == 0
        page.goto(f"{api.base_url}/healthz")
        assert page.evaluate(attempts, target) == "read"
        assert driver.status()["lag"] == 1


def test_a_read_token_sees_only_what_it_may_do_until_it_is_revoked(page, api, driver):
    name = driver.create().name
    driver.send([answer("i", "p", "cat"), answer("i", "q", "dog")])
    page.goto(f"{api.base_url}/#/?page=tokens")
    secrets = []
    for scope in ("admin", "read"):
        press(page, "New token")
        page.get_by_label("Name").fill(scope)
        press(dialog(page), "Create")
        secrets.append(page.get_by_label("Its secret").input_value())
        press(page, "Done")
        expect(page.get_by_role("row", name=re.compile(f"^{scope}"))).to_be_visible()
    press(page, "Sign out")
    page.get_by_label("Token").fill(secrets[1])
    press(page, "Sign in")
    refused = []
    page.on("response", lambda it: it.status == 403 and refused.append(it.url))
    for path, shown, buttons in (
        ("", name, []),
        (name, "Latest rejected", ["Export", "Settings", "Hour", "Day", "Month"]),
        (f"{name}/item?id=i", "Why this estimate", []),
        (f"{name}/annotator?id=p", "Their answers", ["Download all"]),
        (
            f"{name}/annotators",
            "On gold",
            ["Counted", "Flagged", "Paused", "Banned", "Annotator", "Quality", "Answers"],
        ),
        (f"{name}/rules", "No rules", []),
        (f"{name}/game", "In your page", []),
        (f"{name}/review", "Not for this token", []),
    ):
        page.goto(f"{api.base_url}/#/{path}")
        expect(page.locator("main").get_by_text(shown).first).to_be_visible()
        expect(page.locator("main button")).to_have_text(buttons)
        expect(page.get_by_role("link", name=re.compile("Review|Webhooks|Tokens"))).to_have_count(0)
    assert refused == []
    headers = {"Authorization": f"Bearer {secrets[0]}"}
    reader = api.get("/v1/tokens", headers=headers).json()["tokens"][1]
    api.delete(f"/v1/tokens/{reader['id']}", headers=headers)
    expect(page.get_by_text("Your token has been revoked")).to_be_visible()


@pytest.mark.config(admin_token="a-long-enough-secret")
def test_a_refusal_from_before_a_token_was_set_signs_no_one_out(page, api):
    page.goto(str(api.base_url))
    expect(page.get_by_label("Token")).to_be_visible()
    script = """async () => {
        const { call, setToken } = await import(
            performance.getEntriesByType("resource").find((it) => it.name.endsWith("/api.js")).name
        );
        let signsOut = false;
        addEventListener("unauthorised", () => (signsOut = true));
        const early = call("GET", "v1/projects").catch((error) => error.status);
        setToken("a-long-enough-secret");
        return [await early, signsOut];
    }"""
    assert page.evaluate(script) == [401, False]


def test_a_warning_comes_before_anyone_is_locked_out(page, api, driver):
    secret = api.post("/v1/tokens", json={"name": "boss", "scope": "admin"}).json()["token"]
    api.headers["Authorization"] = f"Bearer {secret}"
    api.post("/v1/tokens", json={"name": "game", "scope": "admin", "project": driver.create().name})
    page.goto(f"{api.base_url}/#/{driver.name}")
    page.get_by_label("Token").fill(secret)
    press(page, "Sign in")
    press(page, "Delete")
    expect(dialog(page)).to_contain_text("revokes 1 token, whose holders will be locked out: game")
    page.goto(f"{api.base_url}/#/?page=tokens")
    press(page.get_by_role("row", name="boss"), "Revoke")
    expect(dialog(page)).to_contain_text("the last admin token")
    press(dialog(page), "Revoke")
    expect(page.get_by_label("locks me out")).to_be_focused()
    assert len(api.get("/v1/tokens").json()["tokens"]) == 2
