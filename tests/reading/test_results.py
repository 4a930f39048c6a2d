"""Predictions for Label Studio, a retirement list, and the report."""

import hashlib
import json
from html.parser import HTMLParser

import numpy as np
import pytest

from tests.reading.conftest import CASES
from tests.reading.label_studio import annotation, brush, result
from tests.records import rows_of


def as_annotations(tasks):
    """Turn predictions into one annotator's work, so that they can be read back."""
    return json.dumps(
        [
            {
                "id": it["data"]["item"],
                "data": it["data"],
                "annotations": [annotation(1, 1, *it["predictions"][0]["result"])],
            }
            for it in tasks
        ]
    )


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        (result("choices", choices=["b", "a"]), "multilabel"),
        (result("rating", rating=4), "ordinal"),
        (result("number", number=2.5), "number"),
        (result("textarea", text=["a ship"]), "text"),
        (result("taxonomy", taxonomy=[["Media", "Audio/Video"]]), "taxonomy"),
        (result("labels", start=0, end=3, labels=["PER"]), "spans"),
        (result("ranker", ranker={"q": ["b", "a"]}), "ranking"),
        (
            result("rectanglelabels", x=10, y=25, width=50, height=25, rectanglelabels=["car"]),
            "boxes",
        ),
        (result("keypointlabels", x=25, y=50, keypointlabels=["eye"]), "keypoints"),
        (result("brushlabels", rle=brush(np.eye(100, 200) * 255), brushlabels=["sky"]), "mask"),
        (
            result(
                "polygonlabels",
                points=[[10, 10], [50, 10], [50, 60], [10, 60]],
                polygonlabels=["sky"],
            ),
            "mask",
        ),
    ],
    ids=range(11),
)
def test_predictions_answer_the_exports_own_control(cli, run, file, given, kind):
    export = json.dumps(
        [
            {
                "id": 1,
                "data": {"clip": "x"},
                "annotations": [annotation(1, 1, given | {"to_name": "media"})],
            }
        ]
    )
    [task] = json.loads(
        cli("aggregate", file(export), "--kind", kind, "--format", "label-studio").stdout
    )
    [found] = task["predictions"][0]["result"]
    assert task["data"] == {"item": "1", "clip": "x"}
    assert (found["from_name"], found["to_name"], found["type"]) == ("q", "media", given["type"])
    assert (
        found["value"].get(given["type"]) == given["value"].get(given["type"])
        or kind == "multilabel"
    )
    assert run(as_annotations([task]), "--kind", kind) == run(export, "--kind", kind)


def test_a_tables_predictions_have_its_text_and_need_its_pictures_size(cli, file, refusal):
    table = "item,annotator,value,text\na,p,cat,It purrs\n"
    [task] = json.loads(cli("aggregate", file(table), "--format", "label-studio").stdout)
    assert task["data"] == {"item": "a", "text": "It purrs"}
    assert task["predictions"][0]["result"] == [
        {"from_name": "label", "to_name": "text", "type": "choices", "value": {"choices": ["cat"]}}
    ]
    boxes = 'item,annotator,value,width,height\na,p,"[[10, 10, 30, 20]]",{},50\n'
    assert "picture's size" in refusal(boxes.format(""), "--format", "label-studio")
    [task] = json.loads(
        cli("aggregate", file(boxes.format(100)), "--format", "label-studio").stdout
    )
    assert task["predictions"][0]["result"][0]["value"]["y"] == 20


def test_a_task_has_the_results_of_all_its_questions(cli):
    tasks = json.loads(
        cli("aggregate", CASES["21"], "--question", "all", "--format", "label-studio").stdout
    )
    assert len(tasks) == 3
    assert {it["type"] for it in tasks[0]["predictions"][0]["result"]} == {
        "choices",
        "labels",
        "rating",
        "taxonomy",
    }


def test_a_settle_rule_adds_a_last_column(cli, file):
    path = file("item,annotator,value\na,p,x\na,q,x\nb,p,x\nb,q,y\nc,p,y\n")
    plain = rows_of(cli("aggregate", path, "--probabilities").stdout)
    rows = rows_of(
        cli("aggregate", path, "--probabilities", "--settle", 0.6, "--max-answers", 2).stdout
    )
    assert [[*row.items()][:-1] for row in rows] == [[*row.items()] for row in plain]
    assert [row["state"] for row in rows] == ["settled", "disputed", "open"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_report_stands_alone_and_agrees_with_the_commands(cli, file, tmp_path):
    crowd = cli("simulate", "--items", 200, "--annotators", 10).stdout
    path, out, people = (
        file(crowd + "<script>x</script>,<img>,cat\n"),
        tmp_path / "r.html",
        tmp_path / "p.csv",
    )
    rows = rows_of(
        cli("aggregate", path, "--report", out, "--annotators", people, "--missing", "NA").stdout
    )
    page = Page(out.read_text())
    assert not page.tags & {"script", "img", "link"}
    assert not page.attributes & {"src", "href"}
    alpha = float(rows_of(cli("agreement", path).stdout)[0]["value"])
    reasons = {it["reason"] for it in rows_of(people.read_text()) if it["flag"]}
    least = min(rows, key=lambda it: float(it["confidence"]))["item"]
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert reasons
    assert {f"{alpha:.3f}", *reasons, least, digest, "auto", "--missing", "<img>"} <= {*page.texts}


@pytest.mark.parametrize("kind", ["number", "mask", "pairwise", "text"])
def test_other_kinds_have_a_report(cli, file, tmp_path, kind):
    crowd = cli("simulate", "--kind", kind, "--items", 8, "--annotators", 6).stdout
    cli("aggregate", file(crowd), "--kind", kind, "--report", tmp_path / "r.html")
    assert kind in Page((tmp_path / "r.html").read_text()).texts
