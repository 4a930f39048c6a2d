"""`evaluate`, `simulate`, and gold and weights in files."""

import csv
import io
import json
from collections import Counter

import pandas as pd
import polars as pl
import pytest

from livetally import InputError, aggregate
from livetally.batch.job import fit_edits
from livetally.engine.model import Model
from livetally.evaluation import score
from livetally.kinds import KINDS, methods_for
from livetally.records.intake import Intake, Skipped
from livetally.settings import Settings
from livetally.simulation import simulate
from tests.records import answer


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def files(cli, tmp_path):
    def make(kind, *more):
        answers, truth = tmp_path / "answers.csv", tmp_path / "truth.csv"
        design = ["--kind", kind, "--items", 40, "--annotators", 10, "--cheaters", 0.4, *more]
        answers.write_text(cli("simulate", *design, "--truth", truth).stdout)
        return answers, truth

    return make


def strip(*counts):
    return {"size": [1, 200], "counts": counts}


@pytest.mark.parametrize(
    ("kind", "estimates", "truths", "figures"),
    [
        ("binary", "1100", "1000", {"accuracy": 3 / 4, "f1": 2 / 3}),
        ("categorical", "abcc", "ABcd", {"accuracy": 3 / 4, "f1": (1 + 1 + 2 / 3 + 0) / 4}),
        ("multilabel", [["a", "b"], []], [["A", "z"], []], {"f1": 1 / 2, "accuracy": 1 / 2}),
        ("number", [1, 5], [2, 2], {"error": 2}),
        ("vector", [[1, 5]], [[2, 2]], {"error": 2}),
        ("box", [[0, 0, 4, 1]], [[1, 0, 2, 1]], {"iou": 1 / 4, "error": 2}),
        (
            "boxes",
            [[[0, 0, 4, 1], [0, 0, 3, 1]], [[0, 0, 9, 9]]],
            [[[0, 0, 4, 1]], [[0, 0, 4, 9]]],
            {"f1": 2 / 5, "precision": 1 / 3, "recall": 1 / 2},
        ),
        # 80 of 100 pixels found, for 2 of the other 100: half-way to that, the rate is 0.4.
        (
            "mask",
            [strip(20, 82, 98)],
            [strip(0, 100, 100)],
            {"iou": 80 / 102, "tp_at_1pct_fp": 0.4},
        ),
        ("ranking", [[*"abc"]], [[*"bac"]], {"spearman": 1 / 2, "kendall_distance": 1 / 3}),
    ],
)
def test_figures_worked_by_hand(kind, estimates, truths, figures):
    model = Model(Settings(kind, "coherence"))
    records = [answer(item, "p", value) for item, value in enumerate(estimates)]
    fit = fit_edits(model, Intake(model.kind).edits(enumerate(records), Skipped("", strict=True)))
    truth = {str(item): model.kind.parse(value) for item, value in enumerate(truths)}
    assert score(fit, truth) == pytest.approx({"items": len(truth), **figures})


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_simulated_evaluated_and_replayed(cli, files, kind):
    answers, truth = files(kind)
    suitable = methods_for(KINDS[kind])
    rows = rows_of(cli("evaluate", answers, "--truth", truth, "--kind", kind).stdout)
    assert {row["method"] for row in rows} == {m for m in suitable if not suitable[m].needs_gold}
    assert rows[0]["method"] not in ("majority", "mean", "median", "borda", "median-rank")
    batch, live = (cli(command, answers, "--kind", kind) for command in ("aggregate", "replay"))
    assert [row["n"] for row in rows_of(live.stdout)] == [row["n"] for row in rows_of(batch.stdout)]
    assert (
        sum(int(row["n"]) for row in rows_of(live.stdout))
        in ((200,), range(380, 401))[kind == "pairwise"]
    )
    assert float(live.stderr.split("batch: ")[1].split("%")[0]) > 90
    if kind not in ("binary", "categorical", "ordinal", "choice", "taxonomy", "text"):
        exact = cli("aggregate", answers, "--kind", kind, "--format", "jsonl").stdout.splitlines()
        assert [json.loads(row["estimate"]) for row in rows_of(batch.stdout)] == [
            json.loads(line)["estimate"] for line in exact
        ]


def test_a_grid_of_settings_with_gold_and_a_plot(cli, files, tmp_path):
    answers, truth = files("binary")
    known, plot = tmp_path / "gold.csv", tmp_path / "plot.svg"
    known.write_text("".join(truth.read_text().splitlines(keepends=True)[:11]))
    grid = ["--method", "worker-history,elice", "--set", "boost=exp,2", "--set", "evaluation=hard"]
    result = cli("evaluate", answers, "--truth", truth, "--gold", known, "--plot", plot, *grid)
    assert sorted((r["method"], r["options"], r["items"]) for r in rows_of(result.stdout)) == [
        ("elice", "", "30"),
        ("worker-history", "boost=2 evaluation=hard", "30"),
        ("worker-history", "boost=exp evaluation=hard", "30"),
    ]
    assert "10 of the truth's 40 items are not scored" in result.stderr
    assert "worker-history boost=exp" in plot.read_text()


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--set", "speed=1"], "has the option 'speed'"),
        (["--method", "borda"], "borda suits ranking"),
        (["--plot", "plot.gif"], "must end in"),
        (["--gold", "TRUTH"], "nothing can be scored"),
    ],
)
def test_evaluate_says_what_is_wrong(cli, files, more, cause):
    answers, truth = files("number")
    more = [truth if argument == "TRUTH" else argument for argument in more]
    result = cli("evaluate", answers, "--truth", truth, "--kind", "number", *more, status=1)
    assert cause in result.stderr


