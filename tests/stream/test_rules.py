"""Rules that act: on players, on other annotators, and through losses and backups."""

import time
from types import SimpleNamespace

import httpx
import pytest

from livetally.settings import Settings
from livetally_stream import RequestError
from livetally_stream.control.entries import Ban, Pass, Pause
from livetally_stream.control.projects import Projects
from livetally_stream.control.rules import parse_rules
from livetally_stream.control.webhooks import new_webhook
from livetally_stream.games.answers import PlayerAnswers, take_answers
from livetally_stream.games.asking import Ask, next_items
from livetally_stream.games.rounds import Round, hand_out, holdings_of
from livetally_stream.publish.webhooks import deliver
from livetally_stream.roles.maintenance import rebuild
from livetally_stream.worker import enforcing
from livetally_stream.worker.enforcing import Enforcer
from scripts.local_service import eventually
from tests.games import Player, ask, say
from tests.records import answer, gold, retraction
from tests.stream.test_access import ADMIN, bearing, mint
from tests.stream.test_webhooks import local, receiving

PETS = {"kind": "binary", "classes": ["cat", "dog"]}
TEST = {"on": "test", "training": 2, "answers": 4, "accuracy": 0.75}
GOLD = {"on": "gold", "answers": 3, "accuracy": 0.5}
ITEMS = [{"item": f"i{n}", "metadata": {}} for n in range(40)]


@pytest.fixture
def http(url):
    with httpx.Client(base_url=url, timeout=60) as http:
        yield http


def known(count, start=0, **more):
    return [gold(f"g{n}", "cat", **more) for n in range(start, start + count)]


def wrong(annotator, start=0, count=3):
    return [answer(f"g{n}", annotator, "dog") for n in range(start, start + count)]


def set_rules(driver, *rules, **choices):
    projects = driver.service.projects
    settings = projects.get(driver.name).model.settings
    projects.declare(driver.name, settings, rules=parse_rules([*rules]), **choices)
    return driver


def enforce(driver):
    """Look at the project as a worker that has just started would."""
    enforcer = Enforcer(driver.service)
    while enforcer.look(driver.name) == 0:
        pass
    actions = Projects(driver.service.log).get(driver.name).actions
    return [(it.annotator, it.name, it.rule) for it in actions]


def summary(actions):
    return [(it["annotator"], it["action"], it["rule"]) for it in actions]


def test_a_newcomer_trains_is_tested_and_is_then_served_or_told_why_not(client, project, http):
    client.create_project(project, **PETS, rules=[TEST])
    client.send(project, ITEMS + known(6), wait=True)
    events = client.subscribe(project, type="action")
    good, bad = Player(http, project, "good"), Player(http, project, "bad")
    for player, value in ((good, "cat"), (bad, "dog")):
        found = player.get("play/next", limit=9)
        assert (len(found["items"]), found["stage"]) == (
            2,
            {"name": "training", "done": 0, "most": 2},
        )
        for item in player.next(9):
            lesson = {"item": item, "value": "cat", "score": value == "cat"}
            assert player.answer(item, value).json()["lessons"] == [lesson]
        assert player.get("play/next")["stage"] == {"name": "test", "done": 0, "most": 4}
        for item in player.next(9)[:3]:
            assert player.answer(item, value).json() == {"accepted": 1, "rejected": []}
    found = good.get("play/next", limit=40)
    assert ("stage" in found, {it["item"][0] for it in found["items"]}) == (False, {"i"})
    refusal = bad.request("GET", "play/next")
    reason = "too few answers in the entry test were right"
    assert (refusal.status_code, refusal.json()["stopped"]) == (
        403,
        {"action": "pause", "rule": "test", "reason": reason, "until": None},
    )
    assert (client.annotator(project, "bad")["n"], bad.get("play/me")["annotator"]) == (5, "bad")
    client.resume(project, "bad")
    assert bad.next()[0].startswith("i")
    expected = [("good", "pass", "test"), ("bad", "pause", "test"), ("bad", "resume", "test")]
    heard = [next(events).data for _ in expected]
    events.close()
    assert summary(heard) == summary(client.actions(project)) == expected
    assert heard[1]["reason"] == "0 of 2 answers in the entry test were right; 75% passes"
    with client.subscribe(project, type="action", snapshot=True) as again:
        assert [next(again).type, next(again).data] == ["reset", heard[0]]


