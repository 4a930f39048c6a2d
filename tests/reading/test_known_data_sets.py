"""Made-up files in the layouts of well-known data sets, each of which was once misread."""

import json
import random
from itertools import product

import pandas as pd
import polars as pl
import pytest

import livetally

DRAW = random.Random()
CLASSES = ["cat", "dog", "fox"]
TRUTH = {f"i{n}": CLASSES[n % 3] for n in range(24)}


@pytest.fixture(autouse=True)
def seeded():
    DRAW.seed(0)


def csv_of(rows):
    return pd.DataFrame(rows).to_csv(index=False)


def votes_for(truth):
    votes = {
        label: DRAW.randint(8, 40) if label == truth else DRAW.randint(0, 3) for label in CLASSES
    }
    return {"size": sum(votes.values()), **votes}


def test_most_answers_are_not_dropped_while_other_columns_tell_them_apart(run, refusal):
    rows = [
        {"doc_id": seg // 5, "system": system, "seg": seg, "rater": who, "score": DRAW.randrange(5)}
        for seg, system, who in product(range(15), "AB", "pq")
        for _ in range(DRAW.randint(1, 2))
    ]
    assert "'seg'" in refusal(csv_of(rows), "--item-column", "doc_id")
    assert len(run(csv_of(rows), "--item-column", "system", "--item-column", "seg")) == 30


def test_rows_with_no_annotators_are_not_pooled_across_models(run, refusal):
    rows = [
        {"id": item, "model": model, "ratings": [label] * 3}
        for (item, truth), model in product(TRUTH.items(), "AB")
        for label in [truth if model == "A" else "owl"]
    ]
    assert "'model' tells them apart" in refusal(json.dumps(rows))
    found = run(json.dumps(rows), "--item-column", "id", "--item-column", "model")
    assert (found["i0/A"], found["i0/B"], set(run.counts)) == ("cat", "owl", {3})


def test_a_sum_and_a_majority_are_no_classes(run):
    rows = [{"id": item, **votes_for(it), "class": 2} for item, it in TRUTH.items()]
    assert run(csv_of(rows), "--counts") == TRUTH
    assert run.counts == [row["size"] for row in sorted(rows, key=lambda it: it["id"])]


def test_unrelated_numbers_are_no_annotators(refusal):
    rows = [
        {"id": it, "ra": DRAW.uniform(0, 360), "z": DRAW.random(), "k": DRAW.gauss(0, 9)}
        for it in TRUTH
    ]
    assert "seem to measure different things" in refusal(csv_of(rows))


def test_flags_beside_the_answer_are_not_its_ticks(run, refusal):
    rows = [
        {"task": item, "worker": who, "species": truth if who else "owl"}
        | {flag: DRAW.choice("YN") for flag in ("standing", "eating")}
        for (item, truth), who in product(TRUTH.items(), range(4))
    ]
    assert "--value-column" in refusal(csv_of(rows))
    assert run(csv_of(rows), "--value-column", "species", "--method", "majority") == TRUTH


def test_boxes_with_a_class_name(run):
    corners = {"y_min": 2, "y_max": 40}
    rows = [
        {
            "image_id": item,
            "class_name": f"{item} mass",
            "class_id": 3,
            "rater": who,
            **corners,
            "x_max": 30 + 100 * n,
            "x_min": 1 + 100 * n,
        }
        for item, who, n in product("ab", "pq", (0, 1))
    ]
    mark, _ = run(csv_of(rows))["a"]
    assert (mark["label"], mark["box"]) == ("a mass", [1, 2, 30, 40])


def test_an_object_of_texts_is_not_the_answer(run):
    document = {
        item: {"text": {"response": f"Text {item}"}, "annotations": {"p": it, "q": it}}
        for item, it in TRUTH.items()
    }
    assert run(json.dumps(document)) == TRUTH


def test_each_row_may_be_someone_elses(run, refusal):
    table = csv_of({"id": item, "label": it} for item, it in [*TRUTH.items()] * 3)
    assert "--annotator-column ''" in refusal(table)
    assert (run(table, "--annotator-column", ""), set(run.counts)) == (TRUTH, {3})


@pytest.mark.parametrize("stem", ["rater", "label"])
def test_raters_columns_need_no_item_and_no_corner(run, stem):
    names = "\t".join(f"{stem}{n}" for n in (1, 2, 3))
    rows = {item: "\t".join([it] * 3) for item, it in TRUTH.items()}
    assert run("\n".join([names, *(f"{item}\t{it}" for item, it in rows.items())])) == TRUTH
    assert run("\n".join([names, *rows.values()]))["1"] == "dog"


def test_an_index_that_pandas_read_back_names_the_items():
    frame = pd.DataFrame({"Unnamed: 0": [7, 8], "rater1": ["a", "b"], "rater2": ["a", "b"]})
    assert livetally.fit(frame).items["item"].tolist() == [7, 8]


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum([*TRUTH])])
def test_categorical_ids_join(dtype):
    frame = pl.DataFrame(
        {"item": pl.Series([*TRUTH], dtype=dtype), "worker": "p", "label": [*TRUTH.values()]}
    )
    assert len(frame.join(livetally.fit(frame).items, on="item")) == 24


def test_gold_and_bans_take_the_ids_that_tables_do():
    frame = pd.DataFrame({"item": [1.0, 1.0, 2.0], "worker": [5.0, 6.0, 6.0], "label": [*"aba"]})
    for data in (frame, frame.set_index(["item", "worker"])["label"]):
        items = pd.DataFrame(livetally.fit(data, gold={2.0: "b"}, ban=[5.0]).items)
        assert (items["estimate"].tolist(), items["n"].tolist()) == (["b", "b"], [1, 1])
