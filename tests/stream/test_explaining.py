"""Answers' effects, an annotator's work, and the preview of a ban."""

import pytest

from livetally import aggregate
from livetally.simulation import TASKS, simulate
from tests.records import answer, gold


def get(api, driver, path, **query):
    response = api.get(f"/v1/projects/{driver.name}/{path}", params=query)
    assert response.status_code == 200, response.text
    return response.json()


def test_an_effect_is_the_difference_that_leaving_the_answer_out_makes(api, driver):
    records = [answer("i", f"p{n}", it) for n, it in enumerate(["cat", "cat", "cat", "dog"])]
    driver.create(method="majority").send(records)
    state = get(api, driver, "items/i", effects=True)
    for own in state["answers"]:
        others = [it for it in records if it["annotator"] != own["annotator"]]
        [without] = aggregate(others, method="majority", classes=["cat", "dog"])
        wanted = state["probabilities"]["cat"] - without["probabilities"]["cat"]
        assert own["effect"]["support"] == pytest.approx(wanted)
    assert [it["effect"]["support"] > 0 for it in state["answers"]] == [True, True, True, False]


def test_every_kind_has_effects_a_forecast_and_work(api, driver):
    for kind in TASKS:
        records = simulate(kind, items=12, annotators=5, seed=1).annotations
        driver.create(kind, TASKS[kind].default_classes or None, settle={"confidence": 0.3}).send(
            records
        )
        driver.resync()
        answers = get(api, driver, "items/item-1", effects=True)["answers"]
        moves = [it["effect"]["moved"] for it in answers if it["effect"]]
        assert len(moves) == (0 if kind == "pairwise" else len(answers)), kind
        assert all(0 <= it <= 1 for it in moves), kind
        driver.send({"item": "new", "metadata": {}})
        forecast = get(api, driver, "history")["forecast"]
        assert forecast["answers"] >= 2 if driver.status()["settled"] >= 10 else not forecast, kind
        work = get(api, driver, "work", annotator="player-1")
        assert work["found"] == len(work["answers"]) > 0, kind
        assert all(it["agreement"] is not None for it in work["answers"]), kind


def test_a_crowded_item_has_effects_only_for_its_heaviest_answers(api, driver):
    driver.create().send([answer("i", f"p{n}", "cat") for n in range(500)])
    answers = get(api, driver, "items/i", effects=True)["answers"]
    assert sum(bool(it["effect"]) for it in answers) == 5


def test_an_annotators_work_shows_when_they_went_wrong(api, driver):
    records = [answer(f"i{n}", "p", "cat" if n < 30 else "dog", time=1000 + n) for n in range(60)]
    driver.create().send([*reversed(records), *(gold(f"i{n}", "cat") for n in range(60))])
    work = get(api, driver, "work", annotator="p")
    assert [it["agreement"] for it in work["trend"]] == [1, 1, 1, 0, 0, 0]
    assert [it["item"] for it in work["answers"]] == [it["item"] for it in reversed(records)]
    assert work["complete"]


def test_a_bans_preview_is_what_the_ban_then_does(api, driver):
    crowd = simulate(
        "categorical", items=200, annotators=6, answers=3, classes=["cat", "dog"], noise=0.3
    )
    driver.create(settle={"confidence": 0.8}).send(
        [*crowd.annotations, answer("lone", "player-1", "cat")]
    )
    driver.resync()
    before = {it["item"]: it for it in driver.items()}
    preview = get(api, driver, "ban-preview", annotator="player-1")
    driver.ban("player-1")
    driver.resync()
    pairs = [(before[it["item"]], it) for it in driver.items()]
    assert preview == {
        "answers": sum(it["annotator"] == "player-1" for it in crowd.annotations) + 1,
        "changed": sum(old["estimate"] != new["estimate"] for old, new in pairs),
        "reopened": sum(old["state"] == "settled" != new["state"] for old, new in pairs),
        "emptied": 1,
    }
    assert preview["changed"]


def test_a_search_of_items_goes_on_where_a_page_gave_up(api, driver, monkeypatch):
    monkeypatch.setattr("livetally_stream.queries.listing._IDS_A_SEARCH", 7)
    names = [f"{n:02}-{'Zebra' if n % 10 < 3 else 'ox'}" for n in range(40)]
    driver.create().send([answer(it, "p", "cat") for it in names])
    found, cursor = [], ""
    while cursor is not None:
        page = get(api, driver, "items", search="zEBR", limit=2, cursor=cursor)
        found, cursor = found + [it["item"] for it in page["items"]], page["next"]
    assert found == [it for it in names if "Zebra" in it]
