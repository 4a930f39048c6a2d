"""A player who reads all that their token opens cannot tell gold from the other items."""

import random
from collections import Counter
from statistics import mean

import pytest
from scipy.stats import mannwhitneyu

from livetally.annotators import statements
from livetally_stream.control.games import Play
from livetally_stream.games.answers import PlayerAnswers, take_answers
from livetally_stream.games.rounds import Round, hand_out
from tests.games import Player, ask, say
from tests.records import answer, gold

CLASSES = ("ant", "cat", "dog", "eel")


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


def game(driver, items, known, **choices):
    driver.create(classes=CLASSES, settle={"confidence": 0.8})
    settings, play = driver.open().model.settings, Play(rate_limit=0)
    driver.service.projects.declare(driver.name, settings, play=play, **choices)
    truth = {f"i{n}": random.choice(CLASSES) for n in range(items)}
    known = {*random.sample([*truth], known)}
    driver.send([{"item": item, "metadata": {"picture": item}} for item in truth])
    driver.send([gold(item, truth[item]) for item in known])
    return truth, known


def take_turns(driver, truth, players):
    rounds = hand_out(driver.service, driver.name, [Round(name, 1) for name in players])
    answers = [
        PlayerAnswers(
            name, [{"item": it["item"], "value": truth[it["item"]]} for it in own["items"]]
        )
        for name, own in zip(players, rounds, strict=True)
    ]
    take_answers(driver.service, driver.name, answers)
    driver.catch_up()


def watch(api, driver, truth, answers, crowd):
    """Answer rightly, and list each item with the clues that reading around its answer gives."""
    watcher, friend = (Player(api, driver.name, name) for name in ("watcher", "friend"))

    def look():
        me, board = watcher.get("play/me"), friend.get("leaderboard")["players"]
        paid = sum(day["answers"] for day in me["history"])
        return me["points"], paid, -me["rank"], sum(it["points"] for it in board)

    seen = []
    for _ in range(answers):
        before, [item] = look(), ask(driver, "watcher")
        say(driver, "watcher", item=item, value=truth[item])
        seen.append((item, [new - old for old, new in zip(before, look(), strict=True)]))
        take_turns(driver, truth, crowd)
    # Each answer also gets the next change in the paid answers as a clue, however late that came.
    change = 0
    for _, clues in reversed(seen):
        clues.append(change := clues[1] or change)
    return seen


def edges(seen, known):
    """Return, for each clue, how far from a half is its chance to rank gold above another item."""
    golds, others = ([clues for it, clues in seen if (it in known) == own] for own in (True, False))
    return abs(mannwhitneyu(golds, others).statistic / len(golds) / len(others) - 0.5)


def test_a_lone_player_sees_nothing_change(api, driver):
    truth, known = game(driver, 300, 100)
    seen = watch(api, driver, truth, 30, crowd=[])
    assert known & {item for item, _ in seen}
    assert not any(any(clues) for _, clues in seen)
    assert Player(api, driver.name, "watcher").get("play/me", since="2020-01-01")["history"] == []


def test_a_watcher_in_a_crowd_picks_gold_no_better_than_chance_and_sees_points_come(api, driver):
    truth, known = game(driver, 600, 150, working_set=10)
    seen = watch(api, driver, truth, 120, crowd=[f"p{n}" for n in range(4)])
    assert max(edges(seen, known)) < 0.2  # which 20 gold items reach by chance; a giveaway is 0.4
    assert sum(clues[0] > 0 for _, clues in seen) >= 10
    shown = Player(api, driver.name, "watcher").get("play/me")["points"]
    assert shown == pytest.approx(dict(driver.open().points.leaders())["watcher"], rel=0.1)


def test_a_player_who_has_stopped_is_shown_late_points_and_all_once_the_game_ends(
    api, driver, monkeypatch
):
    monkeypatch.setattr(statements, "QUIET_SECONDS", 0)
    monkeypatch.setattr("livetally_stream.store.games.statements._LOOK_SECONDS", 0)
    truth, _ = game(driver, 8, 0)
    player, (*first, late, last) = Player(api, driver.name, "p"), truth

    def paid_after(*items):
        driver.send([answer(item, name, truth[item]) for item in items for name in "qrst"])
        driver.send(answer("elsewhere", "x", random.choice(CLASSES), time=None))
        return sum(day["answers"] for day in player.get("play/me")["history"])

    driver.send([answer(item, "p", truth[item]) for item in first])
    assert paid_after(*first[:4]) == 4
    assert paid_after(*first[4:]) == 6
    driver.send(answer(late, "p", truth[late]))
    assert paid_after(late) == 6  # a statement on one answer would tell about that answer
    monkeypatch.setattr(statements, "ABSENT_SECONDS", 0)
    driver.send(answer("other", "p", "cat"))
    assert paid_after() == 7
    driver.send(
        [answer(last, "p", truth[last]), *(gold(it, "cat") for it in (last, "other", "elsewhere"))]
    )
    assert player.get("play/me")["history"][0]["answers"] == 9


@pytest.mark.parametrize("known", [8, 1000])
def test_gold_is_shared_among_tokens_as_often_as_other_items_are(driver, known):
    _, known = game(driver, 3000, known)
    counts = Counter(item for n in range(20) for item in ask(driver, f"token-{n}", 20))
    golds, others = (
        [n for it, n in counts.items() if (it in known) == own] for own in (True, False)
    )
    assert 0.5 < mean(golds) / mean(others) < 2


def test_gold_leaves_the_game_as_the_items_around_it_settle(driver):
    truth, known = game(driver, 1000, 500, working_set=10)
    early = {item for n in range(10) for item in ask(driver, f"early-{n}", 10)}
    for turn in range(5):
        driver.send(
            [
                answer(it, name, truth[it])
                for it in {*ask(driver, f"p{turn}", 15)} - known
                for name in "wxyz"
            ]
        )
    late = {item for n in range(10) for item in ask(driver, f"late-{n}", 10)}
    assert len(early & late) < len(early & known) / 2  # one may be drawn again


def test_gold_whose_metadata_has_other_fields_is_not_handed_out(driver):
    _, known = game(driver, 60, 30)
    driver.send([{"item": it, "metadata": {"picture": it, "checked_by": "x"}} for it in known])
    assert not known & {*ask(driver, "p", 60)}


def test_the_last_item_of_a_game_may_be_gold(driver):
    _, known = game(driver, 10, 5)
    assert known & {ask(driver, f"p{n}", 20)[-1] for n in range(20)}
