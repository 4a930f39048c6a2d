"""The same answers give the same result in every layout, however the file is saved."""

import json
import random
import zipfile

import pandas as pd
import pytest

import livetally
from tests.reading.conftest import CASES
from tests.records import as_csv, rows_of

PEOPLE, CLASSES = ["ann", "bob", "cyd"], ["cat", "dog", "fox"]
_random = random.Random(1)
RIGHT = {f"i{n}": _random.choice(CLASSES) for n in range(12)}
SAID = {
    item: {who: "owl" if (n + at) % 7 == 0 else truth for at, who in enumerate(PEOPLE)}
    for n, (item, truth) in enumerate(RIGHT.items())
}


def each_item(row):
    return [{"id": item, **row(said)} for item, said in SAID.items()]


def each_answer(row):
    return [row(item, *answer) for item, said in SAID.items() for answer in said.items()]


def slots(said):
    pairs = enumerate(said.items(), 1)
    return {
        f"{name} {n}": it
        for n, pair in pairs
        for name, it in zip(("Worker", "Label"), pair, strict=True)
    }


def counts(said):
    return {label: [*said.values()].count(label) for label in (*CLASSES, "owl")}


LAYOUTS = {
    "parallel lists": each_item(lambda it: {"workers": [*it], "labels": [*it.values()]}),
    "joined lists": each_item(lambda it: {"raters": ";".join(it), "votes": ";".join(it.values())}),
    "lists in an object": each_item(lambda it: {"a": {"worker": [*it], "label": [*it.values()]}}),
    "anonymous lists": each_item(lambda it: {"labels": [*it.values()]}),
    "listed objects": each_item(
        lambda it: {
            "label": "cat",
            "work": [{"id": 1, "user": k, "label": v} for k, v in it.items()],
        }
    ),
    "listed objects in objects": each_item(
        lambda it: {"work": [{"user": {"id": k}, "answer": v} for k, v in it.items()]}
    ),
    "objects by annotator": each_item(lambda it: {"labels": it}),
    "counts": each_item(counts),
    "counts in an object": each_item(lambda it: {"label_counts": counts(it)}),
    "slots": each_item(slots),
    "fields in objects": each_answer(
        lambda item, who, it: {"task": {"id": item}, "meta": {"worker": who}, "label": it}
    ),
    "values by question": each_answer(
        lambda item, who, it: {"task": item, "worker": who, "answers": {"pet": it}}
    ),
    "ticks": each_answer(
        lambda item, who, it: (
            {"task": item, "worker": who}
            | {label: "x" * (label == it) for label in (*CLASSES, "owl")}
        )
    ),
    "a row for each annotator": [
        {"worker": who, "answers": [{"task": it, "label": SAID[it][who]} for it in SAID]}
        for who in PEOPLE
    ],
}


def saved(rows, how, folder):
    path = folder / f"answers.{how}"
    frame = pd.DataFrame(rows)
    if how == "jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    elif how == "json":
        path.write_text(json.dumps(rows, indent=1))
    elif how == "parquet":
        frame.to_parquet(path)
    elif how == "xlsx":
        frame.to_excel(path, index=False)
    elif how == "zip":
        frame.to_csv(path, sep=";", index=False)
    else:
        frame.to_csv(path)
    return path


