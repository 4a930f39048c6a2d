"""A sample of a table's rows, for counting how its columns depend on each other."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from livetally.arrays import Ints
from livetally.arrays.dictionary import DictionaryColumn
from livetally.io.batches import RowBatch
from livetally.io.record_batch import as_id
from livetally.records.fields import is_missing

ROWS = 100_000

_EXAMPLES = 200


class Sample:
    """Up to `ROWS` rows of a table, leaving out rows with an empty cell in a `needed` column."""

    def __init__(
        self, batches: Iterable[RowBatch], needed: Sequence[str], others: Sequence[str]
    ) -> None:
        parts, count = {name: [np.zeros(0, np.intp)] for name in (*needed, *others)}, 0
        self.examples: dict[str, list[Any]] = {name: [] for name in parts}
        for whole in batches:
            batch = whole.take(np.arange(min(len(whole.places), ROWS - count)))
            for name, own in parts.items():
                own.append(hashed(column := batch.encoded(name).compact()))
                if not self.examples[name]:
                    self.examples[name] = [
                        it for it in column.distinct[:_EXAMPLES] if not is_missing(it)
                    ]
            if (count := count + len(batch.places)) == ROWS:
                break
        cells = {name: np.concatenate(own) for name, own in parts.items()}
        is_whole = np.all([cells[name] != 0 for name in needed], axis=0)
        self.count = int(is_whole.sum())
        self._groups: dict[tuple[str, ...], Ints] = {
            (name,): _numbered(own[is_whole]) for name, own in cells.items()
        }

    def groups(self, *names: str) -> Ints:
        """Give each row a group number, shared by the rows that match in all these columns."""
        if names not in self._groups:
            joint = self.groups(*names[:-1]) * self.count + self.groups(names[-1])
            self._groups[names] = _numbered(joint)
        return self._groups[names]

    def distinct(self, *names: str) -> int:
        return int(self.groups(*names).max(initial=-1)) + 1

    def pairs(self, *names: str) -> int:
        """Count the pairs of rows that match in these columns, or all pairs if none is named."""
        sizes = np.bincount(self.groups(*names)) if names else np.array([self.count])
        return int((sizes * (sizes - 1)).sum()) // 2

    def is_shared(self, name: str) -> bool:
        """Return whether a column's values recur across rows, unlike a column of unique row ids."""
        return 10 * self.distinct(name) < 9 * self.count


def hashed(column: DictionaryColumn) -> Ints:
    """Hash each cell as an id, so that 7 and "7" match. An empty cell gives 0."""
    texts = column.distinct
    if not {*map(type, texts)} <= {str}:
        texts = ["" if is_missing(it) else str(as_id(it)) for it in texts]
    return np.fromiter(map(hash, map(str.strip, texts)), np.intp, len(texts))[column.codes]


def _numbered(keys: Ints) -> Ints:
    return np.unique(keys, return_inverse=True)[1]
