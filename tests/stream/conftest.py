"""A real browser: Chromium, or Firefox if TEST_BROWSER is `firefox`."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import cannot_run

expect.set_options(timeout=20_000)

BROWSER = os.environ.get("TEST_BROWSER", "chromium")
COMMANDS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
LAUNCH_OPTIONS = {
    "chromium": {"args": ["--disable-gpu"]},
    "firefox": {
        # This makes Playwright speak WebDriver BiDi, which any build of Firefox understands.
        "channel": "moz-firefox",
        # With no screen, Firefox would tell pages that it has no mouse. 6 is a pointer that hovers.
        "firefox_user_prefs": {"ui.primaryPointerCapabilities": 6, "ui.allPointerCapabilities": 6},
    },
}


@pytest.fixture(scope="module")
def browser():
    on_path = next(filter(None, map(shutil.which, COMMANDS[BROWSER])), None)
    if not (found := os.environ.get(BROWSER.upper()) or on_path):
        cannot_run(f"there is no {BROWSER} on PATH; {BROWSER.upper()} names another")
    with sync_playwright() as playwright:
        browser = playwright[BROWSER].launch(executable_path=found, **LAUNCH_OPTIONS[BROWSER])
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def window(browser):
    """A tab holds it open, since a new window costs a second more than a new tab."""
    with browser.new_context() as context:
        context.new_page()
        yield context


@pytest.fixture
def page(window):
    """Fails the test on any script error, breach of the page's policy, or request elsewhere."""
    page, faults = window.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda it: "//127.0.0.1:" in it.url or faults.append(it.url))
    yield page
    page.evaluate("location.protocol == 'http:' && localStorage.clear()")
    page.close()
    assert faults == []
