"""Setting gold, and the review queue, in Chromium."""

import pytest
from playwright.sync_api import expect
from pycocotools import mask as coco

from tests.core.test_content import as_records, crowd
from tests.records import answer, gold
from tests.stream.dashboard.steps import dialog, press, tile


def test_gold_is_set_and_withdrawn(page, url, client, pets):
    client.send(pets, [answer("i", "p", "cat"), gold("i", "cat", time="2099-01-01")], wait=True)
    page.goto(f"{url}/#/{pets}/item?id=i")
    press(page, "Set gold")
    page.get_by_label("Known value").select_option("dog")
    press(page.get_by_role("dialog"), "Set gold")
    expect(tile(page, "Estimate")).to_have_text("dog")
    assert client.item(pets, "i")["gold"]
    press(page, "Withdraw gold")
    expect(tile(page, "Estimate")).to_have_text("cat")
    decisions = page.locator("[data-key=Decisions] tbody tr")
    expect(decisions).to_contain_text(["reopened", "correcteddog goldwas cat", "settledcat gold"])


def test_an_answer_becomes_the_option_that_it_spells(page, url, client, project):
    client.create_project(project, "choice")
    client.send(project, {"item": "i", "options": ["Oslo", "Paris", "Rome"]}, wait=True)
    client.send(project, answer("i", "p", "paris"), wait=True)
    page.goto(f"{url}/#/{project}/item?id=i")
    press(page, "Use as gold")
    press(dialog(page), "Set gold")
    expect(page.get_by_text("Gold is set.")).to_be_visible()
    assert client.item(project, "i")["estimate"] == "Paris"


@pytest.mark.firefox_in_ci
def test_a_selected_span_is_the_text_that_was_meant(page, url, client, project):
    """The first item's spans count characters, and the second's count tokens."""
    text = "Dear Ann 🙂,\r\n\r\nwe met Bob in New York"
    client.create_project(project, "spans")
    client.register(project, {"characters": {"text": text}, "tokens": {"text": text}})
    for item, (start, end), place in (("characters", (5, 8), (29, 37)), ("tokens", (1, 2), (7, 9))):
        given = {"start": start, "end": end, "label": "name"}
        client.send(project, answer(item, "p", [given]), wait=True)
        page.goto(f"{url}/#/{project}/item?id={item}")
        expect(page.get_by_text(f"Positions are read as {item}.")).to_be_visible()
        press(page, "Set gold")
        page.get_by_role("textbox", name="Text").evaluate(
            "box => box.setSelectionRange(box.value.indexOf('New'), box.value.length)"
        )
        press(page, "Add the selection")
        expect(dialog(page).locator("mark")).to_have_text(["Annname", "New Yorkname"])
        press(dialog(page), "Set gold")
        expect(tile(page, "Confidence")).to_have_text("1.00")
        spans = client.item(project, item)["estimate"]
        assert [(it["start"], it["end"]) for it in spans] == [(start, end), place]


@pytest.mark.firefox_in_ci
def test_items_are_reviewed_from_the_keyboard(page, url, client, project):
    rule = {"confidence": 0.999, "max_answers": 3}
    client.create_project(project, "categorical", "majority", classes=["cat", "dog"], settle=rule)
    records = [answer("disputed", *it) for it in enumerate(["cat", "cat", "dog"])]
    client.send(
        project, [*records, answer("open", 0, "dog"), {"item": "bare", "metadata": {}}], wait=True
    )
    page.goto(f"{url}/#/{project}/review")

    def type_then_see(keys, title):
        for key in keys:
            page.keyboard.press(key)
        expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()

    type_then_see([], "disputed")
    type_then_see(["2", "Enter"], "open")
    assert client.item(project, "disputed")["estimate"] == "dog"
    type_then_see(["u"], "disputed")
    assert "gold" not in client.item(project, "disputed")
    type_then_see(["ArrowRight"], "open")
    page.keyboard.press("Enter")
    expect(page.get_by_text("You have skipped 1 item")).to_be_visible()
    assert [(it["item"], it["estimate"]) for it in client.items(project, state="gold")] == [
        ("open", "dog")
    ]


def test_likely_wrong_labels_are_reviewed_first(page, url, client, project):
    answers, features, _ = crowd("categorical")
    client.create_project(project, "categorical", classes=[*"abc"])
    client.send(project, [*answers, *as_records(features)])
    client.resync(project, wait=True)
    page.goto(f"{url}/#/{project}/item?id=i599")
    expect(page.get_by_text("predicted", exact=True)).to_be_visible()
    page.goto(f"{url}/#/{project}")
    expect(page.get_by_text("of the variance in the crowd's estimates")).to_be_visible()
    page.get_by_role("link", name="likely wrong labels to review").click()
    expect(page.get_by_text("contested", exact=True)).to_be_visible()


