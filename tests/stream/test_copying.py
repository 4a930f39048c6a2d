"""Suggestions and times, through the service."""

import json

import pytest
from pyarrow import parquet

from livetally import aggregate
from livetally.engine.model import Model
from livetally.settings import Settings
from tests.core.test_copying import COPIERS, CROWD, with_copiers
from tests.records import answer, assert_same_results, gold, rows_of

CLASSES = ("c0", "c1")


def test_copies_are_discounted_by_the_resync_and_then_live(driver):
    driver.create(classes=CLASSES, settle={"confidence": 0.8}).send(CROWD.annotations)
    assert driver.status()["annotations"] == 2800
    driver.resync()
    assert driver.status()["exact"]
    assert_same_results(driver.items(), aggregate(CROWD.annotations, classes=CLASSES), tolerance=0)
    assert [it["annotator"] for it in driver.annotators() if it["flag"] == "copying"] == COPIERS

    driver.send([answer("new", name, "c0", suggested="c0") for name in COPIERS])
    assert [it["n"] for it in driver.items() if it["item"] == "new"] == [1]
    assert driver.verify() == []

    driver.send([it | {"suggested": None} for it in CROWD.annotations])
    driver.resync()
    assert driver.status()["annotations"] == 2803
    assert not driver.open().calibration.repeat_weights
    assert driver.verify() == []


@pytest.mark.parametrize("kind", ["pairwise", "boxes"])
def test_other_kinds_keep_their_suggestions_through_the_log(driver, api, kind):
    records = with_copiers(kind)
    driver.create(kind, None).send(records)
    driver.resync()
    assert driver.verify() == []
    assert_same_results(driver.items(), aggregate(records, kind), tolerance=0)
    params = {"of": "annotations", "format": "jsonl"}
    lines = api.get(f"/v1/projects/{driver.name}/export", params=params).text
    assert lines.count('"suggested"') == len(records)


def test_unusable_circumstances_are_warned_of_by_every_way_in(driver):
    odd = [answer("i", "p", "cat", seconds="long"), answer("i", "q", "cat", suggested="fox")]
    receipt = driver.create().send(odd)
    assert [it["reason"].split()[0] for it in receipt.warnings] == ["seconds", "suggested"]
    driver.append([it | {"item": "j"} for it in odd])
    driver.catch_up()
    assert ([it["n"] for it in driver.items()], driver.status()["rejected"]) == ([2, 2], 0)


WORK = [
    answer("before", "ann", "cat", time="2026-02-28T23:59:59Z", seconds=100),
    answer("first", "ann", "cat", time="2026-03-01T00:00:00Z", seconds=1.5),
    answer("first", "bob", "cat", time="2026-03-02", seconds=4),
    answer("first", "cheat", "dog", time="2026-03-02"),
    answer("known", "ann", "cat", time="2026-03-10"),
    answer("alone", "ann", "cat", time="2026-03-31T23:59:59Z", seconds=2),
    answer("after", "ann", "cat", time="2026-04-01T00:00:00Z", seconds=100),
    answer("after", "late", "cat", time="2026-04-02"),
    gold("known", "dog", time="2026-03-05"),
]


def test_the_annotators_export_gives_their_work_between_two_dates(driver, api, cli, tmp_path):
    driver.create().send(WORK)
    driver.ban("cheat")
    driver.resync()
    march = {"of": "annotators", "since": "2026-03-01", "until": "2026-03-31"}
    table = api.get(route := f"/v1/projects/{driver.name}/export", params=march).text
    assert table.splitlines() == [
        "annotator,answers,timed,seconds,checked,accuracy,gold_n,gold_accuracy,flag,banned",
        "ann,3,2,3.5,2,0.5,1,0.0,,false",
        "bob,1,1,4.0,1,1.0,0,,,false",
        "cheat,1,0,,1,0.0,0,,,true",
    ]
    command = ("export", "--url", api.base_url, "--project", driver.name, "--annotators")
    assert cli(*command, "--since", "2026-03-01", "--until", "2026-03-31").stdout == table
    cli(*command, "--until", "2026-03-01T00:00:00Z", "-o", path := tmp_path / "work.parquet")
    [early] = parquet.read_table(path).to_pylist()
    assert (early["answers"], early["seconds"], early["banned"]) == (1, 100, False)
    assert len(rows_of(api.get(route, params=march | {"annotator": "bob"}).text)) == 1
    for odd in ({"since": "March"}, {"until": "2026-02-01"}, {"of": "items"}, {"exact": True}):
        assert api.get(route, params=march | odd).status_code == 422


def test_no_answer_vouches_for_itself_in_the_export_of_work(driver, api):
    """Ann outweighs Bob, so every estimate is hers, although he contradicts half of them."""
    records = [answer(f"i{n}", "ann", "cat") for n in range(4)]
    records += [answer(f"i{n}", "bob", ["cat", "dog"][n % 2]) for n in range(4)]
    records += [answer("crowded", f"p{n}", "cat" if n else "dog") for n in range(25)]
    driver.create(starting_quality={"ann": 0.99}).send(records)
    driver.resync()
    assert {it["estimate"] for it in driver.items()} == {"cat"}
    params = {"of": "annotators", "since": "1970-01-01"}
    rows = rows_of(api.get(f"/v1/projects/{driver.name}/export", params=params).text)
    accuracy = {it["annotator"]: float(it["accuracy"]) for it in rows}
    assert [accuracy[it] for it in ("ann", "bob", "p0", "p1", "p10")] == [0.5, 0.5, 0, 1, 1]


@pytest.mark.parametrize("kind", ["pairwise", "mask", "number", "multilabel"])
def test_work_counts_copies_that_are_set_aside_and_scores_any_kind(driver, api, kind):
    records = with_copiers(kind)
    classes = Model(Settings(kind)).learn(it["value"] for it in records).settings.classes
    driver.create(kind, classes).send(records)
    driver.resync()
    params = {"of": "annotators", "since": "1970-01-01"}
    rows = rows_of(api.get(f"/v1/projects/{driver.name}/export", params=params).text)
    assert {int(it["answers"]) for it in rows} == {len(records) // 7}
    assert [it["flag"] for it in rows].count("copying") == 3
    assert all(0.3 < float(it["accuracy"]) < 1 for it in rows)


def test_an_exports_times_and_suggestions_do_not_come_back_as_metadata(
    client, url, pets, cli, file
):
    timed = [answer(f"i{n}", "p", "cat", seconds=n + 0.5, suggested="dog") for n in range(3)]
    lines = "".join(f"{json.dumps(it)}\n" for it in [*timed, answer("i0", "q", "cat")])
    cli("send", file(lines, "export.jsonl"), "--url", url, "--project", pets)
    assert [it.get("seconds") for it in client.annotations(pets)] == [0.5, None, 1.5, 2.5]
