"""Suggestions and times, through the service."""

import pytest

from livetally import aggregate
from tests.core.test_copying import COPIERS, CROWD, with_copiers
from tests.records import answer, assert_same_results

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
