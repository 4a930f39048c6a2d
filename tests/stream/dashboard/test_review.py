"""The review queue and the audit, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from livetally import Tally
from livetally.simulation import TASKS, simulate
from livetally_stream import Client
from scripts.local_service import http_role
from scripts.ports import free_port
from tests.records import answer, audit, gold
from tests.stream.dashboard.steps import dialog, press, skip_in_firefox
from tests.stream.dashboard.test_accessibility import faults_on
from tests.stream.dashboard.test_gold import SQUARE

SAVES = re.compile(r"/annotations\?wait")


def dispute(client, project, items):
    """Give each item the answers cat, cat and dog, which leave it disputed."""
    rule = {"confidence": 0.999, "max_answers": 3}
    client.create_project(project, "categorical", "majority", classes=["cat", "dog"], settle=rule)
    said = [*enumerate(["cat", "cat", "dog"])]
    client.send(project, [answer(item, *it) for item in items for it in said], wait=True)


def known(client, project):
    return {it["item"]: it["estimate"] for it in client.items(project, state="gold")}


def type_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def see(page, item):
    """Wait until this item is in hand, and nothing is being saved."""
    expect(page.get_by_role("heading", name=item, exact=True)).to_be_visible()
    expect(page.get_by_text("Saving")).to_have_count(0)


def in_hand(page):
    return page.locator(".review .title h2")


def hold_next_save(page):
    """Keep the next save from the service. Returns a function that gives its request."""
    held = []
    page.route(SAVES, lambda route: held.append(route), times=1)

    def request():
        for _ in range(1000):  # Playwright hands a route over only during one of its own calls
            if held:
                break
            page.wait_for_timeout(20)
        return held[0]

    return request


def test_keys_act_in_order_and_on_their_own_items(page, url, client, project):
    skip_in_firefox(page, "read the body of a request that it holds")
    dispute(client, project, "abcd")
    page.goto(f"{url}/#/{project}/review")
    see(page, "a")

    # Enter goes to the choice, and not to the button that was last clicked.
    type_keys(page, "Enter")
    see(page, "b")
    type_keys(page, "Enter")
    see(page, "c")
    press(page, "Undo")
    see(page, "b")
    type_keys(page, "2", "Enter")
    see(page, "c")
    assert known(client, project) == {"a": "cat", "b": "dog"}

    # Enter on a choice that was tabbed to sets that one. A second Enter is not for the next
    # item, and U waits for the save.
    save = hold_next_save(page)
    page.get_by_role("button", name="dog").focus()
    type_keys(page, "Enter", "Enter", "u")
    assert save().request.post_data_json == {"item": "c", "gold": True, "value": "dog"}
    save().continue_()
    expect(page.get_by_text("Undone on c.")).to_be_visible()
    see(page, "c")
    assert known(client, project) == {"a": "cat", "b": "dog"}

    # The editor is closed during a slow save, and the reviewer tries to go on.
    save = hold_next_save(page)
    type_keys(page, "e")
    page.get_by_label("Known value").select_option("dog")
    press(dialog(page), "Set gold")
    save()
    type_keys(page, "Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    type_keys(page, "ArrowRight")
    save().continue_()
    see(page, "d")
    assert known(client, project) == {"a": "cat", "b": "dog", "c": "dog"}
    type_keys(page, "u")
    see(page, "c")
    assert known(client, project) == {"a": "cat", "b": "dog"}


def test_another_reviewers_gold_brings_a_warning_and_undo_restores_it(page, url, client, project):
    dispute(client, project, "abcd")
    page.goto(f"{url}/#/{project}/review")
    see(page, "a")
    client.send(project, [audit("a", "dog"), gold("b", "dog")], wait=True)
    type_keys(page, "Enter")
    expect(dialog(page)).to_contain_text("has been audited, as “dog”")
    press(dialog(page), "Replace")
    see(page, "c")  # b needs no one now
    assert known(client, project) == {"a": "cat", "b": "dog"}
    type_keys(page, "u")
    see(page, "a")
    assert client.item(project, "a").items() >= {"estimate": "dog", "audit": True}.items()

    # The other reviewer comes second this time, and an undo leaves their gold alone.
    type_keys(page, "ArrowRight")
    see(page, "c")
    type_keys(page, "Enter")
    see(page, "d")
    client.send(project, gold("c", "dog"), wait=True)
    type_keys(page, "u")
    expect(dialog(page)).to_contain_text("Someone else has set this item's gold, as “dog”")
    press(dialog(page), "Cancel")
    see(page, "c")
    assert known(client, project) == dict.fromkeys("abc", "dog")


def test_every_item_is_offered_however_the_list_moves(page, url, client, project):
    items = [f"i{number:02}" for number in range(53)]
    dispute(client, project, items)
    page.goto(f"{url}/#/{project}/review")
    see(page, "i00")
    # The items that the first page lacks become the least sure, and the others are dealt with.
    moves = [answer(item, "late", "dog") for item in items[50:]]
    client.send(project, [*moves, *(gold(item, "cat") for item in items[1:50])], wait=True)
    for item in items[50:]:
        type_keys(page, "ArrowRight")
        see(page, item)
    type_keys(page, "Enter")
    expect(page.get_by_text("You have skipped 3 items")).to_be_visible()
    client.send(project, [gold("i50", "cat"), gold("i51", "cat")])
    expect(page.get_by_text("You have skipped 1 item")).to_be_visible()
    press(page, "Offer them again")
    see(page, "i00")
    type_keys(page, "Enter")
    expect(page.get_by_text("Nothing left to review")).to_be_visible()
    dispute(client, project, ["new"])
    see(page, "new")


def test_a_review_outlasts_a_crash(page, redis_url, project, tmp_path):
    skip_in_firefox(page, "read the body of a request that it holds")
    arguments, port = ("serve", "--data", tmp_path / "data", "--redis", redis_url), free_port()
    page.route("**/resync", lambda route: route.abort())
    with http_role(tmp_path / "log", *arguments, port=port) as (service, url), Client(url) as api:
        dispute(api, project, "abc")
        page.goto(f"{url}/#/{project}/review")
        see(page, "a")
        type_keys(page, "Enter")
        expect(page.get_by_text("Gold is set on a.")).to_be_visible()

        # The gold is stored, but the service dies before the page hears so.
        save = hold_next_save(page)
        type_keys(page, "2", "Enter")
        save().fetch()
        service.process.kill()
        save().abort()
        expect(page.get_by_text("Your change will be sent again")).to_be_visible()
    with http_role(tmp_path / "log", *arguments, port=port), Client(url) as api:
        see(page, "c")
        assert known(api, project) == {"a": "cat", "b": "dog"}
        type_keys(page, "u")
        see(page, "b")
        assert known(api, project) == {"a": "cat"}


def test_an_audit_is_drawn_and_answered_blind(page, url, client, project):
    dispute(client, project, "abcdef")
    client.send(project, [gold(item, "cat") for item in "abcdef"], wait=True)
    page.goto(f"{url}/#/{project}/review?queue=audit")
    press(page, "Draw a sample")
    page.get_by_label("Items in the audit").clear()  # in Firefox, `fill` would add to the number
    page.get_by_label("Items in the audit").fill("2")
    press(dialog(page), "Draw")
    expect(page.get_by_text("0 of 2 audited")).to_be_visible()
    first = in_hand(page).inner_text()
    expect(page.locator(".review").locator("a, table, .badge, [aria-pressed=true]")).to_have_count(
        0
    )
    assert faults_on(page) == []
    type_keys(page, "Enter")
    expect(page.get_by_text("Give an answer first.")).to_be_visible()

    type_keys(page, "2", "Enter")
    expect(page.get_by_text(f"{first} is audited.")).to_be_visible()
    second = in_hand(page).inner_text()
    type_keys(page, "u")
    see(page, first)
    assert client.item(project, first).keys() & {"gold", "audit"} == {"gold"}
    type_keys(page, "2", "Enter")
    see(page, second)

    page.reload()
    expect(page.get_by_text("1 of 2 audited")).to_be_visible()
    see(page, second)
    type_keys(page, "1", "Enter")
    expect(page.get_by_text("The audit is finished")).to_be_visible()
    audited = {it["item"]: it["estimate"] for it in client.items(project) if it.get("audit")}
    assert audited == {first: "dog", second: "cat"}


OPEN_BLIND_EDITOR = """async ([settings, state]) => {
    const { askForGold } = await import("./dashboard/forms/gold.js");
    const save = (value) => void (window.saved = value);
    askForGold(settings, state, undefined, { isAudit: true, save });
}"""


def test_an_auditors_editor_is_the_same_whatever_the_answers(page, url):
    """For every kind. The editor is opened directly, since each draw would start a process."""
    page.goto(url)
    for kind in TASKS.keys() - {"pairwise"}:
        classes, shown = TASKS[kind].default_classes or None, []
        tally = Tally(kind=kind, classes=classes)
        tally.add(simulate(kind, items=2, annotators=5, seed=3).annotations)
        for item in ("item-1", "item-2"):
            state = tally.item(item, answers=True) | {"item": "i"}
            page.evaluate(OPEN_BLIND_EDITOR, [{"kind": kind, "classes": classes}, state])
            shown.append(dialog(page).inner_html())
            press(dialog(page), "Cancel")
            expect(page.get_by_role("dialog")).to_have_count(0)
        assert shown[0] == shown[1], kind

    # The auditor draws in the answers' units, which here are fractions of the picture.
    state = {"item": "i", "estimate": [0.1, 0.1, 0.3, 0.3], "answers": []}
    page.evaluate(OPEN_BLIND_EDITOR, [{"kind": "box"}, state | {"metadata": {"image_url": SQUARE}}])
    expect(dialog(page).locator(".picture svg")).to_have_attribute("viewBox", "0 0 1 1")
    dialog(page).locator(".picture").hover()
    page.mouse.down()
    page.mouse.move(0, 0)
    page.mouse.up()
    press(dialog(page), "Save")
    assert page.evaluate("saved") == pytest.approx([0, 0, 0.5, 0.5], abs=0.01)
