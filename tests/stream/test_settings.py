"""A project's settings: reading them back, migrating stored ones, and changing them."""

import json

import msgspec
import pytest

from livetally import aggregate
from livetally.kinds import KINDS
from livetally.kinds.classes import LabelKind
from livetally_stream.api.schemas.settings import ProjectSettings
from livetally_stream.errors import RequestError
from livetally_stream.ingest import headers
from livetally_stream.log.base import CONTROL_TOPIC, NewMessage
from tests.records import answer, assert_same_results, gold, retraction

PUT = {"kind": "categorical", "classes": ["cat", "dog"]}
HEDGED = [answer("i", "p", "cat", confidence=0.99), answer("i", "q", "dog", confidence=0.55)]


def store_in_format_1(driver, name, settings, **more):
    entry = {"format": 1, "project": name, "settings": settings, "uid": "0123456789abcdef", **more}
    driver.service.log.append(CONTROL_TOPIC, [NewMessage(0, json.dumps(entry).encode())])
    driver.service.projects.refresh()
    return driver.use(name)


@pytest.fixture
def old(driver, project):
    """A project from before confidences and working sets."""
    return store_in_format_1(driver, project, PUT | {"method": "dawid-skene", "settle": {}})


def put(api, name, **more):
    return api.put(f"/v1/projects/{name}", json=PUT | more).raise_for_status().json()


def test_all_settings_are_given_and_can_be_put_back_or_copied(api, project):
    for name, kind in KINDS.items():
        classes = PUT["classes"] if issubclass(kind, LabelKind) else None
        created = put(api, own := f"{project}-{name}", kind=name, classes=classes, settle={})
        got = api.get(f"/v1/projects/{own}")
        assert got.json() == created
        assert created.keys() == ProjectSettings.model_fields.keys()
        assert put(api, own, **created) == created
        assert api.get(f"/v1/projects/{own}").headers["ETag"] == got.headers["ETag"]
        assert put(api, f"{own}-copy", **created) == created | {"project": f"{own}-copy"}
    assert api.get(f"/v1/projects/{own}?whole=true").json() == created | {"partitions": 1}


def test_a_settle_rule_that_is_added_to_what_was_read_brings_a_working_set(api, project):
    created = put(api, project)
    assert put(api, project, **created | {"settle": {}})["working_set"] == 100


def test_a_stored_project_has_its_behaviour_as_ordinary_settings(api, old):
    revision = old.open().project.revision
    got = api.get(f"/v1/projects/{old.name}").json()
    assert (got["method"], got["use_confidence"], got["working_set"]) == ("dawid-skene", False, 0)
    assert put(api, old.name, **got) == got
    assert old.open().project.revision == revision
    changed = put(api, old.name, method="majority", settle={"confidence": 0.5})
    assert (changed["use_confidence"], changed["working_set"]) == (False, 0)


def test_a_stored_project_that_was_to_get_a_working_set_gets_one(driver, project):
    store_in_format_1(driver, project, {"kind": "number"}, has_working_set=True)
    assert driver.open().project.working_set == 0
    store_in_format_1(driver, project, {"kind": "number", "settle": {}})
    assert driver.open().project.working_set == 100


@pytest.mark.parametrize("way", ["send", "append"])
def test_a_stored_project_ignores_confidences_until_told_otherwise(api, old, way):
    def ties(item):
        getattr(old, way)([record | {"item": item} for record in HEDGED])
        old.catch_up()
        return {state["item"]: state["tie"] for state in old.items()}[item]

    put(api, old.name, method="majority")
    assert ties("before")
    assert put(api, old.name, method="majority", use_confidence=True)["use_confidence"] is True
    put(api, old.name, method="majority")
    assert not ties("after")
    assert old.verify() == []


def test_a_new_project_uses_confidences_and_its_backup_keeps_them(client, pets):
    [state] = client.send(pets, HEDGED, wait=True)["items"]
    assert (state["estimate"], state["tie"]) == ("cat", False)
    assert aggregate(client.annotations(pets)) == aggregate(HEDGED)


def test_an_alias_merges_the_answers_that_a_class_already_has(driver):
    labels = ("GRFF", "GIRAFFE", "ZEBRA")
    records = [answer(item, name, labels[name % 3]) for item in "ij" for name in range(4)]
    driver.create(classes=labels).send(records[:4])
    driver.declare(classes=labels, aliases={"GRFF": "GIRAFFE"})
    driver.send(records[4:])
    driver.declare(classes=labels)
    driver.resync()
    assert driver.open().model.settings.classes == ("GIRAFFE", "ZEBRA")
    assert_same_results(
        driver.items(), aggregate(records, aliases={"GRFF": "GIRAFFE"}), tolerance=0
    )
    assert driver.verify() == []


def test_an_alias_cannot_be_dropped(client, project):
    client.create_project(project, **PUT, aliases={"kitten": "cat"})
    with pytest.raises(RequestError, match=r"'kitten'.* must stay"):
        client.create_project(project, **PUT, aliases={})


