"""Totals, decisions, rules, personal data, a game's settings and an arena's ranks, in Chromium."""

import json
import re

from playwright.sync_api import expect

from livetally_stream.compaction.run import compact
from scripts.local_service import eventually
from tests.records import answer, gold
from tests.stream.dashboard.steps import JOB_MS, dialog, downloaded, press, tile


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def test_the_overview_leads_with_the_audited_totals(page, url, client, pets):
    items = [f"i{n}" for n in range(40)]
    client.register(pets, {it: {"site": "ab"[n % 2], "file": it} for n, it in enumerate(items)})
    client.send(pets, [answer(it, who, "cat") for it in items for who in "pq"])
    page.goto(f"{url}/#/{pets}")
    start = page.get_by_role("link", name="Start an audit")
    expect(start).to_have_attribute("href", f"#/{pets}/review?queue=audit")
    truths = {it: "dog" if n % 4 == 0 else "cat" for n, it in enumerate(items)}
    client.send(pets, [{"item": it, "audit": True, "value": truths[it]} for it in items])
    client.resync(pets, wait=True)
    expect(tile(page, "Accuracy")).to_have_text("75.0%", timeout=JOB_MS)
    expect(page.get_by_role("group", name="Accuracy", exact=True)).to_contain_text("95% interval")
    expect(page.get_by_label("Group by").locator("option")).to_have_text(
        ["nothing", "site", "week"]
    )
    page.get_by_label("Group by").select_option("site")
    expect(page.get_by_role("row", name=re.compile("^a 50.0%"))).to_be_visible(timeout=JOB_MS)
    page.get_by_label("Show").select_option("share:dog")
    expect(page.get_by_role("row", name=re.compile("^b 0.0%"))).to_be_visible()


def test_decisions_and_corrections_arrive_live(page, url, client, pets):
    page.goto(f"{url}/#/{pets}/decisions")
    expect(page.get_by_text("No decisions yet")).to_be_visible()
    client.send(pets, [gold(f"i{n}", "cat") for n in range(30)], wait=True)
    client.send(pets, gold("i7", "dog"))
    expect(page.locator("tbody tr").first).to_contain_text(re.compile("i7corrected.*dog"))
    press(page, "Next")
    expect(page.locator("tbody tr")).to_have_count(31 - 25)
    press(page, "Corrected")
    expect(page.locator("tbody a")).to_have_text(["i7"])


def test_a_rule_is_previewed_before_it_acts_and_its_pause_is_lifted(page, url, client, pets):
    client.create_project(**client.project(pets) | {"settle": {"confidence": 0.8}})
    rounds = [[gold(it, "cat"), answer(it, "ann", "cat"), answer(it, "bob", "dog")] for it in "abc"]
    client.send(pets, [record for records in rounds for record in records], wait=True)
    before = client.project(pets)
    page.goto(f"{url}/#/{pets}/rules")
    press(page, "Add a rule")
    dialog(page).get_by_role("combobox", name="Rule").select_option("gold")
    page.get_by_label("Latest answers on gold").clear()  # in Firefox, `fill` would add to it
    page.get_by_label("Latest answers on gold").fill("3")
    expect(dialog(page)).to_contain_text("would stop 1 of 2 annotators", timeout=JOB_MS)
    # Both in one step, so that no preview of this change can have come before Save is pressed.
    page.get_by_label("Hours").evaluate("it => { it.value = 2; it.form.requestSubmit(); }")
    expect(dialog(page)).to_contain_text("Read the preview first", timeout=JOB_MS)
    expect(dialog(page).get_by_role("row", name="bob")).to_contain_text("until")
    assert client.project(pets) == before
    press(page, "Save")
    expect(page.get_by_text("Pause, for 2 hours, anyone whose accuracy")).to_be_visible()
    assert client.project(pets) | {"rules": []} == before
    eventually(lambda: [*client.actions(pets)], "the pause")
    press(page, "Remove")
    press(dialog(page), "Remove")
    expect(page.get_by_text("No rules")).to_be_visible()
    follow(page, "See who has been paused or banned")
    expect(page.get_by_role("row", name="bob")).to_contain_text("Rule: Accuracy on gold")
    press(page, "Resume")
    expect(page.get_by_role("row", name="bob resumed")).to_be_visible()


