"""One table gives one result, however it was saved. Where that cannot be, the message says why."""

import gzip
import json
import re
import tracemalloc
from datetime import datetime

import pandas as pd
import pytest

from livetally.io.formats import base, csv_batches, documents
from livetally.io.options import ReadOptions
from livetally.io.readers.source import Source
from livetally.settings import Settings
from tests.reading.workbooks import workbook
from tests.records import as_csv, rows_of

HEADER = ["item", "annotator", "value", "time"]
ROWS = [
    ["007", "p1", "café", "2026-03-13T10:05:00"],
    ["007", "p1", "None", "2026-02-03T10:00:00"],  # older, so it does not stand
    ["007", "p2", "café", "2026-03-02T09:00:00"],
    ["007", "p2", "NA", "2026-02-04T09:00:00"],
    ["7", "p1", "None", "2026-03-01T10:00:00"],
    ["1e3", "p2", "NA", "2026-03-01T23:00:00"],
]
STANDING = [ROWS[at][:3] for at in (0, 2, 4, 5)]
CLEAN = as_csv([HEADER, *ROWS], lineterminator="\n")
RECORDS = rows_of(CLEAN)
FRAME = pd.DataFrame(RECORDS)
WIDE = [["item", "p1", "p2"], ["007", "café", "café"], ["7", "None", ""], ["1e3", "", "NA"]]


def dated(spell):
    return [HEADER, *([*row[:3], spell(datetime.fromisoformat(row[3]))] for row in ROWS)]


def spelled(pattern):
    return as_csv(dated(lambda moment: moment.strftime(pattern)))


SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "hint": "sep=~\n" + CLEAN.replace(",", "~"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes and spaces": as_csv([HEADER, *ROWS], quoting=1).replace(",", " , "),
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": 'Results, "March\nExported:,2026-03-14,,\n\n' + CLEAN,
    "twice": CLEAN + "\ufeff" + CLEAN.replace("time", "Time "),
    "names": CLEAN.replace(",".join(HEADER), "Task ID,WORKER_id,Label,Timestamp,note"),
    "kept as text": CLEAN.replace("007", '="007"'),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "jsonl": "\n".join(map(json.dumps, RECORDS)),
    "json": json.dumps(RECORDS, indent=2),
    "json names": json.dumps(RECORDS).replace('"item"', '"Task"').replace('"value"', '"label"'),
    "json wrapped": json.dumps({"version": 1, "rows": RECORDS}),
    "json columns": FRAME.to_json(),
    "json split": FRAME.to_json(orient="split"),
    "parquet": FRAME.assign(time=pd.to_datetime(FRAME["time"], utc=True)).to_parquet(),
    "parquet gzip": gzip.compress(FRAME.astype("category").to_parquet()),
    "xlsx": workbook(about=[["Notes"]], data=[["Results"], [], *dated(lambda moment: moment)]),
    "wide": as_csv(WIDE),
    "wide title": "Exported on March 3, 2026\n" + as_csv(WIDE),
    "row ids": as_csv([["ResponseId", "item", "rater", "score"], *(["R", *it] for it in STANDING)]),
    "date and hour": CLEAN.replace("time", "date,time").replace("T", ","),
    "compact": spelled("%Y%m%d"),
    "wide xlsx": workbook(data=[["", "p1", "p2"], *WIDE[1:]]),
    "day first": spelled("%d/%m/%Y %H:%M"),
    "month first": spelled("%m/%d/%y %I:%M %p"),
    "dots": spelled("%d.%m.%Y %H:%M:%S"),
    "words": spelled("%B %d, %Y %H:%M"),
    "zone": spelled("%a %b %d %H:%M:%S PST %Y"),
    "milliseconds": as_csv(dated(lambda moment: int(moment.timestamp() * 1000))),
}


def read(path, kind="categorical", **options):
    return [record for _, record in Source(path, ReadOptions(**options)).records(Settings(kind))]


def values(file, cells, kind, **options):
    table = as_csv([HEADER[:3], *([at, "p", cell] for at, cell in enumerate(cells))])
    return [record["value"] for record in read(file(table), kind, **options)]


@pytest.mark.parametrize("way", SAVED)
def test_the_same_table_saved_another_way_gives_the_same_result(cli, file, way, as_if_large):
    wanted = cli("aggregate", file(as_csv([HEADER[:3], *STANDING]))).stdout
    assert [row["item"] for row in rows_of(wanted)] == ["007", "1e3", "7"]
    assert [row["estimate"] for row in rows_of(wanted)] == ["café", "NA", "None"]
    assert cli("aggregate", file(SAVED[way]), "--strict").stdout == wanted
    as_if_large()
    assert cli("aggregate", "-", stdin=file(SAVED[way]).read_bytes()).stdout == wanted