@pytest.mark.parametrize("working_set", [0, 10])
def test_gold_that_newcomers_have_seen_never_comes_as_an_ordinary_item(driver, working_set):
    set_rules(driver.create(), TEST, working_set=working_set)
    driver.send(ITEMS + known(6, time="2026-01-01"))
    first = ask(driver, "early", 2)
    driver.send(known(30, start=6))
    assert ask(driver, "late", 2) == first
    driver.service.projects.act(
        driver.name, (Pass(driver.name, f"p{n}", "test") for n in range(30))
    )
    handed = {item for n in range(30) for item in ask(driver, f"p{n}", 10)}
    [mixed] = next_items(driver.service, driver.name, [Ask("p0", 36, 36)])
    for items in (handed, {it["item"] for it in mixed["items"]}):
        numbers = {int(it[1:]) for it in items if it.startswith("g")}
        assert min(numbers) >= 6


def test_a_test_has_every_class_although_most_gold_is_of_one(driver):
    set_rules(driver.create(), {"on": "test", "answers": 4})
    driver.send([*known(20), gold("x", "dog"), gold("y", "dog")])
    assert {*ask(driver, "p", 9)} > {"x", "y"}


def test_a_skip_in_the_test_is_wrong_and_a_test_spares_veterans_and_needs_gold(driver):
    set_rules(driver.create(), {"on": "test", "answers": 1})
    driver.send(ITEMS + [answer(f"i{n}", "veteran", "cat") for n in range(20)])
    assert ask(driver, "p")[0].startswith("i")
    driver.send(known(1))
    assert (ask(driver, "p", 5), ask(driver, "veteran")[0][0]) == (["g0"], "i")
    say(driver, "p", item="g0", skip=True)
    assert (ask(driver, "p"), enforce(driver)) == ([], [("p", "pause", "test")])


@pytest.mark.parametrize(
    ("kind", "right", "far"),
    [
        ("number", lambda n: 100.0 * n, lambda n: 100.0 * n + 5000),
        ("box", lambda n: [20 * n, 0, 20 * n + 10, 10], lambda n: [500, 500, 510, 510]),
        ("text", lambda n: "abcdefgh"[n] * 5, lambda n: "no idea"),
    ],
)
def test_other_kinds_are_tested_by_similarity(driver, kind, right, far):
    set_rules(driver.create(kind, None), {"on": "test", "answers": 6})
    driver.send([gold(str(n), right(n)) for n in range(6)])
    for name, value in (("good", right), ("bad", far)):
        while items := ask(driver, name):
            say(driver, name, item=items[0], value=value(int(items[0])))
    assert enforce(driver) == [("good", "pass", "test"), ("bad", "pause", "test")]


def test_comparisons_are_taught_and_tested(driver):
    set_rules(driver.create("pairwise", None), {"on": "test", "training": 1, "answers": 2})
    driver.send([{"item": it, "metadata": {}} for it in "abcd"])
    driver.send([{"left": it, "right": "a", "gold": True, "value": "a"} for it in "bcd"])
    for name, lesson in (("good", 1), ("bad", 0)):
        taught = []
        while "stage" in (reply := hand_out(driver.service, driver.name, [Round(name, 1)])[0]):
            [pair] = reply["items"]
            sent = pair | {"value": "a" if name == "good" else "tie"}
            [report] = take_answers(driver.service, driver.name, [PlayerAnswers(name, [sent])])
            taught += [(it["value"], it["score"]) for it in report.lessons]
            driver.catch_up()
        assert taught == [("a", lesson)]
    assert enforce(driver) == [("good", "pass", "test"), ("bad", "pause", "test")]


def test_the_cap_bounds_what_is_handed_out_and_loses_no_answer(driver):
    set_rules(driver.create(), {"on": "cap", "answers": 3})
    driver.send([*ITEMS, answer("i0", "p", "cat", time="2026-01-01")])
    first, *others = ask(driver, "p", 10)
    take_answers(
        driver.service, driver.name, [PlayerAnswers("p", [{"item": first, "value": "cat"}])]
    )
    assert (len(others), ask(driver, "p", 10)) == (2, others)  # the first is not yet counted
    driver.send([answer(it, "p", "cat") for it in "xy"])
    [reply] = next_items(driver.service, driver.name, [Ask("p", 1, 0)])
    assert (reply["items"], reply["stopped"]["until"][10:]) == ([], "T00:00:00.000+00:00")
    say(driver, "p", item=others[0], value="cat")  # which they already held
    assert (ask(driver, "p"), driver.annotators()[0]["n"]) == ([], 5)


