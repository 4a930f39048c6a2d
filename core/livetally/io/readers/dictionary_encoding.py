"""Dictionary encoding of a data frame's column, by its own library's compiled code."""

import sys
from typing import Any

import numpy as np

from livetally.arrays.dictionary import DictionaryColumn


def dictionary_encode(library: str, column: Any, *, is_id: bool) -> DictionaryColumn | None:
    """Encode a column, with sorted values. Return None unless it is all text or all numbers."""
    found = {"pandas": _pandas, "polars": _polars, "pyarrow": _arrow}[library](column)
    if found is None:
        return None
    distinct, codes = found
    if is_id and distinct and isinstance(distinct[0], float):
        return None  # integers that one missing cell has turned into floats
    codes = np.asarray(codes, np.intp)
    return DictionaryColumn([*distinct, None] if codes.min(initial=0) < 0 else distinct, codes)


def _pandas(column: Any) -> tuple[list[Any], Any] | None:
    pandas = sys.modules["pandas"]
    cells = column.cat.categories if column.dtype == "category" else column
    if pandas.api.types.infer_dtype(cells) not in ("string", "integer", "floating", "boolean"):
        return None
    codes, distinct = pandas.factorize(column, sort=True)
    return distinct.tolist(), codes


def _polars(column: Any) -> tuple[list[Any], Any] | None:
    polars = sys.modules["polars"]
    if column.dtype in (polars.Categorical, polars.Enum):
        column = column.cast(polars.String)
    if not (column.dtype.is_numeric() or column.dtype in (polars.String, polars.Boolean)):
        return None
    distinct = column.drop_nulls().unique().sort()
    codes = column.replace_strict(
        distinct, range(len(distinct)), default=-1, return_dtype=polars.Int64
    )
    return distinct.to_list(), codes.to_numpy()


def _arrow(column: Any) -> tuple[list[Any], Any] | None:
    from pyarrow import compute, types

    if types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    checks = (types.is_string, types.is_large_string, types.is_integer, types.is_float64)
    if not any(check(column.type) for check in checks):
        return None
    distinct = compute.unique(column).drop_null().sort()
    return distinct.to_pylist(), compute.index_in(column, distinct).fill_null(-1).to_numpy()
