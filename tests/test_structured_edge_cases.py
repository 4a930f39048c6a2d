"""The same sort of inputs as in test_edge_cases.py, for the kinds that are not single labels."""

import re

import pytest

from livetally import InputError, SkippedRecordsWarning, Tally, aggregate
from livetally.kinds import KINDS, methods_for
from livetally.simulation import simulate
from tests.records import answer, gold, retraction

SQUARE, STRIP = {"size": [2, 2], "counts": [1, 2, 1]}, {"size": [1, 2], "counts": [0, 2]}
LEFT, RIGHT = [0, 0, 10, 10], [50, 50, 70, 70]


def every_method(kind):
    return pytest.mark.parametrize("method", methods_for(KINDS[kind]))


def on_one_item(*values):
    return [answer("i", f"p{number}", value) for number, value in enumerate(values)]


@pytest.mark.parametrize(
    ("kind", "good", "odd", "estimate", "sizes"),
    [
        ("mask", SQUARE, STRIP, {"size": [2, 2], "counts": "121"}, "1×2, but the item's is 2×2"),
        ("vector", [1, 2], [5], [1, 2], "1, but the item's is 2"),
        ("vector", [1, 2], [5, 6, 7], [1, 2], "3, but the item's is 2"),
    ],
)
def test_a_bad_first_answer_is_set_aside(run, kind, good, odd, estimate, sizes):
    state = run(on_one_item(odd, good, good), kind=kind)["i"]
    assert (state["estimate"], state["n"]) == (estimate, 2)
    assert state["set_aside"] == [{"annotator": "p0", "reason": f"its size is {sizes}"}]


def test_an_answer_that_was_set_aside_counts_once_its_size_prevails(run):
    records = [*on_one_item([9], [1, 2], [1, 2]), retraction("i", "p1"), answer("i", "p2", [9])]
    state = run(records, kind="vector")["i"]
    assert (state["estimate"], state["n"], "set_aside" in state) == ([9], 2, False)


def test_sizes_tie_on_the_sizes_themselves_and_gold_decides(run):
    for values in ([[1], [2, 3]], [[2, 3], [1]]):
        assert run(on_one_item(*values), kind="vector")["i"]["estimate"] == [2, 3]
    state = run([*on_one_item([1], [2, 3], [2, 3]), gold("i", [4])], kind="vector")["i"]
    assert (state["estimate"], state["n"], len(state["set_aside"])) == ([4], 1, 2)


def test_items_may_differ_in_size(run):
    states = run([answer("a", "p", [1]), answer("b", "p", [2, 3])], kind="vector")
    assert [state["estimate"] for state in states.values()] == [[1], [2, 3]]


def test_the_batch_reports_what_it_set_aside():
    records, place = on_one_item(STRIP, SQUARE, SQUARE), "item 'i', annotator 'p0': its size is 1×2"
    with pytest.warns(SkippedRecordsWarning, match=place):
        aggregate(records, "mask")
    with pytest.raises(InputError, match=place):
        aggregate(records, "mask", strict=True)


@every_method("mask")
def test_empty_masks_agree_fully(run, method):
    forms = [{"counts": [6]}, {"counts": "6"}, {"polygons": []}, {"counts": [2, 0, 4]}]
    masks = on_one_item(*({"size": [2, 3], **form} for form in forms))
    state = run(masks, kind="mask", method=method)["i"]
    assert (state["estimate"], state["confidence"]) == ({"size": [2, 3], "counts": "6"}, 1)


@every_method("box")
def test_odd_boxes_are_put_in_order_and_kept(run, method):
    boxes = on_one_item([10, 20, -2, 5], [-2, 20, 10, 5], "[-2, 5, 10, 20]")
    not_finite = [answer("i", "q", [0, 0, bad, 5]) for bad in (float("nan"), float("inf"), "1e999")]
    state = run(boxes + not_finite, kind="box", method=method)["i"]
    assert (state["estimate"], state["n"], run.skipped) == ([-2, 5, 10, 20], 3, 3)


def test_a_box_with_no_area_is_kept(run):
    assert run(on_one_item([3, 4, 3, 4], [3, 4, 3, 4]), kind="box")["i"]["confidence"] == 1
    assert run(on_one_item(*[[[3, 4, 3, 4]]] * 3), kind="boxes")["i"]["estimate"] == [[3, 4, 3, 4]]


