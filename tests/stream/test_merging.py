"""Making two annotators' ids one person."""

import threading
import time

import httpx
import pytest
from hypothesis import given

from livetally import aggregate
from livetally.kinds import KINDS
from livetally.kinds.classes import LabelKind
from livetally.simulation import simulate
from livetally_stream import RequestError
from livetally_stream.control.entries import Ban, Pass, Pause
from livetally_stream.control.projects import Projects
from livetally_stream.errors import ConflictError
from livetally_stream.ingest.merging import merge, move_answers
from livetally_stream.resync.housekeeping import Housekeeping
from livetally_stream.roles.maintenance import rebuild
from tests.core.test_copying import COPIERS, CROWD
from tests.driver import Driver
from tests.records import answer, assert_same_results, flat, gold, histories, retraction
from tests.stream.test_backups import copy_of

DAY = 86_400


def merged(driver, annotator, into):
    merge(driver.service, driver.name, annotator, into)
    for _ in range(2):  # as when the request and the resync role both do it
        move_answers(driver.service, driver.name, [annotator])
    driver.catch_up()


def answers_in(driver):
    items = driver.open().items
    found = items.each(name for names in items.ids() for name in names)
    return [answer for name, it in found for answer in it.answers(name)]


def test_a_visitor_who_signs_in_keeps_answers_quality_and_points(client, project, url, cli):
    crowd = simulate("binary", items=80, annotators=6, answers=4, classes=["cat", "dog"])
    client.create_project(project, "binary", classes=["cat", "dog"], settle={"confidence": 0.7})
    days = [
        it | {"time": 1_700_000_000 + DAY * (at % 3)} for at, it in enumerate(crowd.annotations)
    ]
    client.send(project, days)
    client.resync(project, wait=True)
    visitor = client.leaderboard(project)[0]["annotator"]

    def standing(name):
        [data] = client.personal_data(project, name)
        return [data["state"][it] for it in ("n", "quality")], data["points"]

    state, points = standing(visitor)
    playing = {"Authorization": f"Bearer {client.player_token(project, visitor)['token']}"}
    route = f"{url}/v1/projects/{project}/play/me"
    assert (len(points), httpx.get(route, headers=playing).status_code) == (3, 200)
    said = cli("merge", visitor, "--into", "ann", "--url", url, "--project", project).output
    assert f"into ann, with {state[0]} answers" in said
    assert client.annotator(project, "ann")["n"] == state[0]
    assert "merged" in httpx.get(route, headers=playing).json()["detail"]
    for refused in (client.player_token, client.annotator):
        with pytest.raises(RequestError):
            refused(project, visitor)
    client.resync(project, wait=True)
    assert standing("ann") == (pytest.approx(state), points)
    assert client.merge(project, visitor, "ann") == {"annotator": "ann", "moved": 0}


@pytest.mark.parametrize("kind", KINDS)
def test_results_are_those_of_one_person_in_every_kind(driver, kind):
    crowd = simulate(kind, items=30, annotators=4, answers=3)
    split = [
        it | {"annotator": "visitor"} if it["annotator"] == "player-1" and at % 2 else it
        for at, it in enumerate(crowd.annotations)
    ]
    labels = {*flat([it["value"] for it in crowd.annotations])} - {*"[]"}
    classes = sorted(labels) if issubclass(KINDS[kind], LabelKind) else None
    driver.create(kind, classes).send(split)
    merged(driver, "visitor", "player-1")
    driver.resync()
    assert_same_results(driver.items(), aggregate(crowd.annotations, kind, classes=classes), 1e-6)
    assert driver.verify() == []


@given(histories(["cat", "dog"]))
def test_where_both_answered_the_first_answer_stands(driver, records):
    driver.create().send(records)
    wanted = {}
    for it in sorted(answers_in(driver), key=lambda it: it.stamp):
        wanted.setdefault(
            (it.item, "v" if it.annotator == "u" else it.annotator), (it.value, it.id)
        )
    merged(driver, "u", "v")
    assert {(it.item, it.annotator): (it.value, it.id) for it in answers_in(driver)} == wanted
    assert driver.verify() == []


def test_a_cheat_who_signs_in_settles_nothing(driver):
    driver.create(method="dawid-skene", settle={"confidence": 0.9})
    truths = {f"known{n}": ["cat", "dog"][n % 2] for n in range(40)}
    driver.send([gold(*it) for it in truths.items()])
    driver.send([answer(it, "cheat", "cat") for it in truths])
    right = {it: truth if at % 5 else "dog" for at, (it, truth) in enumerate(truths.items())}
    driver.send([answer(it, "p", said) for it, said in right.items()])
    driver.send(
        [
            answer(f"open{n}", who, "dog" if n % 2 else "cat")
            for n in range(6)
            for who in ("p", "cheat")
        ]
    )
    driver.resync()
    before = [(it["item"], it["state"], it["confidence"]) for it in driver.items()]
    merged(driver, "cheat", "signed in")
    after = [(it["item"], it["state"], it["confidence"]) for it in driver.items()]
    assert flat(after) == pytest.approx(flat(before), abs=0.02)


