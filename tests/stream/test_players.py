"""Players' tokens, and what they can and cannot do."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime

import httpx
import jwt
import pytest

from livetally_stream.games import tokens
from livetally_stream.games.answers import PlayerAnswers, take_answers
from livetally_stream.roles.maintenance import rebuild
from livetally_stream.service import connect
from scripts.local_service import eventually
from tests.conftest import running_api
from tests.games import Player, ask, say
from tests.records import answer, gold

SECRET = "a-secret-of-some-length"
SETTINGS = {"kind": "categorical", "classes": ["cat", "dog"], "settle": {"confidence": 0.6}}


@pytest.fixture
def http(url):
    with httpx.Client(base_url=url, timeout=30) as http:
        yield http


@pytest.fixture
def game(client, project):
    client.create_project(project, **SETTINGS)
    client.register(project, {name: {"picture": name} for name in "abc"})
    return project


@contextmanager
def another_replica(service):
    with connect(service.config) as other, running_api(other) as http:
        yield http


def test_a_round_is_asked_answered_and_paid(client, game, http):
    minted = client.player_token(game, "é/p", seconds=60)
    assert datetime.fromisoformat(minted["expires_at"]).timestamp() == pytest.approx(
        time.time() + 60, abs=30
    )
    player = Player(http, game, token=minted["token"])
    [task] = player.get("play/next")["items"]
    item = task["item"]
    assert task == {"item": item, "metadata": {"picture": item}}
    response = player.answer(item, "Cat")
    assert (response.status_code, response.json()) == (200, {"accepted": 1, "rejected": []})
    assert (client.item(game, item)["n"], player.get("play/me")["points"]) == (1, 0)
    assert Player(http, game, "q").next() == [item]
    client.send(game, answer(item, "q", "cat"), wait=True)
    assert client.leaderboard(game) == [{"annotator": it, "points": 25} for it in ("q", "é/p")]
    assert client.leaderboard(game, since="2999-01-01") == []


def test_only_held_items_can_be_answered_and_only_once(client, game, http):
    player = Player(http, game, "p")
    [item] = player.next()
    [other, *_] = {*"abc"} - {item}
    unheld, unknown = player.answer(other, "cat"), player.answer("nowhere", "cat")
    assert (unheld.status_code, unheld.json()) == (409, unknown.json())
    assert Player(http, game, "q").answer(item, "cat").status_code == 409
    assert player.answer(item, "cow").status_code == 422
    assert [player.answer(item, it).status_code for it in ("cat", "cat", "dog")] == [200, 200, 409]
    assert item not in player.next(3)
    assert player.answer(item, "dog").status_code == 409
    assert client.item(game, item)["estimate"] == "cat"
    assert client.status(game)["processed"] == 4


def test_a_repeat_stays_harmless_and_a_refusal_says_why(client, game, http):
    def code_of(response):
        return response.status_code, response.json()["rejected"][0]["code"]

    player = Player(http, game, "p")
    answered, skipped, deleted = player.next(3)
    sent = [{"item": answered, "value": "Cat"}, {"item": skipped, "skip": True}]
    for _ in range(2):
        response = player.request("POST", "play/answers", json=sent)
        assert (response.status_code, response.json()) == (200, {"accepted": 2, "rejected": []})
        assert code_of(player.answer(answered, "dog")) == (409, "answered")
        assert code_of(player.answer(skipped, "dog")) == (409, "answered")
        assert player.next(3) == [deleted]
    assert client.status(game)["processed"] == 5
    assert code_of(player.answer(deleted, "cow")) == (422, "invalid")
    client.delete_item(game, deleted)
    eventually(lambda: player.next() == [], "the deletion")
    assert code_of(player.answer(deleted, "cat")) == (409, "not_held")


def test_a_second_answer_is_known_as_one_before_the_first_is_counted(driver):
    driver.create().send({"item": "i", "metadata": {}})
    assert ask(driver, "p") == ["i"]
    sent = [PlayerAnswers("p", [{"item": "i", "value": it}]) for it in ("cat", "dog")]
    reports = take_answers(driver.service, driver.name, sent)
    assert [it.conflicts for it in reports] == [{}, {0: "answered"}]


def test_an_answer_that_the_server_sent_for_a_player_stands_too(client, game, http):
    [item] = (player := Player(http, game, "p")).next()
    client.send(game, answer(item, "p", "cat"), wait=True)
    assert player.answer(item, "dog").status_code == 409


def test_a_list_is_taken_in_part_and_sets_no_other_field(client, game, http):
    player = Player(http, game, "p")
    first, second, third = player.next(3)
    client.delete_item(game, third)
    forged = {"annotator": "q", "gold": True, "time": 5, "id": "x", "metadata": {}, "delete": True}
    forged["seconds"] = 9999
    sent = [
        {"item": first, "value": "cat"} | forged,
        {"item": first, "value": "dog"},
        {"item": second, "skip": True},
        {"item": third, "value": "cat"},
        {"item": second},
        7,
    ]
    receipt = player.request("POST", "play/answers", json=sent).json()
    assert (receipt["accepted"], [it["index"] for it in receipt["rejected"]]) == (2, [1, 3, 4, 5])
    [record] = (it for it in client.annotations(game) if "value" in it)
    assert record.pop("time") > "2026"
    assert record.pop("seconds") < 9999
    assert record == answer(first, "p", "cat")
    assert player.next(3) == []
    assert player.request("POST", "play/answers", json=[{}] * 101).status_code == 413
    assert player.request("POST", "play/answers", content=b" " * 2**21).status_code == 413


def test_a_skip_is_no_answer_and_outlasts_a_rebuild_as_a_round_does(driver):
    driver.create(settle=SETTINGS["settle"]).send([{"item": it, "metadata": {}} for it in "ab"])
    skipped, held = ask(driver, "p", 2)
    say(driver, "p", item=skipped, skip=True)
    assert (driver.status()["annotations"], driver.annotators()) == (0, [])
    rebuild(driver.service, driver.name)
    say(driver, "p", item=held, value="cat")
    assert ask(driver, "p", 2) == []


def test_an_answer_outside_its_options_leaves_the_item_held(driver):
    driver.create("choice", None).send({"item": "i", "options": ["x", "y"]})
    assert ask(driver, "p") == ["i"]
    sent = [PlayerAnswers("p", [{"item": "i", "value": "z"}])]
    assert "options" in take_answers(driver.service, driver.name, sent)[0].invalid[0]
    say(driver, "p", item="i", value="y")


def test_the_first_answer_stands_across_replicas(driver):
    driver.create().send([{"item": n, "metadata": {}} for n in range(40)])
    items = ask(driver, "p", 40)
    with connect(driver.service.config) as other, ThreadPoolExecutor(2) as threads:

        def send(service, item, value):
            [outcome] = take_answers(
                service, driver.name, [PlayerAnswers("p", [answer(item, "p", value)])]
            )
            return None if outcome.conflicts else value

        taken = {
            item: [
                *filter(
                    None, threads.map(send, (driver.service, other), [item] * 2, ("cat", "dog"))
                )
            ]
            for item in items
        }
    driver.catch_up()
    assert taken == {state["item"]: [state["estimate"]] for state in driver.items()}


def test_players_compare_pairs(client, project, http):
    client.create_project(project, "pairwise")
    client.register(project, {"a": {"name": "A"}, "b": {}})
    player = Player(http, project, "p")
    [pair] = player.get("play/next")["items"]
    assert pair["metadata"]["left" if pair["left"] == "a" else "right"] == {"name": "A"}
    assert player.request("POST", "play/answers", json=pair | {"value": "a"}).status_code == 200
    assert client.item(project, "a")["estimate"] > 0
    assert player.get("play/next")["items"] == []
    assert player.request("POST", "play/answers", json=pair | {"value": "a"}).status_code == 200
    assert player.request("POST", "play/answers", json=pair | {"value": "b"}).status_code == 409


@pytest.mark.parametrize(
    "admin", [None, pytest.param(SECRET, marks=pytest.mark.config(admin_token=SECRET))]
)
def test_a_players_token_opens_only_its_own_projects_play_and_leaderboard(api, driver, admin):
    api.headers.update({"Authorization": f"Bearer {admin}"} if admin else {})
    other, own = driver.create().name, driver.create().name
    driver.send(gold("i", "cat"))
    headers = {"Authorization": f"Bearer {Player(api, own, 'p').token}"}
    opened = set()
    for path, operations in api.get("/openapi.json").json()["paths"].items():
        for project in (own, other) if path.startswith(("/v1", "/metrics")) else ():
            address = path.format(
                project=project,
                item="i",
                annotator="p",
                webhook="w",
                token_id="t",
                upload="u",
                release="r",
            )
            for method in operations:
                if api.request(method, address, headers=headers, json=[]).status_code != 403:
                    opened.add(address.removeprefix(f"/v1/projects/{own}/"))
    assert opened == {"play/next", "play/answers", "play/me", "leaderboard"}
    assert api.get(f"/v1/projects/{own}/play/me").status_code == (403 if admin else 401)


@pytest.mark.config(admin_token=SECRET)
def test_a_token_ends_with_its_time_a_ban_or_its_project_and_cannot_be_altered(api, driver):
    api.headers["Authorization"] = f"Bearer {SECRET}"
    name, service = driver.create().name, driver.service
    with another_replica(service) as replica:
        good = Player(api, name, "p").token
        assert Player(replica, name, token=good).get("play/me")["annotator"] == "p"

    def status(token):
        return Player(api, name, token=token).request("GET", "play/me").status_code

    key = service.projects.get(name).player_key
    claims = jwt.decode(good, jwt.Key.load(key, "HS256"), ["HS256"], audience=name)
    others = jwt.encode(claims | {"sub": "q"}, jwt.Key.load("another key" * 4, "HS256"))
    assert status(others) == status(jwt.encode(claims, None, "none") + "x") == 401
    assert status(others.rpartition(".")[0] + "." + good.rpartition(".")[2]) == 401
    assert status(tokens.sign(tokens.Player(name, "p", int(time.time()) - 1), key)) == 401
    api.put(f"/v1/projects/{name}/bans/p")
    assert (status(good), api.post(f"/v1/projects/{name}/players/p/token").status_code) == (
        403,
        409,
    )
    api.delete(f"/v1/projects/{name}")
    api.put(f"/v1/projects/{name}", json=SETTINGS)
    assert (status(Player(api, name, "p").token), status(good)) == (200, 401)


@pytest.mark.config(admin_token=SECRET)
def test_visitors_get_tokens_only_where_allowed_and_within_limits(api, project):
    def declare(**play):
        headers = {"Authorization": f"Bearer {SECRET}"}
        api.put(f"/v1/projects/{project}", json=SETTINGS | {"play": play}, headers=headers)

    def join():
        return api.post(f"/v1/projects/{project}/players")

    absent = join()
    declare()
    assert (join().status_code, join().json()) == (403, absent.json())
    assert api.post(f"/v1/projects/{project}/players/p/token").status_code == 401
    declare(anonymous=2, rate_limit=1)
    first, second, third = join(), join(), join()
    assert (third.status_code, int(third.headers["Retry-After"]) > 1) == (429, True)
    eager, calm = (Player(api, project, token=it.json()["token"]) for it in (first, second))
    assert eager.get("play/me")["annotator"] == first.json()["annotator"]
    assert 429 in {eager.request("GET", "play/me").status_code for _ in range(30)}
    assert calm.get("play/me")["annotator"] != first.json()["annotator"]