@every_method("boxes")
@pytest.mark.parametrize("twin", [LEFT, [1, 0, 11, 10]])
def test_one_annotators_boxes_never_support_each_other(run, method, twin):
    def estimate(*values):
        return run(on_one_item(*values), kind="boxes", method=method)["i"]["estimate"]

    assert estimate([LEFT, twin], [], []) == []
    assert estimate([LEFT, twin], [LEFT], [LEFT]) == [LEFT]
    assert estimate([LEFT, twin], [twin, LEFT], [LEFT, twin]) == [LEFT, twin]


@every_method("boxes")
def test_objects_are_matched_whatever_their_order(run, method):
    answers = on_one_item([LEFT, RIGHT], [RIGHT, LEFT], [[200, 0, 220, 9], RIGHT])
    assert run(answers, kind="boxes", method=method)["i"]["estimate"] == [LEFT, RIGHT]


@pytest.mark.parametrize(("kind", "classes"), [("boxes", None), ("multilabel", ("a", "b"))])
def test_nothing_here_is_an_answer(run, kind, classes):
    state = run(on_one_item([], "[]", []), classes, kind=kind)["i"]
    assert (state["estimate"], state["n"], run.skipped) == ([], 3, 0)
    assert state["confidence"] > 0.7


@every_method("ranking")
def test_missing_options_share_last_place_and_repeats_are_refused(run, method):
    rankings = on_one_item([3], [3, 1, 2, 0], ["3", 1, 0, 2], [1, 0, 1])
    state = run(rankings, kind="ranking", method=method)["i"]
    assert (state["estimate"][:2], len(state["estimate"]), state["n"]) == (["3", "1"], 4, 3)
    assert run.skipped == 1


@every_method("ranking")
def test_tied_options_are_flagged_and_ordered_by_id(run, method):
    for values in ([["b", "a"], ["a", "b"]], [["a", "b"], ["b", "a"]]):
        state = run(on_one_item(*values), kind="ranking", method=method)["i"]
        assert (state["estimate"], state["tie"]) == (["a", "b"], True)


@every_method("multilabel")
def test_spellings_in_a_set_are_one_class(run, method):
    sets = on_one_item(["Cat", 1.0], [" cat", "CAT", "1"], ["dog"])
    state = run(sets, ("cat", "dog", "1"), kind="multilabel", method=method)["i"]
    assert state["estimate"] == ["1", "cat"]


def test_sets_that_are_all_empty_need_no_classes():
    for method in methods_for(KINDS["multilabel"]):
        assert aggregate(on_one_item([], []), "multilabel", method)[0]["estimate"] == []


def test_zero_is_an_answer_and_gold(run):
    states = run([*on_one_item(0, "0.0", -0.0), gold("j", 0)], kind="number")
    assert [(state["estimate"], state["n"]) for state in states.values()] == [(0, 3), (0, 0)]


@pytest.mark.parametrize("wild", [1e6, -1e100])
def test_a_wild_number_does_not_drag_the_estimate(run, wild):
    estimate = run(on_one_item(wild, 10, 11, 12), kind="number")["i"]["estimate"]
    assert estimate == pytest.approx(11, abs=0.1)


