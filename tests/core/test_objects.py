"""Segments and points, and spans whose ends are too loose to match exactly."""

import json
import random

import numpy as np
import pandas as pd
import pytest

from benchmarks.points import f1_within, uneven_crowd
from livetally import InputError, Tally, aggregate, rate_annotators
from tests.records import answer


def calls(unit, jitter=0.1):
    """Five people mark three calls in each of 30 clips."""
    rng = random.Random(0)

    def edge(seconds):
        noisy = rng.gauss(seconds, jitter) * unit
        return round(noisy) if unit > 1 else noisy

    return [
        answer(
            clip, j, [{"start": edge(at), "end": edge(at + 2), "label": "owl"} for at in (1, 5, 9)]
        )
        for clip in range(30)
        for j in range(5)
    ]


@pytest.mark.parametrize(
    ("kind", "unit"), [(None, 1), ("segments", 1000), ("spans", 1000), (None, 1000)]
)
def test_stretches_of_time_match_by_overlap_in_any_unit(kind, unit):
    found = [
        [(it["start"], it["end"]) for it in own["estimate"]] for own in aggregate(calls(unit), kind)
    ]
    errors = np.array(found) / unit - [(1, 3), (5, 7), (9, 11)]
    assert np.abs(errors).mean() < 0.05  # one person's is 0.08


def test_segments_that_share_their_time_keep_their_own_labels():
    rng = random.Random(0)
    records = [
        answer(clip, j, [[rng.gauss(1, 0.1), rng.gauss(9, 0.1), it] for it in ("music", "speech")])
        for clip in range(20)
        for j in range(3)
    ]
    for state in aggregate(records, "segments"):
        assert sorted(it["label"] for it in state["estimate"]) == ["music", "speech"]
        assert min(it["confidence"] for it in state["estimate"]) > 0.8


@pytest.mark.parametrize(
    ("kind", "value", "cause"),
    [
        ("segments", [{"start": 2, "end": 2}], "must end after it starts"),
        ("segments", [{"start": 2}], "expected a segment"),
        ("points", [[1, 2, 3]], "expected a point"),
        ("points", [{"point": [1, 2], "radius": -1}], "cannot be negative"),
        ("points", [[1, 2]] * 1001, "the limit is 1,000"),
        ("spans", [{"start": 0.5, "end": 2, "label": "a"}], "use the kind segments"),
    ],
)
def test_a_bad_mark_is_refused_with_its_cause(kind, value, cause):
    with pytest.raises(InputError, match=cause):
        aggregate([answer("i", "p", value)], kind, strict=True)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
def test_clicks_are_matched_at_a_distance_that_is_learned_in_any_unit(unit):
    records, truth, _ = uneven_crowd(0, unit=unit)
    states = aggregate(records)
    assert f1_within(states, truth, 15 * unit) > 0.93
    tally = Tally("points")
    for start in range(0, len(records), 20):
        tally.add(records[start : start + 20])
    assert f1_within(tally.items(), truth, 15 * unit) > 0.92


def test_each_annotators_misses_and_inventions_are_learned():
    records, _, habits = uneven_crowd(1)
    for row in rate_annotators(records, "points"):
        misses, invented = habits[row["annotator"]]
        assert row["misses"] == pytest.approx(misses, abs=0.12)
        assert (row["inventions"] > 0.2) == (invented > 1)


def test_circles_come_back_as_circles_and_equal_clicks_exactly():
    circles = [
        [{"point": [50 + j, 50], "radius": 30 + j, "label": "crater"}, [400.1, 7]]
        for j in (-1, 0, 1)
    ]
    [state] = aggregate([answer("i", j, it) for j, it in enumerate(circles)], "points")
    circle, click = state["estimate"]
    assert [*circle["point"], circle["radius"]] == pytest.approx([50, 50, 30], abs=0.3)
    assert (circle["label"], click["point"], click.keys()) == (
        "crater",
        [400.1, 7],
        {"point", "confidence"},
    )


def test_real_clicks(datasets):
    table, truth = (
        pd.read_csv(datasets / "spots" / f"{it}.csv") for it in ("annotations", "truth")
    )
    states = aggregate(table.assign(value=table["value"].map(json.loads))).to_dict("records")
    assert f1_within(states, {item: json.loads(it) for item, it in truth.values}, 4) > 0.83