def test_gold_is_no_success_while_no_worker_counts(page, api, driver, monkeypatch):
    monkeypatch.setattr("livetally_stream.api.waiting.WAIT_SECONDS", 0.2)
    driver.create().send(answer("i", "p", "cat"))
    page.goto(f"{api.base_url}/#/{driver.name}/item?id=i")
    press(page, "Set gold")
    press(dialog(page), "Set gold")
    expect(dialog(page)).to_contain_text("no worker has counted it")
    expect(page.locator("#connection")).to_contain_text("Stalled")
    driver.catch_up()
    expect(page.locator("#connection")).to_contain_text("Live")


@pytest.mark.parametrize(
    ("kind", "value", "typed", "warning", "then"),
    [
        ("vector", [1, 2], "1 2 3", "Its size is 3, but the answers' is 2", "No answer fits"),
        ("ranking", ["a", "b"], "a\nc", "No answer ranks “c”", "Gold is set."),
    ],
    ids=["size", "option"],
)
def test_gold_that_does_not_fit_is_warned_of_first(
    page, url, client, project, kind, value, typed, warning, then
):
    client.create_project(project, kind)
    client.send(project, answer("i", "p", value), wait=True)
    page.goto(f"{url}/#/{project}/item?id=i")
    press(page, "Set gold")
    page.get_by_label("Known value").fill(typed)
    press(dialog(page), "Set gold")
    expect(dialog(page).get_by_role("alert")).to_contain_text(warning)
    assert "gold" not in client.item(project, "i")
    page.get_by_label("Set it anyway").check()
    press(dialog(page), "Set gold")
    expect(page.get_by_text(then)).to_be_visible()


SQUARE = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='100' height='100'/>"


@pytest.mark.parametrize("kind", ["box", "keypoints", "mask"])
def test_gold_is_drawn_on_the_picture(page, url, client, project, kind):
    given = {
        "box": [1, 1, 9, 9],
        "keypoints": [[9, 9]],
        "mask": {"size": [100, 100], "counts": [10_000]},
    }
    client.create_project(project, kind)
    records = [answer("i", "p", given[kind]), {"item": "i", "metadata": {"image_url": SQUARE}}]
    client.send(project, records, wait=True)
    page.goto(f"{url}/#/{project}/item?id=i")
    page.wait_for_function("() => document.querySelector('.picture img')?.complete")
    press(page, "Set gold")
    frame = dialog(page).locator(".picture").bounding_box()

    def at(x, y):
        return frame["x"] + frame["width"] * x / 100, frame["y"] + frame["height"] * y / 100

    if kind == "mask":
        for corner in ((0.2, 0.2), (20, 0.2), (20, 99.8), (0.2, 99.8)):
            page.mouse.click(*at(*corner))
    else:
        page.mouse.move(*at(20, 30))
        page.mouse.down()
        page.mouse.move(*at(60, 80))
        if kind == "box":
            expect(page.locator(".outline")).to_be_visible()
            page.mouse.move(*at(-20, 80))  # past the picture's edge
        page.mouse.up()
    if kind == "keypoints":
        page.get_by_label("Y of point 1").fill("")
        press(dialog(page), "Set gold")
        expect(dialog(page).get_by_role("alert")).to_contain_text("both an X and a Y")
        page.get_by_label("Y of point 1").fill("80")
    press(dialog(page), "Set gold")
    expect(page.get_by_text("Gold is set.")).to_be_visible()
    estimate = client.item(project, "i")["estimate"]
    if kind == "mask":
        assert coco.area(estimate) == 20 * 100
    else:
        assert estimate == {"box": [0, 30, 20, 80], "keypoints": [[60, 80]]}[kind]


def test_an_estimate_is_explained(page, url, client, pets):
    """Those who always say the opposite make cat likelier by saying dog."""
    truths = {f"g{n}": ("cat", "dog")[n % 2] for n in range(60)}
    opposite = {"cat": "dog", "dog": "cat"}
    records = [gold(*it) for it in truths.items()]
    records += [answer(item, who, opposite[it]) for item, it in truths.items() for who in "ab"]
    client.create_project(
        pets, "categorical", "dawid-skene", classes=[*opposite], settle={"confidence": 0.6}
    )
    client.send(pets, [*records, answer("i", "a", "dog"), answer("i", "b", "dog")])
    client.resync(pets, wait=True)
    page.goto(f"{url}/#/{pets}/item?id=i")
    expect(page.get_by_text("2 answers that did not say cat made it more likely")).to_be_visible()
    expect(page.get_by_text("An item settles at confidence 0.6")).to_be_visible()
    expect(page.get_by_role("row", name="a colluding dog")).to_contain_text("+")
