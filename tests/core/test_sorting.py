"""Sorting rows as packed integers, against NumPy's own sorts."""

import numpy as np
import pytest

from livetally.arrays.sorting import median_by, numbered, order_by


@pytest.mark.parametrize("rows", [0, 3, 2000])
@pytest.mark.parametrize("least", [0, -3, 2**24 - 5, 2**25, 2**26, 2**62])
def test_rows_are_ordered_and_numbered_whatever_their_size_and_sign(rows, least):
    table = least + np.random.default_rng(0).integers(5, size=(rows, 2))
    assert order_by(*table.T).tolist() == np.lexsort(table.T[::-1]).tolist()
    _, firsts, numbers = np.unique(table, axis=0, return_index=True, return_inverse=True)
    assert [it.tolist() for it in numbered(*table.T)] == [numbers.ravel().tolist(), firsts.tolist()]


def test_each_group_has_its_own_median():
    rng = np.random.default_rng(0)
    groups, values = rng.integers(50, size=2000), rng.normal(size=2000).round(1)
    wanted = [np.median(values[groups == group]) for group in range(50)]
    assert median_by(groups, values, 50).tolist() == wanted