def test_a_starting_quality_reaches_a_running_project(cli, client, url, pets, file):
    answers = file("item,annotator,value\ni,reviewer,cat\ni,p,dog\ni,q,dog\n")
    send = ("send", answers, "--project", pets, "--url", url, "--wait")
    assert "auto chose" in cli(*send).stderr
    assert client.item(pets, "i")["estimate"] == "dog"
    cli(*send, "--starting-quality", "reviewer=0.99:500")
    cli(*send, "--starting-quality", "other=0.8", "--alias", "kitten=cat")
    assert client.item(pets, "i")["estimate"] == "cat"
    assert client.annotator(pets, "reviewer")["quality"] > 0.98
    assert client.project(pets)["starting_quality"].keys() == {"other", "reviewer"}
    assert client.status(pets)["choice"].keys() == {"model", "reason"}


def assert_exact_and_equal_to_the_batch(driver, records, **settings):
    driver.resync()
    assert (driver.status()["exact"], driver.verify()) == (True, [])
    assert_same_results(driver.items(), aggregate(records, **settings))


@pytest.mark.parametrize("resync_first", [True, False])
def test_an_alias_brings_back_an_answer_that_was_set_aside(driver, resync_first):
    records = [answer("i", "u", "GRFF"), answer("i", "v", "giraffe")]
    records.append({"item": "i", "options": ["giraffe", "cat"]})
    driver.create("choice", None).send(records)
    assert driver.status()["annotations"] == 1
    driver.declare("choice", None, aliases=(aliases := {"GRFF": "giraffe"}))
    assert driver.verify() == []
    if resync_first:
        assert_exact_and_equal_to_the_batch(driver, records, kind="choice", aliases=aliases)
        assert driver.status()["annotations"] == 2
    driver.send(retraction("i", "u"))
    assert [(it["annotator"], it["n"]) for it in driver.annotators()] == [("v", 1)]
    assert (driver.status()["annotations"], driver.verify()) == (1, [])


def span(label):
    return [{"start": 0, "end": 3, "label": label}]


@pytest.mark.parametrize("is_counted", [True, False])
@pytest.mark.parametrize(
    ("kind", "of_loc"),
    [
        ("spans", answer("i", "q", span("LOC"))),
        ("spans", gold("i", span("LOC"))),
        ("labelled-boxes", answer("i", "q", [{"box": [0, 0, 1, 1], "label": "LOC"}])),
        ("taxonomy", answer("i", "q", "LOC")),
        ("choice", {"item": "i", "options": ["PER", "LOC"]}),
    ],
)
def test_first_classes_must_hold_every_stored_label(api, driver, kind, of_loc, is_counted):
    driver.create(kind, None).append(of_loc)
    if is_counted:
        driver.catch_up()
    path = f"/v1/projects/{driver.name}"
    refusal = api.put(path, json={"kind": kind, "classes": ["PER"]})
    assert (refusal.status_code, "the labels ['LOC']" in refusal.text) == (409, True)
    assert api.put(path, json={"kind": kind, "classes": ["PER", "loc"]}).status_code == 200


def test_a_label_that_slips_past_the_first_classes_is_set_aside(driver):
    """As when it arrives during the check, or the classes were stored with no check."""
    records = [answer("i", "p", span("PER")), answer("i", "q", span("LOC"))]
    driver.create("spans", None).send([*records, gold("i", span("LOC"))])
    driver.declare("spans", ["PER"])
    assert_exact_and_equal_to_the_batch(driver, records[:1], kind="spans")
    assert [it["annotator"] for it in driver.items()[0]["set_aside"]] == ["", "q"]
    driver.declare("spans", ["PER", "LOC"])
    assert_exact_and_equal_to_the_batch(driver, [*records, gold("i", span("LOC"))], kind="spans")


def test_classes_cannot_lose_a_label_in_several_steps(api, project):
    put(api, project, classes=["Cat", "dog"])
    put(api, project, classes=["dog", "fox"], aliases={"cat": "dog"})
    put(api, project, classes=["cat", "dog", "fox"], aliases={})
    ambiguous = PUT | {"classes": ["cat", "CAT", "dog", "fox"]}
    assert api.put(f"/v1/projects/{project}", json=ambiguous).status_code == 409


@pytest.mark.parametrize("aliases", [{"Junk": "/"}, {"/ /": "Junk"}, {"Junk": "a/" * 21}])
def test_a_taxonomys_alias_must_join_two_paths(api, project, aliases):
    refusal = api.put(f"/v1/projects/{project}", json={"kind": "taxonomy", "aliases": aliases})
    assert (refusal.status_code, "aliases: " in refusal.text) == (422, True)


def test_a_taxonomy_that_stored_an_alias_to_no_path_counts_again(driver, project):
    settings = {"kind": "taxonomy", "aliases": {"Junk": "/", "Beast": "Animal"}}
    stored = store_in_format_1(driver, project, settings).open().project
    body = msgspec.msgpack.encode([answer("i", "p", "/"), answer("i", "q", "Animal")])
    signed = NewMessage(0, body, headers.checked_by(stored, body, is_parsed=True))
    driver.service.log.append(driver.topic, [signed])
    driver.send(answer("i", "r", "Beast"))
    driver.resync()
    [state] = driver.items()
    assert (state["estimate"], state["n"], driver.verify()) == ("Animal", 2, [])
    assert state["set_aside"] == [{"annotator": "p", "reason": "'/' is not a path"}]