def test_play_times_each_answer_from_its_hand_out_or_the_answer_before(driver):
    driver.create().send(ITEMS)
    items, opened = ask(driver, "p", 4), driver.open()
    redis, key = driver.service.connection.redis, holdings_of(opened)._key("p")

    def wait(seconds):
        for item, _ in redis.zrangebyscore(key, 1, "+inf", withscores=True):
            redis.zincrby(key, -seconds * 10**6, item)

    def reply(*names):
        sent = [{"item": it, "value": "cat"} for it in names]
        take_answers(driver.service, driver.name, [PlayerAnswers("p", sent)])

    wait(3000)
    reply(*items[:2])
    reply(items[0])  # a repeat, before the first is counted
    wait(500)
    reply(items[2])
    wait(5000)  # they went away
    reply(items[3])
    driver.catch_up()
    found = [next(it.answers(name)).seconds for name, it in driver.open().items.each(items)]
    assert found == [*(pytest.approx(it + 50, abs=50) for it in (1500, 1500, 500)), None]


def test_the_worker_stops_those_who_never_ask_and_an_undoing_lasts(client, project, http):
    speed = {"on": "speed", "seconds": 2, "answers": 3, "hours": 2}
    client.create_project(project, **PETS, rules=[GOLD | {"then": "ban"}, speed])
    fast = [answer(f"i{n}", "fast", "cat", seconds=0.5) for n in range(3)]
    client.send(project, ITEMS + known(9) + wrong("bad") + fast)
    eventually(lambda: len([*client.actions(project, in_force=True)]) == 2, "both actions")
    assert [it["annotator"] for it in client.annotators(project, only="banned")] == ["bad"]
    found = http.get(f"/v1/projects/{project}/next?annotator=fast").json()
    assert found["items"] == []
    assert "took 0.5 s" in found["stopped"]["reason"]
    assert found["stopped"]["until"] > found["stopped"]["time"]
    client.unban(project, "bad")
    client.resync(project, wait=True)
    client.send(project, wrong("bad", start=3, count=2), wait=True)
    assert client.next_items(project, "bad")
    client.send(project, wrong("bad", start=5, count=1))
    eventually(lambda: len([*client.actions(project, "bad")]) == 3, "a second ban")


def test_a_flag_stops_an_annotator_after_the_resync_that_raises_it(driver):
    set_rules(driver.create(), {"on": "flag", "flags": ["constant"]})
    enforcer, labels = Enforcer(driver.service), ["cat", "dog"] * 10
    driver.send(
        [
            answer(f"i{n}", who, "cat" if who == "same" else label, time="2026-01-01")
            for n, label in enumerate(labels)
            for who in ("a", "b", "c", "same")
        ]
    )
    while enforcer.look(driver.name) == 0:
        pass
    driver.service.connection.redis.delete(driver.store.keys.last_answered)  # they have long gone
    assert not [*driver.open().project.actions]
    driver.resync()
    enforcer.look(driver.name)
    [action] = driver.open().project.actions
    assert (action.annotator, action.reason) == (
        "same",
        "flagged constant: 20 of 20 answers are 'cat'",
    )


def test_gold_that_comes_after_the_answers_counts_and_a_retracted_answer_does_not(driver):
    set_rules(driver.create(), GOLD)
    enforcer = Enforcer(driver.service)
    driver.send([*known(2), *wrong("late", start=2), *wrong("sorry", count=2)])
    while enforcer.look(driver.name) == 0:
        pass
    driver.send([retraction("g0", "sorry"), *known(1, start=9), *wrong("sorry", start=9, count=1)])
    driver.send(known(3, start=2))
    enforcer.look(driver.name)
    assert [it.annotator for it in driver.open().project.actions] == ["late"]


