"""Each kind's drawing, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from livetally.simulation import TASKS, simulate
from tests.records import answer
from tests.stream.dashboard.steps import press, tile


@pytest.mark.parametrize(
    "kind", [it for it in TASKS if it not in ("binary", "categorical", "mask", "text", "pairwise")]
)
def test_every_answer_is_drawn(page, url, client, project, kind):
    records = simulate(kind, items=1, annotators=5, seed=3).annotations
    client.create_project(project, kind, classes=TASKS[kind].default_classes or None)
    client.send(project, records, wait=True)
    page.goto(f"{url}/#/{project}/item?id=item-1")
    values = [record["value"] for record in records]
    marks = len(values)
    if kind in (
        "multilabel",
        "tags",
        "boxes",
        "labelled-boxes",
        "keypoints",
        "spans",
        "points",
        "segments",
    ):
        marks = sum(len([*filter(None, value)]) for value in values)
    elif kind == "taxonomy":
        marks = sum(len(value.split("/")) for value in values)
    expect(page.locator("svg .answer, .votes > *")).to_have_count(marks)
    assert marks
    row = page.get_by_role("row", name=re.compile("^player-1 "))
    row.hover()
    expect(page.locator(".lit:not(tr)").first).to_have_attribute("data-annotator", "player-1")
    press(row, "Use as gold")
    press(page.get_by_role("dialog"), "Set gold")
    expect(tile(page, "Confidence")).to_have_text("1.00")


def test_text_shows_its_unsure_words_and_stays_text(page, url, client, project):
    client.create_project(project, "text")
    said = ["<b>old</b> grey ship", "<b>old</b> grey ship", "<b>old</b> green ship"]
    client.send(project, [answer("i", *it) for it in enumerate(said)], wait=True)
    page.goto(f"{url}/#/{project}/item?id=i")
    expect(page.locator(".passage")).to_have_text(said[0])
    sure, unsure = (
        page.locator(".word", has_text=it).get_attribute("title") for it in ("ship", "grey")
    )
    assert int(sure[:-1]) > int(unsure[:-1])


def test_a_leaderboard_is_in_order_and_a_competitor_shows_its_record(page, url, client, project):
    client.create_project(project, "pairwise")
    games = [
        ("rye", "oat", "rye"),
        ("oat", "corn", "oat"),
        ("corn", "rye", "rye"),
        ("x", "y", "tie"),
    ]
    fields = ("left", "right", "value")
    client.send(project, [dict(zip(fields, it, strict=True), annotator="p") for it in games])
    client.resync(project, wait=True)
    page.goto(f"{url}/#/{project}")
    expect(page.get_by_text("2 groups that were never compared")).to_be_visible()
    page.goto(f"{url}/#/{project}/items")
    expect(page.locator("tbody tr td:first-child").first).to_have_text("rye")
    expect(page.locator("tbody tr td:first-child").last).to_have_text("corn")
    expect(page.locator("svg.interval")).to_have_count(5)
    page.get_by_role("link", name="oat").click()
    expect(page.locator(".votes > *")).to_have_count(2)
    press(page.get_by_role("row", name="rye > oat"), "Use as gold")
    press(page.get_by_role("dialog"), "Set gold")
    expect(page.get_by_text("Gold is set.")).to_be_visible()
    assert [it["value"] for it in client.annotations(project) if it.get("gold")] == ["rye"]
    pinned = page.locator("[data-key='Pinned comparisons']")
    expect(pinned).to_contain_text("rye > oat")
    press(pinned, "Withdraw")
    expect(pinned).to_have_count(0)
    assert not any(it.get("gold") for it in client.annotations(project))


def test_a_phone_shows_true_counts_and_whole_labels(page, url, client, project):
    client.create_project(project, "categorical", classes=["cat", "dog"])
    client.send(
        project, [answer("i", n, "cat" if n < 300 else "dog") for n in range(500)], wait=True
    )
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{url}/#/{project}/item?id=i")
    expect(page.locator(".tally")).to_have_text(["300", "200"])
    cat, dog = (it.bounding_box() for it in page.locator(".votes").all())
    assert dog["width"] / cat["width"] == pytest.approx(2 / 3, abs=0.01)
    assert cat["x"] + cat["width"] < 390

    client.delete_project(project)
    client.create_project(project, "labelled-boxes")
    box = {"box": [100.5, 200.5, 300.5, 400.5], "label": "traffic light"}
    client.send(project, answer("j", "p", [box]), wait=True)
    page.goto(f"{url}/#/{project}/item?id=j")
    expect(tile(page, "Estimate")).to_contain_text("traffic light")
    press(page, "Set gold")
    is_whole = "inputs => inputs.map(it => it.scrollWidth <= it.clientWidth)"
    assert page.locator(".inputs input").evaluate_all(is_whole) == [True] * 5


@pytest.mark.parametrize("side", [4, 1280])
def test_a_mask_is_painted_where_it_is(page, url, client, project, side):
    """The top right quarter, in a mask that is scaled up and in one that is scaled down."""
    half = side // 2
    mask = {"size": [side, side], "counts": [half * side, *[half] * side]}
    client.create_project(project, "mask")
    client.send(project, answer("i", "p", mask), wait=True)
    page.goto(f"{url}/#/{project}/item?id=i")
    painted = """canvas => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, 640, 640);
        const alpha = data.filter((_, at) => at % 4 == 3);
        return alpha.every((value, at) => value > 0 == (at % 640 >= 320 && at < 320 * 640));
    }"""
    assert page.locator("canvas").evaluate(painted)


def test_long_options_are_told_apart(page, url, client, project):
    options = [
        f"{'a long beginning, ' * 5}{name}{', and a long end' * 5}" for name in ("one", "two")
    ]
    client.create_project(project, "ranking")
    client.send(project, answer("i", "p", options), wait=True)
    page.goto(f"{url}/#/{project}/item?id=i")
    expect(page.locator("svg .name")).to_have_count(2)
    shown = page.locator("svg .name").evaluate_all("names => names.map(it => it.firstChild.data)")
    assert ["one" in shown[0], "two" in shown[1]] == [True, True]


def test_a_picture_that_fails_says_so(page, url, client, pets):
    client.register(pets, {"i": {"image_url": f"{url}/absent.png"}})
    page.goto(f"{url}/#/{pets}/item?id=i")
    expect(page.get_by_text("Its picture could not be loaded")).to_be_visible()
