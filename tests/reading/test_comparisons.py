"""Comparisons: competitors named like a draw or a side, and Label Studio's tasks."""

import json
from itertools import permutations

import pandas as pd
import pytest

from livetally import RecordWarning, aggregate
from livetally.records.comparisons import FIRST, SECOND, TIE, packed_comparison, with_sides
from livetally.records.pairs import pair_id
from tests.reading.label_studio import annotation, result

WORDS = ("tie", "draw", "tie (bothbad)", "left", "right", "model_a", "model_b")
NAMES = [*{spell(it) for it in WORDS for spell in (str, str.title, str.upper)} - {"tie"}, "Scarf"]


def games(value, left="Tie", right="Scarf"):
    return [{"left": left, "right": right, "annotator": f"p{n}", "value": value} for n in range(5)]


def scores(states):
    return {it["item"]: round(it["estimate"], 6) for it in states}


def test_every_outcome_reads_back_as_it_was_written():
    for left, right in permutations(NAMES, 2):
        for winner in (FIRST, SECOND, TIE):
            value = [winner, FIRST if left < right else SECOND]
            row = with_sides({"item": pair_id(left, right), "value": value})
            assert packed_comparison(row["left"], row["right"], row["value"]) == value, row


@pytest.mark.parametrize("value", ["tie", "draw"])
def test_a_draw_is_level_in_records_frames_and_files(run, value):
    assert scores(aggregate(games(value))) == {"Scarf": 0, "Tie": 0}
    frame = pd.DataFrame(games(value))
    assert scores(aggregate(frame).to_dict("records")) == {"Scarf": 0, "Tie": 0}
    assert run(frame.to_csv(index=False)) == pytest.approx({"Scarf": 0, "Tie": 0})


def test_a_value_with_two_readings_is_the_word_and_is_reported():
    with pytest.warns(RecordWarning, match="'draw' counts as a draw; for a win for 'Draw'"):
        assert scores(aggregate(games("draw", "Draw"))) == {"Draw": 0, "Scarf": 0}
    assert scores(aggregate(games("Draw", "Draw")))["Draw"] > 0
    assert scores(aggregate(games("left", "Left")))["Left"] > 0
    assert scores(aggregate(games("scarf")))["Scarf"] > 0


def test_a_draw_survives_the_log_an_export_and_a_backup(cli, client, url, project, run, tmp_path):
    def level():
        client.resync(project, wait=True)
        return scores(client.items(project)) == {"Scarf": 0, "Tie": 0}

    remote, backup = ("--project", project, "--url", url), tmp_path / "backup.gz"
    client.create_project(project, "pairwise")
    client.send(project, games("draw"))
    assert level()
    exported = cli("export", *remote, "--annotations", "--format", "jsonl").stdout
    assert {json.loads(it)["value"] for it in exported.splitlines()} == {"tie"}
    assert run(exported) == pytest.approx({"Scarf": 0, "Tie": 0})
    cli("backup", *remote, "-o", backup)
    client.delete_project(project)
    cli("restore", backup, *remote)
    assert level()


def compared(number, user, task, side="left", **fields):
    return annotation(number, user, result("pairwise", selected=side), task=task, **fields)


def task(number, *annotations, left="oat", right="rye"):
    return {"id": number, "data": {"left": left, "right": right}, "annotations": annotations}


def created(*given):
    tasks = [task(it["task"]) for it in given]
    return {"action": "ANNOTATIONS_CREATED", "annotation": given, "task": tasks}


def updated(given):
    return {"action": "ANNOTATION_UPDATED", "annotation": given, "task": task(given["task"])}


def deleted(what, number):
    return {"action": f"{what.upper()}_DELETED", what: [{"id": number}]}


@pytest.fixture
def hook(driver, api):
    """Posts Label Studio's events, and gives the ids of the comparisons that then stand."""
    path = f"/v1/projects/{driver.create('pairwise', None).name}"

    def post(*events):
        for event in events:
            assert api.post(f"{path}/webhooks/label-studio", json=event).json()["rejected"] == []
            driver.catch_up()
        standing = api.get(f"{path}/annotations").json()["annotations"]
        return {it["id"]: it.get("annotator", "gold") for it in standing}

    return post


def test_label_studios_side_is_a_side_whatever_the_competitors_are_called(run):
    export = json.dumps([task(1, compared(1, 5, 1), left="right", right="left")])
    found = run(export, "--kind", "pairwise")
    assert found["right"] > found["left"]


EVENTS = (
    created(compared(1, 5, 7), compared(2, 6, 7), compared(7, 8, 1), compared(4, 9, 1)),
    deleted("tasks", 7),
    deleted("annotations", 4),
)


@pytest.mark.parametrize("order", [*permutations(range(3))], ids=str)
def test_deleting_a_task_withdraws_only_its_comparisons(hook, driver, order):
    events = [EVENTS[at] for at in order]
    assert hook(*events) == hook(*events) == {"7 of task 1": "8"}
    assert [it["n"] for it in driver.items()] == [1, 1]
    driver.resync()
    assert driver.verify() == []


def test_a_task_takes_with_it_what_an_export_brought_but_not_a_later_tasks_answer(
    hook, api, driver
):
    export = [task(7, compared(1, 5, 7), compared(2, 6, 7)), task(8, compared(3, 6, 8, second=1))]
    assert api.post(f"/v1/projects/{driver.name}/upload", json=export).json()["accepted"] == 3
    assert hook(deleted("tasks", 7)) == {"3 of task 8": "6"}


def test_the_batch_withdraws_a_tasks_comparisons_too():
    given = [it | {"id": f"{n} of task {n % 2}"} for n, it in enumerate(games("Scarf"))]
    gone = [{"id": "task 0", "retract": True}, {"id": 1, "retract": True}]
    assert aggregate(gone + given) == aggregate([given[3]])


def test_an_update_touches_only_its_own_comparison(hook):
    hook(created(compared(1, 5, 7), compared(2, 5, 8, second=1)))
    assert hook(updated(compared(1, 5, 7, second=2, was_cancelled=True))) == {"2 of task 8": "5"}
    assert hook(updated(compared(2, 5, 8, second=3, ground_truth=True))) == {"2 of task 8": "gold"}
    assert hook(updated(compared(2, 5, 8, second=4))) == {"2 of task 8": "5"}
    assert hook(updated(compared(2, 5, 8, side=None, second=5))) == {}
