"""Files that were once misread, each with its right result."""

import csv
import json

import pytest

from tests.reading.conftest import CASES
from tests.records import rows_of

BOXES = {"/data/upload/1/p1.jpg": [[20, 20, 80, 60]], "/data/upload/1/p2.jpg": [[100, 20, 160, 60]]}
RIGHT = {
    "01": {"501": "FOX", "502": "OWL", "503": "HARE"},
    "02": {"r1": "pos", "r2": "neg", "r3": "neg"},
    "03": {"1": ["delivery", "price"], "2": ["price"], "3": ["delivery", "staff"]},
    "04": BOXES,
    "05": {"1": "4", "2": "2"},
    "06": {"71": ["politics", "sport"], "72": ["money"]},
    "06 --value-column topics": {"71": ["politics", "sport"], "72": ["money"]},
    "07 --value-column verdict": {"71": "spam"},
    "10": {"H1": [[10, 20, 40, 60]], "H2": [[200, 20, 230, 60]]},
    "11 --no-header": {"0": "0", "1": "1", "2": "0", "3": "1"},
    "12 --raters-in-rows": {
        "Clip 1": "calm",
        "Clip 2": "angry",
        "Clip 3": "sad",
        "Clip 4": "angry",
    },
    "13 --wide": {"s1": "neg", "s2": "pos", "s3": "neg", "s4": "pos"},
    "14": {"1": "5", "2": "1", "3": "2"},
    "16": {"q1": "rain"},
    "17": {"1": "good", "2": "bad"},
    "19": {"q1": ["eland"]},
    "22": {"1": "Pos"},
    "22 --accepted-as-gold": {"1": "Neg"},
    "23": {"a": "dog", "b": "dog"},
    "24": {"0": "Kenya", "1": "US"},
    "25": {"0": "US", "1": "US"},
    "26": {"0": "Peru", "1": "Peru"},
    "27": {"H0": "cat", "H1": "dog"},
}
SAID = {
    "01": "67% of the answers would be dropped as repeats",
    "07 --value-column verdict": "left out 3: tainted",
    "13 --wide": "['text', 'agreement'] do not look like annotators",
    "14": "'response' never varies within an item",
    "22": "unless --accepted-as-gold",
}


@pytest.mark.parametrize("case", RIGHT)
def test_a_case(run, case):
    number, *options = case.split()
    found = run(CASES[number], "--strict", *options)
    assert {item: found[item] for item in RIGHT[case]} == RIGHT[case]
    assert SAID.get(case, "") in run.said
    assert "no effect" not in run.said


@pytest.mark.parametrize(
    ("number", "advice"),
    [
        ("11", "--no-header"),
        ("12", "--raters-in-rows"),
        ("15", "['checked_by', 'closed', 'source', 'figure']"),
    ],
)
def test_a_refusal_names_the_way_out(refusal, number, advice):
    assert advice in refusal(CASES[number])


def test_csv_keeps_json_cells_and_says_what_else_it_changed(cli):
    result = cli("aggregate", CASES["28"])
    assert json.loads(rows_of(result.stdout)[0]["estimate"]) == ["x;-y"]
    assert "got an apostrophe" in result.stderr
    assert "JSON Lines" in result.stderr


def test_real_masks_are_the_same_in_csv_as_in_json_lines(cli, datasets, file):
    csv.field_size_limit(2**28)
    masks = cli(
        "aggregate",
        datasets / "crowdseg" / "annotations.csv",
        "--method",
        "majority",
        "--format",
        "jsonl",
    )
    states = [*map(json.loads, masks.stdout.splitlines())]
    answers = "\n".join(
        json.dumps({"item": it["item"], "annotator": "p", "value": it["estimate"]}) for it in states
    )
    table = cli("aggregate", file(answers)).stdout
    assert [json.loads(row["estimate"]) for row in rows_of(table)] == [
        it["estimate"] for it in states
    ]


def test_the_real_surveys_versions_can_be_merged_or_chosen(run, exports):
    def labels(*options):
        found = run(exports / "zooniverse_survey.csv", "--question", "T3", *options)
        return {label for own in found.values() for label in own}

    assert {"GRFF", "GIRAFFE"} <= labels("--value-column", "nonsense")
    assert "--value-column has no effect" in run.said
    [advice] = [line for line in run.said.splitlines() if "to merge them" in line]
    assert labels(*advice.partition("add ")[2].split()) & {"GRFF", "LPHNT", "GIRAFFE"} == {
        "GIRAFFE"
    }
    assert "GRFF" not in labels("--workflow-version", "90-")
    assert "different labels" not in run.said
    assert "GIRAFFE" not in labels("--workflow-version", "81", "--workflow-version", "83.7")
