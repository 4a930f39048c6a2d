"""Products with the sparse incidence matrix between items and the rows of a table."""

from typing import Any, Self

import numpy as np
from propcache.api import cached_property

from livetally.arrays import Floats, Ints, fixed_point, offsets_of, sum_by

_MANY = 20_000  # links; from here on, SciPy's speed repays the time to import it


class Links:
    """A sparse matrix that links items to the rows of a table, for summing in either direction.

    Each link has an item, a row and maybe a weight. The links must be in order of item, and
    products add them in that order.
    """

    def __init__(
        self, item: Ints, item_count: int, row: Ints, row_count: int, weights: Floats | None = None
    ) -> None:
        self._item, self._row, self._weights = item, row, weights
        self._item_count, self._row_count = item_count, row_count
        self._uses_scipy = len(row) >= _MANY

    def for_many_sweeps(self) -> Self:
        """Use SciPy even for a small matrix, as many products repay the setup. Returns self."""
        self._uses_scipy = True
        return self

    def to_items(self, table: Floats) -> Floats:
        """Sum, for each item, the table's rows that it is linked to."""
        if self._uses_scipy:
            return self._matrix @ table
        terms = table.take(self._row, 0)
        if self._weights is not None:
            terms *= self._weights[:, None]
        return sum_by(self._item, terms, self._item_count)

    def to_rows(self, of_items: Floats) -> Floats:
        """Sum, for each row, the values of its items. Fixed-point values are summed exactly."""
        if self._weights is None and self._uses_scipy:
            return self._transposed @ of_items
        terms = of_items.take(self._item, 0)
        if self._weights is not None:
            terms = fixed_point(terms * self._weights[:, None])
        return sum_by(self._row, terms, self._row_count)

    @cached_property
    def _transposed(self) -> Any:
        return self._matrix.T

    @cached_property
    def _matrix(self) -> Any:
        from scipy.sparse import csr_array

        weights = np.ones(len(self._row)) if self._weights is None else self._weights
        offsets = offsets_of(np.bincount(self._item, None, self._item_count))
        return csr_array((weights, self._row, offsets), (self._item_count, self._row_count))