@pytest.mark.parametrize("how", ["jsonl", "json", "csv", "zip", "parquet", "xlsx"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_result(run, tmp_path, layout, how):
    assert run(saved(LAYOUTS[layout], how, tmp_path), "--strict", "--method", "majority") == RIGHT
    assert run.counts == [3] * 12


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read_in_python_and_by_an_upload(layout, api, project):
    rows = LAYOUTS[layout]
    for data in (rows, pd.DataFrame(rows)):
        found = pd.DataFrame(livetally.fit(data, method="majority").items)
        assert dict(zip(found["item"], found["estimate"], strict=True)) == RIGHT
    api.put(f"/v1/projects/{project}", json={"kind": "categorical", "classes": [*CLASSES, "owl"]})
    receipt = api.post(f"/v1/projects/{project}/upload", content=json.dumps(rows)).json()
    assert (receipt["accepted"], receipt["rejected"]) == (36, 0)


@pytest.mark.parametrize(
    "document",
    [SAID, {item: [*it.values()] for item, it in SAID.items()}, pd.DataFrame(SAID).T.to_dict()],
    ids=["by annotator", "anonymous", "by column"],
)
def test_an_object_keyed_by_item(run, document):
    assert run(json.dumps(document), "--method", "majority") == RIGHT


@pytest.mark.parametrize("cell", ["n/a", "#DIV/0!", "about 2", "inf", "1.5"])
@pytest.mark.parametrize("layout", ["counts", "ticks"])
def test_a_stray_cell_costs_only_its_row(run, layout, cell):
    first, *others = ({k: it or 0 for k, it in row.items()} for row in LAYOUTS[layout])
    found = run(pd.DataFrame([first | {"dog": cell}, *others]).to_csv(index=False))
    assert f"line 2: '{cell}'" in run.said
    assert found == {it: RIGHT[it] for it in RIGHT if it != "i0" or layout == "ticks"}


def test_counts_may_have_a_blank_or_an_empty_column(run):
    first, *others = (row | {"eel": ""} for row in LAYOUTS["counts"])
    assert run(pd.DataFrame([first | {"owl": ""}, *others]).to_csv(index=False)) == RIGHT


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_document_may_have_any_line_ends(run, end):
    assert run(json.dumps(SAID, indent=1).replace("\n", end).encode()) == RIGHT


def test_dotted_paths_name_fields(run):
    rows = each_item(lambda it: {"x": [{"by": {"n": k}, "said": v} for k, v in it.items()]})
    options = "--annotator-column x.by.n --value-column x.said --method majority"
    assert run(json.dumps(rows), *options.split()) == RIGHT


def test_lists_of_unequal_length_cost_only_their_row(run):
    rows = [*LAYOUTS["parallel lists"], {"id": "z", "workers": PEOPLE, "labels": ["cat"]}]
    assert run(json.dumps(rows), "--method", "majority") == RIGHT
    assert "record 13: 'workers' lists 3, but 'labels' lists 1" in run.said


def test_a_name_with_a_comma_is_not_a_list_of_annotators(run):
    rows = [[item, who, "a, b"] for item in "ij" for who in ("Ash, Kim", "Birch, Lou")]
    run(as_csv([["item", "annotator", "labels"], *rows]), "--kind", "multilabel")
    assert run.counts == [2, 2]


PER, LOC = {"start": 0, "end": 3, "label": "PER"}, {"start": 13, "end": 17, "label": "LOC"}
BOXES = [[10, 20, 40, 60], [100, 20, 130, 60]]


@pytest.mark.parametrize(
    ("kind", "header", "parts", "estimate"),
    [
        ("spans", "start end label", [PER.values(), LOC.values()], [PER, LOC]),
        ("boxes", "xmin ymin xmax ymax", BOXES, BOXES),
        ("boxes", "left top width height", [[10, 20, 30, 40], [100, 20, 30, 40]], BOXES),
        ("boxes", "bbox", [[json.dumps(it)] for it in BOXES], BOXES),
        ("multilabel", "label", [["dog"], ["cat"]], ["cat", "dog"]),
    ],
)
def test_one_label_or_mark_a_row(run, kind, header, parts, estimate):
    rows = [["i", who, *part] for who in PEOPLE for part in parts]
    table = as_csv([["item", "annotator", *header.split()], *rows])
    assert run(table) == run(table, "--kind", kind) == {"i": estimate}
    assert run.counts == [3]


def test_a_row_with_no_mark_says_that_nothing_is_there(run):
    rows = [["i", "ann", 0, 3, "PER"], ["i", "ann", 13, 17, "LOC"], ["j", "ann", "", "", ""]]
    table = as_csv([["item", "annotator", "start", "end", "label"], *rows])
    assert run(table) == {"i": [PER, LOC], "j": []}


def test_times_of_work_are_not_taken_for_marks(run):
    rows = [
        [item, who, 100 + at, 160 + at, "cat"] for item in "ij" for at, who in enumerate(PEOPLE)
    ]
    table = as_csv([["item", "annotator", "start", "end", "label"], *rows])
    assert run(table) == {"i": "cat", "j": "cat"}


@pytest.mark.parametrize(
    ("cell", "estimate"),
    [
        ([[0, 3, "PER"]], [PER]),
        ([{"begin": 0, "end": 3, "type": "PER"}], [PER]),
        ([{"x": 10, "y": 20, "w": 30, "h": 40}], BOXES[:1]),
        ({"cat": True, "dog": False, "fox": True}, ["cat", "fox"]),
        ("frozenset({'b', 'a'})", ["a", "b"]),
        ('c("b", "a")', ["a", "b"]),
    ],
)
def test_a_value_in_another_notation(run, cell, estimate):
    assert run(json.dumps([{"item": "i", "annotator": "p", "value": cell}])) == {"i": estimate}


SPAM = {f"p{n}": label for n, label in enumerate(["spam", "ham", "spam", "ham"])}
NAMES = {"1": [PER, LOC], "2": [{"start": 0, "end": 4, "label": "LOC"}]}
BOX = [[10, 10, 60, 50]]


def by_question(items, **estimates):
    return {
        (name, it): own
        for name in estimates
        for it, own in zip(items, estimates[name], strict=True)
    }


RESULTS = {
    "31": {f"{n}/{model}": it for n in (81, 82, 83) for model, it in (("elm", "2"), ("oak", "9"))},
    "32 --question all": by_question(["s1", "s2", "s3"], accuracy="111", fluency="555"),
    "33": {"a": ["cat", "dog"], "b": ["cat"], "c": ["owl"]},
    "34": dict(
        zip(
            map("{}.png".format, "abcdef"),
            ["calm", "glad", "cross", "glad", "calm", "cross"],
            strict=True,
        )
    ),
    "36": {"c1": ["anger"], "c2": ["joy", "love"], "c3": ["neutral"]},
    "38 --wide --item-column idx": dict(zip("01234567", "12102122", strict=True)),
    "39 --wide": SPAM,
    "40 --question all": by_question("12345", fluency="52413", accuracy="14253"),
    "41 --question all": by_question("123", Q3="541", Q4="125"),
    **dict.fromkeys(("42", "43", "43 --annotator-column annotators", "44", "45"), SPAM),
    "44 --item-column pairID --value-column annotator_labels --answered-by x": SPAM,
    "46": dict(zip("1234", SPAM.values(), strict=True)),
    "47": dict(zip(("i0", "i1", "i2", "i3"), SPAM.values(), strict=True)),
    "48": dict(zip("123456", "123123", strict=True)),
    "49": {"1": "pos", "2": "neg", "3": "pos"},
    "49 --kind categorical": {"1": "pos", "2": "neg", "3": "pos"},
    **dict.fromkeys(("50", "51", "51 --value-column entities --kind spans"), NAMES),
    "53": {"1": [PER]},
    "54": {"1": ["x", "y"], "2": ["z"]},
    "55 --box-format xywh": {
        "0": [201, 150, 241, 180],
        "1": [11, 20, 111, 100],
        "2": [301, 40, 351, 100],
    },
    "57": {"81": "9", "82": "3"},
    "58": {"Q1": "1", "Q2": "2"},
    "58 --raters-in-rows --annotator-column V1": {"Q1": "1", "Q2": "2"},
    "59 --answered-by me": {"0.jpg": [[10, 10, 30, 30]]},
    "60": {"d1": [PER, LOC]},
    "65 --method median": {"s1": 1200.5, "s2": 3.5, "s3": 45.5, "s4": 2500.75},
    "66 --method median": {"s1": 1200.5, "s2": 3.5, "s3": 45.5, "s4": 2500.75},
    "67 --method majority": {"kite.jpg": [[12, 10, 60, 50]], "boat.jpg": [[12, 10, 60, 50]]},
    "68": {f"p{n}.jpg": BOX for n in range(6)},
    "71 --kind text": {"0": "north | south line", "1": "plain words here"},
    "73": {"100": "the tide is out", "101": "two red kites"},
    "74": {"100": []},
    "75": {"100/KITE:10,10-60,50": "accept", "100/KITE:120,10-170,50": "reject"},
    "77 --question T0.Day": {"1": "7", "2": "3", "3": "5"},
    "78": {"Q1": "1", "Q2": "2", "Q3": "1"},
    "80": {"Q1": "1", "Q2": "2", "Q3": "1"},
    "79 --kind number --method mean": {"Q1": 4.25, "Q2": 2.5, "Q3": 4.75},
    "81 --kind number --method mean": {"Q1": 4.25, "Q2": 2.5, "Q3": 4.75},
    "82 --raters-in-rows": {"Picture 1": "cat", "Picture 2": "dog"},
}


@pytest.mark.parametrize("case", RESULTS)
def test_a_case(run, case):
    number, *options = case.split()
    assert run(CASES[number], "--strict", *options) == RESULTS[case]


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("32", "'criterion' shows several questions"),
        ("40", "['fluency', 'accuracy']"),
        ("41", "['Q3', 'Q4']"),
        ("55 --kind box", "--box-format xywh"),
        ("59", "--answered-by"),
        ("63", "it holds no answers"),
        ("64", "give the job's folder"),
        ("72 --format coco", "give each picture's size"),
        ("77", "'T0.Month'"),
    ],
)
def test_a_case_that_is_refused(refusal, case, cause):
    number, *options = case.split()
    assert cause in refusal(CASES[number], *options)


