"""A guess about a file is checked against its data, and whatever is odd is said."""

import json
import re

import pandas as pd
import pytest

from livetally import InputError, aggregate
from tests.reading.label_studio import annotation, result
from tests.reading.workbooks import workbook
from tests.records import as_csv

LABELS = ["cat", "dog", "fox"]


def table(**columns):
    """Three annotators on twelve items. Each column is a function of item and annotator."""
    rows = (
        [cell(item, who) for cell in columns.values()] for item in range(12) for who in range(3)
    )
    return as_csv([[*columns], *rows])


def ITEM(item, who):
    return f"i{item}"


def WHO(item, who):
    return f"p{who}"


def SAID(item, who):
    return LABELS[(item + (who == item % 5)) % 3]


RIGHT = {f"i{item}": LABELS[item % 3] for item in range(12)}


@pytest.mark.parametrize("name", ["id", "image_ids", "doc"])
def test_a_column_of_groups_gives_way_to_the_items(run, name):
    assert (
        run(table(task=lambda item, _: item % 2, worker=WHO, label=SAID, **{name: ITEM})) == RIGHT
    )


def test_a_frames_guesses_are_checked_too(file):
    frame = pd.read_csv(file(table(task=lambda *_: "T0", worker=WHO, label=SAID, id=ITEM)))
    with pytest.warns(UserWarning, match="taken from 'id'"):
        assert len(aggregate(frame)) == 12
    with pytest.raises(InputError, match="item_column='pair'"):
        aggregate(frame.rename(columns={"id": "pair"}))


@pytest.mark.parametrize(
    ("columns", "option", "name"),
    [
        ({"task": lambda *_: "T0", "pair": ITEM, "worker": WHO, "label": SAID}, "item", "pair"),
        (
            {"item": ITEM, "user": lambda *_: "admin", "initials": WHO, "label": SAID},
            "annotator",
            "initials",
        ),
        (
            {"item": ITEM, "worker": WHO, "label": lambda item, _: item % 2, "choice": SAID},
            "value",
            "choice",
        ),
        (
            {"item": ITEM, "worker": WHO, "answer": lambda *_: "accept", "picked": SAID},
            "value",
            "picked",
        ),
    ],
    ids=range(4),
)
def test_a_doubtful_guess_is_refused_with_the_candidates(run, refusal, columns, option, name):
    assert re.search(
        f"--{option}-column '{name}'|\\['{name}'\\].*--{option}", refusal(table(**columns))
    )
    assert run(table(**columns), f"--{option}-column", name) == RIGHT


def test_ordinary_files_pass_the_checks(run):
    unanimous = table(
        task=ITEM,
        worker=WHO,
        label=lambda item, _: LABELS[item % 3],
        seconds=lambda item, who: item * who % 7,
        country=WHO,
    )
    assert run(unanimous) == RIGHT
    rows = [[n, n % 2, n // 2 % 2, "cat" if n > 7 else "dog", n // 4] for n in range(12)]
    assert run(as_csv([["id", "task", "worker", "label", "round"], *rows])) == {
        "0": "cat",
        "1": "cat",
    }


def test_several_questions_on_an_item_are_not_taken_for_repeats(refusal):
    rows = [[item, who, question, "x"] for item in "ab" for who in "pq" for question in "uv"]
    assert "choose with --question" in refusal(
        as_csv([["item", "annotator", "question", "value"], *rows])
    )


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("Majority vote", lambda n: n % 3),
        ("x", lambda n: f"clip {n}"),
        ("x", lambda n: 40 + n),
        ("x", lambda n: n / 7 + 0.01),
        ("x", lambda n: f"2026-01-{n + 1:02}"),
    ],
    ids=range(5),
)
def test_a_wide_tables_other_columns_do_not_vote(run, name, cell):
    wide = as_csv(
        [["id", "a", name, "b", "c"], *([n, n % 3, cell(n), n % 3, n % 2] for n in range(12))]
    )
    run(wide, "--wide")
    assert run.counts == [3] * 12
    assert f"['{name}'] do not look like annotators" in run.said
    run(wide, "--wide", "--keep-column", name, "--kind", "categorical")
    assert run.counts == [4] * 12


@pytest.mark.parametrize(
    "rows",
    [
        [["yes", "Y", "1"], ["no", "N", "0"]],
        [[n + 0.1, n + 0.2, 100 * n + 0.5] for n in range(12)],
        [[f"a line {n}", f"a line {n}", f"a lime {n}" * (n % 2)] for n in range(12)],
        [[1, 2, "NA"], [2, 2, "NA"], [3, 1, 3]],
    ],
    ids=range(4),
)
def test_annotators_who_merely_differ_still_vote(run, rows):
    run(as_csv([["id", "a", "b", "c"], *([n, *row] for n, row in enumerate(rows))]), "--wide")
    assert "annotators: ['a', 'b', 'c']" in run.said


