"""The registry of kinds."""

from typing import Any

from livetally.errors import SettingsError, quoted
from livetally.kinds.base import Kind
from livetally.kinds.labels import Binary, Categorical

KINDS: dict[str, type[Kind[Any, Any]]] = {kind.name: kind for kind in (Binary, Categorical)}


def find_kind(name: str) -> type[Kind[Any, Any]]:
    if name not in KINDS:
        raise SettingsError(f"unknown kind {quoted(name)}; choose from {', '.join(KINDS)}")
    return KINDS[name]