def test_a_person_is_paused_merged_downloaded_and_erased(page, url, client, pets):
    records = [
        answer("i", "visitor/1", "cat"),
        answer("j", "ann", "cat"),
        answer("j", "bob", "cat"),
    ]
    client.send(pets, records, wait=True)
    page.goto(f"{url}/#/{pets}/annotator?id=visitor/1")
    press(page, "Pause")
    page.get_by_label("Reason").fill("On leave")
    press(dialog(page), "Pause")
    expect(page.get_by_role("row", name="paused for good")).to_contain_text("On leave")
    press(page, "Merge into another id")
    page.get_by_label("The id that stays").fill("anne")
    expect(dialog(page)).to_contain_text("No one has answers here as anne")
    page.get_by_label("The id that stays").fill("ann")
    expect(dialog(page)).to_contain_text("ann has 1 answer here")
    page.get_by_label("both ids are one person").check()
    press(page, "Merge for good")
    expect(page.get_by_role("heading", level=1)).to_have_text("ann")
    expect(tile(page, "Answers")).to_have_text("2")
    data = json.loads(downloaded(page, "Download their data").read_text())
    assert data["ids"] == ["ann", "visitor/1"]
    press(page, "Erase")
    page.get_by_label("to confirm").fill("yes")
    press(page, "Erase for good")
    expect(dialog(page).get_by_role("alert")).to_contain_text("Type the word")
    page.get_by_label("to confirm").fill("erase")
    press(page, "Erase for good")
    page.mouse.move(0, 0)
    expect(page.locator("tbody a")).to_have_text(["bob"])


def test_an_erasure_is_explained_while_reads_are_refused(page, api, driver):
    driver.create().send([answer("i", "ann", "cat"), answer("i", "bob", "cat")])
    driver.service.projects.request_erasure(driver.name, ["ann"])

    def look_while_it_is_counted_again():
        if page.url == "about:blank" and api.get(f"{base}/annotators").status_code == 503:
            page.goto(f"{api.base_url}/#/{driver.name}/annotators")
            expect(page.get_by_text("This will be back shortly").first).to_be_visible()
            expect(page.get_by_role("alert")).to_contain_text("Data is being erased")
            expect(page.get_by_text("Erasing", exact=True)).to_be_visible()
        driver.counter.catch_up()

    base = f"/v1/projects/{driver.name}"
    compact(driver.service, driver.name, owner_step=look_while_it_is_counted_again)
    driver.finish_erasing()
    expect(page.locator("tbody a")).to_have_text(["bob"])
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_games_settings_are_saved_without_losing_anyone_elses(page, url, client, pets):
    page.goto(f"{url}/#/{pets}/game")
    expect(page.get_by_text("There is no settle rule")).to_be_visible()
    press(page, "Change")
    page.get_by_label("Visitors a minute").fill("10")
    client.create_project(**client.project(pets) | {"settle": {"confidence": 0.8}})
    before = client.project(pets)
    press(page, "Save")
    expect(tile(page, "Visitors")).to_have_text("10")
    assert client.project(pets) == before | {"play": before["play"] | {"anonymous": 10}}
    press(page, "Change")
    client.create_project(**before)
    press(page, "Save")
    expect(dialog(page)).to_contain_text("Someone else has just changed this")


def test_an_arena_has_ranks_and_chances_in_place_of_a_review(page, url, client, project):
    client.create_project(project, "pairwise")
    pairs = [("oat", "rye"), ("rye", "spelt"), ("oat", "spelt")] * 40
    votes = [
        {"left": pair[n % 2], "right": pair[1 - n % 2], "annotator": f"p{n}", "value": pair[0]}
        for n, pair in enumerate(pairs)
    ]
    client.send(project, votes)
    client.resync(project, wait=True)
    page.goto(f"{url}/#/{project}")
    follow(page, "Ranks")
    expect(page.get_by_role("link", name="Review")).to_have_count(0)
    expect(page.locator("tbody a")).to_have_text(["oat", "rye", "spelt"])
    expect(page.get_by_title("oat against rye")).to_have_text(re.compile(r"^[89]\d%"))
    press(page, "Is truly better")
    expect(page.get_by_title("spelt against oat")).to_have_text("<1%")
