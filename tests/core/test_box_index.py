"""The index that keeps the matching of boxes linear, whatever their shapes."""

import numpy as np
import pytest

from livetally import aggregate
from livetally.kinds.box import geometry
from livetally.kinds.box.geometry import iou
from livetally.kinds.box.index import BoxIndex
from livetally.kinds.objects import clustering, neighbours
from tests.records import answer, objects_in

SHAPES = ("squares", "horizontal", "vertical", "crossing", "sizes", "nested", "lines")


def scene(shape, rng, count):
    centres, sides = rng.uniform(-1e5, 1e5, (count, 2)), np.full((count, 2), 20.0)
    if shape in ("horizontal", "vertical", "crossing", "lines"):
        centres[:, 0], sides[:] = 0, (2e5, shape != "lines")
        turned = {"vertical": count, "crossing": count // 2}.get(shape, 0)
        centres[:turned], sides[:turned] = centres[:turned, ::-1], sides[:turned, ::-1]
    if shape == "sizes":
        sides = 10 ** rng.uniform(-1, 6, (count, 2))
    if shape == "nested":
        centres, sides = centres * 0, 10 ** rng.uniform(-60, 60, (count, 2))
    if shape == "far":  # their sides are a few steps of a float
        centres += 1e16
    return np.hstack([centres - sides / 2, centres + sides / 2])


def redrawn(boxes, rng, error):
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    moved = boxes + sides * rng.normal(0, error, boxes.shape) * rng.integers(2, size=boxes.shape)
    return np.sort(moved.reshape(-1, 2, 2), axis=1).reshape(-1, 4)


@pytest.mark.parametrize("shape", [*SHAPES, "far"])
@pytest.mark.parametrize("least", [0.3, 0.5])
def test_it_finds_every_pair_that_overlaps_enough(shape, least):
    rng = np.random.default_rng(0)
    first = scene(shape, rng, 500)
    second = redrawn(first, rng, 0.8)
    wanted = {*zip(*np.nonzero(iou(first[:, None], second) >= least), strict=True)}
    assert len(wanted) > 50
    assert wanted <= {*zip(*BoxIndex(second).pairs(first, least), strict=True)}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["boxes", "labelled-boxes"])
def test_a_box_is_compared_with_only_a_few_others(shape, kind, monkeypatch):
    rng, compared = np.random.default_rng(0), []
    drawn = [scene(shape, rng, 1000).tolist() for _ in range(3)]
    if kind == "labelled-boxes":
        drawn = [[{"box": box, "label": "car"} for box in own] for own in drawn]
    monkeypatch.setattr(geometry, "iou", lambda a, b: compared.append(len(a)) or iou(a, b))
    aggregate([answer("i", f"p{n}", own) for n, own in enumerate(drawn)], kind)
    assert max(compared) < 20_000


@pytest.mark.parametrize("shape", ["crossing", "sizes"])
def test_the_index_changes_no_estimate(shape, monkeypatch):
    rng = np.random.default_rng(0)
    real = scene(shape, rng, 400)
    records = [answer("i", f"p{n}", redrawn(real, rng, 0.4).tolist()) for n in range(6)]
    indexed = aggregate(records, "boxes")
    for module in (geometry, neighbours):
        monkeypatch.setattr(module, "MOST_UNINDEXED_PAIRS", np.inf)
    assert aggregate(records, "boxes") == indexed


def crowded_items(counts, most_boxes):
    """Draw answers on a small grid, where many overlaps tie exactly."""
    rng = np.random.default_rng(0)
    corners = (rng.integers(4, size=(rng.integers(most_boxes), 4)) for _ in range(sum(counts)))
    return [sorted(np.hstack([it[:, :2], it[:, :2] + it[:, 2:]]).tolist()) for it in corners]


@pytest.mark.parametrize("pairs_at_once", [300, 2**20])
def test_items_have_the_same_objects_together_as_alone(pairs_at_once, monkeypatch):
    monkeypatch.setattr(clustering, "_PAIRS_AT_ONCE", pairs_at_once)
    counts = np.arange(60) % 7 + 1
    answers = crowded_items(counts, most_boxes=6)
    together = objects_in(answers, counts)
    alone = [
        objects_in(answers[end - count : end], np.array([count]))
        for end, count in zip(counts.cumsum(), counts, strict=True)
    ]
    assert together.boxes.tolist() == [box for it in alone for box in it.boxes.tolist()]
    assert together.grid.counts.tolist() == [size for it in alone for size in it.grid.counts]


def test_many_items_are_matched_in_few_steps_of_bounded_size(monkeypatch):
    counts, compared = np.full(500, 3), []
    answers = crowded_items(counts, most_boxes=20)
    monkeypatch.setattr(clustering, "_PAIRS_AT_ONCE", 20_000)
    monkeypatch.setattr(geometry, "iou", lambda a, b: compared.append(len(a)) or iou(a, b))
    objects_in(answers, counts)
    assert len(compared) < 100
    assert max(compared) < 20_000