@pytest.mark.parametrize("command", ["aggregate", "replay"])
def test_gold_weights_and_soft_labels_in_files(cli, tmp_path, command):
    known, weights = tmp_path / "gold.csv", tmp_path / "weights.csv"
    known.write_text("item,value\ng,no\n,yes\n")
    answers = "item,annotator,value\ng,a,no\ng,b,yes\ni,a,no\ni,b,yes\n"
    options = ["--method", "worker-history", "--set", "boost=exp", "--probabilities"]
    result = cli(command, "-", "--gold", known, "--weights", weights, *options, stdin=answers)
    pinned, informed = rows_of(result.stdout)
    assert (pinned["estimate"], pinned["confidence"], informed["estimate"]) == ("no", "1.0", "no")
    assert 0.6 < json.loads(informed["probabilities"])["no"] < 0.8
    assert "gold line 3: item is missing" in result.stderr
    *_, of_a, of_b = rows_of(weights.read_text())
    assert float(of_a["weight"]) > float(of_b["weight"])


def test_a_method_that_needs_gold_says_when_it_has_none(cli, tmp_path):
    (known := tmp_path / "gold.csv").write_text("item,value\n")
    result = cli(
        "aggregate",
        "-",
        "--gold",
        known,
        "--method",
        "honeypot",
        stdin="item,annotator,value\ni,p,a\n",
    )
    assert "the gold file has no values" in result.stderr
    assert "without --gold it is a plain vote" in result.stderr


@pytest.mark.parametrize(
    "known",
    [
        {7: "b"},
        {"item": 7, "value": "b"},
        [{"item": "7", "value": "b"}],
        pd.Series({7: "b"}),
        pl.DataFrame({"item": [7], "value": ["b"]}),
    ],
    ids=type,
)
def test_gold_in_every_form(known):
    assert [state["estimate"] for state in aggregate([answer(7, "p", "a")], gold=known)] == ["b"]


def test_the_ids_of_gold_rows_are_not_annotations():
    records = [answer("i", "p", "a"), {"id": 1, "retract": True}]
    assert aggregate(records, gold=[{"id": 1, "item": "i", "value": "b"}])[0]["estimate"] == "b"


def test_evaluate_says_what_would_mislead(cli, tmp_path):
    (truth := tmp_path / "truth.csv").write_text("item,value\ni,1\n")
    options = ["--truth", truth, "--kind", "binary", "--method", "elice"]
    said = cli("evaluate", "-", *options, stdin="item,annotator,value\ni,p,cat\ni,q,dog\n").stderr
    assert all(words in said for words in ("in no answer", "the class 'dog'", "a plain vote"))


def test_a_column_named_gold_beside_the_answers_is_not_gold(cli):
    result = cli("aggregate", "-", stdin="item,annotator,value,gold\ni,p,1,1\ni,,0,1\n")
    assert (rows_of(result.stdout)[0]["estimate"], "line 3" in result.stderr) == ("1", True)
    assert len(aggregate(pd.DataFrame([answer("i", "p", "0", gold=True)]), strict=True)) == 1
    [state] = aggregate([answer("i", "p", "0", gold="1")], strict=True)
    assert (state["estimate"], "gold" in state) == ("0", False)
    with pytest.raises(InputError, match="a gold record has no annotator"):
        aggregate([answer("i", "p", "0", gold=True)], strict=True)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("kind", ["number", "boxes", "mask", "ranking", "multilabel"])
def test_tables_of_structured_values(kind, make):
    records = simulate(kind, items=8, annotators=6).annotations
    estimates = aggregate(make(records), kind)["estimate"].to_list()
    assert estimates == [state["estimate"] for state in aggregate(records, kind)]


@pytest.mark.parametrize(("annotators", "answers"), [(7, 3), (7, 7), (5, 4), (100, 3)])
def test_a_regular_assignment_shares_the_work_evenly(annotators, answers):
    design = {"items": 70, "annotators": annotators, "answers": answers, "assignment": "regular"}
    records = simulate("ranking", **design).annotations
    assert len({(record["item"], record["annotator"]) for record in records}) == 70 * answers
    loads = Counter(record["annotator"] for record in records)
    assert (len(loads), max(loads.values()) - min(loads.values()) <= 1) == (annotators, True)


def test_without_noise_the_honest_are_right():
    for kind in ("categorical", "multilabel", "number", "vector", "box", "ranking"):
        crowd = simulate(kind, items=20, cheaters=0, noise=0)
        assert all(record["value"] == crowd.truth[record["item"]] for record in crowd.annotations)


def test_a_tie_scores_its_expected_value_even_when_gold_has_calibrated_it(cli, file):
    items = [f"i{n}" for n in range(60)]
    rows = "".join(f"{item},ann,cat\n{item},bob,dog\n" for item in items)
    known = [f"{item},dog\n" for item in items]
    arguments = [
        file("item,annotator,value\n" + rows),
        *("--gold", file("item,value\n" + "".join(known[:40]), "gold")),
        *("--truth", file("item,value\n" + "".join(known), "truth")),
    ]
    [row] = rows_of(cli("evaluate", *arguments, "--method", "majority").stdout)
    assert float(row["accuracy"]) == 0.5
