"""Running a live operation over HTTP: asking, scoring, settling, bans, deletion and lists."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from livetally import aggregate
from livetally.settings import Settings
from livetally.simulation import simulate
from livetally_stream import RequestError
from livetally_stream.control.projects import Projects
from livetally_stream.errors import NotFoundError
from livetally_stream.roles.maintenance import rebuild
from livetally_stream.service import Service
from tests.records import answer, assert_same_results, gold, retraction

CLASSES = ["bird", "cat", "dog", "fox"]
CROWD = simulate("categorical", items=160, annotators=20, cheaters=0.4, assignment="regular")


@pytest.fixture
def http(url, project):
    with httpx.Client(base_url=f"{url}/v1/projects/{project}") as http:
        yield http


@pytest.fixture(params=[0, 100], ids=["least sure", "working set"])
def game(client, project, request):
    settings = {"settle": {"confidence": 0.8, "max_answers": 4}, "working_set": request.param}
    client.create_project(project, "categorical", "majority", classes=["cat", "dog"], **settings)
    return project


@pytest.fixture
def crowded(client, project):
    rule = {"confidence": 0.9, "max_answers": 5}
    client.create_project(project, "categorical", classes=CLASSES, settle=rule)
    client.send(project, [*CROWD.annotations, gold("item-1", CROWD.truth["item-1"])])
    client.register(project, ["waiting"])
    client.resync(project, wait=True)
    return project


def names(states, noun="item"):
    return [state[noun] for state in states]


def pages(http, plural, **query):
    found, cursor = [], ""
    while cursor is not None:
        page = http.get(plural, params={"limit": 7, "cursor": cursor, **query}).json()
        found, cursor = found + page[plural], page["next"]
    return found


def test_a_registered_item_waits_for_answers_with_its_metadata(client, game, http):
    metadata = {"image_url": "https://example.org/1.png", "tags": ["é", None]}
    state = http.put("items/a%2Fb", json={"metadata": metadata}).json()
    assert (state["item"], state["estimate"], state["n"], state["state"]) == (
        "a/b",
        None,
        0,
        "open",
    )
    assert client.next_items(game, "p") == [state] == list(client.items(game))
    [answered] = client.send(game, answer("a/b", "p", "cat"), wait=True)["items"]
    [renamed] = client.register(game, {"a/b": {"title": "new"}})["items"]
    assert (answered["metadata"], renamed["metadata"]) == (metadata, {"title": "new"})
    assert renamed["version"] == answered["version"] + 1
    assert "bytes" in http.put("items/big", json={"metadata": {"a": "x" * 20_000}}).json()["detail"]
    assert http.get("export").text.splitlines()[1:] == ["a/b,cat,0.75,1,false,open,"]


def test_next_gives_only_open_items_that_are_new_to_the_annotator(client, game):
    client.register(game, ["fresh", "mine", "withdrawn"])
    records = [answer("settled", j, "cat") for j in range(2)] + [gold("known", "cat")]
    records += [answer("disputed", j, ["cat", "dog"][j % 2]) for j in range(4)]
    records += [answer("lone", 0, "cat"), answer("split", 0, "cat"), answer("split", 1, "dog")]
    records += [answer("mine", "me", "cat"), answer("withdrawn", "me", "cat")]
    client.send(game, [*records, retraction("withdrawn", "me")])  # and no waiting
    found = names(client.next_items(game, "me", limit=10))
    assert sorted(found) == ["fresh", "lone", "split"]
    assert found[0] == ("split" if client.project(game)["working_set"] else "fresh")
    assert "known" in names(client.next_items(game, "me", limit=2, gold=1))
    client.ban(game, "me")
    assert client.next_items(game, "me") == []


def test_next_looks_past_everything_that_the_annotator_has_answered(client, game):
    records = [answer(i, p, v) for i in range(300) for p, v in (("me", "cat"), ("you", "dog"))]
    client.send(game, [*records, answer("last", "you", "cat")])
    assert names(client.next_items(game, "me")) == ["last"]


def test_simultaneous_players_get_different_items_while_there_are_enough(client, game):
    client.register(game, range(70))
    with ThreadPoolExecutor(8) as threads:
        given = [
            names(it)[0] for it in threads.map(lambda p: client.next_items(game, p), range(70))
        ]
    assert len(set(given)) == 70
    assert len({*names(client.next_items(game, "late", limit=70))}) == 70


def test_an_answer_frees_its_item_for_the_next_player(client, game):
    client.register(game, ["a", "b"])
    [first], [second] = (names(client.next_items(game, player)) for player in ("p", "q"))
    client.send(game, answer(first, "p", "cat"), wait=True)
    assert names(client.next_items(game, "r")) == [first] != [second]


@pytest.mark.parametrize(
    ("kind", "usual", "odd"),
    [("ranking", [*"abc"], [*"cba"]), ("box", [0, 0, 9, 9], [20, 20, 30, 30]), ("binary", 1, 0)],
)
def test_waiting_scores_the_answer_and_its_author(client, project, kind, usual, odd):
    client.create_project(project, kind, classes=[0, 1] if kind == "binary" else None)
    scores = [
        score
        for name, value in (("p", usual), ("q", usual), ("r", usual), ("s", odd))
        for score in client.send(project, answer("i", name, value), wait=True)["scores"]
    ]
    assert [score["agreement"] for score in scores] == pytest.approx([None, 1, 1, 0])
    assert scores[-1]["quality"] == client.annotator(project, "s")["quality"] < scores[2]["quality"]
    assert client.send(project, retraction("i", "s"), wait=True)["scores"] == []


def test_a_new_rule_moves_items_and_says_so(client, game):
    client.send(game, [answer("i", j, "cat") for j in range(2)], wait=True)
    settings = client.project(game)
    with client.subscribe(game) as events:
        client.create_project(**settings | {"settle": {"confidence": 0.99}})
        assert next(event.data for event in events if event.type == "estimate")["state"] == "open"
    assert client.status(game)["settled"] == 0


def test_flags_are_events_and_a_ban_can_be_undone(client, project):
    client.create_project(project, "categorical", classes=CLASSES)
    cheater = min(CROWD.cheaters)
    with client.subscribe(project) as events:
        client.send(project, CROWD.annotations)
        client.resync(project, wait=True)
        raised = next(e.data for e in events if e.type == "flag" and e.data["annotator"] == cheater)
        assert raised["flag"] and raised["reason"]  # noqa: PT018
        assert {*names(client.annotators(project, only="flagged"), "annotator")} == CROWD.cheaters

        client.ban(project, cheater)
        assert client.annotator(project, cheater)["banned"]
        heard = next(e.data for e in events if e.type == "annotator" and e.data["banned"])
        assert (heard["annotator"], heard["n"]) == (cheater, 0)
    late = answer("item-1", cheater, "cat")
    assert client.send(project, late, wait=True)["scores"] == []
    assert client.resync(project, wait=True)["annotations"] == 760
    others = [record for record in CROWD.annotations if record["annotator"] != cheater]
    assert_same_results(client.items(project), aggregate(others), tolerance=0)

    client.unban(project, cheater)
    client.resync(project, wait=True)
    assert_same_results(client.items(project), aggregate([*CROWD.annotations, late]), tolerance=0)
    assert list(client.annotators(project, only="banned")) == []


def test_a_ban_clears_exact_but_keeps_the_other_statistics_meanwhile(driver):
    driver.create(classes=CLASSES).send(CROWD.annotations)
    driver.resync()
    honest = next(s for s in driver.annotators() if s["annotator"] not in CROWD.cheaters)
    driver.ban(min(CROWD.cheaters))
    assert not driver.status()["exact"]
    driver.send([answer("new", honest["annotator"], "cat")])
    [now] = driver.open().annotators.states([honest["annotator"]])
    assert now["quality"] == honest["quality"]


def test_the_confusion_matrix_counts_answers_against_estimates(client, crowded):
    estimates = {state["item"]: state["estimate"] for state in client.items(crowded)}
    wanted = {}
    for record in CROWD.annotations:
        if record["annotator"] == "player-1":
            row = wanted.setdefault(estimates[record["item"]], {})
            row[record["value"]] = row.get(record["value"], 0) + 1
    assert client.annotator(crowded, "player-1")["confusion"] == wanted


def test_a_deleted_item_is_gone_until_something_newer_comes(client, game):
    future = answer("i", "q", "cat", time="2999-01-01T00:00:00Z")
    client.register(game, {"i": {"a": 1}, "j": {}})
    client.send(game, {"item": "k", "metadata": {}, "time": future["time"]})
    client.send(
        game,
        [answer("i", "p", "cat"), future, gold("i", "dog"), answer("j", "p", "cat")],
        wait=True,
    )
    with client.subscribe(game) as events:
        for item in "ijk":
            client.delete_item(game, item)
        gone = next(event.data for event in events if event.type == "estimate")
    assert (gone["state"], "metadata" in gone) == ("deleted", False)
    assert [client.status(game)[count] for count in ("items", "annotations")] == [0, 0]
    client.send(game, [answer("j", "old", "dog", time=5), answer("j", "new", "dog")], wait=True)
    assert client.item(game, "j")["n"] == 1
    assert client.send(game, answer("i", "p", "dog"), wait=True)["items"][0]["n"] == 1


def test_a_deleted_project_is_gone_and_its_name_starts_clean(client, game):
    client.send(game, [answer("i", "p", "cat"), answer("i", "q", "cow")], wait=True)
    client.ban(game, "p")
    with client.subscribe(game) as events:
        client.delete_project(game)
        with pytest.raises(RequestError, match="no project"):
            list(events)
    client.delete_project(game)
    with pytest.raises(RequestError, match="no project"):
        client.send(game, answer("i", "p", "cat"))
    client.create_project(game, "number")
    client.send(game, answer("j", "p", 3))
    status = client.resync(game, wait=True)
    assert (names(client.items(game)), status["annotations"], status["rejected"]) == (["j"], 1, 0)


def test_a_process_that_missed_a_deletion_does_not_revive_the_project(driver, service):
    driver.create().send([answer("i", "p", "cat"), answer("secret", "p", "cat")])
    stale = Service(service.config, service.log, service.connection)
    stale.open(driver.name)
    service.delete(driver.name)
    with pytest.raises(NotFoundError):
        stale.open(driver.name)
    assert service.connection.redis.keys(f"*{driver.name}*") == [
        driver.store.keys.checkpoint.encode()
    ]
    assert not any(
        b"secret" in row[0] for row in service.log._db.execute("SELECT body FROM messages")
    )

    driver.declare("number", None)
    driver.send([answer("j", "p", 1)])
    rebuild(service, driver.name)
    assert (names(driver.items()), driver.verify()) == (["j"], [])
    assert Projects(service.log).get(driver.name).revision == driver.open().checkpoint.revision


def test_the_orders_of_annotators_follow_a_ban_and_its_lifting(driver):
    def orders():
        return [driver.open().annotators.ranked(by, False, 0, 9) for by in ("n", "quality")]

    # Lone answers leave a quality as it was, so only the ban can move their annotator.
    driver.create().send([answer("a", "p", "cat"), answer("b", "q", "cat")])
    for banned, ranked in ((True, ["q"]), (False, ["p", "q"])):
        driver.ban("p", banned)
        driver.resync()
        assert orders() == [ranked, ranked]


def test_an_unbanned_annotator_who_repeats_an_answer_before_the_resync_is_counted(driver):
    records = [answer("i", name, "cat") for name in "pq"]
    driver.create().send(records)
    driver.ban("p")
    driver.resync()
    driver.ban("p", banned=False)
    driver.send(records[0])
    assert ([state["n"] for state in driver.items()], driver.verify()) == ([2], [])


def test_redis_in_an_older_format_is_rebuilt_from_the_log(driver):
    driver.create().send([answer("i", "p", "cat")])
    redis, keys = driver.service.connection.redis, driver.store.keys
    redis.hset(driver.open().items.keys[0].items, "i", b"no longer readable")
    redis.hset(keys.checkpoint, "format", 1)
    driver.catch_up()
    assert (names(driver.items()), driver.verify()) == (["i"], [])


def test_items_are_paged_by_state_least_sure_first(client, crowded, http):
    everything, status = list(client.items(crowded)), client.status(crowded)
    for state in (None, "open", "disputed", "settled"):
        found = pages(http, "items", **({"state": state} if state else {"order": "confidence"}))
        wanted = [each for each in everything if state in (None, each["state"])]
        assert sorted(names(found)) == names(wanted)
        assert 0 < len(found) == status[state or "items"]
        confidences = [round(each["confidence"], 12) for each in found]
        assert confidences == sorted(confidences)
    assert names(client.items(crowded, state="gold")) == ["item-1"]
    assert len(pages(http, "items", prefix="item-15")) == 11
    for bad in ({"state": "open", "cursor": "1.2"}, {"state": "open", "prefix": "i"}):
        assert http.get("items", params=bad).status_code == 422


def test_annotators_are_sorted_searched_and_counted(client, crowded, http):
    qualities = sorted(state["quality"] for state in client.annotators(crowded))
    for descending in (False, True):
        found = pages(http, "annotators", order="quality", descending=descending)
        assert [state["quality"] for state in found] == sorted(qualities, reverse=descending)
    found = pages(http, "annotators", search="YER-2", descending=True)
    assert names(found, "annotator") == ["player-20", "player-2"]
    counts = http.get("qualities").json()["counts"]
    assert counts == [sum(int(20 * quality) == at for quality in qualities) for at in range(20)]
    [latest, *_] = http.get("resyncs").json()["resyncs"]
    status = client.status(crowded)
    assert (latest, latest["finished_at"]) == (status["last_resync"], status["last_exact_at"])


def test_files_go_in_and_out_over_http(cli, client, url, pets, http):
    text = "item;annotator;value\n=1+1;p;cat\ni;p;cow\n" + "".join(
        f"{n};p;dog\n" for n in range(1500)
    )
    receipt = http.post("upload", content=text.encode("utf-16")).json()
    assert (receipt["accepted"], receipt["rejected"], receipt["faults"][0]["line"]) == (1501, 1, 3)
    assert http.post("upload?gold=true", content="item,value\n7,cat\n").json()["accepted"] == 1
    assert (
        "no column holds the annotator"
        in http.post("upload", content="item,value\n").json()["detail"]
    )
    client.resync(pets, wait=True)
    export = ["export", "--project", pets, "--url", url]
    assert http.get("export").text == cli(*export).stdout
    assert http.get("export?of=annotators").text == cli(*export, "--annotators").stdout


@pytest.mark.parametrize("slow", ["sealing", "erasing", "creation"])
def test_erasing_never_reaches_a_new_project_of_the_same_name(driver, service, monkeypatch, slow):
    driver.create().send([answer("old", "p", "cat")])
    replica = Projects(service.log)
    if slow == "creation":
        service.delete(driver.name)
    else:
        replica.delete(driver.name)
    owner, step = (replica, "_erase") if slow == "erasing" else (replica.control, "append")
    go_on = getattr(owner, step)

    def overtaken(argument):
        service.projects.refresh()
        driver.declare("number", None)
        driver.append([answer("new", "p", 1)])
        driver.append([answer("new", "q", 1)])
        go_on(argument)

    monkeypatch.setattr(owner, step, overtaken)
    if slow == "creation":
        replica.declare(driver.name, Settings("number"))
    else:
        replica.empty_topics(driver.name)
    rebuild(service, driver.name)
    assert [(state["item"], state["n"]) for state in driver.items()] == [("new", 2)]
    assert driver.verify() == []


def test_paging_misses_no_item_that_stays_while_others_leave(client, game, http):
    client.send(game, [answer(f"i{number}", "p", "cat") for number in range(10)], wait=True)
    first = http.get("items?state=open&limit=5").json()
    client.send(game, [gold(item, "cat") for item in names(first["items"])[2:]], wait=True)
    second = http.get("items", params={"state": "open", "cursor": first["next"]}).json()
    assert names(second["items"]) == ["i5", "i6", "i7", "i8", "i9"]
    assert http.get("items?prefix=j&cursor=61").json()["items"] == []


def test_a_page_of_annotators_skips_those_who_have_left(client, game, http):
    records = [answer("g", f"z{number}", "cat") for number in range(30)]
    client.send(game, [*records, answer("i", "a", "cat")], wait=True)
    client.delete_item(game, "g")
    page = http.get("annotators?descending=true&limit=5").json()
    assert (names(page["annotators"], "annotator"), page["next"]) == (["a"], None)