def test_a_ban_for_a_time_ends_in_the_log_and_a_pause_by_the_clock(driver, monkeypatch):
    set_rules(driver.create(), GOLD | {"then": "ban", "hours": 1})
    driver.send(ITEMS + known(3) + wrong("p"))
    assert (enforce(driver), driver.open().project.bans) == ([("p", "ban", "gold")], {"p"})
    assert Enforcer(driver.service).look(driver.name) in (0, pytest.approx(3600, abs=100))
    later = SimpleNamespace(time=lambda: time.time() + 3601)
    monkeypatch.setattr(enforcing, "time", later)
    enforce(driver)
    assert enforce(driver)[1:] == [("p", "unban", "gold")]
    assert ask(driver, "p")
    for until, is_served in ((time.time() + 999, False), (time.time() - 1, True)):
        driver.service.projects.stop(Pause(driver.name, "q", until=until))
        assert bool(ask(driver, "q")) == is_served


def test_pauses_and_passes_start_no_resync_and_count_once_if_logged_twice(driver):
    driver.create().send(known(1))
    driver.resync()
    name, projects, now = driver.name, driver.service.projects, time.time()
    for at in (now, now + 1):
        projects.act(name, [Pass(name, "p", "test", time=at), Pause(name, "q", "gold", time=at)])
    set_rules(driver, GOLD)
    assert enforce(driver) == [("p", "pass", "test"), ("q", "pause", "gold")]
    assert driver.status()["exact"]
    assert not driver.open().checkpoint.has_resync_request


@local
def test_a_webhook_hears_each_action_once_and_again_with_its_id_after_a_rebuild(driver):
    set_rules(driver.create(), GOLD)
    service, stop = driver.service, SimpleNamespace(wait=bool, is_set=bool)
    with receiving() as receiver:
        webhook = new_webhook(receiver.url, ("action",), driver.open().checkpoint.epoch)
        service.projects.add_webhook(driver.name, webhook)
        driver.send(known(3) + wrong("p") + wrong("forgiven"))
        enforce(driver)
        service.projects.lift(driver.name, "forgiven", Pause)
        before = enforce(driver)
        deliver(service, stop, driver.name, webhook.id)
        ids = sorted(headers["webhook-id"] for _, headers, _ in receiver.requests)
        assert sorted(summary(it["data"] for it in receiver.taken)) == sorted(before)
        receiver.requests.clear()
        rebuild(service, driver.name)
        assert (enforce(driver), len(before)) == (before, 3)
        deliver(service, stop, driver.name, webhook.id)
    again = (
        headers["webhook-id"] for _, headers, body in receiver.requests if b"reset" not in body
    )
    assert sorted(again) == ids


def test_no_rule_acts_on_a_project_that_is_partly_restored(driver):
    set_rules(driver.create(), GOLD)
    driver.service.projects.set_restoring(driver.name, is_under_way=True)
    driver.send(ITEMS + known(3) + wrong("p"))
    assert enforce(driver) == []
    driver.service.projects.set_restoring(driver.name, is_under_way=False)
    assert enforce(driver) == [("p", "pause", "gold")]


def test_a_backup_keeps_rules_and_actions_and_only_its_namesake_rejoins_the_group(
    client, project, http
):
    client.create_project(project, **PETS, rules=[GOLD], group=project)
    client.send(project, ITEMS + known(3) + wrong("p") + wrong("forgiven"))
    eventually(lambda: len([*client.actions(project)]) == 2, "the pauses")
    client.resume(project, "forgiven")
    client.ban(project, "q", reason="spam", hours=5)
    settings, actions = client.project(project), [*client.actions(project)]
    backup = http.get(f"/v1/projects/{project}/backup").content
    client.delete_project(project)
    for name, group in ((project, project), (f"{project}-copy", None)):
        http.post(f"/v1/projects/{name}/restore", content=backup).raise_for_status()
        client.resync(name, wait=True)
        assert client.project(name) == settings | {"project": name, "group": group}
        assert [bool(client.next_items(name, it)) for it in ("p", "q", "forgiven")] == [0, 0, 1]
        assert [*client.actions(name)] == actions
    client.delete_project(f"{project}-copy")