@pytest.mark.parametrize(
    ("content", "cause", "option"),
    [
        (
            "pic,who,what\na,p,x\na,q,x\n",
            "--item-column and --annotator-column",
            "--item-column pic --annotator-column who --value-column what",
        ),
        ("item,who,what\na,p,x\nb,q,x\n", "or add --wide", "--wide"),
        (
            "item,worker,label,answer\na,p,x,y\n",
            "choose with --value-column",
            "--value-column Answer",
        ),
        ("name,p,q\na,x,x\nb,x,y\n", "--item-column", "--wide --item-column name"),
        (
            'item,annotator,value\na,p,"1,234"\n',
            "line 2: '1,234' could be 1234 or 1.234",
            "--decimal ,",
        ),
        (
            "item,annotator,value,date\na,p,x,01/02/2026\n",
            "line 2: .* --date-order",
            "--date-order mdy",
        ),
        (workbook(a=[HEADER, *ROWS], b=[HEADER]), "choose with --sheet", "--sheet a"),
        ("item~annotator~value\na~p~x\n", "no column holds", "--separator ~"),
    ],
    ids=range(8),
)
def test_an_ambiguous_file_names_the_option_that_settles_it(cli, file, content, cause, option):
    result = cli("aggregate", file(content), status=1)
    assert result.stdout == ""
    assert re.search(f"answers: .*{cause}", result.stderr)
    assert rows_of(cli("aggregate", file(content), "--strict", *option.split()).stdout)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("item,annotator,value,value\n", "2 columns are named value"),
        ('item,annotator,value\na,"p1,x\nb,p2,x\n', "line 2: a quote opens here"),
        ('[{"item": 1},\n{"item": }]', "line 2, column 10: not valid JSON"),
        (json.dumps(RECORDS)[:-1], "line 1, column 508: not valid JSON"),
        (b"PK\x03\x04....", "not a readable xlsx"),
        (SAVED["parquet"][:-20], "cut short"),
        (SAVED["gzip"][:-20], "cut short"),
    ],
    ids=range(7),
)
def test_an_unusable_file_is_refused_by_name(cli, file, content, cause):
    result = cli("aggregate", file(content), status=1)
    assert "answers: " in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-0.25", "1.125"],
        ["1234,5", "−0,25", "1,125"],
        ["1.234,5", "-,25", "1,125"],
        ["1,234.5", "-2.5E-1", "1.125"],
        ["1\u202f234,5", " -0,250 ", "1,125"],
    ],
)
def test_the_other_numbers_in_a_file_settle_its_decimal_mark(file, cells):
    assert [*map(float, values(file, cells, "number"))] == [1234.5, -0.25, 1.125]
    assert values(file, ["1.125", "0,5"], "number") == ["1125", "0.5"]


def test_a_comma_in_a_label_is_decimal_only_if_all_labels_are_such_numbers(file):
    assert values(file, ["1,0", "2,0"], "categorical") == ["1.0", "2.0"]
    assert values(file, ["1,0", "0,1"], "categorical") == ["1,0", "0,1"]


@pytest.mark.parametrize("cell", ['["a", "b"]', "['a', 'b']", "['a' 'b']", "a|b", "a;b", "a,b"])
def test_a_list_in_a_cell(file, cell):
    assert values(file, [cell, "a"], "multilabel") == [["a", "b"], ["a"]]


def test_spellings_of_yes_and_no_are_two_classes(cli, file):
    clean = "item,annotator,value\na,p,yes\na,q,yes\na,r,yes\nb,p,no\nb,q,no\nb,r,no\n"
    mixed = "item,annotator,value\na,p,yes\na,q,Y\na,r,TRUE\nb,p,no\nb,q,0\nb,r,N\n"
    assert cli("aggregate", file(mixed)).stdout == cli("aggregate", file(clean)).stdout
    assert rows_of(cli("aggregate", file(mixed), "--classes", "0,1").stdout)[0]["estimate"] == "1"


@pytest.mark.parametrize(
    "kind",
    ["binary", "categorical", "multilabel", "number", "vector", "box", "boxes", "mask", "ranking"],
)
def test_each_kind_is_inferred_and_announced(cli, file, kind):
    path = file(cli("simulate", "--kind", kind, "--items", 30).stdout)
    result = cli("aggregate", path)
    assert f"kind: {kind}, since" in result.stderr
    assert result.stdout == cli("aggregate", path, "--kind", kind).stdout


