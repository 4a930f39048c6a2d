"""Correcting a file's reading, and uploading several files or questions at once, in Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from livetally_stream.errors import RequestError
from tests.stream.dashboard.steps import choose, dialog, press, skip_in_firefox
from tests.stream.dashboard.test_accessibility import faults_on

CASES = Path(__file__).parents[2] / "cases"


def pick(page, label, choice):
    dialog(page).get_by_role("combobox", name=label, exact=True).select_option(label=choice)


def shows(page, words):
    expect(dialog(page)).to_contain_text(words)


def test_a_control_settles_each_reading_that_is_in_doubt(page, url):
    page.goto(url)
    press(page, "From a file")
    problem = dialog(page).get_by_role("alert")

    choose(page, "Ann,Bob,Cy\n7,8,7\n6,6,6\n9,9,8\n", "Étiquettes été.csv")
    expect(page.get_by_label("Project's name")).to_have_value("Etiquettes-ete")
    expect(problem).to_contain_text("choose the layout “A column for each annotator”")
    pick(page, "Layout", "A column for each annotator")
    expect(problem).to_contain_text("number the rows by choosing “None” there")
    pick(page, "Item", "None: number the rows")
    expect(page.get_by_role("row", name="0 Ann 7")).to_be_visible()

    choose(page, 'item,ann,bob,"Final, agreed"\n1,a,b,a\n2,b,b,b\n', "wide.csv")
    shows(page, "6 records will be taken")
    page.get_by_text("More ways to read it").click()
    pick(page, "Columns to ignore", "Final, agreed")
    shows(page, "4 records will be taken")

    choose(page, "shelf,slot,value\na,1,cat\na,2,dog\n", "unsigned.csv")
    pick(page, "Item", "shelf")
    pick(page, "Item, 2", "slot")
    pick(page, "Annotator", "None: each row is someone else's")
    expect(page.get_by_role("cell", name="a/2")).to_be_visible()

    choose(page, '{"id": 7, "notes": [{"by": {"nick": "ann"}, "said": "cat"}]}', "nested.jsonl")
    pick(page, "Annotator", "notes.by.nick")
    pick(page, "Answer", "Another name…")
    page.keyboard.type("notes.said")
    page.keyboard.press("Tab")
    expect(page.get_by_role("row", name="7 ann cat")).to_be_visible()


def test_what_is_shown_is_what_is_made(page, url, client, project):
    page.goto(url)
    press(page, "From a file")
    choose(page, "item,annotator,value,size\ni,p,cat,big\ni,q,dog,small\nj,p,owl,huge\n")
    page.get_by_label("Project's name").fill(project)
    classes = page.get_by_role("textbox", name="Classes")
    expect(classes).to_have_value("cat\ndog\nowl")
    classes.fill("cat\ndog")
    shows(page, "2 records will be taken, and 1 left out")
    page.get_by_label("Take nothing").check()
    press(page, "Create")
    shows(page, "Nothing was taken, because of 1 bad row")
    with pytest.raises(RequestError, match="no project"):
        client.project(project)

    # An upload that fails after its project is made leaves no project either.
    page.get_by_label("Take nothing").uncheck()
    page.route("**/upload?*", lambda route: route.abort(), times=1)
    press(page, "Create")
    shows(page, "cannot be reached")
    with pytest.raises(RequestError, match="no project"):
        client.project(project)

    held = []
    page.route("**/preview?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/preview?*"):
        pick(page, "Answer", "size")
    press(page, "Create")
    expect(classes).to_be_disabled()
    held[0].continue_()
    shows(page, "Took 3 records")
    assert client.project(project)["classes"] == ["big", "huge", "small"]


def test_several_files_and_all_their_questions_go_in_at_once(page, url, client, project, file):
    header = "item,mood,stars,remark\n"
    sheets = [
        file(header + "i,glad,1.5,x\nj,sad,2.5,y\n", "zoé.csv"),
        file(header + "i,glad,3.5,x\nj,glad,2.5,x\n", "bob.csv"),
    ]
    page.goto(url)
    press(page, "From a file")
    dialog(page).locator("[type=file]").set_input_files(sheets)
    page.get_by_label("Project's name").fill(project)
    pick(page, "Question", "All of them")
    shows(page, f"{project}-stars · new, number · 4 records will be taken")
    expect(dialog(page).locator("[aria-busy]")).to_have_count(0)
    assert faults_on(page) == []
    page.get_by_role("checkbox", name="remark").uncheck()
    press(page, "Create")
    shows(page, "Took 8 records")
    made = [client.project(f"{project}-{question}") for question in ("mood", "stars")]
    assert {(it["kind"], it["group"]) for it in made} == {("binary", project), ("number", project)}
    assert {it["annotator"] for it in client.annotations(f"{project}-mood")} == {"zoé", "bob"}
    for it in made:
        client.delete_project(it["project"])

    skip_in_firefox(page, "choose a folder")
    press(page, "Done")
    press(page, "From a file")
    with page.expect_file_chooser() as chooser:
        press(page, "Choose a folder")
    chooser.value.set_files(CASES / "60-brat")
    expect(page.get_by_label("Project's name")).to_have_value("60-brat")
    expect(page.get_by_role("cell", name="bob", exact=True)).to_be_visible()


def test_audit_truths_and_features_are_uploaded_as_gold_is(page, url, client, pets):
    page.goto(f"{url}/#/{pets}")
    for role, content in (("audit", "item,value\ni,cat\n"), ("features", "item,a,b\ni,0.5,2\n")):
        press(page, "Upload")
        page.get_by_label("It holds").select_option(role)
        choose(page, content)
        shows(page, "1 record will be taken")
        press(dialog(page), "Upload")
        shows(page, "Took 1 record")
        press(page, "Done")
    stored = [*client.annotations(pets)]
    assert [it["value"] for it in stored if it.get("audit")] == ["cat"]
    assert [it["features"] for it in stored if "features" in it] == [[0.5, 2]]


@pytest.mark.config(max_lag=0.001)
def test_an_upload_that_a_reload_stopped_says_so(page, api, driver):
    """With no worker, the upload waits after its first chunk."""
    page.goto(f"{api.base_url}/#/{driver.create().name}")
    press(page, "Upload")
    choose(page, "item,annotator,value\n" + "".join(f"i{n},p,cat\n" for n in range(2500)))
    press(dialog(page), "Upload")
    shows(page, "Took 2,000 records")
    page.on("dialog", lambda warning: warning.accept())
    page.reload()
    expect(page.get_by_text("An upload stopped part way")).to_be_visible()
    expect(page.get_by_text("answers.csv had given 2,000 of 2,500 records")).to_be_visible()
    page.get_by_role("link", name="livetally").click()
    expect(page.get_by_role("row", name=driver.name)).to_contain_text("An upload stopped")
    page.go_back()
    press(page, "Dismiss")
    expect(page.get_by_text("An upload stopped")).to_have_count(0)
