"""Each quick way gives what the plain way gives."""

import tracemalloc
import warnings

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from benchmarks.speed.crowds import Labels
from livetally import aggregate, rate_annotators
from livetally.arrays import links, owners, softmax
from livetally.engine.live.announcing import ITEM_TOLERANCE, note_outcomes
from livetally.engine.model import Model
from livetally.engine.store.items import BLANK, headers_of
from livetally.kinds.base import Outcome
from livetally.kinds.categorical import top_classes
from livetally.kinds.categorical.methods.dawid_skene import DawidSkene
from livetally.kinds.categorical.methods.one_coin import OneCoin
from livetally.kinds.categorical.posteriors import Cells, Posteriors
from livetally.kinds.mask import parse_mask, rle
from livetally.methods.base import Method
from livetally.settings import Settings
from livetally.simulation import simulate
from tests.properties import examples
from tests.records import answer, assert_same_results, returning

TEXTS = st.sampled_from(["a", " a", "B", "b", "é", "10", "9", "", None])
INTEGERS = st.sampled_from([-2, 0, 9, 10, 2**62])


@st.composite
def tables(draw):
    size = draw(st.integers(0, 25))
    sorts = [draw(st.sampled_from([TEXTS, INTEGERS])) for _ in range(3)]
    columns = (draw(st.lists(sort, min_size=size, max_size=size)) for sort in sorts)
    return dict(zip(("item", "annotator", "value"), columns, strict=True))


@pytest.mark.parametrize("build", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("function", [aggregate, rate_annotators])
@given(columns=tables())
def test_a_table_gives_what_its_records_give(build, function, columns):
    def result_of(data):
        with warnings.catch_warnings(record=True) as notices:
            warnings.simplefilter("always")
            return function(data), [str(notice.message) for notice in notices]

    # A table is refused if most of its answers are unusable, so most of these are good.
    good = {name: 1 if int in map(type, cells) else "a" for name, cells in columns.items()}
    columns = {name: [good[name]] * 26 + cells for name, cells in columns.items()}
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    (table, said), (wanted, should_say) = result_of(build(columns)), result_of(records)
    found = pa.table(table).to_pylist()
    assert len(found) == len(wanted)
    assert all(row.items() <= whole.items() for row, whole in zip(found, wanted, strict=True))
    assert said == should_say


def test_sparse_products_add_as_the_plain_sums_do(monkeypatch):
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 6, 50)
    both = links.Links(owners(counts), len(counts), rng.integers(20, size=counts.sum()), 21)
    table, of_items = rng.normal(size=(21, 3)), rng.normal(size=(50, 3))
    plain = both.to_items(table), both.to_rows(of_items)
    monkeypatch.setattr(links, "_MANY", 0)
    assert np.array_equal(both.to_items(table), plain[0])
    assert np.array_equal(both.to_rows(of_items), plain[1])


@examples(100)
@given(st.lists(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40)), max_size=4))
def test_masks_decode_together_as_they_do_alone(pictures):
    together = rle.toggles_of_all([parse_mask(picture)["counts"] for picture in pictures])
    for toggles, picture in zip(together, pictures, strict=True):
        turns = np.diff(picture.ravel("F"), prepend=False, append=False)
        assert toggles.tolist() == np.flatnonzero(turns).tolist()


@examples(100)
@given(st.lists(st.floats(-0.0012, 0.0012), max_size=30))
def test_what_subscribers_heard_stays_within_the_tolerance(moves):
    kind, headers = Model(Settings()).kind, headers_of([BLANK])
    old, heard = BLANK.packed_outcome, None
    for share in (0.3 + np.cumsum([0, *moves])).tolist():
        new = Outcome("a", 0.5, 1, False, {"a": 1 - share, "b": share})
        if note_outcomes(headers, [old], [new], np.zeros(1, bool), kind, is_live=False).any():
            heard = share
        old = msgspec.msgpack.encode(new)
        assert abs(share - heard) <= ITEM_TOLERANCE + 1e-12


@pytest.mark.parametrize("classes", [("b", "é", "class0"), ("a", 'say "b"'), ("a\\", "b\tc")])
def test_probabilities_encode_alike_as_structs_and_as_dicts(classes):
    kind, table = Model(Settings(classes=classes)).kind, np.random.default_rng(0).random((2, 3))
    for encode in (msgspec.json.encode, msgspec.msgpack.encode):
        assert encode(kind.listed(table, as_structs=True)) == encode(kind.listed(table))