def test_a_preview_says_whom_rules_would_stop_and_changes_nothing(client, pets):
    right = [answer(f"g{n}", "good", "cat") for n in range(6)]
    client.send(pets, known(6) + wrong("bad", count=6) + right)
    test = {"on": "test", "answers": 3}
    found = client.preview_rules(pets, [test, GOLD | {"then": "ban"}])
    assert summary(found) == [("bad", "pause", "test"), ("bad", "ban", "gold")]
    assert found[1]["reason"] == "0 of 3 answers lately on gold were right; the least is 50%"
    assert ([*client.actions(pets)], client.project(pets)["rules"]) == ([], [])
    with pytest.raises(RequestError, match=r"rules\[0\].answers"):
        client.preview_rules(pets, [GOLD | {"answers": 0}])


def test_rules_stay_unless_given_and_actions_come_in_pages(api, project):
    path = f"/v1/projects/{project}"
    rules = api.put(path, json=PETS | {"rules": "default"}).json()["rules"]
    assert [it["on"] for it in rules] == ["test", "flag", "flag", "gold"]
    assert api.put(path, json=PETS | {"working_set": 5}).json()["rules"] == rules
    assert api.put(path, json=api.get(path).json()).json()["rules"] == rules
    assert api.put(path, json=PETS | {"rules": []}).json()["rules"] == []
    for name in "abac":
        api.put(f"{path}/pauses/{name}").raise_for_status()
    first = api.get(f"{path}/actions?limit=2").json()
    rest = api.get(f"{path}/actions?limit=2&cursor={first['next']}").json()
    assert [it["annotator"] for it in first["actions"] + rest["actions"]] == [*"abc"]
    assert rest["next"] is None
    for bad in (api.get(f"{path}/actions?cursor=x"), api.put(f"{path}/bans/a?hours=nan")):
        assert bad.status_code == 422


def test_a_group_shares_its_rules_and_actions_with_those_who_join(service, project):
    projects, (a, b, c, apart) = service.projects, (f"{project}-{it}" for it in "abcd")

    def declare(name, **choices):
        return projects.declare(name, Settings("number"), **choices)[0]

    declare(a, group=project, rules=parse_rules([GOLD]))
    for name in (b, c, apart):
        declare(name, group="" if name == apart else None)
    projects.stop(Ban(b, "forgiven"))
    projects.stop(Ban(b, "of b"))
    for name in ("forgiven", "of a"):
        projects.stop(Ban(a, name))
    eventually(lambda start=time.time(): time.time() > start + 0.01, "the log's clock")  # noqa: B008
    projects.lift(a, "forgiven", Ban)
    assert [projects.join(it, project) for it in (c, b, apart)] == [True, True, False]
    projects.stop(Ban(c, "later"))
    assert [projects.get(it).rules for it in (b, c)] == [parse_rules([GOLD])] * 2
    declare(b, rules=())
    projects.delete(a)
    folded = Projects(service.log)
    assert [folded.get(it).bans for it in (b, c, apart)] == [{"of a", "of b", "later"}] * 2 + [
        set()
    ]
    assert folded.get(c).rules == ()


@pytest.mark.config(admin_token=ADMIN)
def test_an_upload_of_a_question_joins_the_group_but_no_token_for_one_project_does(api, project):
    path, admin = f"/v1/projects/{project}-colour", bearing(ADMIN)
    api.put(path, json=PETS, headers=admin).raise_for_status()
    own = bearing(mint(api, "admin", f"{project}-colour")["token"])
    assert api.put(path, json=PETS | {"group": project}, headers=own).status_code == 403
    body = "item,annotator,question,value\na,p,colour,cat\na,p,size,big\n"
    for headers, group in ((own, None), (bearing(mint(api, "write")["token"]), project)):
        query = {"question": "colour", "question_column": "question"}
        api.post(f"{path}/upload", params=query, content=body, headers=headers).raise_for_status()
        assert (settings := api.get(path, headers=own).json())["group"] == group
    assert api.put(path, json=settings, headers=own).status_code == 200


def test_label_studios_webhook_groups_the_projects_of_its_questions(api, project):
    paths = [f"/v1/projects/{project}-{it}" for it in ("colour", "size")]
    for path in paths:
        api.put(path, json=PETS).raise_for_status()
    api.put(f"{paths[0]}/bans/p").raise_for_status()
    event = {
        "action": "TASKS_CREATED",
        "project": {"parsed_label_config": {"colour": {}, "size": {}}},
    }
    api.post(f"/v1/projects/{project}/webhooks/label-studio?question=all", json=event)
    assert api.get(f"{paths[1]}/annotators/p").json()["banned"]
