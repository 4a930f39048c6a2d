"""`livetally.fit` gives Python all that the command has."""

import inspect
import json
import pickle
from dataclasses import fields
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import livetally
from livetally import SettingsError, Tally, fit
from livetally.io.options import ReadOptions
from livetally.kinds import KINDS
from livetally.simulation import simulate
from tests.reading.conftest import CASES
from tests.records import rows_of

STORED = Path(__file__).parent.parent / "stored"
LONG = {
    "task": [10, 10, 10, 2, 2, 2],
    "worker": [1, 2, 3, 1, 2, 3],
    "label": ["cat", "cat", "dog", "dog", "dog", "dog"],
    "language": ["fr"] * 3 + ["de"] * 3,
}


def test_every_reading_option_is_listed_by_help():
    for function in (fit, livetally.aggregate, livetally.totals, livetally.agreement):
        names = inspect.signature(function).parameters
        assert {it.name for it in fields(ReadOptions)} | {"ban", "settle", "gold"} <= names.keys()
        assert "**" not in str(inspect.signature(function))
    with pytest.raises(TypeError, match="no option 'bann'"):
        fit([], bann="x")


@pytest.mark.parametrize(
    ("number", "options"),
    [
        ("21", {"question": "all"}),
        ("31", {"item_column": ["question_id", "model"], "settle": 0.8}),
        ("50", {"ban": "cyd"}),
        ("55", {"box_format": "xywh"}),
    ],
)
def test_a_path_gives_what_the_command_does(cli, tmp_path, number, options):
    flags = [
        text
        for name, given in options.items()
        for it in (given if isinstance(given, list) else [given])
        for text in (f"--{name.replace('_', '-')}", it)
    ]
    result = fit(CASES[number], **options)
    result.write(tmp_path / "items.csv")
    assert (tmp_path / "items.csv").read_text() == cli("aggregate", CASES[number], *flags).stdout
    assert [str(it["item"]) for it in result.items] == [
        it["item"] for it in rows_of((tmp_path / "items.csv").read_text())
    ]


@pytest.mark.parametrize("build", [pd.DataFrame, pl.DataFrame, pa.table])
def test_ids_keep_their_type_so_that_the_result_joins_the_table(build):
    table = build(LONG)
    result = fit(table, gold={7: "cat"})
    assert {type(it) for it in (result.items, result.annotators, result.answers)} == {type(table)}
    items, answers, given = map(pa.table, (result.items, result.answers, table))
    assert items["item"].to_pylist() == [10, 2, 7]
    plain = given.select(["task", "worker"])
    weights = answers.select(["item", "annotator", "weight"])
    assert len(plain.join(weights, ["task", "worker"], ["item", "annotator"], "inner")) == 6
    assert result.confusion[3] == {"cat": {"dog": 1}, "dog": {"dog": 1}}


def test_narrow_integers_stay_narrow():
    table = pl.DataFrame(LONG).cast({"task": pl.Int16})
    assert fit(table).items.schema["item"] == pl.Int16


def test_the_columns_of_an_items_id_come_back():
    frame = pd.read_json(CASES["31"], lines=True)
    items = fit(frame, item_column=["question_id", "model"]).items
    joined = frame.merge(items, on=["question_id", "model"])
    assert joined["estimate"].astype(int).tolist() == frame["score"].tolist()


def test_one_fit_gives_the_model_agreement_totals_and_the_report(tmp_path):
    frame = pd.DataFrame(LONG)
    result = fit(frame, audit={10: "cat", 2: "dog"})
    assert (result.kind, result.method, result.classes) == ("categorical", "auto", ("cat", "dog"))
    assert any(note.startswith(f"auto chose {result.model},") for note in result.notes)
    assert result.agreement() == livetally.agreement(frame)
    assert {"fr", "de"} <= {*result.totals(by="language")["group"]}
    assert result.report(tmp_path / "report.html") == (tmp_path / "report.html").read_text()


def test_several_questions_share_tables_and_can_be_taken_singly():
    result = fit(pl.read_csv(CASES["32"]), question=["fluency=number", "accuracy"])
    assert result.items["question"].to_list() == ["fluency"] * 3 + ["accuracy"] * 3
    assert result["fluency"].items["estimate"].to_list() == [5.0] * 3
    with pytest.raises(SettingsError, match=r"result\['fluency'\]"):
        result.agreement()


def test_it_shows_itself_with_users_text_as_text():
    result = fit([{"item": "<b>", "annotator": "p", "value": "<script>"}])
    assert "1 answers from 1 annotators on 1 items" in repr(result)
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_and_a_tally_can_be_pickled(kind):
    answers = simulate(kind, items=8, annotators=6).annotations
    result = fit(answers, kind)
    again = pickle.loads(pickle.dumps(result))
    assert (again.items, again.annotators, again.answers) == (
        result.items,
        result.annotators,
        result.answers,
    )
    tally = Tally(kind, classes=result.classes)
    tally.add(answers[:20])
    copy = pickle.loads(pickle.dumps(tally))
    assert copy.add(answers[20:]) == tally.add(answers[20:])


@pytest.mark.parametrize("name", ["0.2.0.backup.gz", "0.3.0.backup.gz"])
def test_a_backup_gives_what_the_restored_project_has(cli, client, url, project, name):
    cli("restore", STORED / name, "--project", project, "--url", url)
    exported = cli("export", "--project", project, "--url", url, "--exact", "--format", "jsonl")
    states = [*map(json.loads, exported.stdout.splitlines())]
    lines = cli("aggregate", STORED / name, "--format", "jsonl", "--strict").stdout.splitlines()
    for found in ([*map(json.loads, lines)], fit(STORED / name).items):
        assert [(it["item"], it["estimate"], it["n"]) for it in found] == [
            (it["item"], it["estimate"], it["n"]) for it in states
        ]
        assert [it["confidence"] for it in found] == pytest.approx(
            [it["confidence"] for it in states]
        )


def test_many_whole_numbers_in_a_frame_are_not_taken_as_labels_in_silence():
    frame = pd.DataFrame({"item": range(40), "annotator": "ann", "value": range(40)})
    with pytest.warns(UserWarning, match="taken as labels.*number"):
        assert livetally.fit(frame).kind == "categorical"
    for kind in ("number", "categorical"):  # any warning would fail the test
        assert livetally.fit(frame, kind=kind).kind == kind