def test_a_wide_table_with_no_item_column_numbers_its_rows(cli, file):
    table = "p,q,truth\n0.0,1.0,1\n0.0,NA,0\n,1.0,1\n"
    result = cli("aggregate", file(table), "--wide", "--missing", "NA")
    assert [(row["item"], row["n"]) for row in rows_of(result.stdout)] == [
        ("0", "2"),
        ("1", "1"),
        ("2", "1"),
    ]
    assert "left out 1: marked as missing" in result.stderr


def test_one_file_can_hold_the_answers_and_their_truth(cli, file):
    path = file("task,worker,label,gold\na,p,x,y\nb,p,x,x\n")
    assert [row["estimate"] for row in rows_of(cli("aggregate", path).stdout)] == ["x", "x"]
    pinned = rows_of(cli("aggregate", path, "--gold", path).stdout)
    assert [row["estimate"] for row in pinned] == ["y", "x"]


def test_a_workbook_reports_bad_cells_by_row(cli, file):
    rows = [HEADER, [7, "p", "#N/A"], [8, "p", "x", "yesterday"], [9, "p", "x"], [9, "q", "x"]]
    result = cli("aggregate", file(workbook(data=rows)))
    assert "row 2: the cell C2 holds the error #N/A" in result.stderr
    assert "row 3: the time 'yesterday' cannot be read" in result.stderr
    assert [row["item"] for row in rows_of(result.stdout)] == ["9"]


@pytest.mark.parametrize("layout", ["csv", "json", "jsonl"])
def test_reading_holds_only_a_part_of_the_file(file, layout, monkeypatch):
    monkeypatch.setattr(base, "_BYTES_A_CHUNK", 2**19)
    monkeypatch.setattr(csv_batches, "_CHARACTERS_AT_ONCE", 2**19)
    monkeypatch.setattr(documents, "_READ_WHOLE", 2**19)
    rows = ([f"i{n}", "p", "x" * 10_000] for n in range(3000))
    records = (json.dumps(dict(zip(HEADER, row, strict=False))) for row in rows)
    if layout == "csv":
        path = file(as_csv([HEADER[:3], *rows]))
    else:
        path = file("\n".join(records) if layout == "jsonl" else f"[{','.join(records)}]")
    source = Source(path, ReadOptions(encoding="utf-8"))
    tracemalloc.start()
    try:
        assert sum(1 for _ in source.records(Settings())) == 3000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


def test_late_annotators_and_empty_rows_keep_their_places_in_a_wide_table(file):
    rows = [{"item": n, "a": "x", "b": "x"} for n in range(300)] + [{"item": "last", "c": "y"}]
    assert read(file(json.dumps(rows)))[-1] == {"item": "last", "annotator": "c", "value": "y"}
    found = read(file("a,b\n0,0\n,\n0,1\n"), wide=True)
    assert [record["item"] for record in found] == [0, 0, 2, 2]


def test_quotes_that_are_only_text_swallow_no_rows_unseen(cli, file):
    path = file('item\tannotator\tvalue\ttext\n1\tp\tx\t"So\n2\tp\tx\tor\n3\tp\tx\tnot"\n')
    assert "--unquoted" in cli("aggregate", path, "--strict", status=1).stderr
    assert len(rows_of(cli("aggregate", path, "--strict", "--unquoted").stdout)) == 3


def test_lists_have_one_separator_in_a_file(cli, file):
    assert values(file, ["a, b|c", "a, b"], "multilabel") == [["a, b", "c"], ["a, b"]]
    assert values(file, ["[10 20]", "1,5; 2"], "vector") == [[10, 20], ["1.5", "2"]]
    table = 'item,annotator,value\ni,p,"cat,dog"\ni,q,"dog,cat"\ni,r,"1,2, 3"\n'
    assert "kind: multilabel" in cli("aggregate", file(table)).stderr
    assert "could be decimal" in cli("aggregate", file(table), "--kind", "vector", status=1).stderr


def test_a_two_digit_year_may_come_first(cli, file):
    path = file("item,annotator,value,time\ni,p,old,25-12-30\ni,p,new,26-01-02\n")
    assert "dmy or ymd" in cli("aggregate", path, status=1).stderr
    assert ",new," in cli("aggregate", path, "--date-order", "ymd").stdout
