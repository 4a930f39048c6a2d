"""Reading by columns gives what reading row by row gives."""

import json

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from livetally import InputError, Tally, aggregate
from livetally.io.cells.dates import DateParser
from livetally.io.cells.times import parse_times
from livetally.io.formats import csv_batches
from livetally.io.options import ReadOptions
from livetally.io.readers.source import Source
from livetally.settings import Settings
from tests.properties import examples
from tests.records import as_csv, histories, rows_of

CELLS = st.sampled_from(
    [
        "a",
        "é",
        "",
        " b",
        '"c"',
        '"d,""e"""',
        '"f\ng"',
        '"h',
        'i"',
        '"j"k',
        "'=1",
        '="07"',
        ' "l,m"',
        "item",
        "\ufeff",
    ]
)
LINES = (
    st.lists(CELLS, min_size=3, max_size=3).map(",".join)
    | st.lists(CELLS, max_size=5).map(",".join)
    | st.just("Item,annotator,value")
)


def trimmed(record):
    if isinstance(record, InputError):
        return str(record)
    return {field: cell.strip() for field, cell in record.items() if cell and cell.strip()}


@examples(300)
@given(st.lists(LINES, max_size=12), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 60))
def test_arrow_reads_the_same_rows_at_the_same_lines(
    file, as_if_large, monkeypatch, lines, end, block
):
    def read():
        source = Source(path, ReadOptions(separator=","))
        try:
            records = [*source.records(Settings("text"))][50:]
            return [(at, trimmed(it)) for at, it in records], source.notes.lines()
        except InputError as error:
            return str(error)

    path = file(end.join(["item,annotator,value", *["x,y,z"] * 50, *lines]))
    monkeypatch.setattr(csv_batches, "_CHARACTERS_AT_ONCE", block)
    as_if_large(False)
    wanted = read()
    as_if_large()
    assert read() == wanted


TIMES = st.builds(
    "".join,
    st.tuples(
        st.sampled_from(
            ["2026-03-01", "2026-02-30", "1969-12-31", "9999-12-31", "0000-01-01", "3/14/2026"]
        ),
        st.sampled_from(
            ["", "T10:05", " 10:05:07", "T23:59:59.5", " 1:05:07 PM", "T10:05:07.123456789"]
        ),
        st.sampled_from(["", "Z", "+05:30", "-08:00", " UTC"]),
    ),
) | st.sampled_from(["1770000000", "1770000000.25", "1770000000250", "20260301", "soon", "", None])


@examples(100)
@given(
    st.lists(TIMES, max_size=8)
    | st.lists(st.integers(-1, 2**62) | st.none())
    | st.lists(st.floats(1e8, 1e13))
)
def test_arrow_reads_the_same_times(cells):
    def parsed(column):
        times, faults = parse_times(column, DateParser(None, tuple).microseconds)
        return times.tolist(), {at: str(fault) for at, fault in faults.items()}

    assert parsed(pa.array(cells)) == parsed(cells)


def test_times_within_an_hour_keep_their_minutes():
    parse = DateParser(None, tuple).microseconds
    assert parse("3/14/2026 12:05:07 AM GMT+2") == parse("2026-03-13T22:05:07Z")


@examples(60)
@given(histories(["cat", "dog", "fox"]), st.sampled_from([None, 0.6]))
def test_files_and_frames_give_what_the_live_engine_does(
    cli, file, as_if_large, records, confidence
):
    records = [it | {"confidence": confidence} if at % 3 else it for at, it in enumerate(records)]
    tally = Tally(method="majority", classes=["cat", "dog", "fox"])
    tally.add(records)
    tally.resync()
    wanted = [
        (it["item"], it["estimate"], it["n"], pytest.approx(it["confidence"]))
        for it in tally.items()
        if it["estimate"]
    ]

    def brief(rows):
        return [(it["item"], it["estimate"], int(it["n"]), float(it["confidence"])) for it in rows]

    def from_file(content):
        options = ("--method", "majority", "--classes", "cat,dog,fox", "--strict")
        return brief(rows_of(cli("aggregate", file(content), *options).stdout))

    as_if_large()
    assert from_file("\n".join(map(json.dumps, records))) == wanted
    if not any("delete" in it for it in records):  # a table cannot delete
        frame = pd.DataFrame(records).rename(columns={"gold": "is_gold"})
        frame = frame.drop(columns="metadata", errors="ignore").dropna(
            subset=[*{"value", "retract"} & {*frame}], how="all"
        )
        found = aggregate(frame, method="majority", classes=["cat", "dog", "fox"], strict=True)
        assert brief(found.to_dict("records")) == wanted
        assert from_file(frame.to_csv(index=False)) == from_file(frame.to_parquet()) == wanted


def test_bad_rows_among_many_keep_their_lines(run, as_if_large):
    rows = [[f"i{n}", "p", "x", "2026-03-01T10:00:00Z"] for n in range(500)]
    rows[100][0], rows[200][1], rows[300][3] = "two\nlines", "", "soon"
    rows[400].append("more")
    as_if_large()
    assert len(run(as_csv([["item", "annotator", "value", "time"], *rows]))) == 497
    for fault in ("203: annotator is missing", "303: the time 'soon'", "403: 5 cells"):
        assert f"line {fault}" in run.said
