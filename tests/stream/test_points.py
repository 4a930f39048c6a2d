"""Points: who earns them, when, and that they follow the items."""

import random
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.arenas import arena
from livetally.annotators.points import WHOLE, DayScores, Payouts, PayoutsByDay, Price
from livetally.engine.live.payouts import CARD_BYTES, MOST_PAID
from livetally.simulation import TASKS, simulate
from livetally_stream.roles.maintenance import rebuild
from tests.games import CHEATS, HONEST, Player, play_with_cheats
from tests.records import answer, gold, histories, in_batches, retraction

RULE = {"confidence": 0.87}
LAX = {"confidence": 0.6}


def points(driver):
    return dict(driver.open().points.leaders())


def test_a_game_with_cheats_settles_items_and_pays_the_honest(driver):
    driver.create("binary", settle=RULE)
    truth, _ = play_with_cheats(driver, seed=1)
    settled = [it for it in driver.items() if it["state"] == "settled"]
    assert len(settled) >= 60
    assert sum(it["estimate"] == truth[it["item"]] for it in settled) > 0.9 * len(settled)
    before = points(driver)
    assert min(before[name] for name in HONEST) >= 2 * max(before[name] for name in CHEATS)
    assert driver.verify() == []
    rebuild(driver.service, driver.name)
    assert points(driver) == before


def test_an_early_answer_is_paid_when_its_item_settles_and_follows_corrections(driver):
    driver.create(settle=LAX | {"min_answers": 3})
    driver.send([answer("i", "early", "cat"), answer("i", "second", "cat")])
    assert points(driver) == {}
    driver.send(answer("i", "third", "cat"))
    assert points(driver) == {"early": 25, "second": 25, "third": 25}
    driver.send(retraction("i", "third"))
    assert points(driver) == {}
    driver.send([answer("i", "third", "dog"), gold("i", "dog")])
    assert points(driver) == {"early": 0, "second": 0, "third": 25}
    driver.ban("third")
    driver.resync()
    assert points(driver) == {"early": 0, "second": 0}
    driver.send({"item": "i", "delete": True})
    assert points(driver) == {}


def test_a_lone_answer_earns_nothing_even_if_it_settles_its_item(driver):
    driver.create(settle={"confidence": 0, "min_answers": 1})
    driver.send(answer("i", "p", "cat"))
    assert (driver.status()["settled"], points(driver)) == (1, {})


def test_only_the_first_answers_on_an_item_are_paid_unless_it_is_gold(driver):
    driver.create(settle=LAX)
    driver.send([answer("i", n, "cat", time=1000 - n) for n in range(MOST_PAID + 5)])
    assert sorted(map(int, points(driver))) == [*range(5, MOST_PAID + 5)]
    driver.send(gold("i", "cat"))
    assert len(points(driver)) == MOST_PAID + 5


def test_new_classes_have_the_points_paid_again(driver):
    driver.create(settle=LAX)
    driver.send([answer("i", name, "cat") for name in "pqr"] + [gold("g", "dog")])
    driver.declare(classes=("ant", "cat", "dog", "eel"), settle=LAX)
    driver.send(answer("g", "s", "dog"))
    assert driver.verify() == []
    driver.resync()
    assert (points(driver), driver.verify()) == (dict.fromkeys("pqrs", 56), [])


def test_verify_notices_wrong_points(driver):
    driver.create(settle=LAX)
    driver.send([answer("i", name, "cat") for name in "pq"])
    driver.service.connection.redis.zincrby(driver.store.keys.by_points, -5, "p")
    assert driver.verify() == ["annotator 'p': their points differ from the items'"]


@given(histories(["cat", "dog"]), st.randoms(use_true_random=False))
def test_points_are_always_those_of_the_items(driver, records, rng):
    driver.create(settle=LAX | {"max_answers": 3})
    for batch in in_batches(records, rng):
        driver.send(batch)
    assert driver.verify() == []


