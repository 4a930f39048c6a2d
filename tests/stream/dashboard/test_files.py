"""Uploads, exports and backups, in Chromium."""

import csv
import re
from dataclasses import fields

import pytest
from playwright.sync_api import expect

from livetally.io.options import ReadOptions
from tests.records import answer
from tests.stream.dashboard.steps import choose, dialog, downloaded, press, tile


def test_a_dropped_file_becomes_a_project(page, url, client, project):
    content = "picture,who,first,second\ni,p,cat,old\ni,q,dog,old\nj,p,owl,young\n"
    page.goto(url)
    expect(page.get_by_role("button", name="From a file")).to_be_visible()
    drop = """([name, content]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([content], name));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(drop, [f"{project}.csv", content])
    expect(dialog(page).get_by_role("alert")).not_to_be_empty()
    expect(dialog(page)).not_to_contain_text("--")
    for field, column in (("item", "picture"), ("annotator", "who"), ("value", "first")):
        page.locator(f"[name={field}_column]").select_option(column)
    expect(page.get_by_role("textbox", name="Classes")).to_have_value("cat\ndog\nowl")
    expect(page.get_by_role("row", name="j p owl")).to_be_visible()
    press(page, "Create")
    expect(dialog(page)).to_contain_text("Took 3 records")
    press(page, "Done")
    expect(tile(page, "Answers")).to_have_text("3")
    assert client.project(project)["classes"] == ["cat", "dog", "owl"]


def test_every_option_that_a_message_can_advise_has_a_control(page, url):
    page.goto(url)
    flags = " ".join("--" + it.name.replace("_", "-") for it in fields(ReadOptions))
    reword = "async (it) => (await import('/dashboard/forms/wording.js')).inPlainWords(it)"
    assert "--" not in page.evaluate(reword, flags)
    for message, plain in (
        ("say --item-column 'a' --item-column 'b'", "set “Item” to 'a' and 'b'"),
        ("or say --annotator-column '' if so", "or set “Annotator” to “None” if so"),
        ("say --box-format xywh if so", "set “A box's numbers” to “A corner and the size” if so"),
        ("it's data, so add --no-header", "it's data, so tick “It has no header”"),
        ("'use --wide' is no class", "'use --wide' is no class"),
        ("`livetally restore` reads it", "use “Restore”, on the page of projects"),
    ):
        assert page.evaluate(reword, message) == plain


def test_a_table_of_counts_is_read_by_its_layout(page, url, client, project, file):
    page.goto(url)
    press(page, "From a file")
    dialog(page).locator("[type=file]").set_input_files(file("item,cat,dog\ni,3,1\nj,0,2\n"))
    page.get_by_label("Project's name").fill(project)
    page.get_by_label("Layout").select_option("Counts of votes")
    expect(page.get_by_role("textbox", name="Classes")).to_have_value("cat\ndog")
    press(page, "Create")
    expect(dialog(page)).to_contain_text("Took 6 records")


def test_typed_classes_stay_until_the_file_gives_others(page, url, client, project, file):
    page.goto(url)
    press(page, "From a file")
    content = "item,annotator,value,size\ni,p,low,big\ni,q,high,small\nj,p,mid,big\n"
    dialog(page).locator("[type=file]").set_input_files(file(content, f"{project}.csv"))
    classes = page.get_by_role("textbox", name="Classes")
    expect(classes).to_have_value("high\nlow\nmid")
    classes.fill("low\nmid\nhigh")
    page.locator("[name=kind]").select_option("ordinal")
    expect(dialog(page).locator("[aria-busy]")).to_have_count(0)
    expect(classes).to_have_value("low\nmid\nhigh")
    page.locator("[name=value_column]").select_option("size")
    expect(classes).to_have_value("big\nsmall")
    classes.fill("small\nbig")
    page.locator("[name=item_column]").select_option("item")
    press(page, "Create")
    expect(dialog(page)).to_contain_text("Took 3 records")
    assert client.project(project)["classes"] == ["small", "big"]


def test_every_bad_row_is_listed_and_a_mended_file_is_asked_for_again(page, url, pets, file):
    rows = [f"i{n},p,{'cat' if n % 2 else '=cow'}" for n in range(300)]
    path = file("\n".join(["item,annotator,value", *rows]))
    page.goto(f"{url}/#/{pets}")
    press(page, "Upload")
    dialog(page).locator("[type=file]").set_input_files(path)
    expect(dialog(page)).to_contain_text("150 records will be taken, and 150 left out")
    path.write_text(path.read_text() + "\nlast,p,dog")
    press(dialog(page), "Upload")
    expect(dialog(page)).to_contain_text("Choose it again")
    dialog(page).locator("[type=file]").set_input_files([])
    dialog(page).locator("[type=file]").set_input_files(path)
    press(dialog(page), "Upload")
    expect(dialog(page)).to_contain_text("Took 151 records, and left out 150")
    expect(dialog(page).locator("tbody tr")).to_have_count(150)
    listed = [*csv.reader(downloaded(page, "Download the list").read_text().splitlines())][1:]
    assert [place for place, _ in listed] == [f"line {n}" for n in range(2, 302, 2)]
    assert all("'=cow' is not one of the classes" in cause for _, cause in listed)


def test_refusals_are_in_view_and_name_the_controls(page, url, client, pets):
    page.set_viewport_size({"width": 1366, "height": 650})
    page.goto(f"{url}/#/{pets}")
    press(page, "Upload")
    page.get_by_label("It holds").select_option("gold")
    choose(page, "item,annotator,value\ni,p,cat\ni,q,dog\n")
    press(dialog(page), "Upload")
    problem = dialog(page).get_by_role("alert")
    expect(problem).to_contain_text("'p' and 'q' disagree on 'i'")
    page.get_by_label("It holds").select_option("")
    choose(page, "HITId,WorkerId,Answer.pet,Answer.age\ni,q,cat,3\n")
    page.get_by_text("More ways to read it").click()
    expect(problem).to_contain_text("choose with “Question”")
    expect(problem).to_be_in_viewport(ratio=1)
    page.locator("[name=question]").select_option("pet")
    press(dialog(page), "Upload")
    expect(dialog(page)).to_contain_text("Took 1 record")
    assert [it.get("annotator") for it in client.annotations(pets)] == ["q"]


@pytest.mark.config(max_lag=0.001)
def test_a_cancelled_upload_stops_and_says_what_was_taken(page, api, driver):
    """With no worker, the upload waits after its first chunk."""
    page.goto(f"{api.base_url}/#/{driver.create().name}")
    press(page, "Upload")
    choose(page, "item,annotator,value\n" + "".join(f"i{n},p,cat\n" for n in range(5000)))
    press(dialog(page), "Upload")
    expect(page.get_by_role("progressbar")).to_have_js_property("value", 0.4)
    press(page, "Cancel")
    expect(dialog(page)).to_contain_text("2,000 records had been taken")
    driver.catch_up()
    assert driver.status()["annotations"] == 2000


def test_annotators_work_is_exported_between_two_dates(page, url, client, pets):
    client.send(pets, [answer(day, "p", "cat", time=f"2026-03-0{day}", seconds=2) for day in "123"])
    page.goto(f"{url}/#/{pets}")
    press(page, "Export")
    page.get_by_label("Contents").select_option("work")
    dialog(page).get_by_label("From").fill("2026-03-02")
    assert downloaded(page, "Download").read_text().splitlines()[1].startswith("p,2,2,4.0,")


def test_an_export_that_cannot_be_made_says_why(page, url, client, project):
    client.create_project(project, "boxes")
    client.send(project, answer("i", "p", [[1, 2, 30, 40]]), wait=True)
    page.goto(f"{url}/#/{project}")
    press(page, "Export")
    page.get_by_label("Format").select_option("label-studio")
    page.get_by_label("Exact: run the batch").uncheck()
    press(page, "Download")
    expect(dialog(page).get_by_role("alert")).to_contain_text("needs the picture's size")


def test_an_export_is_exact_and_a_backup_is_restored(page, url, client, pets):
    client.ban(pets, "cheat")
    client.send(pets, [answer("i", "p", "cat"), answer("i", "cheat", "dog")])
    page.goto(f"{url}/#/{pets}")
    press(page, "Export")
    assert re.match(r"i,cat,[\d.]+,1,", downloaded(page, "Download").read_text().splitlines()[1])
    press(page, "Export")
    page.get_by_label("Contents").select_option("backup")
    backup = downloaded(page, "Download")
    press(page, "Delete")
    page.get_by_label("Type its name").fill(pets)
    press(page, "Delete for good")
    press(page, "Restore")
    dialog(page).locator("[type=file]").set_input_files(backup)
    dialog(page).locator("[name=name]").fill(pets)
    press(dialog(page), "Restore")
    expect(dialog(page)).to_contain_text("Took 2 records")
    assert [it["annotator"] for it in client.annotators(pets, only="banned")] == ["cheat"]
