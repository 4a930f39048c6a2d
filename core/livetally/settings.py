"""What a user chooses about a project."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import msgspec

from livetally.errors import SettingsError, quoted


class Settings(msgspec.Struct, frozen=True):
    kind: str = "categorical"
    method: str | None = None
    classes: tuple[Any, ...] | None = None
    positive: Any = None
    options: dict[str, Any] = {}

    @classmethod
    def of(
        cls,
        kind: str,
        method: str | None,
        classes: Sequence[object] | None,
        positive: object,
        options: Mapping[str, object] | None,
    ) -> Self:
        if isinstance(classes, str):
            raise SettingsError(f"classes must be a list of labels, not the text {quoted(classes)}")
        listed = None if classes is None else tuple(classes)
        return cls(kind, method, listed, positive, dict(options or {}))