@pytest.mark.parametrize("common", [0.5, 0.9])
@pytest.mark.parametrize("share_of_cat", [0.5, 0.9, 1])
def test_no_number_of_blind_answers_earns_much(common, share_of_cat):
    rng, scores, prices = random.Random(0), DayScores([None]), []
    for _ in range(20_000):
        said, truth = int(rng.random() < share_of_cat), int(rng.random() < common)
        prices.append(Price(False, WHOLE * (said == truth), WHOLE // 2, (said, truth)))
    rows = np.array([(0, 0, place, 1) for place in range(len(prices))])
    scores.add(PayoutsByDay([Payouts.of(["p"], prices, rows)]))
    assert scores.earned()[0].points < 100


@pytest.mark.parametrize("kind", sorted(TASKS.keys() - {"pairwise"}))
def test_cheats_earn_little_in_every_kind(driver, kind):
    crowd = simulate(kind, items=60, annotators=8, answers=6, cheaters=0.25)
    driver.create(kind, TASKS[kind].default_classes or None, settle={"confidence": 0})
    driver.send(crowd.annotations)
    driver.resync()
    earned = points(driver)
    honest = [it for name, it in earned.items() if name not in crowd.cheaters]
    assert min(honest) > 2 * max(earned[name] for name in crowd.cheaters)
    assert driver.verify() == []


def test_a_comparison_with_no_clear_favourite_is_paid_only_once_it_has_gold(driver):
    driver.create("pairwise", None, settle=LAX)
    pair = {"left": "a", "right": "b"}
    driver.send([pair | {"annotator": name, "value": it} for name, it in ("pa", "qb")])
    assert points(driver) == {}
    driver.send(pair | {"gold": True, "value": "b"})
    assert points(driver)["q"] > points(driver)["p"] == 0
    assert driver.verify() == []


def test_leaderboards_ranks_and_history_go_by_the_day_of_the_answer(api, driver):
    driver.create(settle=LAX)
    days = {"p": ["03-01", "03-01", "03-01"], "q": ["03-01", "03-09"], "r": ["03-09"]}
    values = ["cat", "dog", "cat"]
    driver.send([gold(n, value) for n, value in enumerate(values)])
    driver.send(
        [
            answer(n, name, values[n], time=f"2026-{day}T23:59:00Z")
            for name, own in days.items()
            for n, day in enumerate(own)
        ]
    )

    def board(**query):
        rows = api.get(f"/v1/projects/{driver.name}/leaderboard", params=query).json()["players"]
        return [(row["annotator"], row["points"]) for row in rows]

    assert board() == board(since="2026-03-01") == [("p", 75), ("q", 50), ("r", 25)]
    assert board(limit=1) == [("p", 75)]
    noon = datetime(2026, 3, 9, 12, tzinfo=UTC)
    for since in ("2026-03-02", "20260309", noon.isoformat(), "2026-03-09T14:00:00 02:00"):
        assert board(since=since) == [("q", 25), ("r", 25)]
    assert board(since="2026-03-10") == []
    assert api.get(f"/v1/projects/{driver.name}/leaderboard?since=May").status_code == 422

    q = Player(api, driver.name, "q")
    history = [{"date": f"2026-{day}", "points": 25, "answers": 1} for day in ("03-09", "03-01")]
    assert q.get("play/me") == {"annotator": "q", "points": 50, "rank": 2, "history": history}
    lately = {"annotator": "q", "points": 25, "rank": 1, "history": history[:1]}
    assert q.get("play/me", since="2026-03-05") == lately
    assert Player(api, driver.name, "new").get("play/me")["rank"] == 4

    seen = [row["annotator"] for row in q.get("leaderboard")["players"]]
    assert [name.startswith("player-") or name for name in seen] == [True, "q", True]
    settings = {"kind": "categorical", "classes": ["cat", "dog"], "settle": LAX}
    api.put(f"/v1/projects/{driver.name}", json=settings | {"play": {"show_ids": True}})
    driver.ban("p")
    assert [row["annotator"] for row in q.get("leaderboard")["players"]] == ["q", "r"]


def test_points_follow_options_that_set_another_answer_aside(driver):
    """The estimate and the number of options stay as they were."""
    driver.create("choice", None, settle=LAX)
    driver.send([gold("i", "cat"), answer("i", "p", "dog"), answer("i", "q", "fox")])
    for other, paid in (("dog", "p"), ("fox", "q")):
        driver.send({"item": "i", "options": ["cat", other]})
        assert ([*points(driver)], driver.verify()) == ([paid], [])
    driver.declare("choice", None, settle=LAX, aliases={"dog": "cat"})
    driver.resync()
    assert (sorted(points(driver)), driver.verify()) == (["p", "q"], [])


def test_large_gold_pays_only_as_many_answers_as_its_cards_have_room_for(driver):
    boxes = [[10.123 * n, 0.25, 10.123 * n + 5.5, 5.75] for n in range(500)]
    driver.create("boxes", None).send([answer("g", f"p{n}", []) for n in range(400)])
    driver.send(gold("g", boxes))
    cards = driver.service.connection.redis.zrange(driver.store.keys.cards, 0, -1)
    assert CARD_BYTES / 2 < sum(map(len, cards)) < 1.1 * CARD_BYTES
    assert driver.verify() == []


def test_an_answer_that_is_repeated_on_a_later_day_is_paid_for_that_day(driver):
    driver.create(settle=LAX).send(gold("i", "cat"))
    for day in (1, 3):
        driver.send(answer("i", "p", "cat", time=86_400 * day))
        assert [*driver.open().points.earnings(["p"])["p"]] == [day]
        assert driver.open().points.count_since(3) == (day == 3)


def test_statements_begin_with_a_settle_rule_and_outlast_it(driver):
    driver.create()
    keys, redis = driver.store.keys, driver.service.connection.redis

    def play(batch):
        values = enumerate(["cat", "dog"] * 5)
        driver.send([answer(f"{batch}-{n}", who, value) for n, value in values for who in "pqr"])
        return redis.hlen(keys.shown)

    assert (play(0), redis.exists(keys.statements, keys.statements_due)) == (0, 0)
    driver.declare(settle=LAX)
    assert play(1) == 3
    driver.declare()
    driver.resync()
    assert play(2) == 0


def test_comparisons_earn_by_how_well_they_agree_with_the_others(driver):
    driver.create("pairwise", None, settle=LAX)
    table, _ = arena(0, 12, 10**5, 1200, 0, annotators=6)
    table.loc[table["annotator"] == "p0", "value"] = "left"
    is_guess = table["annotator"] == "p1"
    table.loc[is_guess, "value"] = random.Random(0).choices(["left", "right"], k=is_guess.sum())
    driver.send(table[:600].to_dict("records"))
    driver.resync()
    before = points(driver)
    driver.send(table[600:].to_dict("records"))
    assert points(driver)["p2"] > before["p2"]
    driver.resync()
    earned = points(driver)
    assert min(earned[f"p{j}"] for j in range(2, 6)) > 3 * max(earned["p0"], earned["p1"], 30)
    assert driver.verify() == []
