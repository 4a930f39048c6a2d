"""Creating a project and changing its settings, in Chromium."""

from playwright.sync_api import expect

from tests.stream.dashboard.steps import dialog, press


def test_a_name_is_checked_and_a_project_is_created(page, url, client, pets):
    page.goto(url)
    press(page, "New project")
    page.get_by_label("Classes").fill("owl\nwren\n")
    for name, refusal in ((f"{pets}/bans/w1", "1 to 64 letters"), (pets, "already a project")):
        page.get_by_label("Name").fill(name)
        press(page, "Create")
        expect(dialog(page)).to_contain_text(refusal)
    assert [*client.annotators(pets, only="banned")] == []
    client.delete_project(pets)
    press(page, "Create")
    expect(page.get_by_text("No annotations yet")).to_be_visible()
    assert client.project(pets)["classes"] == ["owl", "wren"]


def test_all_settings_are_shown_and_kept_and_a_conflict_is_noticed(page, url, client, project):
    settings = {
        "classes": ["no", "yes"],
        "options": {"sensitivity": 0.8},
        "aliases": {"yep": "yes"},
        "starting_quality": {"expert": 0.9},
        "play": {"gold_rate": 0.2},
    }
    client.create_project(project, "binary", "raykar", **settings)
    page.goto(f"{url}/#/{project}")
    press(page, "Settings")
    expect(dialog(page).get_by_role("listitem")).to_have_text(settings["classes"])
    theirs = client.create_project(
        project, "binary", "raykar", settle={"max_answers": 4}, **settings
    )
    press(page, "Save")
    expect(dialog(page)).to_contain_text("Someone has changed")
    press(page, "Cancel")
    press(page, "Settings")
    for method in ("majority", "raykar"):
        page.get_by_label("Method").select_option(method)
    expect(page.get_by_label("sensitivity")).to_have_value("0.8")
    page.get_by_text("Labels and annotators").click()
    expect(page.get_by_label("Starting qualities")).to_have_value("expert = 0.9 worth 20")
    page.get_by_label("Aliases").fill("yep = yes\nnope = no")
    press(page, "Save")
    expect(page.get_by_text("The settings are saved.")).to_be_visible()
    assert client.project(project) == theirs | {"aliases": {"yep": "yes", "nope": "no"}}


def test_a_cleared_working_set_is_saved_and_the_rules_stay(page, url, client, project):
    client.create_project(project, "number", settle={}, working_set=20, rules="default")
    before = client.project(project)
    page.goto(f"{url}/#/{project}")
    press(page, "Settings")
    dialog(page).get_by_text("Asking").click()
    page.get_by_label("Working set").fill("")
    press(page, "Save")
    expect(page.get_by_text("The settings are saved.")).to_be_visible()
    assert client.project(project) == before | {"working_set": 0}
