"""The `categorical` and `binary` kinds."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from livetally.arrays import Floats, Ints
from livetally.errors import InputError, SettingsError, quoted
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.spelling import commonest_spellings, label_key, label_text
from livetally.settings import Settings

MAX_CLASSES = 2000
MAX_LISTED = 100  # probabilities in a state; more would bloat every record and event
TIE_MARGIN = 1e-9
_EVIDENTLY_POSITIVE = ("1", "yes", "true")


def leaders(scores: Floats) -> tuple[Ints, Ints]:
    """Each row's winning class, and how many classes share the lead. Ties go to the first."""
    leading = scores >= scores.max(axis=1, keepdims=True) - TIE_MARGIN
    return leading.argmax(axis=1), leading.sum(axis=1)


class Categorical(Kind[Ints, Floats]):
    """One label out of several. Methods see class numbers and return class probabilities."""

    name = "categorical"
    default_method = "dawid-skene"

    def __init__(self, settings: Settings) -> None:
        self._declared = settings.classes is not None
        self._classes = self._checked_classes(settings.classes) if self._declared else ()
        shared_keys = Counter(map(label_key, self._classes))
        self._by_key = {
            label_key(text): text for text in self._classes if shared_keys[label_key(text)] == 1
        }
        self._exact = frozenset(self._classes)
        positive = self._checked_positive(settings.positive)
        # Numbered in the order that breaks ties, so the order of declaration changes nothing.
        self._ranked = sorted(
            self._classes, key=lambda text: (text == positive, label_key(text), text), reverse=True
        )
        self._numbers = {text: number for number, text in enumerate(self._ranked)}
        # With one class known, an unseen second one keeps a lone answer from being certain.
        self.class_count = max(len(self._classes), 2)
        classes = self._classes if self._declared else None
        super().__init__(replace(settings, classes=classes, positive=positive))

    def parse(self, raw: object) -> str:
        text = label_text(raw)
        if not self._declared:
            return text
        known = self._class_of(text)
        if known is None:
            raise InputError(f"{quoted(text)} is not one of the classes {quoted([*self._classes])}")
        return known

    def column(self, values: Sequence[str]) -> Ints:
        numbers = {text: self._numbers[self.parse(text)] for text in set(values)}
        return np.fromiter(map(numbers.__getitem__, values), np.intp, len(values))

    def outcomes(self, estimates: Floats, counts: Ints) -> list[Outcome]:
        if not len(counts):
            return []
        winners, leading = leaders(estimates[:, : len(self._classes)])
        confidences = estimates[np.arange(len(counts)), winners]
        columns = [column.tolist() for column in (winners, confidences, counts, leading > 1)]
        return [
            Outcome(self._ranked[winner], confidence, n, tie, listed)
            for winner, confidence, n, tie, listed in zip(
                *columns, self._probabilities(estimates), strict=True
            )
        ]

    def similarity(self, first: str, second: str) -> float:
        return float(first == second)

    def learn(self, values: Iterable[str]) -> Settings:
        if self._declared:
            return self.settings
        classes = commonest_spellings(values)
        positive = self.settings.positive
        if positive is not None and label_key(positive) not in map(label_key, classes):
            classes.append(positive)
        return replace(self.settings, classes=tuple(classes) or None)

    def covers(self, value: str) -> bool:
        return self._class_of(value) is not None

    def check_complete(self) -> None:
        if len(self._classes) < 2:
            raise SettingsError(f"a {self.name} project needs classes: list two labels or more")

    def check_follows(self, earlier: Settings) -> None:
        dropped = [text for text in earlier.classes or () if text not in self._exact]
        if dropped:
            raise SettingsError(f"classes can grow but not shrink; {quoted(dropped)} must stay")

    def _probabilities(self, estimates: Floats) -> list[dict[str, float]]:
        if len(self._classes) <= MAX_LISTED:
            rows = estimates[:, [self._numbers[text] for text in self._classes]].tolist()
            return [dict(zip(self._classes, row, strict=True)) for row in rows]
        likeliest = np.argsort(-estimates, axis=1, kind="stable")[:, :MAX_LISTED]
        rows = np.take_along_axis(estimates, likeliest, axis=1).tolist()
        return [
            {self._ranked[number]: share for number, share in zip(numbers, row, strict=True)}
            for numbers, row in zip(likeliest.tolist(), rows, strict=True)
        ]

    def _class_of(self, text: str) -> str | None:
        return text if text in self._exact else self._by_key.get(label_key(text))

    def _checked_classes(self, raw: Sequence[object] | None) -> tuple[str, ...]:
        classes = tuple(_setting_label(label, "classes") for label in raw or ())
        repeated = [text for text, count in Counter(classes).items() if count > 1]
        if repeated:
            raise SettingsError(f"classes lists {quoted(repeated[0])} twice")
        if not 1 <= len(classes) <= MAX_CLASSES:
            raise SettingsError(f"there must be 1 to {MAX_CLASSES:,} classes, not {len(classes):,}")
        return classes

    def _checked_positive(self, raw: object) -> str | None:
        if raw is not None:
            raise SettingsError("only the binary kind has a positive class")
        return None


class Binary(Categorical):
    """One label out of two, of which one may be the positive class."""

    name = "binary"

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
            return next(filter(None, map(self._class_of, _EVIDENTLY_POSITIVE)), None)
        try:
            return self.parse(_setting_label(raw, "positive"))
        except InputError as error:
            raise SettingsError(f"positive: {error}") from None


def _setting_label(raw: object, setting: str) -> str:
    try:
        text = label_text(raw)
    except InputError as error:
        raise SettingsError(f"{setting}: {error}") from None
    if not text:
        raise SettingsError(f"{setting}: a label cannot be empty")
    return text
