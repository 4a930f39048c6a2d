"""The `ordinal` kind: each answer is a rating on an ordered scale."""

from collections.abc import Iterable

import numpy as np
from propcache.api import cached_property

from livetally.arrays import Ints
from livetally.errors import InputError, SettingsError, quoted
from livetally.kinds.categorical import Categorical
from livetally.kinds.values import parse_number
from livetally.settings import Settings


class Ordinal(Categorical):
    """The kind whose answer is one class on an ordered scale, such as a rating from 1 to 5.

    Classes that are numbers need not be declared.
    """

    name = "ordinal"
    sort_order = 22
    default_method = "coherence"

    @cached_property
    def scale(self) -> Ints:
        """The class numbers in the scale's order, from the lowest rating to the highest."""
        return np.array([self._numbers[label] for label in self.classes], np.intp)

    @cached_property
    def place(self) -> Ints:
        """Each class's position on the scale, indexed by its class number."""
        return self.scale.argsort()

    def parse_label(self, raw: object) -> str:
        label = super().parse_label(raw)
        if not self.classes:
            try:
                parse_number(label)
            except InputError:
                cause = f"{quoted(label)} is not a number, so list the classes in order"
                raise InputError(cause) from None
        return label

    def spellings(self, labels: Iterable[str]) -> list[str]:
        return sorted(super().spellings(labels), key=float)

    def checked(self, settings: Settings) -> Settings:
        settings = super().checked(settings)
        try:
            for label in (settings.aliases or {}).values():
                self.parse_label(label)
        except InputError as error:
            raise SettingsError(f"aliases: {error}") from None
        return settings


KIND = Ordinal
