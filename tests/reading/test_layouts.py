"""Raters in rows, no header, and a file or a sheet for each rater."""

import json

import pytest

from tests.reading.workbooks import workbook
from tests.records import as_csv, rows_of


@pytest.fixture
def annotators(cli, tmp_path):
    def names(*arguments):
        cli("aggregate", *arguments, "--annotators", tmp_path / "people.out")
        return {
            it["annotator"]: int(it["n"]) for it in rows_of((tmp_path / "people.out").read_text())
        }

    return names


def test_qualtrics_has_three_rows_of_header_and_previews(run):
    header = ["StartDate", "Status", "Duration (in seconds)", "ResponseId", "Q1", "Q2", "Q2_DO"]
    rows = [
        [
            "Start Date",
            "Response Type",
            "Duration",
            "Response ID",
            "Which\npet?",
            "And this?",
            "Order",
        ],
        [json.dumps({"ImportId": name}) for name in header],
        ["2026-01-01 10:00:00", "Survey Preview", 5, "R_0", "fox", "fox", "a|b"],
        ["2026-01-01 10:00:00", "IP Address", 50, "R_1", "cat", "dog", "a|b"],
        ["2026-01-01 10:01:00", "IP Address", 60, "R_2", "cat", "", "b|a"],
    ]
    assert run(as_csv([header, *rows]), "--strict") == {"Q1": "cat", "Q2": "dog"}
    assert run.counts == [2, 1]
    assert "left out 1: a preview" in run.said


def test_a_form_may_be_anonymous_and_ask_the_same_words_again(run):
    form = (
        "Timestamp,Pet?,Pet?,Your age\n1/2/2026 9:00:00,cat,dog,31\n1/2/2026 9:05:00,cat,dog,44\n"
    )
    assert run(form, "--raters-in-rows") == {"Pet? (1)": "cat", "Pet? (2)": "dog"}
    assert run.counts == [2, 2]


def test_an_unknown_first_column_may_be_the_raters(run, refusal):
    form = "Kürzel,a,b\nAB,cat,dog\nCD,cat,cat\n"
    assert "--annotator-column" in refusal(form, "--raters-in-rows")
    assert [*run(form, "--raters-in-rows", "--annotator-column", "Kürzel")] == ["a", "b"]


def test_rows_with_no_header_keep_their_numbers(run):
    assert run(",,\n1,1,\n,,\n0,,0\n", "--no-header") == {"1": "1", "3": "0"}


@pytest.mark.parametrize("prefixes", [("i", "p"), ("", "")])
def test_a_long_table_with_no_header_is_not_taken_for_wide(run, refusal, prefixes):
    rows = as_csv(
        [f"{prefixes[0]}{n // 3}", f"{prefixes[1]}{n % 3}", n // 3 % 2] for n in range(30)
    )
    assert "--item-column 1" in refusal(rows, "--no-header")
    options = "--no-header --item-column 1 --annotator-column 2 --value-column 3"
    assert len(run(rows, *options.split())) == 10


def test_each_file_is_an_annotator_unless_it_names_them(annotators, file, tmp_path):
    ann, bob = (
        file("id,label\n1,x\n2,y\n3,\n", "ann.csv"),
        file('{"id": 1, "label": "x"}', "bob.jsonl"),
    )
    others = file("item,annotator,value\n1,cyd,x\n", "others.csv")
    assert (
        annotators(ann, bob, others, "--strict")
        == annotators(tmp_path)
        == {"ann": 2, "bob": 1, "cyd": 1}
    )
    assert annotators(ann, "--answered-by", "Ann") == {"Ann": 2}


def test_files_of_one_name_go_by_their_folders(annotators, tmp_path):
    for name in ("ann", "bob"):
        (tmp_path / "work" / name).mkdir(parents=True)
        (tmp_path / "work" / name / "labels.csv").write_text("id,label\n1,x\n")
    assert annotators(tmp_path / "work") == {"ann": 1, "bob": 1}


def test_a_file_of_many_annotators_is_not_taken_for_ones(refusal, file):
    rows = "id,who,label\n" + "".join(f"{n // 3},p{n % 3},x\n" for n in range(9))
    assert "--annotator-column 'who'" in refusal(file(rows, "a.csv"), file(rows, "b.csv"))


def test_each_sheet_is_an_annotator(annotators, run, file):
    sheet = [["id", "label"], [1, "x"], [2, "y"]]
    book = workbook(Notes=[["Read me"]], ann=sheet, bob=[*sheet, [None, "x"]], Consensus=sheet)
    assert annotators(file(book)) == {"ann": 2, "bob": 2}
    run(book)
    assert "sheet 'bob': row 4: item is missing" in run.said
    assert "passed over the sheets ['Notes', 'Consensus']" in run.said


def test_all_sheets_can_be_one_table(run):
    header = ["item", "annotator", "value"]
    book = workbook(may=[header, [1, "p", "x"]], june=[header, [2, "p", "y"]])
    assert run(book, "--sheet", "all") == {"1": "x", "2": "y"}


@pytest.mark.parametrize("name", ["anonymous", "", "{{%PROLIFIC_PID%}}"])
def test_a_forms_rows_that_name_nobody_are_not_one_persons_repeats(run, name):
    form = f"Email,Clip 1,Clip 2\nann@example.org,sad,calm\n{name},calm,sad\n{name},calm,sad\n"
    run(form, "--raters-in-rows", "--strict")
    assert run.counts == [3, 3]
