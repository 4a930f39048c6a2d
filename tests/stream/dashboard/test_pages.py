"""The dashboard's pages and lists, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from livetally_stream import Client
from scripts.local_service import eventually, http_role
from scripts.ports import free_port
from tests.records import answer, gold
from tests.stream.dashboard.steps import dialog, press, skip_in_firefox, tile

MARKUP = '<img src=x onerror="document.title=`hacked`"> & <b>bold</b>'


@pytest.mark.quick
def test_a_posted_annotation_appears_without_a_reload(page, url, client, pets):
    page.goto(f"{url}/#/{pets}")
    expect(page.get_by_text("No annotations yet")).to_be_visible()
    client.send(pets, [answer("img-7", "p1", "cat"), answer("img-7", "p2", "cow")])
    expect(tile(page, "Answers")).to_have_text("1")
    expect(page.get_by_text("'cow' is not one of the classes")).to_be_visible()
    page.get_by_role("link", name="Items", exact=True).click()
    client.send(pets, answer("img-8", "p1", "dog"))
    expect(page.get_by_role("row", name="img-8")).to_contain_text("dog")


def test_rejections_are_dismissed_and_a_deleted_project_is_said_so_once(page, url, client, pets):
    notice = page.get_by_role("listitem").filter(has_text="rejected")
    client.send(pets, [answer("i", "p", "cat"), answer("i", "q", "cow")])
    page.goto(f"{url}/#/{pets}")
    press(notice, "Dismiss")
    page.reload()
    expect(page.get_by_text("Nothing, for now")).to_be_visible()
    client.send(pets, [answer("j", "p", "cat"), answer("j", "q", "cow")])
    expect(notice).to_contain_text("1 more record rejected")
    press(notice, "Dismiss")
    client.delete_project(pets)
    expect(page.get_by_role("link", name="See all projects")).to_be_visible()
    expect(page.get_by_text("no project").filter(visible=True)).to_have_count(1)
    client.create_project(pets, "number")
    client.send(pets, [answer("i", "p", 1), answer("i", "q", "cow"), answer("i", "r", "cow")])
    expect(notice).to_contain_text("2 records rejected")


def test_a_confusion_matrix_keeps_the_order_of_the_classes(page, url, client, project):
    classes = ["low", "medium", "high"]
    client.create_project(project, "ordinal", classes=classes)
    client.send(project, [answer(it, who, it) for it in classes for who in "pq"])
    client.resync(project, wait=True)
    page.goto(f"{url}/#/{project}/annotator?id=p")
    expect(page.locator(".heat th")).to_have_text(classes * 2)


def test_an_annotator_is_banned_and_let_back(page, url, client, pets):
    client.send(
        pets,
        [answer("i", "good", "cat"), answer("i", "bad", "dog"), answer("j", "bad", "dog")],
        wait=True,
    )
    page.goto(f"{url}/#/{pets}/annotators")
    press(page.get_by_role("row", name="bad"), "Ban")
    expect(dialog(page)).to_contain_text("Leaving out their 2 answers would change")
    expect(dialog(page)).to_contain_text("leave 1 with no answer")
    press(page.get_by_role("dialog", name="Ban bad?"), "Ban")
    page.mouse.move(0, 0)
    expect(page.get_by_role("row", name="bad")).to_have_count(0)
    eventually(lambda: client.item(pets, "i")["n"] == 1, "the ban")
    page.get_by_role("searchbox").fill("BAD")
    page.get_by_role("link", name="bad").click()
    press(page, "Lift ban")
    expect(page.locator("table.heat")).to_be_visible()
    assert client.item(pets, "i")["n"] == 2
    expect(page.get_by_role("row", name="j dog")).to_be_visible()
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("listitem").filter(has_text="Lifted the ban on bad")).to_be_visible()


def test_the_page_outlives_a_restart(page, redis_installed, tmp_path):
    port, command = free_port(), (tmp_path / "log", "serve", "--data", tmp_path / "data")
    with http_role(*command, port=port) as (_, url), Client(url) as client:
        page.goto(url)
        expect(page.get_by_text("No projects yet")).to_be_visible()
        client.create_project("p", "number")
        client.send("p", answer("i", "p1", 1))
        page.get_by_role("link", name="p", exact=True).click()
        expect(tile(page, "Answers")).to_have_text("1")
        quiet = page.context.new_page()  # it reads nothing more of its own
        quiet.goto(f"{url}/#/p/agreement")
        expect(tile(quiet, "Items")).to_have_text("0")
    for each in (page, quiet):
        expect(each.get_by_text("Disconnected")).to_be_visible()
    quiet.close()
    expect(tile(page, "Answers")).to_have_text("1")
    with http_role(*command, port=port), Client(url) as client:
        client.send("p", answer("i", "p2", 2))
        expect(tile(page, "Answers")).to_have_text("2")
        expect(page.get_by_role("alert")).to_be_hidden()


def test_markup_is_shown_as_text(page, url, client, project):
    client.create_project(project, "categorical", classes=[MARKUP, "__proto__"])
    client.register(project, {MARKUP: {"image_url": "javascript:alert(1)", MARKUP: MARKUP}})
    records = [answer(MARKUP, MARKUP, MARKUP), answer(MARKUP, "p", "__proto__")]
    client.send(project, [*records, answer("i", "p", f"<script>{MARKUP}")])
    client.resync(project, wait=True)
    page.goto(f"{url}/#/{project}")
    expect(page.get_by_role("cell", name="<script>").first).to_be_visible()
    for tab, detail in (("Items", "Metadata"), ("Annotators", "Confusion")):
        page.get_by_role("navigation").get_by_role("link", name=tab, exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(tab)
        page.get_by_role("link", name=MARKUP).first.click()
        expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
        expect(page.get_by_role("heading", name=detail)).to_be_visible()
        expect(page.locator("main :is(img, b, script)")).to_have_count(0)
    assert "hacked" not in page.title()


def test_deleting_an_item_named_like_a_path_deletes_only_that(page, url, client, pets):
    client.send(pets, [answer("..", "p", "cat"), answer("kept", "p", "cat")], wait=True)
    page.goto(f"{url}/#/{pets}/item?id=..")
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_role("row", name="kept")).to_be_visible()
    assert [state["item"] for state in client.items(pets)] == ["kept"]


def test_lists_work_from_the_keyboard_and_keep_the_focus(page, url, client, pets):
    client.send(pets, [answer(f"img-{number:02}", "p", "cat") for number in range(30)], wait=True)
    page.goto(f"{url}/#/{pets}/items")
    page.get_by_role("button", name="Next").press("Enter")
    expect(page.get_by_role("row")).to_have_count(1 + 5)
    page.keyboard.press("/")
    page.keyboard.type("img-1")
    expect(page.get_by_role("row")).to_have_count(1 + 10)
    page.keyboard.press("Tab")
    client.send(pets, answer("img-10", "q", "dog"))
    expect(page.get_by_role("row", name="img-10")).to_contain_text("tie")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("img-10")


def test_the_theme_follows_the_system_until_it_is_chosen(page, url):
    skip_in_firefox(page, "set the system's theme")
    page.emulate_media(color_scheme="dark")
    page.goto(url)
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")
    press(page, "Light theme")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_the_api_docs_load_from_the_service_alone(page, url):
    page.goto(f"{url}/docs")
    expect(page.get_by_text("Post Annotations")).to_be_visible()


def test_a_double_click_lifts_one_ban(page, url, client, pets):
    for name in "ab":
        client.ban(pets, name)
    page.goto(f"{url}/#/{pets}/annotators?only=banned")
    page.get_by_role("button", name="Lift ban").first.hover()
    for clicks in (1, 2):  # the list has been read again between them
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        expect(page.locator("tr.gone")).to_have_count(1)
    page.mouse.move(0, 0)
    expect(page.get_by_role("button", name="Lift ban")).to_have_count(1)
    assert [it["annotator"] for it in client.annotators(pets, only="banned")] == ["b"]


def test_a_lifted_ban_says_that_they_are_being_counted_again(page, api, driver):
    driver.create().send(answer("i", "p", "cat"))
    driver.ban("p")
    driver.resync()
    page.goto(f"{api.base_url}/#/{driver.name}/annotator?id=p")
    press(page, "Lift ban")
    expect(page.get_by_text("Being counted again")).to_be_visible()
    driver.resync()
    expect(tile(page, "Answers")).to_have_text("1")


def test_a_change_moves_neither_the_scroll_nor_the_row_under_the_pointer(page, url, client, pets):
    client.send(pets, [answer(f"img-{number:02}", "p", "cat") for number in range(25)], wait=True)
    page.goto(f"{url}/#/{pets}/items?search=img")
    row = page.get_by_role("row", name="img-23")
    row.hover()
    place, scroll = row.bounding_box()["y"], page.evaluate("scrollY")
    client.send(pets, [answer("img-0", "p", "cat"), answer("img-23", "p", "dog")])
    expect(row).to_contain_text("dog")
    assert (row.bounding_box()["y"], page.evaluate("scrollY")) == (place, scroll)
    assert scroll > 0
    page.mouse.move(0, 0)
    expect(page.locator("tbody a").first).to_have_text("img-0")


def test_back_returns_to_the_page_and_the_search(page, url, client, pets):
    client.send(pets, [answer(f"ZEBRA-{n:02}.jpg", "p", "cat") for n in range(80)], wait=True)
    page.goto(f"{url}/#/{pets}/items")
    page.get_by_role("searchbox").fill("zebra")
    expect(page.get_by_text("By id.")).to_be_visible()
    for first in ("ZEBRA-25.jpg", "ZEBRA-50.jpg"):
        press(page, "Next")
        expect(page.locator("tbody a").first).to_have_text(first)
    page.get_by_role("link", name="ZEBRA-60").click()
    expect(tile(page, "Estimate")).to_have_text("cat")
    page.go_back()
    expect(page.get_by_text("Page 3")).to_be_visible()
    expect(page.get_by_role("link", name="ZEBRA-60")).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("zebra")
    press(page, "Previous")
    expect(page.locator("tbody a").first).to_have_text("ZEBRA-25.jpg")


def test_numbers_have_enough_digits_to_be_true(page, url, client, project):
    client.create_project(project, "number")
    records = [answer("i", "p", 45.46421), answer("i", "q", 45.46389)]
    client.send(project, [*records, *(gold(f"g{n}", 12345.67) for n in range(799))], wait=True)
    page.goto(f"{url}/#/{project}")
    expect(tile(page, "Settled")).to_have_text("99.9%")
    page.goto(f"{url}/#/{project}/item?id=i")
    for record in records:
        expect(page.get_by_role("cell", name=str(record["value"]), exact=True)).to_be_visible()
    page.goto(f"{url}/#/{project}/item?id=g0")
    expect(tile(page, "Estimate")).to_have_text("12345.67")


def test_a_status_that_fails_is_not_shown_as_zeros(page, api, driver):
    driver.create().send(answer("i", "p", "cat"))
    driver.service.connection.redis.hset(driver.store.keys.checkpoint, "is_ahead_of_log", 1)
    page.goto(str(api.base_url))
    row = page.get_by_role("row", name=driver.name)
    expect(row).to_contain_text("livetally rebuild")
    expect(row.get_by_role("cell", name="0", exact=True)).to_have_count(0)


def test_a_failing_webhook_is_shown_and_removed(page, redis_installed, tmp_path):
    options = ("--data", tmp_path / "data", "--webhook-network", "127.0.0.1/32")
    with http_role(tmp_path / "log", "serve", *options) as (_, url), Client(url) as client:
        client.create_project("p", "binary", classes=["no", "yes"])
        page.goto(f"{url}/#/p/webhooks")
        press(page, "Add a webhook")
        page.get_by_label("URL").fill(f"{url}/no-such-route")
        press(dialog(page), "Add")
        expect(page.get_by_label("Its signing secret")).to_have_value(re.compile("^whsec_"))
        press(page, "Done")
        client.send("p", gold("i", "yes"))
        expect(page.get_by_role("row", name="settled item:i")).to_contain_text("404")
        page.get_by_role("link", name="Overview").click()
        page.get_by_role("link", name="1 webhook failing").click()
        press(page, "Remove")
        press(dialog(page), "Remove")
        expect(page.get_by_text("No webhooks")).to_be_visible()
