"""WCAG 2.1 AA, as axe checks it, and the width of a phone."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from livetally.simulation import simulate
from tests.records import answer, gold
from tests.stream.dashboard.steps import JOB_MS, choose, dialog, press

RULES = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"], "resultTypes": ["violations"]}
LONG = "a-very-long-name-" * 4


def faults_on(page):
    violations = Axe().run(page, options=RULES).response["violations"]
    faults = [(it["id"], node["html"]) for it in violations for node in it["nodes"]]
    spare = page.evaluate("innerWidth - document.documentElement.scrollWidth")
    return faults + ["it is wider than the window"] * (spare < 0)


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_every_page_can_be_read_and_used(page, url, client, project, scheme, width):
    crowd = simulate("categorical", items=40, annotators=6, cheaters=0.4, classes=["cat", "dog"])
    client.create_project(project, "categorical", classes=["cat", "dog"], settle={"max_answers": 5})
    odd = [gold("item-1", "cat"), answer(LONG, LONG, "dog"), answer("i", "p", "cow")]
    audit = [{"item": f"item-{n}", "audit": True, "value": "cat"} for n in range(2, 6)]
    client.send(project, [*crowd.annotations, *odd, *audit])
    client.create_project(**client.project(project) | {"rules": [{"on": "cap", "answers": 500}]})
    client.ban(project, "gone")
    client.pause(project, LONG, reason=LONG, hours=48)
    client.resync(project, wait=True)
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 700})
    for path, shown, opener in (
        ("overview?by=week", "By week", "Settings"),
        ("review", "Why this estimate", "Edit"),
        ("items", "Page 1", None),
        (f"item?id={LONG}", "Why this estimate", None),
        ("annotators?search=e", "banned", None),
        ("annotator?id=player-1", "Download all", "Erase"),
        ("decisions", "Page 1", None),
        ("actions", "By hand", None),
        ("rules", "Daily cap", "Add a rule"),
        ("game", "In your page", None),
        ("agreement", "For each class", None),
        ("leaderboard", "Points", None),
        ("webhooks", "No webhooks", None),
    ):
        page.goto(f"{url}/#/{project}/{path}")
        expect(page.locator("main").get_by_text(shown).first).to_be_visible(timeout=JOB_MS)
        assert faults_on(page) == [], path
        if opener:
            press(page, opener)
            expect(dialog(page)).to_be_visible()
            assert faults_on(page) == [], opener
    page.goto(url)
    press(page, "From a file")
    choose(page, "item,annotator,value\ni,p,cat\ni,q,\n")
    expect(page.get_by_text("will be taken")).to_be_visible()
    assert faults_on(page) == []


def test_an_arenas_ranks_can_be_read_on_a_phone(page, url, client, project):
    client.create_project(project, "pairwise")
    names = [LONG, *"abcdefgh"]
    client.send(
        project, [{"left": "z", "right": it, "annotator": "p", "value": it} for it in names]
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{url}/#/{project}/ranks")
    expect(page.get_by_title("h against z")).to_be_attached()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert faults_on(page) == []


def test_every_badge_has_enough_contrast_in_both_themes(page, url):
    words = ["open", "settled", "disputed", "gold", "exact", "live", "tie", "banned", "random"]
    words += ["paused", "corrected", "reopened", "passed"]
    page.goto(url)
    add = """async (words) => {
        const { badge, card } = await import("./dashboard/parts.js");
        document.body.append(card("On a card", words.map(badge)), ...words.map(badge));
    }"""
    page.evaluate(add, words)
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert faults_on(page) == []