@pytest.mark.parametrize(("scale", "shift"), [(1e-3, 0), (1e-60, 0), (1e60, 0), (1, 1e9)])
@pytest.mark.parametrize("kind", ["vector", "box"])
def test_units_change_nothing(kind, scale, shift):
    records = simulate(kind, items=30, annotators=10, cheaters=0.5).annotations
    moved = [{**r, "value": [x * scale + shift for x in r["value"]]} for r in records]
    for plain, state in zip(aggregate(records, kind), aggregate(moved, kind), strict=True):
        restored = [(x - shift) / scale for x in state["estimate"]]
        assert restored == pytest.approx(plain["estimate"], abs=0.01)
        assert state["confidence"] == pytest.approx(plain["confidence"], abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "value", "cause"),
    [
        ("number", True, "expected a number"),
        ("number", "1,5", "expected a number"),
        ("number", "1_000", "expected a number"),
        ("number", 10**400, "must be finite"),
        ("vector", 3, "expected a list of numbers"),
        ("vector", [], "at least one"),
        ("vector", [1, None], "expected a number"),
        ("vector", "[1, 2", "not valid JSON"),
        ("vector", [0] * 10_001, "the limit is 10,000"),
        ("box", [1, 2, 3], "[xmin, ymin, xmax, ymax]"),
        ("boxes", [1, 2, 3, 4], "[xmin, ymin, xmax, ymax]"),
        ("multilabel", "cat", "expected a list of labels"),
        ("multilabel", ["cat", " "], "cannot be empty"),
        ("ranking", [], "at least one"),
        ("ranking", ["a", "b", " a"], "'a' is ranked more than once"),
        ("ranking", [1.5], "text or an integer"),
        ("mask", 7, 'either "counts" or "polygons"'),
        ("mask", {**SQUARE, "polygons": []}, 'either "counts" or "polygons"'),
        ("mask", {"counts": [4]}, "size must be [height, width]"),
        ("mask", {"size": [0, 2], "counts": []}, "size must be [height, width]"),
        ("mask", {"size": [10**6, 10**6], "counts": "0"}, "50,000,000 pixels"),
        ("mask", {"size": [2, 2], "counts": [1, 2]}, "cover 3 pixels, but 2×2 has 4"),
        ("mask", {"size": [2, 2], "counts": ""}, "cover 0 pixels"),
        ("mask", {"size": [2, 2], "counts": [5, -1]}, "whole number"),
        ("mask", {"size": [2, 2], "counts": [1.5, 2.5]}, "whole number"),
        ("mask", {"size": [2, 2], "counts": "4é"}, "does not use"),
        ("mask", {"size": [2, 2], "counts": "4P"}, "cut short"),
        ("mask", {"size": [2, 2], "polygons": [[0, 0, 2, 2]]}, "three or more"),
        ("mask", {"size": [2, 2], "polygons": [0, 0, 2, 2, 0, 2]}, "expected a polygon"),
        ("mask", {"size": [2, 2], "polygons": [[0, 0, 2, 2, 0, 1e12]]}, "1,000,000 pixels"),
    ],
    ids=lambda part: str(part)[:20],
)
def test_a_bad_value_is_refused_with_its_cause(kind, value, cause):
    with pytest.raises(InputError, match=f"record 0: .*{re.escape(cause)}"):
        aggregate([answer("i", "p", value)], kind, strict=True)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("mask", [SQUARE, {"size": [2, 2], "counts": [0, 1, 3]}]),
        ("boxes", [[LEFT], [RIGHT]]),
        ("multilabel", [["a"], ["b"]]),
    ],
)
@pytest.mark.parametrize("options", [{}, {"threshold": 1}])
def test_a_tie_is_an_even_split_whatever_the_threshold(kind, values, options):
    def tie(values):
        return aggregate(on_one_item(*values), kind, "coherence", options=options)[0]["tie"]

    assert (tie(values), tie([values[0]] * 3)) == (True, False)


def test_every_answer_that_is_set_aside_is_counted():
    with pytest.warns(SkippedRecordsWarning, match="skipped 150 records"):
        aggregate(on_one_item(*[[1]] * 150, *[[1, 2]] * 151), "vector")


def test_an_item_keeps_the_options_that_are_named_most():
    rankings = [["top", *(f"{j}-{k}" for k in range(600))] for j in range(3)]
    [state] = aggregate(on_one_item(*rankings), "ranking")
    assert (state["estimate"][0], len(state["estimate"])) == ("top", 1000)


def test_numbers_are_judged_sensibly_before_the_first_resync():
    tally = Tally("number")
    for record in [*on_one_item(500, 500.01), answer("j", "p", 1), answer("j", "q", 1000)]:
        tally.add(record)
    assert tally.item("i")["confidence"] > 0.99 > 0.7 > tally.item("j")["confidence"]


def test_a_revision_is_announced_however_small_beside_the_other_items():
    tally = Tally("number")
    tally.add([answer(price, p, price) for price in (5, 10**6, 10**7) for p in "pq"])
    tally.resync()
    assert [state["estimate"] for state in tally.add([answer(5, p, 6) for p in "pq"])] == [6]
