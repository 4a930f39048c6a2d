"""Every reading is checked, so that none gives a wrong result and ends well."""

import json
import random
import re
import shlex

import pandas as pd
import pytest

import livetally
from livetally.io.formats import FileContainer
from tests.reading.conftest import CASES
from tests.records import as_csv

HEADER = ["item", "annotator", "value"]


def crowd(seed, items=60):
    """Return a generator, and rows from three of ten annotators on each item."""
    draw = random.Random(seed)
    rows = [
        [f"i{item}", f"p{who}", draw.choice([item % 5, item % 5, draw.randrange(5)])]
        for item in range(items)
        for who in draw.sample(range(10), 3)
    ]
    return draw, rows


def with_key(name, share, seed=0):
    """This share of the items has a second part, which only the named column shows."""
    draw, rows = crowd(seed)
    second = [
        [item, who, draw.randrange(5), "b"] for item, who, _ in rows[: int(len(rows) * share)]
    ]
    return as_csv([[*HEADER, name], *([*row, "a"] for row in rows), *second])


@pytest.mark.parametrize("share", [0.02, 0.5, 1])
@pytest.mark.parametrize(
    "given", [[], ["--item-column", "item", "--annotator-column", "annotator"]]
)
def test_a_column_that_explains_the_repeats_is_named_however_few_they_are(refusal, share, given):
    assert "'variant' tells them apart" in refusal(with_key("variant", share), *given)


def test_every_advised_option_leads_to_a_reading_that_passes(run, refusal):
    table = with_key("variant", 0.5)
    ways = re.findall(r"(--\S+ '.*?) (?:if|to keep)", refusal(table))
    assert [len(run(table, *shlex.split(way))) for way in ways] == [90, 90, 60]


@pytest.mark.parametrize("seed", range(20))
def test_changes_of_mind_are_not_explained_by_other_columns(run, seed):
    draw, rows = crowd(seed)
    rows += ([*row[:2], draw.randrange(5)] for row in draw.sample(rows, draw.choice([1, 5, 40])))
    more = [
        [*row, f"a{at}", draw.randrange(40), draw.choice("ab"), f"s{row[1]}{at // 180}", row[0][-1]]
        for at, row in enumerate(rows)
    ]
    header = [*HEADER, "assignment", "effort", "layout", "visit", "topic"]
    assert run(as_csv([header, *more])) == run(as_csv([HEADER, *rows]))