def test_a_mask_has_one_stored_form():
    for counts in ("13", "Q03", [1, 0, 0, 3, 0]):
        assert parse_mask({"size": [2, 2], "counts": counts})["counts"] == "13"


@examples(100)
@given(st.lists(st.integers(0, 10**18 - 1) | st.sampled_from([0, 1, 10, 100, 11, 2]), unique=True))
def test_integer_ids_come_in_the_order_of_their_text(ids):
    table = pd.DataFrame({"item": ids, "annotator": "u", "value": "cat"})
    assert [*aggregate(table)["item"]] == sorted(map(str, ids))


@examples(100)
@given(st.integers(2, 40), st.integers(0, 2**32), st.booleans())
def test_sparse_posteriors_are_the_dense_ones(classes, seed, tempered):
    rng = np.random.default_rng(seed)
    items = owners(rng.integers(1, 8, 30))
    labels = rng.integers(classes, size=len(items))
    weights = rng.choice([-3.0, 0.0, 1.0, 1.0, 4.0, 900.0], len(items))
    prior = rng.choice([1.0, 1.0, 2.0, 500.0], classes)
    power = rng.choice([0.3, 0.5, 1.0], 30) if tempered else None
    cells = Cells.of(items, labels, classes)
    found = Posteriors(cells, cells.sums(weights), prior, power)

    logits = np.tile(np.log(prior), (30, 1))
    np.add.at(logits, (items, labels), weights)
    wanted = softmax(logits * power[:, None] if tempered else logits)
    rows = rng.permutation(30)[:20]
    assert found.dense(rows) == pytest.approx(wanted[rows], abs=1e-9)
    winners, shares, ties = found.winners(classes)
    first, leading = top_classes(wanted)
    assert (winners.tolist(), (ties > 1).tolist()) == (first.tolist(), (leading > 1).tolist())
    assert shares == pytest.approx(wanted.max(axis=1))
    likeliest, shares = found.likeliest(rows, 5)
    assert shares == pytest.approx(-np.sort(-wanted[rows])[:, :5], abs=1e-9)
    assert shares == pytest.approx(np.take_along_axis(wanted[rows], likeliest, axis=1), abs=1e-9)
    assert all(len({*row}) == len(row) for row in likeliest.tolist())


@pytest.mark.parametrize(("kind", "method"), [("categorical", None), ("binary", "raykar")])
def test_annotators_with_one_answer_count_as_in_the_plain_sweep(kind, method, monkeypatch):
    crowd = simulate(kind, items=80, annotators=300).annotations
    options = {"sensitivity": 0.9} if method else {}
    found = aggregate(crowd, kind, method, options=options)
    monkeypatch.setattr(DawidSkene, "fit", Method.fit)
    assert_same_results(found, aggregate(crowd, kind, method, options=options), 1e-7)


def test_one_coin_settles_where_summing_every_posterior_does(monkeypatch, uncalibrated):
    """Its class prior comes from the votes' gains alone, which must have EM's fixed point."""
    monkeypatch.setattr(OneCoin, "converged", returning(False))
    rng, classes = np.random.default_rng(0), 30
    truth = rng.zipf(1.5, 300).clip(1, classes) - 1
    said = np.where(
        rng.random((300, 3)) < 0.6, truth[:, None], rng.integers(classes, size=(300, 3))
    )
    records = [answer(at, who, int(label)) for (at, who), label in np.ndenumerate(said)]
    states = {int(it["item"]): it for it in aggregate(records, classes=range(classes))}
    found = np.array([[*states[at]["probabilities"].values()] for at in range(300)])

    right = (np.take_along_axis(found, said, axis=1).sum(axis=0) + 2) / (300 + 3)
    logits = np.tile(np.log(1 + found.sum(axis=0)), (300, 1))
    np.add.at(logits, (np.arange(300)[:, None], said), np.log(right * (classes - 1) / (1 - right)))
    assert found == pytest.approx(softmax(logits), abs=1e-6)


@pytest.mark.parametrize("shape", [{"annotators": 50_000}, {"classes": 1000}], ids=str)
def test_awkward_shapes_take_about_the_memory_of_an_ordinary_one(shape):
    def peak(**keywords):
        table = Labels.of(50_000, **{"annotators": 250, **keywords}).frame()
        tracemalloc.start()
        try:
            aggregate(table, kind="categorical")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak()  # which imports what it needs
    assert peak(**shape) < 3 * peak()
