"""Files that were once misread, each with its right result."""

import csv
import json
from typing import NamedTuple

import pytest

from tests.reading.conftest import CASES
from tests.records import rows_of


class Case(NamedTuple):
    kind: str
    estimates: dict
    answers: int | list[int]  # on each item
    notices: tuple[str, ...] = ()  # all but those of the kind, the classes and the method


LABEL_STUDIO, APPEN = "read as a Label Studio export", "read as a CrowdFlower or Appen report"
TURK, ZOONIVERSE = "read as Mechanical Turk batch results", "read as Zooniverse classifications"
ODD = "the columns {} do not look like {}, and are left out; --keep-column keeps one"
REVIEWED_OUT = "left out 1: rejected by a reviewer"
TOPICS = Case("multilabel", {"71": ["politics", "sport"], "72": ["money"]}, 3, (APPEN,))
NAMES = [{"start": 0, "end": 3, "label": "PER"}, {"start": 14, "end": 18, "label": "LOC"}]
TIED = {"box": [10, 10, 30, 30], "label": "person", "confidence": pytest.approx(0.375)}
RIGHT = {
    "01": Case(
        "categorical",
        {"501": "FOX", "502": "OWL", "503": "HARE"},
        3,
        (
            "6 of 9 rows repeat an earlier one's 'task' and 'user_name', but 'subject_ids' tells "
            "them apart, so the item is taken from 'subject_ids'",
            "columns: item in 'subject_ids', annotator in 'user_name', value in 'choice'",
        ),
    ),
    "02": Case("binary", {"r1": "pos", "r2": "neg", "r3": "neg"}, 3, ("read as a Prodigy export",)),
    "03": Case(
        "multilabel",
        {"1": ["delivery", "price"], "2": ["price"], "3": ["delivery", "staff"]},
        3,
        (LABEL_STUDIO,),
    ),
    "04": Case(
        "boxes",
        {
            "/data/upload/1/p1.jpg": [[20, 20, 80, 60]],
            "/data/upload/1/p2.jpg": [[100, 20, 160, 60]],
        },
        3,
        (LABEL_STUDIO,),
    ),
    "05": Case("ordinal", {"1": "4", "2": "2"}, 3, (LABEL_STUDIO,)),
    "06": TOPICS,
    "06 --value-column topics": TOPICS,
    "07 --value-column verdict": Case(
        "categorical", {"71": "spam"}, 2, (APPEN, "left out 3: tainted")
    ),
    "08": Case("taxonomy", {"1": "Animal/Bird", "2": "Plant/Tree"}, 3, (LABEL_STUDIO,)),
    "09": Case("spans", {"1": NAMES}, 3, (LABEL_STUDIO,)),
    "10": Case("boxes", {"H1": [[10, 20, 40, 60]], "H2": [[200, 20, 230, 60]]}, 3, (TURK,)),
    "11 --no-header": Case(
        "binary",
        {"0": "0", "1": "1", "2": "0", "3": "1"},
        3,
        ("read as wide: the items are numbered from 0; annotators: ['1', '2', '3', '4']",),
    ),
    "12 --raters-in-rows": Case(
        "categorical",
        {"Clip 1": "calm", "Clip 2": "angry", "Clip 3": "sad", "Clip 4": "angry"},
        3,
        (
            ODD.format(["Timestamp"], "items"),
            "read with raters in rows: they are in 'Your name'; "
            "items: ['Clip 1', 'Clip 2', 'Clip 3', 'Clip 4']",
        ),
    ),
    "13 --wide": Case(
        "binary",
        {"s1": "neg", "s2": "pos", "s3": "neg", "s4": "pos"},
        3,
        (
            ODD.format(["text", "agreement"], "annotators"),
            "read as wide: the items are in 'id'; annotators: ['ann', 'bob', 'cyd']",
        ),
    ),
    "14": Case(
        "categorical",
        {"1": "5", "2": "1", "3": "2"},
        3,
        (
            "say --kind ordinal, if the numbers are in order",
            "'response' never varies within an item, so the value is taken from 'rating'",
            "columns: item in 'id', value in 'rating'",
        ),
    ),
    "16": Case("binary", {f"p{n}": "clear" for n in range(1, 13)} | {"q1": "rain"}, 2),
    "17": Case("binary", {"1": "good", "2": "bad"}, 2, (LABEL_STUDIO,)),
    "19": Case(
        "multilabel",
        {"d0": [], "p0": ["zebra"], "p1": [], "p2": [], "q1": ["eland"]},
        [3, 2, 2, 2, 1],
    ),
    "20": Case("labelled-boxes", {"1": [TIED]}, 3, (LABEL_STUDIO,)),
    "22": Case(
        "binary",
        {"1": "Pos"},
        3,
        (
            LABEL_STUDIO,
            "a reviewer accepted some answers; they count like any other, unless "
            "--accepted-as-gold",
            REVIEWED_OUT,
        ),
    ),
    "22 --accepted-as-gold": Case("binary", {"1": "Neg"}, 3, (LABEL_STUDIO, REVIEWED_OUT)),
    "23": Case("binary", {"a": "dog", "b": "dog"}, 2),
    "24": Case("binary", {"0": "Kenya", "1": "US"}, 3, (ZOONIVERSE,)),
    "25": Case("categorical", {"0": "US", "1": "US"}, 3, (ZOONIVERSE,)),
    "26": Case("categorical", {"0": "Peru", "1": "Peru"}, 3, (ZOONIVERSE,)),
    "27": Case("binary", {"H0": "cat", "H1": "dog"}, 3, (TURK,)),
}


@pytest.mark.parametrize("case", RIGHT)
def test_a_case(run, case):
    number, *options = case.split()
    kind, estimates, answers, notices = RIGHT[case]
    assert run(CASES[number], "--strict", *options) == estimates
    assert run.counts == (answers if isinstance(answers, list) else [answers] * len(estimates))
    first, *others = run.said.splitlines()
    assert first.startswith(f"kind: {kind},")
    assert (
        tuple(it for it in others if not it.startswith(("classes found", "auto chose"))) == notices
    )


def test_a_file_for_each_rater(run):
    ann, bob = sorted(CASES["18"].parent.glob("18-*"))
    assert (run(ann, bob), run.counts) == ({"s1": "yes", "s2": "no"}, [2, 2])
    assert "each file or sheet that names no annotators counts as one" in run.said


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


@pytest.mark.parametrize(
    ("number", "options", "n"),
    [
        ("29", [], 12),
        ("30", [], 6),
        ("30", ["--answered-by", "me"], 6),
        ("37", [], 6),
        ("56", [], 7),
    ],
)
def test_every_vote_of_an_arena_counts(run, number, options, n):
    scores = run(CASES[number], "--strict", *options)
    assert (scores["oak"] > scores["elm"], run.counts) == (True, [n, n])


@pytest.mark.parametrize(
    ("number", "wanted"),
    [("52", [("Speech", 1, 3.5), ("Music", 5.05, 7.3)]), ("76", [("SPEECH", 0.52, 2.75)] * 2)],
)
def test_audio_gives_segments(run, number, wanted):
    found = [
        (it["label"], it["start"], it["end"]) for [it] in run(CASES[number], "--strict").values()
    ]
    assert found == [pytest.approx(it, abs=0.05) for it in wanted]
