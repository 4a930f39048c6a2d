"""The `binary` kind: each answer is one of two labels, such as yes or no."""

from collections import Counter
from collections.abc import Iterable, Sequence

from livetally.errors import InputError, SettingsError, quoted
from livetally.kinds.categorical import Categorical
from livetally.kinds.labelled import setting_label
from livetally.kinds.spelling import commonest_spellings
from livetally.records.yes_no import yes_or_no


class Binary(Categorical):
    """One label out of two. If one of them is the positive class, it is class number 0."""

    name = "binary"
    sort_order = 10

    def spellings(self, labels: Iterable[str]) -> list[str]:
        """Reduce labels to a list of classes, taking the commonest spelling of each.

        If every label means yes or no, such as "Y", "true" and "0", there are just two classes.
        """
        counts = Counter(labels)
        if {*map(yes_or_no, counts)} != {True, False}:
            return commonest_spellings(counts)
        chosen = {yes_or_no(text): text for text in sorted(counts, key=lambda it: (counts[it], it))}
        return commonest_spellings(chosen.values())

    def _class_of(self, text: str) -> str | None:
        if known := super()._class_of(text):
            return known
        by_truth = {yes_or_no(label): label for label in self.classes}
        return by_truth.get(yes_or_no(text)) if by_truth.keys() == {True, False} else None

    def _checked_classes(self, raw: Sequence[object] | None) -> tuple[str, ...]:
        classes = super()._checked_classes(raw)
        if len(classes) > 2:
            raise SettingsError(
                f"the binary kind takes two classes, not {quoted([*classes])}; "
                "name the two that count, or use the categorical kind"
            )
        return classes

    def _checked_positive(self, raw: object) -> str | None:
        if raw is None:
            return next(filter(yes_or_no, sorted(self.classes)), None)
        try:
            return self.parse_label(setting_label(raw, "positive"))
        except InputError as error:
            raise SettingsError(f"positive: {error}") from None


KIND = Binary
