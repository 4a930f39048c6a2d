"""A project's settings: its kind, method, classes and settle rule."""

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
    settle: dict[str, Any] | None = None

    @classmethod
    def of(
        cls,
        kind: str,
        method: str | None,
        classes: Sequence[object] | None,
        positive: object,
        options: Mapping[str, object] | None,
        settle: Mapping[str, object] | None = None,
    ) -> Self:
        if isinstance(classes, str):
            raise SettingsError(f"classes must be a list of labels, not the text {quoted(classes)}")
        listed = None if classes is None else tuple(classes)
        if not isinstance(settle, Mapping | None):
            raise SettingsError(f"settle must be like {{'confidence': 0.9}}, not {quoted(settle)}")
        rule = None if settle is None else dict(settle)
        return cls(kind, method, listed, positive, dict(options or {}), rule)
