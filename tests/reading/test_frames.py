"""Data frames as other libraries lay them out."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from livetally import InputError, aggregate
from livetally.kinds.mask import parse_mask

LONG = {"task": [1, 1, 1, 2], "worker": ["a", "b", "c", "a"], "label": [0, 0, 1, 1]}
WIDE = {"a": [0, 1], "b": [0, None], "c": [1, None]}
TYPES = [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch]


def columns_of(table):
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    return pa.table(table).select(["item", "estimate", "n"]).to_pydict()


@pytest.mark.parametrize("build", TYPES)
def test_a_table_gives_its_own_type(build):
    wanted = {"item": ["1", "2"], "estimate": ["0", "1"], "n": [3, 1]}
    odd = dict(zip(("pic", "who", "what"), LONG.values(), strict=True))
    for result in (
        aggregate(build(LONG)),
        aggregate(build(odd), columns={"item": "pic", "annotator": "who", "value": "what"}),
        aggregate(build({"item": [1, 2], **WIDE}), wide=True),
    ):
        assert type(result) is type(build(LONG))
        assert columns_of(result) == wanted
    with pytest.raises(InputError, match="item_column="):
        aggregate(build(odd))


def test_the_pandas_index_can_hold_the_items():
    assert aggregate(pd.DataFrame(WIDE, index=["x", "y"]), wide=True)["item"].tolist() == ["x", "y"]
    assert aggregate(pd.DataFrame(LONG).set_index(["task", "worker"]))["n"].tolist() == [3, 1]
    assert len(aggregate(pd.DataFrame(LONG).assign(timestamp=1_700_000_000_000))) == 2
    assert aggregate(pd.DataFrame(LONG), gold=pd.Series({2: 0}))["estimate"].tolist() == ["0", "0"]


def test_crowd_kit_segmentations_and_embeddings():
    people = {"task": ["t"] * 3, "worker": ["a", "b", "c"]}
    left = np.array([[1, 0, 0, 0], [1, 0, 0, 0]], bool)
    masks = pd.DataFrame({**people, "segmentation": [left, left, ~left]})
    assert aggregate(masks)["estimate"][0] == parse_mask(left)
    vectors = pd.DataFrame({**people, "output": list("xyz"), "embedding": [np.ones(3)] * 3})
    assert aggregate(vectors)["estimate"][0] == [1, 1, 1]


def test_a_large_file_is_read_without_importing_a_frame_library(file):
    rows = (f"i{n // 3},p{n % 3},cat,2026-03-01T10:00:00Z\n" for n in range(30_000))
    path = file("item,annotator,value,time\n" + "".join(rows))
    code = "import sys; from livetally_stream.cli import main; "
    code += "main(standalone_mode=False); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, "aggregate", path], text=True)
    assert {"pandas", "polars", "pyarrow"} & {*printed.split()} == {"pyarrow"}
