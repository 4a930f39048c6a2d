"""Each quick way gives what the plain way gives."""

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

from livetally import aggregate, rate_annotators
from livetally.arrays import links, offsets_of, owners
from livetally.engine.announcing import ITEM_TOLERANCE, note_outcomes
from livetally.engine.items import BLANK, headers_of
from livetally.engine.model import Model
from livetally.kinds.base import Outcome
from livetally.kinds.mask import parse_mask, rle
from livetally.settings import Settings

TEXTS = st.sampled_from(["a", " a", "B", "b", "é", "10", "9", "", None])
INTEGERS = st.sampled_from([-1, 0, 9, 10, 2**62])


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

    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    (table, said), (wanted, should_say) = result_of(build(columns)), result_of(records)
    found = pa.table(table).to_pylist()
    assert len(found) == len(wanted)
    assert all(row.items() <= whole.items() for row, whole in zip(found, wanted, strict=True))
    assert said == should_say


def test_sparse_products_add_as_the_plain_sums_do(monkeypatch):
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 6, 50)
    both = links.Links(owners(counts), offsets_of(counts), rng.integers(20, size=counts.sum()), 21)
    table, of_items = rng.normal(size=(21, 3)), rng.normal(size=(50, 3))
    plain = both.to_items(table), both.to_rows(of_items)
    monkeypatch.setattr(links, "_MANY", 0)
    assert np.array_equal(both.to_items(table), plain[0])
    assert np.array_equal(both.to_rows(of_items), plain[1])


@given(st.lists(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40)), max_size=4))
def test_masks_decode_together_as_they_do_alone(pictures):
    together = rle.toggles_of_all([parse_mask(picture)["counts"] for picture in pictures])
    for toggles, picture in zip(together, pictures, strict=True):
        turns = np.diff(picture.ravel("F"), prepend=False, append=False)
        assert toggles.tolist() == np.flatnonzero(turns).tolist()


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
