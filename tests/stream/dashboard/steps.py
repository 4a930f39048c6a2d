"""What the dashboard's tests do again and again."""

import pytest

JOB_MS = 60_000  # for what waits on a job, which first has to start a process


def tile(page, name):
    return page.get_by_role("group", name=name, exact=True).locator("strong")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def dialog(page):
    return page.get_by_role("dialog").last


def choose(page, content, name="answers.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": content.encode()}
    dialog(page).locator("[type=file]").set_input_files(file)


def skip_in_firefox(page, what):
    """End the test here if it is in Firefox, where Playwright cannot do this."""
    if page.context.browser.browser_type.name == "firefox":
        pytest.skip(f"in Firefox, Playwright cannot {what}")


def downloaded(page, name):
    skip_in_firefox(page, "see the download of a file that the page made")
    with page.expect_download() as download:
        press(page, name)
    return download.value.path()
