"""The base class of the kinds whose values have labels in them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from msgspec.structs import replace

from livetally.errors import InputError, SettingsError, quoted
from livetally.kinds.base import Kind
from livetally.kinds.spelling import label_key, label_text
from livetally.methods.block import Column
from livetally.settings import Settings

MAX_CLASSES = 2000
NOT_A_CLASS = "is not one of the classes"
MAX_CHARACTERS = 100_000  # in an answer's labels, so that it fits in a Kafka message


class Labelled(Kind[Column]):
    """The base of kinds whose values hold labels, which it matches to classes and aliases.

    If the project declares no classes, any label is accepted.
    """

    def checked(self, settings: Settings) -> Settings:
        self._declared = settings.classes is not None
        aliases = _checked_aliases(settings.aliases or {})
        self._aliases = {label_key(alias): label for alias, label in aliases.items()}
        self.classes = self._checked_classes(settings.classes) if self._declared else ()
        shared_keys = Counter(map(label_key, self.classes))
        self._by_key = {
            label_key(text): text for text in self.classes if shared_keys[label_key(text)] == 1
        }
        self._exact = frozenset(self.classes)
        if self._declared:
            aliases = {alias: self._target(alias, label) for alias, label in aliases.items()}
        positive = self._checked_positive(settings.positive)
        return replace(
            settings, classes=self.classes or None, positive=positive, aliases=aliases or None
        )

    def verbatim(self) -> Self:
        kind = super().verbatim()
        kind._declared, kind._aliases = False, {}
        return kind

    def parse_label(self, raw: object) -> str:
        if isinstance(raw, str) and raw in self._exact:
            return raw
        text = self._unaliased(label_text(raw))
        if not self._declared:
            return text
        known = self._class_of(text)
        if known is None:
            raise InputError(self._why_unknown(text))
        return known

    def spelled(self, label: str) -> str:
        """Return the class that a stored label means under the present settings.

        If it matches no class, return the label itself, or what it is an alias of.
        """
        text = self._unaliased(label)
        return self._class_of(text) or text

    def key_of(self, label: str) -> str:
        """Return a key that is equal for all the spellings and aliases of one label."""
        text = self._unaliased(label)
        return self._class_of(text) or label_key(text)

    def labels_in(self, value: Any) -> Iterable[str]:
        """Return the labels in one parsed answer or estimate."""
        return (value,)

    def possible_labels(self) -> Iterable[str]:
        """Return every label that `parse` can give, if the classes are declared."""
        return self.classes

    def unknown_labels(self, labels: Iterable[str]) -> list[str]:
        """Return the labels that are neither a class nor an alias of one."""
        inexact = (text for text in labels if text not in self._exact)
        return [text for text in inexact if not self._class_of(self._unaliased(text))]

    @property
    def may_set_aside(self) -> bool:
        return self._declared or super().may_set_aside

    def why_unfit(self, value: Any) -> str | None:
        unknown = self._declared and self.unknown_labels(self.labels_in(value))
        return self._why_unknown(unknown[0]) if unknown else None

    def check_follows(self, earlier: Settings) -> None:
        dropped = [
            text
            for text in (*(earlier.classes or ()), *(earlier.aliases or ()))
            if text not in self._exact and label_key(text) not in self._aliases
        ]
        if dropped:
            raise SettingsError(
                f"classes can grow but not shrink; {quoted(dropped)} must stay, or be aliases"
            )

    def _why_unknown(self, label: str) -> str:
        return f"{quoted(label)} {NOT_A_CLASS} {quoted([*self.classes])}"

    def _unaliased(self, text: str) -> str:
        return self._aliases.get(label_key(text), text) if self._aliases else text

    def _target(self, alias: str, label: str) -> str:
        if (known := self._class_of(label)) is None:
            raise SettingsError(
                f"the alias {quoted(alias)} means {quoted(label)}, which is no class"
            )
        return known

    def _class_of(self, text: str) -> str | None:
        if not self._declared:
            return None
        return text if text in self._exact else self._by_key.get(label_key(text))

    def _checked_classes(self, raw: Sequence[object] | None) -> tuple[str, ...]:
        classes = tuple(setting_label(label, "classes") for label in raw or ())
        classes = tuple(text for text in classes if label_key(text) not in self._aliases)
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


def _checked_aliases(raw: Mapping[Any, object]) -> dict[str, str]:
    """Parse the `aliases` setting, dropping any alias that is just a respelling of its class."""
    pairs = [[setting_label(text, "aliases") for text in pair] for pair in raw.items()]
    aliases = {
        alias: label for alias, label in sorted(pairs) if label_key(alias) != label_key(label)
    }
    meanings = {label_key(alias): label_key(label) for alias, label in aliases.items()}
    for alias, label in aliases.items():
        if label_key(label) in meanings:
            raise SettingsError(f"the alias {quoted(alias)} means {quoted(label)}, another alias")
        if meanings[label_key(alias)] != label_key(label):
            raise SettingsError(f"the alias {quoted(alias)} is given two meanings")
    return aliases


def setting_label(raw: object, setting: str) -> str:
    """Parse a label that is given in a setting, or raise SettingsError."""
    try:
        return label_text(raw)
    except InputError as error:
        raise SettingsError(f"{setting}: {error}") from None


def check_characters(labels: Iterable[str]) -> None:
    if sum(map(len, labels)) > MAX_CHARACTERS:
        raise InputError(f"an answer's labels may have {MAX_CHARACTERS:,} characters in all")