def test_skips_ids_and_times_taken_move_too(driver):
    driver.create().send([retraction("i", "old"), answer("j", "old", "cat", id="a1", seconds=2.5)])
    merged(driver, "old", "new")
    assert driver.open().items.get(["i"])["i"].knows("new")
    assert [(it.annotator, it.seconds) for it in answers_in(driver)] == [("new", 2.5)]
    driver.send({"id": "a1", "retract": True})
    rebuild(driver.service, driver.name)
    assert answers_in(driver) == []


def test_answers_that_a_crash_left_or_that_come_late_are_moved(driver):
    housekeeping = Housekeeping(driver.service, threading.Event())
    driver.create().send(answer("left", "old", "cat"))
    merge(driver.service, driver.name, "old", "new")
    for count in (1, 2):
        housekeeping.finish_requests()
        driver.catch_up()
        assert [it.annotator for it in answers_in(driver)] == ["new"] * count
        driver.send(answer("late", "old", "cat"))
        driver.resync()


def test_signing_in_lifts_no_ban_and_keeps_a_pass_and_a_starting_quality(driver):
    name, projects = driver.create(starting_quality={"old": 0.9}).name, driver.service.projects
    projects.act(name, [sort(name, "old", "gold") for sort in (Ban, Pause, Pass)])
    merged(driver, "old", "new")
    project = Projects(driver.service.log).get(name)
    assert [it.name for it in project.actions.of("new")] == ["ban", "pause", "pass"]
    assert "new" in project.bans
    assert project.model.settings.starting_quality["new"]["quality"] == 0.9


@pytest.mark.parametrize("paused_for_good", ["old", "new"])
def test_of_two_pauses_the_longer_stands(driver, paused_for_good):
    name, soon = driver.create().name, time.time() + 3600
    for who in ("old", "new"):
        until = None if who == paused_for_good else soon
        driver.service.projects.act(name, [Pause(name, who, "gold", "", until)])
    merged(driver, "old", "new")
    assert driver.open().project.actions.stop("new", soon + 1)


def test_merges_chain_but_never_fork_or_circle(api, driver):
    driver.create().send([answer(it, it, "cat") for it in "abc"])
    for annotator, into in ("ab", "bc", "ca", "ac"):
        merged(driver, annotator, into)
    assert [it.annotator for it in answers_in(driver)] == ["c"] * 3
    with pytest.raises(ConflictError, match="already been merged into 'c'"):
        merged(driver, "a", "d")
    route = f"/v1/projects/{driver.name}/annotators/d/merge"
    assert [api.post(route, json={"into": it}).status_code for it in ("d", " ")] == [422, 422]
    assert copy_of(api, driver).open().project.actions.ids_of_person("b") == {*"abc"}


def test_a_group_shares_a_merge(service):
    first, second = Driver(service).create(), Driver(service).create()
    for driver in (first, second):
        service.projects.join(driver.name, "survey")
    second.send(answer("i", "old", "cat"))
    merge(service, first.name, "old", "new")
    Housekeeping(service, threading.Event()).finish_requests()
    second.catch_up()
    assert [it.annotator for it in answers_in(second)] == ["new"]


def test_erasing_from_all_projects_follows_each_ones_own_merges(service):
    first, second = Driver(service).create(), Driver(service).create()
    for driver in (first, second):
        driver.send([answer("i", "7", "cat"), answer("j", "ann", "cat")])
    merged(first, "7", "ann")
    service.projects.request_erasure_from_all("ann")
    for driver, left in ((first, []), (second, ["7"])):
        driver.finish_erasing()
        assert [it.annotator for it in answers_in(driver)] == left


def test_a_copier_who_signs_in_is_still_discounted(driver):
    driver.create(classes=("c0", "c1")).send(CROWD.annotations)
    driver.resync()
    before = [(it["estimate"], it["n"]) for it in driver.items()]
    merged(driver, COPIERS[0], "signed in")
    assert [(it["estimate"], it["n"]) for it in driver.items()] == before
    assert driver.verify() == []


def test_a_retraction_under_a_merged_id_withdraws_the_answer_wherever_it_is(driver):
    driver.create().send([answer("moved", "visitor", "cat"), answer("kept", "visitor", "cat")])
    merged(driver, "visitor", "ann")
    driver.send(answer("late", "visitor", "cat"))
    driver.send([retraction("moved", "visitor"), retraction("late", "visitor")])
    merged(driver, "visitor", "ann")
    assert [(it.item, it.annotator) for it in answers_in(driver)] == [("kept", "ann")]