@pytest.mark.parametrize(
    ("number", "alpha"), [("34", 0.613), ("35", 0.772), ("38", 0.615), ("48", 1)]
)
def test_agreement_takes_counts_and_contingency_tables(cli, number, alpha):
    [row, _] = rows_of(cli("agreement", CASES[number]).stdout)
    assert float(row["value"]) == pytest.approx(alpha, abs=5e-4)


def test_a_choice_for_each_region_labels_it(run):
    labels = [it["label"] for it in run(CASES["61"], "--question", "state")["1"]]
    assert labels == ["sound", "cracked"]
    run(CASES["61"])
    assert "['state']" in run.said


def test_coco_has_the_pictures_sizes_and_numbers_categories_by_name(cli):
    for number in ("68", "69", "70"):
        found = json.loads(cli("aggregate", CASES[number], "--format", "coco").stdout)
        assert {(it["width"], it["height"]) for it in found["images"]} == {(200, 100)}
        names = [it["name"] for it in found["categories"]]
        assert names == (["object"] if number == "68" else ["cat", "dog"])


def test_tolokas_boxes_are_in_pixels_if_the_inputs_give_the_size(run):
    header, *rows = filter(str.strip, CASES["72"].read_text().splitlines())
    table = "\n".join([f"INPUT:width\tINPUT:height\t{header}", *(f"200\t100\t{it}" for it in rows)])
    [box] = run(table, "--item-column", "image")["p0.jpg"]
    assert box == pytest.approx([20, 20, 80, 60])


@pytest.mark.parametrize("number", ["50", "60"])
def test_a_zip_file_is_read_as_its_folder_is(run, tmp_path, number):
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        archive.writestr("__MACOSX/._ann.jsonl", b"\0\5")
        for file in (it for it in CASES[number].rglob("*") if it.is_file()):
            archive.write(file, file.relative_to(CASES[number].parent))
    assert run(path) == run(CASES[number])
    assert set(run.counts) == {3}
