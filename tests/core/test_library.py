"""`aggregate` and `Tally`, as a caller meets them."""

import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import livetally
import livetally_stream
from livetally import InputError, SettingsError, SkippedRecordsWarning, Tally, aggregate
from livetally.simulation import simulate
from tests.records import answer, assert_same_results, retraction

CROWD = simulate("categorical", items=60, annotators=15).annotations


def test_public_names():
    assert livetally.__all__ == [
        *(
            "InputError",
            "LivetallyError",
            "RecordWarning",
            "Result",
            "SettingsError",
            "SkippedRecordsWarning",
        ),
        *(
            "Tally",
            "aggregate",
            "agreement",
            "chances",
            "fit",
            "rate_annotators",
            "sample",
            "totals",
            "weigh_annotations",
        ),
    ]
    names = ["AsyncClient", "Client", "Event", "RequestError", "UnavailableError"]
    assert [getattr(livetally_stream, name).__name__ for name in livetally_stream.__all__] == names


def test_offline_commands_load_no_server_or_table_library():
    heavy = {"faust", "aiokafka", "redis", "fastapi", "httpx", "pandas", "polars", "pyarrow"}
    heavy |= {"scipy", "matplotlib", "pycocotools"}
    code = f"import sys, livetally_stream.cli; print({heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("make", "rows"),
    [
        (pd.DataFrame, lambda table: table.to_dict("records")),
        (pl.DataFrame, pl.DataFrame.to_dicts),
        (pa.Table.from_pylist, pa.Table.to_pylist),
    ],
    ids=["pandas", "polars", "arrow"],
)
def test_a_table_gives_a_table_of_its_own_type(make, rows):
    table = make(CROWD)
    assert type(aggregate(table)) is type(table)
    assert rows(aggregate(table, probabilities=True)) == aggregate(CROWD)
    assert [row | {"probabilities": 0} for row in rows(aggregate(table))] == [
        row | {"probabilities": 0} for row in aggregate(CROWD)
    ]
    rated, wanted = livetally.rate_annotators(table), livetally.rate_annotators(CROWD)
    assert [row["quality"] for row in rows(rated)] == [row["quality"] for row in wanted]
    assert rows(rated)[0].keys() == wanted[0].keys()
    assert len(aggregate(table[:0])) == 0


def test_gaps_in_a_pandas_table_spoil_only_their_rows():
    columns = {
        "Item": [1, 1, None, 2],
        "annotator": ["p1", "p2", "p3", "p1"],
        "value": [1, 1, 0, None],
        "time": pd.to_datetime(["2026-01-01", None, None, None]),
    }
    with pytest.warns(SkippedRecordsWarning, match="record 2: item is missing\n  record 3: value"):
        table = aggregate(pd.DataFrame(columns))
    assert table[["item", "estimate", "n"]].to_numpy().tolist() == [["1", "1", 2]]


def test_numpy_scalars_are_values_and_ids():
    [state] = aggregate(
        [answer(np.int64(7), j, v) for j, v in enumerate([np.float32(1), np.int8(1)])]
    )
    assert (state["item"], state["estimate"], state["n"]) == ("7", "1", 2)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("cat", "expected a record"),
        (answer(1.5, "p", "cat"), "item must be text or an integer"),
        (answer("i", True, "cat"), "annotator must be text or an integer"),
        (answer("i" * 3000, "p", "cat"), "item has 3,000 characters"),
        (answer("\ud800", "p", "cat"), "not valid UTF-8"),
        (answer("i", "p", ["cat"]), "a label must be"),
        (answer("i", "p", float("inf")), "a label must be"),
        (answer("i", "p", "cow"), "'cow' is not one of the classes"),
        (answer("i", "p", "cat", time="yesterday"), "time must be RFC 3339"),
        (answer("i", "p", "cat", time=1_770_000_000_000_000), "or milliseconds"),
        (answer("i", "p", "cat", time=True), "time must be"),
        (answer("i", "p", "cat", familiarity=8), "familiarity must be"),
        (answer("i", "p", "cat", retract="perhaps"), "retract must be"),
        ({"retract": True}, "item is missing"),
    ],
)
def test_a_bad_record_is_named_with_its_place_and_cause(record, cause):
    with pytest.raises(InputError, match=f"record 1: .*{cause}"):
        aggregate([answer("i", "p", "cat"), record], classes=["cat", "dog"], strict=True)


