"""Large simulated crowds, made quickly."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

CLASSES = [f"c{number}" for number in range(5)]  # those of a default crowd


@dataclass(frozen=True)
class Labels:
    """Shuffled labels, from annotators who are right 40% to 95% of the time."""

    item: Ints
    annotator: Ints
    value: Ints
    truth: Ints
    classes: list[str]
    skills: NDArray[np.float64]  # how often each annotator is right

    @classmethod
    def of(
        cls,
        total: int,
        per_item: int = 5,
        annotators: int = 5000,
        classes: int = 5,
        *,
        seed: int = 0,
        skills: NDArray[np.float64] | None = None,
    ) -> "Labels":
        """Simulate a crowd. Given another crowd's `skills`, it has the same annotators."""
        rng, items = np.random.default_rng(seed), total // per_item
        item, turn = np.divmod(rng.permutation(items * per_item), per_item)
        if annotators >= total:
            annotator: Any = np.arange(len(item))
        else:  # a stride short enough that no one answers an item twice
            stride = rng.integers(1, max(annotators // per_item, 1) + 1, items)
            annotator = (
                rng.integers(annotators, size=items)[item] + turn * stride[item]
            ) % annotators
        truth = rng.integers(classes, size=items)
        luck = rng.random(len(item))
        skills = rng.uniform(0.4, 0.95, annotators) if skills is None else skills
        is_right = luck < skills[annotator]
        wrong = (truth[item] + rng.integers(1, classes, size=len(item))) % classes
        names = [f"c{number}" for number in range(classes)]
        return cls(item, annotator, np.where(is_right, truth[item], wrong), truth, names, skills)

    def frame(self, *, as_text: bool = False) -> Any:
        """Return a pandas table with crowd-kit's columns. It is quickest on integers."""
        import pandas as pd

        def named(prefix: str, numbers: Ints) -> Any:
            return prefix + pd.Series(numbers).astype("str") if as_text else numbers

        columns = {
            "task": ("item-", self.item),
            "worker": ("p", self.annotator),
            "label": ("c", self.value),
        }
        return pd.DataFrame({name: named(*column) for name, column in columns.items()})

    def times(self) -> Any:
        """Return a time for each row, about a second after the last."""
        import pandas as pd

        return pd.date_range("2026-01-01", periods=len(self.item), freq="1337ms", tz="UTC")

    def records(self, prefix: str = "item-") -> Iterator[dict[str, Any]]:
        """Yield the rows as the service takes them. Another prefix gives other items."""
        columns = (column.tolist() for column in (self.item, self.annotator, self.value))
        return (
            {"item": f"{prefix}{item}", "annotator": f"p{annotator}", "value": self.classes[value]}
            for item, annotator, value in zip(*columns, strict=True)
        )
