"""The distinct spans that annotators marked on each item."""

from collections.abc import Sequence
from itertools import chain, compress
from typing import Any, TypeAlias

import numpy as np

from livetally.arrays import Bools, Ints
from livetally.arrays.sorting import numbered
from livetally.kinds.labelled import Labelled
from livetally.kinds.sets import LabelledSets, sizes_of

Span: TypeAlias = dict[str, Any]


class Candidates(LabelledSets):
    """The distinct (start, end, label) spans of each item, with the answers that have them.

    `range` gives the same number to spans that differ only in their label.
    """

    def __init__(self, kind: Labelled[Any], answers: Sequence[list[Span]], counts: Ints) -> None:
        self.answers, spans = answers, [*chain.from_iterable(answers)]
        starts, ends = (np.array([span[it] for span in spans], np.intp) for it in ("start", "end"))
        labels = [span["label"] for span in spans]
        super().__init__(kind, counts, sizes_of(answers), labels, starts, ends)
        self.start, self.end = starts[self.example], ends[self.example]  # per element
        self.range, _ = numbered(self.element_item, self.start, self.end)

    def spans(self, chosen: Bools) -> list[Span]:
        """Return the chosen spans as dicts of `start`, `end` and `label`."""
        labels = compress(self.names, chosen.tolist())
        columns = zip(self.start[chosen].tolist(), self.end[chosen].tolist(), labels, strict=True)
        return [{"start": start, "end": end, "label": label} for start, end, label in columns]
