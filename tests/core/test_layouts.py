"""The array layouts against plain loops, and our masks against pycocotools."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco
from scipy.stats import rankdata

from livetally import InputError, aggregate
from livetally.engine.model import Model
from livetally.kinds.box import geometry
from livetally.kinds.mask import rle
from livetally.kinds.mask import runs as runs_module
from livetally.kinds.number.grid import Grid
from livetally.kinds.objects import neighbours
from livetally.kinds.ranking import medians
from livetally.kinds.ranking.ranks import Ranks, places
from livetally.settings import Settings
from tests.properties import examples
from tests.records import answer, objects_in
from tests.transcriptions import jaccard, weighted_mean, weighted_median

# pycocotools' own decoder trips a deprecation in NumPy 2.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")

MASK = Model(Settings("mask")).kind


def encoded(pixels):
    return coco.encode(np.asfortranarray(pixels, np.uint8))


@pytest.mark.parametrize("seed", range(10))
def test_means_and_medians_with_and_without_each_row(seed):
    rng = np.random.default_rng(seed)
    tables = [rng.integers(0, 5, rng.integers([2, 1], [8, 4])) * 1.0 for _ in range(6)]
    weights = [2.0 ** rng.integers(0, 3, len(table)) for table in tables]  # makes exact halves
    grid = Grid.of([row for table in tables for row in table], np.array([*map(len, tables)]))
    columns = [(table.T, w) for table, w in zip(tables, weights, strict=True)]
    for plain, of_all, of_others in (
        (weighted_mean, grid.means, grid.means_of_others),
        (weighted_median, grid.medians, grid.medians_of_others),
    ):
        assert of_all(np.concatenate(weights)) == pytest.approx(
            [plain(column, w) for table, w in columns for column in table]
        )
        assert of_others(np.concatenate(weights)) == pytest.approx(
            [
                plain(np.delete(column, row), np.delete(w, row))
                for table, w in columns
                for row in range(len(w))
                for column in table
            ]
        )


@pytest.mark.parametrize("threshold", [0.25, 0.5, 1])
@pytest.mark.parametrize("seed", range(5))
def test_votes_on_runs_equal_votes_on_pixels(seed, threshold):
    rng = np.random.default_rng(seed)
    stacks = [rng.random(rng.integers([2, 1, 1], [7, 6, 6])) < rng.random() for _ in range(6)]
    weights = [4.0 * rng.integers(1, 5, len(stack)) for stack in stacks]
    masks = [MASK.parse(encoded(pixels)) for stack in stacks for pixels in stack]
    runs = MASK.column(masks, np.array([*map(len, stacks)])).runs

    def vote(stack, w):
        return np.tensordot(w, stack, 1) >= threshold * w.sum()

    assert runs.jaccard_with_others(runs.vote(np.concatenate(weights)), threshold) == pytest.approx(
        [
            jaccard(stack[row], vote(np.delete(stack, row, 0), np.delete(w, row)))
            for stack, w in zip(stacks, weights, strict=True)
            for row in range(len(w))
        ]
    )


def test_a_deep_item_is_compared_with_its_whole_vote(monkeypatch):
    masks = [MASK.parse({"size": [1, 2], "counts": counts}) for counts in ([0, 1, 1], [1, 1])]
    runs = MASK.column(masks, np.array([2])).runs
    assert runs.jaccard_with_others(runs.vote(np.full(2, 2.0)), 0.5).tolist() == [0, 0]
    monkeypatch.setattr(runs_module, "MOST_ANSWERS_LEFT_OUT", 1)
    assert runs.jaccard_with_others(runs.vote(np.full(2, 2.0)), 0.5).tolist() == [0.5, 0.5]


def test_spearman_shares_tied_places():
    ranks = Ranks([["c", "a"], ["b", "d", "a", "c"]], np.array([2]))
    own, scores = [[1, 2.5, 0, 2.5], [2, 0, 3, 1]], [7.0, 7.0, 1.0, 9.0]
    wanted = [np.corrcoef(row, rankdata(scores))[0, 1] for row in own]
    assert ranks.spearman(np.array(scores)) == pytest.approx(wanted)


RANKINGS = st.lists(st.sampled_from("abcdef"), min_size=1, unique=True)
WEIGHED_RANKINGS = st.lists(st.tuples(RANKINGS, st.sampled_from([1, 2, 4])), min_size=2, max_size=6)


@given(st.lists(WEIGHED_RANKINGS, min_size=1, max_size=4))
@examples(100)
def test_sparse_ranks_give_what_a_full_table_would(monkeypatch, items):
    monkeypatch.setattr(medians, "_CELLS_AT_ONCE", 7)
    rankings, weights = zip(*(answer for item in items for answer in item), strict=True)
    ranks, weights = Ranks(rankings, np.array([*map(len, items)])), np.array(weights, float)
    table = [row for item in items for row in places(*(ranking for ranking, _ in item))]

    def correlation(row, centre):
        others = [at for at in np.flatnonzero(ranks.item == ranks.item[row]) if at != row]
        repeated = np.repeat([table[at] for at in others], weights[others].astype(int), axis=0)
        theirs = rankdata(centre(repeated, axis=0).round(9))
        return np.corrcoef(table[row], theirs)[0, 1] if theirs.std() else len(theirs) == 1

    for found, centre in (
        (ranks.spearman_with_others(weights), np.mean),
        (medians.spearman_with_others(ranks, weights), np.median),
    ):
        assert found == pytest.approx([float(correlation(at, centre)) for at in range(len(table))])


@pytest.mark.parametrize("seed", range(3))
def test_indexing_objects_changes_no_match(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    corners, sides = rng.uniform(0, 200, (12, 40, 2)), rng.lognormal(3, 0.7, (12, 40, 2))
    sides[:, 0], corners[:, 0] = 0, 7  # a point, which matches only itself
    answers = np.concatenate([corners, corners + sides], axis=2).tolist()
    direct = objects_in(answers, np.array([12]))
    monkeypatch.setattr(neighbours, "_MOST_MOVED", 130)
    for module in (geometry, neighbours):
        monkeypatch.setattr(module, "MOST_UNINDEXED_PAIRS", 0)
    indexed = objects_in(answers, np.array([12]))
    assert 100 < len(direct.object_item) < 400
    assert indexed.boxes.tolist() == direct.boxes.tolist()
    assert indexed.grid.counts.tolist() == direct.grid.counts.tolist()


def test_short_rankings_of_many_options_take_little_memory():
    rankings = [[str((n * step) % 1000) for step in (1, 7, 31)] for n in range(1, 5000)]
    records = [answer("i", n, [*dict.fromkeys(it)]) for n, it in enumerate(rankings)]
    tracemalloc.start()
    [state] = aggregate(records, "ranking")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(state["estimate"]) == 1000
    assert peak < 20e6  # one full table of places would take 40 MB


@examples(100)
@given(arrays(bool, st.tuples(st.integers(1, 40), st.integers(1, 40))))
def test_pycocotools_reads_and_writes_masks_as_we_do(pixels):
    theirs = encoded(pixels)
    down_columns = np.diff(pixels.ravel("F"), prepend=False)
    counts = np.diff(np.flatnonzero(down_columns), prepend=0, append=pixels.size)
    for given_counts in (theirs["counts"], theirs["counts"].decode(), counts.tolist()):
        value = {"size": pixels.shape, "counts": given_counts}
        [state] = aggregate([answer("i", "p", value)], "mask")
        assert state["estimate"]["counts"] == theirs["counts"].decode()
        assert (coco.decode(state["estimate"]) == pixels).all()


@examples(100)
@given(st.lists(st.integers(1, 2**22), min_size=1, max_size=10))
def test_long_runs_are_encoded_as_pycocotools_does(counts):
    theirs = coco.frPyObjects({"size": [1, sum(counts)], "counts": counts}, 1, sum(counts))
    assert rle.encode(np.array(counts)) == theirs["counts"].decode()
    assert rle.decode(theirs["counts"].decode()).tolist() == counts


def test_a_vote_of_polygons_is_the_vote_of_their_pixels():
    rng = np.random.default_rng(0)
    drawings = [rng.uniform(-5, 45, (2, 10)).tolist() for _ in range(5)]
    pixels = [coco.decode(coco.frPyObjects(polygons, 30, 40)).any(axis=2) for polygons in drawings]
    records = [answer("i", p, {"size": [30, 40], "polygons": d}) for p, d in enumerate(drawings)]
    for threshold, votes in ((0.2, 1), (0.5, 3), (1, 5)):
        [state] = aggregate(records, "mask", "majority", options={"threshold": threshold})
        assert (coco.decode(state["estimate"]) == (np.sum(pixels, axis=0) >= votes)).all()


@examples(100)
@given(st.text(st.characters(min_codepoint=40, max_codepoint=130), max_size=12))
def test_any_text_is_a_mask_or_is_refused(text):
    try:
        packed = MASK.parse({"size": [3, 4], "counts": text})
    except InputError:
        return
    assert coco.decode(packed).shape == (3, 4)


@examples(100)
@given(st.lists(st.lists(st.integers(0, 2**25), min_size=1, max_size=6), min_size=1, max_size=4))
def test_masks_encode_together_as_they_do_alone(masks):
    together = rle.encode_all(np.concatenate(masks), np.array([*map(len, masks)]))
    assert [rle.decode(text).tolist() for text in together] == masks


@examples(100)
@given(arrays(bool, (2, 3, 4)))
def test_the_similarity_of_masks_is_that_of_their_pixels(pair):
    assert MASK.similarity(*map(MASK.parse, pair)) == pytest.approx(jaccard(*pair))
