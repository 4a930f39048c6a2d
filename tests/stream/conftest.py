"""A real browser."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import cannot_run

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    found = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    )
    if not found:
        cannot_run("there is no chromium on PATH; CHROMIUM names another")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found, args=["--disable-gpu"])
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
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda it: "//127.0.0.1:" in it.url or faults.append(it.url))
    yield page
    page.evaluate("location.protocol == 'http:' && localStorage.clear()")
    page.close()
    assert faults == []
