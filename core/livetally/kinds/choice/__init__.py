"""The `choice` kind: each answer is one of its item's own options, as in a quiz."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from livetally.arrays import Ints
from livetally.errors import InputError, quoted
from livetally.kinds.base import Outcome
from livetally.kinds.classes import MAX_LISTED
from livetally.kinds.labelled import Labelled
from livetally.kinds.sets import LabelledSets
from livetally.kinds.spelling import label_key, label_text
from livetally.kinds.values import parse_list
from livetally.records import OPTIONS


class Choice(Labelled[LabelledSets]):
    """The kind whose answer is one of its item's own options, as in a quiz.

    An item that lists no options takes any label.
    """

    name = "choice"
    sort_order = 24
    takes_options = True

    def parse(self, raw: object) -> str:
        return self.parse_label(raw)

    def checked_metadata(self, metadata: dict[str, Any]) -> dict[str, Any]:
        if OPTIONS not in metadata:
            return metadata
        listed = parse_list(metadata[OPTIONS], 'options such as ["Paris", "Rome"]', MAX_LISTED)
        options = [*map(label_text, listed)]
        for option in options:
            self.parse_label(option)
        # Aliases play no part, so that options stay valid when a later alias joins two of them.
        keys = {it if it in self._exact else label_key(it) for it in options}
        if not len({self._by_key.get(key, key) for key in keys}) == len(options) > 1:
            raise InputError(f"an item needs two options or more, all different: {quoted(options)}")
        return metadata | {OPTIONS: options}

    def why_unlisted(self, value: str, options: list[str]) -> str | None:
        if value in options or self.key_of(value) in map(self.key_of, options):
            return None
        return f"{quoted(value)} is not one of the item's options {quoted(options)}"

    def column(self, values: Sequence[str], counts: Ints) -> LabelledSets:
        return LabelledSets(self, counts, np.ones(len(values), np.intp), list(values))

    def similarity(self, first: str, second: str) -> float:
        return float(self.key_of(first) == self.key_of(second))

    def normal_form(self, estimate: str) -> str:
        return self.key_of(estimate)

    def certain(self, value: str) -> Outcome:
        label = self.spelled(value)
        return Outcome(label, 1.0, 0, False, {label: 1.0})


KIND = Choice
