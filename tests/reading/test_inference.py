"""The kind that a file is given, by the commands, the preview and Python."""

import json

import pandas as pd
import pytest

from livetally import aggregate, fit
from tests.reading.conftest import CASES
from tests.reading.label_studio import annotation, result
from tests.records import answer


def answers(values, **more):
    return [answer(f"i{n}", f"p{n % 3}", it, **more) for n, it in enumerate(values)]


def drawn(sort, *labels, **shape):
    marks = [result(sort, region=it, x=10, y=20, **shape, **{sort: [it]}) for it in labels]
    return json.dumps([{"id": 1, "data": {}, "annotations": [annotation(1, 1, *marks)]}])


PLAIN = {
    "labels": ("categorical", answers(["cat", "dog", "n/a"])),
    "labels with slashes": ("categorical", answers(["Happy/Glad", "Sad/Low", "Cross/Angry"])),
    "paths": ("taxonomy", answers(["Animal/Bird", "Animal/Fish", "Plant/Tree"])),
    "prose": ("text", answers(f"this is line {n} of the page" for n in range(30))),
    "fractions": ("number", answers([0.5, 1.25, 3.0])),
    "a few classes in lists": ("multilabel", answers([f"c{n % 5}", "x"] for n in range(200))),
    "thousands of tags": ("tags", answers([f"tag{n}"] for n in range(2100))),
    "thousands of labels": ("choice", answers(f"name{n}" for n in range(2100))),
    "options": ("choice", answers(["Oslo", "rome", "Bern"], options=["Oslo", "Rome", "Bern"])),
    "letters of options": ("categorical", answers("ABC", options=["Oslo", "Rome", "Bern"])),
    "sides": ("pairwise", answers(["oat", "rye", "tie"], left="oat", right="rye")),
}
OPEN = {
    "whole numbers": ("categorical", "ordinal", answers([1, 2, 3, 2])),
    "made-up tags": ("tags", "multilabel", answers([f"tag{n}", "x"] for n in range(200))),
    "many classes": ("multilabel", "tags", answers([f"c{n % 60}", "x"] for n in range(200))),
}


def as_lines(records):
    return "\n".join(map(json.dumps, records))


def kinds_of(records, run, api):
    """Return the kinds that the command, the preview, records and a frame are given."""
    run(as_lines(records), "--strict")
    preview = api.post("/v1/projects/new/preview", content=as_lines(records)).json()
    in_python = (fit(it).kind for it in (records, pd.DataFrame(records)))
    return {run.said.split()[1].rstrip(","), preview["kind"], *in_python}


@pytest.mark.parametrize("case", PLAIN)
def test_a_plain_kind_is_inferred_alike_everywhere(run, api, cli, url, client, project, file, case):
    kind, records = PLAIN[case]
    assert kinds_of(records, run, api) == {kind}
    assert "say --kind" not in run.said
    cli("send", file(as_lines(records)), "--url", url, "--project", project)
    assert client.project(project)["kind"] == kind


@pytest.mark.parametrize("case", OPEN)
def test_a_kind_in_doubt_names_its_rival_and_creates_no_project(
    run, api, cli, url, project, file, case
):
    kind, rival, records = OPEN[case]
    assert kinds_of(records, run, api) == {kind}
    assert f"say --kind {rival}, if" in run.said
    refusal = cli("send", file(as_lines(records)), "--url", url, "--project", project, status=1)
    assert f"--kind {kind}," in refusal.stderr
    assert f"or {rival}, if" in refusal.stderr


def test_a_question_has_one_kind_however_it_is_asked_for(run):
    table = "item,annotator,breed,age\n1,p,3,0.5\n2,p,1,2\n3,p,2,3\n"
    for options in (("--question", "breed"), ("--question", "all")):
        run(table, *options)
        assert "kind: categorical," in run.said
        assert "kind: ordinal," not in run.said


def test_marks_keep_their_labels(run):
    [boxes] = run(drawn("rectanglelabels", "car", "bus", width=5, height=5)).values()
    assert sorted(it["label"] for it in boxes) == ["bus", "car"]
    assert run(drawn("keypointlabels", "nose", "tail")) == {"1": [[20, 20], [20, 20]]}
    assert run(CASES["20"], "--kind", "boxes") == {"1": [[10, 10, 30, 30]]}


def test_a_frames_options_are_used_when_they_show_its_kind():
    frame = pd.DataFrame(PLAIN["options"][1])
    assert aggregate(frame)["estimate"].tolist() == ["Oslo", "Rome", "Bern"]


def test_given_classes_keep_plain_values_labels(run):
    run(as_lines(PLAIN["sides"][1]), "--classes", "oat,rye,tie")
    assert "kind: categorical," in run.said
    assert aggregate(answers([0.5, 1.5]), classes=[0.5, 1.5, 2.5])[0]["estimate"] == "0.5"


def test_a_table_of_comparisons_with_no_rows_is_refused_as_empty(refusal):
    assert "it holds no answers" in refusal("left,right,annotator,value\n")