def test_repeats_are_found_however_far_apart_they_lie(file):
    rows = [[n // 3, n % 3, "x", variant] for variant in "ab" for n in range(120_000)]
    with pytest.raises(livetally.InputError, match=r"item_column=\['item', 'variant'\]"):
        livetally.fit(file(as_csv([[*HEADER, "variant"], *rows])))


def test_a_model_is_part_of_the_item_in_gold_too(run, file):
    gold = file("question_id,model,score\n81,oak,2\n81,elm,9\n", "gold.csv")
    found = run(CASES["31"], "--gold", gold)
    assert (found["81/oak"], found["81/elm"], len(found)) == ("2", "9", 6)


def test_questions_are_not_pooled_even_if_no_one_answers_two(refusal):
    rows = [[item, who, 1, aspect] for item in "ab" for who, aspect in zip("pq", "uv", strict=True)]
    assert "'aspect' shows several" in refusal(as_csv([[*HEADER, "aspect"], *rows]))


def test_a_wide_table_is_checked_for_repeats_too(run, refusal):
    rows = [[n // 2, "uv"[n % 2], *[n % 5] * 3] for n in range(12)]
    table = as_csv([["id", "variant", "ann", "bob", "cyd"], *rows])
    assert "'variant' tells them apart" in refusal(table, "--wide")
    assert len(run(table, "--item-column", "id", "--item-column", "variant")) == 12


def counted(seed):
    draw = random.Random(seed)
    votes = (
        [draw.choice([n % 3] * 4 + [0, 1, 2]) for _ in range(draw.randint(4, 7))] for n in range(40)
    )
    return [[n, *map(own.count, range(3))] for n, own in enumerate(votes)]


@pytest.mark.parametrize(
    ("header", "rows", "cause", "way"),
    [
        ("id calm glad cross", counted(0), "look like counts", "--counts"),
        (
            "id fluency accuracy",
            [[n, n % 5, n % 3] for n in range(9)],
            "look like questions",
            "--answered-by me --question all",
        ),
        (
            "id premise claim",
            [
                [n, f"It rained on day {n} there.", f"Nobody, at {n} o'clock, came."]
                for n in range(9)
            ],
            "ids or texts",
            "--keep-column premise",
        ),
    ],
    ids=range(3),
)
def test_a_wide_tables_columns_must_be_annotators(run, refusal, header, rows, cause, way):
    table = as_csv([header.split(), *rows])
    assert cause in refusal(table, "--wide")
    assert run(table, *way.split(), *["--wide"] * ("keep" in way))


@pytest.mark.parametrize("seed", range(20))
def test_annotators_who_agree_only_by_chance_are_not_taken_for_counts(run, seed):
    draw = random.Random(seed)
    rows = [[n, *(draw.randrange(3) for _ in range(3))] for n in range(30)]
    run(as_csv([["id", "ann", "bob", "cyd"], *rows]))
    assert set(run.counts) == {3}


@pytest.mark.parametrize(
    ("others", "odd", "kind", "is_answer"),
    [
        ("1 2 5", "NA", "categorical", False),
        ("1,5 2,25", "n/a", "number", False),
        ("0 40 100", "-99", "number", False),
        ("1 2 5", "99", "number", False),
        ("1 2 5", "-1", "ordinal --classes 1,2,5", False),
        ("1 2 5", "99", "categorical", True),
        ("0 1", "-1", "categorical", True),
        ("-120 -80 40", "-99", "number", True),
        ("1 2 5", "NA", "categorical --classes 1,2,5,NA", True),
        ("1 2 5", "NA", "categorical --missing ''", True),
        ("EU SA AF", "NA", "categorical", True),
    ],
)
def test_a_placeholder_among_numbers_is_no_answer(run, others, odd, kind, is_answer):
    rows = [[n, "p", it] for n, it in enumerate([odd, *others.split()])]
    found = run(as_csv([HEADER, *rows]), "--strict", "--kind", *shlex.split(kind))
    assert ("0" in found) == is_answer


def test_a_frame_is_checked_too():
    frame = pd.DataFrame({"item": [1, 1, 2], "annotator": [*"pqp"], "value": [4.5, -99, 2]})
    with pytest.warns(UserWarning, match="missing='' keeps it"):
        assert livetally.aggregate(frame)["estimate"].tolist() == [4.5, 2]
    with pytest.raises(livetally.InputError, match="most answers cannot be read"):
        livetally.aggregate(frame.assign(value=["a", "b", "2"]), "number")


def test_empty_answers_at_the_end_can_be_kept(run):
    assert run(CASES["68"], "--keep-empty")["p5.jpg"] == []
    assert set(run.counts) == {3}


MOSTLY_BAD = json.dumps(
    [
        {"item": n, "annotator": "p", "value": [] if n > 2 else [{"from": 0, "to": 3}]}
        for n in range(9)
    ]
)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(MOSTLY_BAD, "most answers cannot be read"), ("item,annotator,value\n", "holds no answers")],
)
def test_a_reading_that_fails_its_check_sends_nothing(
    refusal, cli, api, client, url, project, file, content, cause
):
    assert cause in refusal(content, "--kind", "spans")
    client.create_project(project, "spans")
    assert cause in cli("send", file(content), "--project", project, "--url", url, status=1).stderr
    api.put(f"/v1/projects/{project}", json={"kind": "spans"})
    upload = api.post(f"/v1/projects/{project}/upload", content=content)
    assert (upload.status_code, cause in upload.text) == (422, True)
    assert cause in api.post(f"/v1/projects/{project}/preview", content=content).json()["problem"]
    assert not any(client.status(project)["ends"].values())


@pytest.mark.parametrize("route", ["preview", "upload"])
@pytest.mark.parametrize("options", [{}, {"encoding": "utf-8"}])
@pytest.mark.parametrize(
    "content",
    [
        b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00",
        b"item,annotator,value,remark\x81\na,p,cat,x\n",
        b"item,annotator,valu\x81\na,p,cat\n",
        b"item,annotator,value\na,p,cat\nb,p,dog\nc,p,c\x81t\n",
        b"item,annotator,question,value\na,p,k\x81nd,cat\na,p,age,old\n",
        b"item,ann,b\x81b\na,cat,cat\nb,dog,cat\nc,dog,dog\n",
        b'{"item": "a", "annotator": "p", "value": "cat", "x\x81": 1}\n',
    ],
)
def test_bad_bytes_anywhere_get_an_answer_in_utf_8(api, project, route, options, content):
    api.put(f"/v1/projects/{project}", json={"kind": "categorical", "classes": ["cat", "dog"]})
    response = api.post(f"/v1/projects/{project}/{route}", content=content, params=options)
    assert response.status_code in ((200,) if route == "preview" else (202, 422))
    assert json.loads(response.content.decode())


@pytest.mark.parametrize("number", ["21", "32"])
def test_all_questions_cost_no_more_readings_than_one(run, monkeypatch, number):
    rows, contents = [], FileContainer._contents

    def counting(self, *arguments):
        rows.append(1)
        return contents(self, *arguments)

    monkeypatch.setattr(FileContainer, "_contents", counting)
    assert len({question for question, _ in run(CASES[number], "--question", "all")}) > 1
    assert len(rows) <= 2  # its first rows, and then all of it
