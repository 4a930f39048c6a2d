"""The `seconds` and `suggested` that tables and platforms' exports hold."""

import json

import pandas as pd
import pytest

from livetally.engine.model import Model
from livetally.io.options import ReadOptions
from livetally.io.platforms import webhook
from livetally.io.readers.python_data import open_data
from livetally.records.intake import Intake, Skipped
from livetally.settings import Settings
from tests.reading.label_studio import annotation, result
from tests.records import as_csv

CAT, DOG = (result("choices", choices=[label]) for label in ("cat", "dog"))


@pytest.fixture
def read(file):
    """Each answer's seconds and suggestion, in order of item and annotator."""

    def circumstances(content, kind="categorical", **options):
        if isinstance(content, list):
            content = json.dumps(content)
        data = file(content) if isinstance(content, str) else content
        [source] = open_data(data, ReadOptions(**options)).sources
        intake, skipped = Intake(Model(Settings(kind)).kind), Skipped("row", strict=True)
        edits = [
            it for batch in source.batches(Settings(kind)) for it in batch.edits(intake, skipped)
        ]
        circumstances.warnings = skipped.warning_notices()
        circumstances.edits = sorted(edits, key=lambda it: (it.item, it.annotator))
        return [(it.seconds, it.suggested) for it in circumstances.edits]

    return circumstances


def test_a_tables_suggestions_are_read_as_its_values_are(read):
    table = "item;annotator;value;Seconds;Suggested\ni;p;a|b;2,5;b|a\ni;q;a;;\ni;r;a;slow;[a\n"
    assert read(table, "multilabel")[:2] == [(2.5, ["a", "b"]), (None, None)]
    [warning] = read.warnings
    assert warning.startswith("used, with a warning, 1 record:\n  row 4: seconds is ignored")


def test_other_cells_decide_what_a_comma_in_seconds_is(read):
    def first(*cells):
        rows = [("i", f"p{at}", "a", cell) for at, cell in enumerate(cells)]
        return read(as_csv([("item", "annotator", "value", "seconds"), *rows]))[0][0]

    assert (first("1,820", "2.5"), first("1,820", "2,5"), first("1,820", "2")) == (1820, 1.82, None)
    assert "could be 1820 or 1.820" in read.warnings[0]


def test_a_frame_may_have_gaps_and_durations(read):
    frame = pd.DataFrame(
        {"item": "i", "annotator": [*"pq"], "value": [1, 2], "suggested": [1, None]}
    )
    frame["seconds"] = pd.to_timedelta([1.5, None], unit="s")
    assert (read(frame), read.warnings) == ([(1.5, "1"), (None, None)], [])


@pytest.mark.parametrize("suggested", [("a", "c"), ('["a","c"]',) * 2])
def test_rows_that_make_one_answer_make_one_suggestion(read, suggested):
    rows = [("i", name, *pair, 3) for name in "pq" for pair in zip("ab", suggested, strict=True)]
    table = as_csv([("item", "annotator", "label", "suggested", "seconds"), *rows])
    assert read(table, "multilabel") == [(3, ["a", "c"])] * 2


def test_these_columns_change_no_layout(read, run):
    assert run(
        "item,annotator,seconds\ni,p,2\ni,q,4\n", "--value-column", "seconds", "--kind", "number"
    ) == {"i": 3}
    ticks = (
        "item,annotator,cat,dog,seconds,suggested\ni,p,1,0,1,dog\ni,q,1,0,0,dog\nj,p,0,1,1,dog\n"
    )
    assert run(ticks) == {"i": "cat", "j": "dog"}
    answers = [{"annotator": "p", "label": "cat", "seconds": 2, "suggested": "dog"}]
    assert read([{"item": "i", "answers": answers}]) == [(2, "dog")]


def test_label_studio_suggests_only_the_prediction_that_was_started_from(read):
    predictions = [{"id": 8, "result": [CAT]}, {"id": 9, "result": [DOG]}, {"id": 7, "result": 0}]
    annotations = [
        annotation(1, 1, CAT, lead_time=2.5, parent_prediction=9),
        annotation(2, 2, CAT, lead_time=0, parent_prediction=None),
        annotation(3, 3, CAT, lead_time="?", parent_prediction=7),
        annotation(4, 4, DOG, parent_prediction=5, prediction={"id": 5, "result": [CAT]}),
    ]
    task = {"id": 1, "data": {}, "annotations": annotations, "predictions": predictions}
    assert read([task]) == [(2.5, "dog"), (None, None), (None, None), (None, "cat")]
    assert not read.warnings
    for given, wanted in ((task, "dog"), ({"id": 1}, None)):
        event = {"action": "ANNOTATION_CREATED", "annotation": annotations[0], "task": given}
        [record] = webhook.records(json.dumps(event).encode(), "categorical", ReadOptions(), max)
        assert (record["seconds"], record.get("suggested")) == (2.5, wanted)


