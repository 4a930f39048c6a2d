"""Platforms' clicks, circles and timelines, and Label Studio's predictions of them."""

import json

import pandas as pd
import pytest


def studio(*results):
    annotations = [{"id": j, "completed_by": j, "result": [*results]} for j in (1, 2)]
    return json.dumps([{"id": 1, "data": {"image": "a.png"}, "annotations": annotations}])


def result(type, **value):
    size = {"original_width": 200, "original_height": 100}
    return {"from_name": "marks", "to_name": "image", "type": type, "value": value, **size}


def click(x, y):
    return result("keypointlabels", x=x, y=y, width=1, keypointlabels=["cell"])


FRAMES = result(
    "timelinelabels",
    ranges=[{"start": 3, "end": 3}, {"start": 9, "end": 20}],
    timelinelabels=["run"],
)
MARKS = [{"x": 20, "y": 30, "tool_label": "cell"}, {"x": 90, "y": 50, "r": 8, "tool_label": "cell"}]
ZOONIVERSE = pd.DataFrame(
    {
        "classification_id": j,
        "user_name": j,
        "workflow_id": 1,
        "subject_ids": 7,
        "annotations": json.dumps([{"task": "T0", "value": MARKS}]),
    }
    for j in (1, 2)
).to_csv(index=False)
SHAPES = '{"shape":"point","left":0.2,"top":0.3},{"shape":"point","left":0.9,"top":0.5}'
TOLOKA = pd.DataFrame(
    {"INPUT:image": "a", "OUTPUT:result": SHAPES, "ASSIGNMENT:worker_id": j} for j in (1, 2)
).to_csv(index=False, sep="\t")


def without_confidence(marks):
    return [{key: it for key, it in mark.items() if key != "confidence"} for mark in marks]


@pytest.mark.parametrize(
    ("content", "kind", "wanted"),
    [
        (
            studio(click(10, 30), click(45, 50)),
            "points",
            [{"point": it, "label": "cell"} for it in ([20, 30], [90, 50])],
        ),
        (
            ZOONIVERSE,
            "points",
            [
                {"point": [20, 30], "label": "cell"},
                {"point": [90, 50], "radius": 8, "label": "cell"},
            ],
        ),
        (TOLOKA, "points", [{"point": [0.2, 0.3]}, {"point": [0.9, 0.5]}]),
        (
            studio(FRAMES),
            "segments",
            [{"start": 3, "end": 4, "label": "run"}, {"start": 9, "end": 21, "label": "run"}],
        ),
    ],
    ids=["studio", "zooniverse", "toloka", "timeline"],
)
def test_marks_keep_their_shape(run, content, kind, wanted):
    [estimate] = run(content, "--strict").values()
    assert run.said.startswith(f"kind: {kind},")
    assert without_confidence(estimate) == wanted


@pytest.mark.parametrize(
    "content", [studio(click(10, 30), click(45, 50)), studio(FRAMES)], ids=["clicks", "frames"]
)
def test_predictions_read_back_as_the_estimate(cli, file, run, content):
    [task] = json.loads(cli("aggregate", file(content), "--format", "label-studio").stdout)
    assert run(studio(*task["predictions"][0]["result"])) == run(content)