@pytest.mark.parametrize(
    "later",
    [
        1772359500.5,
        "1772359501",
        "2026-03-01t10:05:01z",
        "2026-03-01 10:05:01",
        datetime(2026, 3, 1, 10, 5, 1, tzinfo=UTC),
    ],
)
def test_every_form_of_time_is_on_one_scale(later):
    def winner(time):
        [state] = aggregate([answer("i", "p", "a", time=later), answer("i", "p", "b", time=time)])
        return state["estimate"]

    assert (winner("2026-03-01T10:05:00Z"), winner("2026-03-01T10:05:02Z")) == ("a", "b")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kind": "colour"}, "unknown kind 'colour'; choose from"),
        ({"method": "best"}, "no method 'best'; choose from"),
        ({"options": {"speed": 1}}, "no option 'speed'"),
        ({"method": "coherence", "options": {"variant": "mine"}}, "bad option.*'mine'"),
        ({"method": "coherence", "options": {"variant": "\ud800"}}, "bad option"),
        ({"classes": "cat,dog"}, "must be a list"),
        ({"classes": ["cat", "cat"]}, "twice"),
        ({"classes": ["cat", " "]}, "cannot be empty"),
        ({"classes": ["cat", None]}, "a label must be"),
        ({"kind": "categorical", "positive": "cat"}, "only the binary kind"),
        ({"kind": "binary"}, "takes two classes"),
        ({"kind": "binary", "classes": ["a", "b"], "positive": "c"}, "positive: 'c' is not one"),
    ],
)
def test_bad_settings_say_how_to_mend_them(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        aggregate(CROWD, **settings)


def test_a_path_is_not_mistaken_for_records():
    with pytest.raises(InputError, match="there is no file or folder 'answers"):
        aggregate("answers.csv")
    with pytest.raises(InputError, match="expected records"):
        Tally().add("answers.csv")


@pytest.mark.parametrize(
    ("labels", "positive", "winner"),
    [("ab", "a", "a"), ("ab", None, "b"), ("12", None, "1"), (["No", "YES"], None, "YES")],
)
def test_a_binary_tie_goes_to_the_positive_class(labels, positive, winner):
    records = [answer("i", j, label) for j, label in enumerate(labels)]
    assert aggregate(records, "binary", positive=positive)[0]["estimate"] == winner


def test_a_tally_learns_its_classes_as_they_come():
    records = [answer("x", "p", "emu"), answer("y", "p", "Cat"), *CROWD, retraction("x", "p")]
    tally = Tally()
    for record in records:
        tally.add(record)
    assert not tally.exact
    tally.resync()
    assert tally.exact
    assert_same_results(tally.items(), aggregate(records), tolerance=0)
    assert tally.item("y")["estimate"] == "cat"


def test_a_tally_that_refuses_a_batch_is_unchanged():
    tally = Tally("binary", strict=True)
    tally.add([answer("i", "p1", "a"), answer("i", "p2", "b")])
    before = tally.items()
    with pytest.raises(SettingsError):
        tally.add([answer("j", "p1", "a"), answer("j", "p2", "c")])
    with pytest.raises(InputError):
        tally.add([answer("j", "p1", "a"), answer("j", "p2", None)])
    assert tally.items() == before


def test_a_tally_resyncs_as_it_grows():
    tally, exact_at = Tally(), []
    for count, record in enumerate(CROWD[:140], 1):
        tally.add(record)
        exact_at += [count] * tally.exact
    assert exact_at == [100, 110, 121, 134]


def test_a_caller_cannot_edit_a_tally_through_a_state():
    tally = Tally()
    tally.add(answer(1, 2, "a"))[0]["probabilities"].clear()
    assert tally.item(1)["probabilities"]
    assert tally.annotator(2)["n"] == 1
    assert tally.annotator("nobody") is None