@pytest.mark.parametrize("command", ["aggregate", "replay", "agreement"])
def test_a_file_with_only_bad_records_fails(cli, file, command):
    outcome = cli(command, file("item,annotator,value\na,,x\n"), status=1)
    assert "line 2: annotator is missing" in outcome.stderr
    assert "no record was valid" in outcome.stderr


def test_faults_in_an_export_name_the_task_and_no_python_class(run):
    good, odd = (
        annotation(1, 1, result("choices", choices=["a"])),
        annotation(2, 2, result("vectors")),
    )
    run(
        json.dumps(
            [{"id": n, "data": {}, "annotations": it} for n, it in ((70, [good]), (80, [odd]))]
        )
    )
    assert "task 80: answers of the type 'vectors'" in run.said
    assert "InputError" not in run.said


@pytest.mark.parametrize(
    "option",
    [
        "--sheet a",
        "--decimal ,",
        "--date-order dmy",
        "--missing NA",
        "--label x",
        "--anonymous address",
        "--point-radius 3",
        "--workflow-version 1",
        "--accepted-as-gold",
        "--answered-by ann",
        "--keep-column a",
        "--ignore-column z",
        "--ban z",
    ],
)
def test_an_option_with_no_effect_is_reported(run, option):
    assert run("item,annotator,value\na,p,x\n", *option.split()) == {"a": "x"}
    assert f"{option.split()[0]} has no effect" in run.said


def test_options_with_an_effect_are_not_reported(run):
    options = (
        "--separator ~ --decimal , --date-order dmy --missing NA --value-column v --encoding cp1251"
    )
    assert run("item~annotator~v~time\na~p~1,5~1/2/2026\na~q~NA~\n", *options.split()) == {"a": 1.5}
    assert "no effect" not in run.said


def test_a_formula_with_no_saved_result_is_reported(run):
    run(workbook(data=[["id", "ann", "bob"], [1, "x", "=B2"], [2, "x", "x"]]), "--wide")
    assert "row 2: the formula in C2 has no saved result" in run.said


def test_a_platforms_names_match_in_any_case(run):
    rows = "H,A,Approved,cat\nH,B,Rejected,dog\nH,C,Rejected,dog\n"
    assert run("hitid,WORKERID,assignmentstatus,answer.Pet\n" + rows) == {"H": "cat"}


def test_ids_that_differ_only_in_their_spaces_get_a_notice(run):
    assert len(run("item,annotator,value\na b,p,x\na\u00a0b,q,x\nc d,p,x\n")) == 3
    assert "the items ['a b', 'a\\xa0b'] differ only in their spaces" in run.said
    assert len(run("item,annotator,value\nZo\u00eb,p,x\nZoe\u0308,q,x\n")) == 2
    assert "in how their accents are encoded" in run.said


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("utf-16", "UTF-16"), ("utf-16-le", "UTF-16"), ("cp1252", "Windows-1252"), ("utf-8", None)],
)
def test_any_encoding_but_utf_8_is_announced(run, encoding, name):
    assert run("item,annotator,value\na,p,“Zoë”\n".encode(encoding)) == {"a": "“Zoë”"}
    assert f"read as {name}," in run.said if name else "read as" not in run.said


def test_a_flat_export_with_no_answers_does_not_offer_its_tasks_text(refusal):
    export = "Id,Annotator,Annotation Id,Lead Time,headline\n1,1,1,2,Rain\n1,2,2,2,Rain\n"
    assert "no column varies within a task" in refusal(export)


def test_text_before_a_table_or_before_json(run, refusal):
    assert run("Round 2\n1,1\n0,0\n", "--no-header") == {"0": "1", "1": "0"}
    assert "it holds no answers" in refusal("id,text,a,b\n", "--wide")
    assert "no other text before it" in refusal(
        '// March\n{"item": 1, "annotator": "p", "value": "x"}'
    )


def test_a_file_of_answers_is_not_taken_for_gold(cli, file):
    answers = file("item,annotator,value,truth\ni,p,cat,cat\ni,q,dog,cat\n")
    corrected = file("item,annotator,value\ni,expert,dog\ni,expert,cat\n", "corrected")
    for known in (answers, corrected):
        assert "i,cat,1" in cli("aggregate", answers, "--gold", known).stdout
    plain = file("item,annotator,value\ni,p,cat\ni,q,dog\n", "plain")
    assert (
        "'p' and 'q' disagree on 'i'" in cli("aggregate", answers, "--gold", plain, status=1).output
    )