def test_a_predicted_box_takes_the_size_of_the_picture(read):
    drawn = result("rectanglelabels", x=10, y=10, width=50, height=50, rectanglelabels=["Car"])
    predicted = {name: it for name, it in drawn.items() if not name.startswith("original")}
    own = annotation(1, 1, drawn, parent_prediction=1, prediction={"id": 1, "result": [predicted]})
    assert read([{"id": 1, "data": {}, "annotations": [own]}], "box") == [(None, [20, 10, 120, 60])]


def lines(*rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


START, END = "2026-03-01T10:00:00.000", "2026-03-01T10:00:30.000"
TIMED = {
    "Label Studio's CSV": (
        "id,annotator,annotation_id,lead_time,label\n1,1,1,4.5,cat\n",
        [4.5],
    ),
    "Mechanical Turk": (
        'HITId,WorkerId,WorkTimeInSeconds,Input.a1,Input.a2,Answer.x1,Answer.x2\nh,w,"3,000",p,q,cat,dog\n',
        [1500, 1500],
    ),
    "Mechanical Turk, by its times": (
        "HITId,WorkerId,AcceptTime,SubmitTime,Answer.x\n"
        "h,w,Wed Jan 24 09:59:50 PST 2018,Wed Jan 24 10:00:10 PST 2018,cat\n",
        [20],
    ),
    "Toloka": (
        "INPUT:a\tOUTPUT:x\tASSIGNMENT:worker_id\tASSIGNMENT:started\tASSIGNMENT:submitted\n"
        + "".join(f"{a}\tcat\t{w}\t{START}\t{END}\n" for a, w in ("iv", "jv", "kw")),
        [15, 15, 30],
    ),
    "Appen": (
        "_unit_id,_worker_id,_started_at,_created_at,label\n"
        + "".join(
            f"{u},{w},3/1/2026 23:59:50,3/2/2026 00:00:20,cat\n" for u, w in ("1v", "2v", "3w")
        ),
        [15, 15, 30],
    ),
    "SageMaker": (
        lines(
            {
                "datasetObjectId": "0",
                "annotations": [
                    {"workerId": name, "answerContent": {"x": "cat"}, "submissionTime": END, **more}
                    for name, more in (
                        ("v", {"timeSpentInSeconds": 7}),
                        ("w", {"acceptanceTime": START}),
                    )
                ],
            }
        ),
        [7, 30],
    ),
    "Zooniverse": (
        as_csv(
            [
                ("classification_id", "user_name", "subject_ids", "annotations", "metadata"),
                *(
                    (1, name, 1, '[{"task":"T0","value":"cat"}]', json.dumps(times))
                    for name, times in (
                        ("v", {"started_at": START, "finished_at": END}),
                        ("w", {"started_at": END, "finished_at": START}),
                    )
                ),
            ]
        ),
        [30, None],
    ),
}


@pytest.mark.parametrize("platform", TIMED)
def test_platforms_say_how_long_each_answer_took(read, platform):
    content, wanted = TIMED[platform]
    assert [seconds for seconds, _ in read(content)] == wanted


def test_argilla_suggests_in_both_its_forms(read):
    nested = {"id": 1, "fields": {}, "responses": {"q": [{"value": "cat", "user_id": "p"}]}}
    flat = {"id": 1, "q.responses": ["cat"], "q.responses.users": ["p"]}
    for row in (nested | {"suggestions": {"q": {"value": "dog"}}}, flat | {"q.suggestion": "dog"}):
        assert read(lines(row)) == [(None, "dog")]


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("mturk_reduced.csv", "categorical", {}),
        ("labelstudio_boxes.json", "boxes", {}),
        ("zooniverse_circles.csv", "points", {"question": "T0"}),
    ],
)
def test_real_exports_are_timed(read, exports, name, kind, options):
    read(exports / name, kind, **options)
    assert all(0 < it.seconds < 86_400 for it in read.edits if it.annotator)


def test_a_real_prediction_that_was_moved_is_the_suggestion(read, exports):
    read(exports / "labelstudio_user_object.json", "boxes")
    moved = read.edits[0]
    assert moved.suggested[0][0] == pytest.approx(0.0363 * 768)
    assert moved.value[0][0] == pytest.approx(0.04857 * 768, abs=0.01)
