"""Several questions on one item, and structured answers as platforms export them."""

import json

import pandas as pd

from tests.reading.conftest import CASES
from tests.reading.label_studio import annotation, result
from tests.records import as_csv, rows_of


def label_studio(*answers, **data):
    listed = [annotation(number, number, *own) for number, own in enumerate(answers, 1)]
    return json.dumps([{"id": 1, "data": data, "annotations": listed}])


def zooniverse(*values):
    header = ["classification_id", "user_name", "annotations", "subject_ids"]
    rows = [
        [n, f"u{n}", json.dumps([{"task": "T0", "value": it}]), 7] for n, it in enumerate(values)
    ]
    return as_csv([header, *rows])


def test_every_question_of_an_export_gets_its_own_kind(run, cli, tmp_path):
    found = run(CASES["21"], "--question", "all")
    assert [question for question, item in found if item == "1"] == [
        "ner",
        "sentiment",
        "stars",
        "tax",
        "topics",
    ]
    for kind in ("spans", "binary", "taxonomy", "multilabel"):
        assert f"kind: {kind}," in run.said
    two = run(CASES["21"], "--question", "stars=number", "--question", "tax")
    assert [*two][::3] == [("stars", "1"), ("tax", "1")]
    assert isinstance(two["stars", "1"], float)
    assert run(CASES["21"], "--question", "tax")["1"] == found["tax", "1"]
    out, people = tmp_path / "out.parquet", tmp_path / "people.csv"
    cli(
        "aggregate",
        "-",
        "--question",
        "all",
        "-o",
        out,
        "--annotators",
        people,
        stdin=CASES["21"].read_text(),
    )
    assert [*pd.read_parquet(out)][:3] == ["question", "item", "estimate"]
    assert len(pd.read_csv(people).groupby("question")) == 5
    for command in ("replay", "agreement"):
        assert (
            len(
                {
                    it["question"]
                    for it in rows_of(cli(command, CASES["21"], "--question", "all").stdout)
                }
            )
            == 5
        )


def test_a_tables_questions_are_in_a_column_or_have_one_each(run, cli, tmp_path):
    long = "item,question,annotator,value\n1,mood,p,sad\n1,age,p,7.5\n2,MOOD ,p,glad\n"
    wide = "item,annotator,age,mood\n1,p,7.5,sad\n2,p,,glad\n"
    wanted = {("age", "1"): 7.5, ("mood", "1"): "sad", ("mood", "2"): "glad"}
    assert run(long, "--question", "all") == run(wide, "--question", "all") == wanted
    assert "skipped" not in run.said
    known = tmp_path / "gold.csv"
    known.write_text("item,question,value\n1,mood,glad\n")
    assert run(wide, "--question", "all", "--gold", known) == wanted | {("mood", "1"): "glad"}
    known.write_text("item,value\n1,glad\n")
    refusal = cli("aggregate", "-", "--question", "all", "--gold", known, stdin=wide, status=2)
    assert "does not say which question" in refusal.stderr


def test_a_surveys_follow_ups_are_questions_about_each_choice(run):
    def seen(choice, count, *doing):
        return {"choice": choice, "answers": {"HOWMANY": count, "DOING": doing}}

    export = zooniverse(
        [seen("ZEBRA", "2", "EATING"), seen("GNU", "9", "MOVING")],
        [seen("ZEBRA", "3", "EATING", "MOVING"), seen("GNU", "9", "MOVING")],
        [seen("ZEBRA", "4", "EATING")],
    )
    assert run(export) == {"7": ["GNU", "ZEBRA"]}
    assert "left out" not in run.said
    assert run(export, "--question", "all") == {
        ("T0", "7"): ["GNU", "ZEBRA"],
        ("T0.DOING", "7/GNU"): ["MOVING"],
        ("T0.DOING", "7/ZEBRA"): ["EATING"],
        ("T0.HOWMANY", "7/GNU"): "9",
        ("T0.HOWMANY", "7/ZEBRA"): "3",
    }


def test_a_choice_made_twice_keeps_all_its_ticks_and_reports_counts_that_differ(run):
    def zebras(count, doing):
        return {"choice": "ZEBRA", "answers": {"HOWMANY": count, "DOING": [doing]}}

    twice = [zebras("5", "EATING"), zebras("1", "MOVING")]
    export = zooniverse([zebras("6", "EATING"), zebras("6", "MOVING")], twice)
    assert run(export, "--question", "T0.DOING") == {"7/ZEBRA": ["EATING", "MOVING"]}
    assert run(export, "--question", "T0.HOWMANY") == {"7/ZEBRA": "6"}
    assert "more than once, with different answers" in run.said


def test_a_real_surveys_counts(run, exports):
    found = run(exports / "zooniverse_survey.csv", "--question", "T3.HWMN")
    assert any(item.endswith("/GIRAFFE") for item in found)


def test_keypoints_are_in_the_order_of_their_labels(run):
    def point(label, x):
        return result("keypointlabels", x=x, y=50, keypointlabels=[label])

    export = label_studio(
        [point("nose", 10), point("ear", 20)], [point("nose", 10)], [point("nose", 10)]
    )
    assert run(export, "--kind", "keypoints") == {"1": [None, [20, 50]]}
    assert "in the order ['ear', 'nose']" in run.said
    assert run(export, "--kind", "keypoints", "--point", "nose", "--point", "ear") == {
        "1": [[20, 50], None]
    }
    run(export)
    assert "kind: keypoints," in run.said


def test_label_studios_typed_text_and_comparisons(run, cli, file):
    typed = [
        [result("textarea", text=[it])] for it in ("a grey ship", "a green ship", "a grey chip")
    ]
    assert run(label_studio(*typed), "--question", "all") == {("q", "1"): "a grey ship"}
    export = label_studio([result("pairwise", selected="right")], one="oat", two="rye")
    scores = run(export, "--kind", "pairwise", "--left-column", "one", "--right-column", "two")
    assert scores["rye"] > scores["oat"]
    refusal = cli("aggregate", file(export), "--kind", "pairwise", status=1)
    assert "--left-column names 'left'" in refusal.stderr


def test_mechanical_turks_entities_and_points_and_zooniverses_highlights(run):
    def turk(**fields):
        header = ["HITId", "WorkerId", *(f"Answer.r.{name}" for name in fields)]
        return as_csv([header, ["H", "W", *map(json.dumps, fields.values())]])

    wanted = [{"start": 2, "end": 5, "label": "PER"}]
    assert run(turk(entities=[{"startOffset": 2, "endOffset": 5, "label": "PER"}])) == {"H": wanted}
    points = turk(keypoints=[{"x": 1, "y": 2, "label": "eye"}])
    assert run(points, "--kind", "keypoints") == {"H": [[1, 2]]}
    highlight = {"start": 2, "end": 4, "text": "Ada", "labelInformation": {"label": "PER"}}
    assert run(zooniverse([highlight], [highlight], [])) == {"7": wanted}
