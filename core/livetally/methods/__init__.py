"""Look-up of a kind's methods. This package holds what they share; each lives with its kind."""

from typing import Any

from livetally.errors import SettingsError, quoted
from livetally.kinds import KINDS, kind_module
from livetally.kinds.base import Kind
from livetally.methods.base import Method


def methods_for(kind: type[Kind[Any]]) -> dict[str, type[Method[Any, Any]]]:
    """Return the kind's methods by name, in the order that users see."""
    return {method.name: method for method in kind_module(kind, "methods").METHODS}


def find_method(name: str, kind: Kind[Any]) -> type[Method[Any, Any]]:
    suitable = methods_for(type(kind))
    if name not in suitable:
        others = ", ".join(other for other in KINDS if name in methods_for(KINDS[other]))
        raise SettingsError(
            f"the {kind.name} kind has no method {quoted(name)}; choose from {', '.join(suitable)}"
            + (f" ({name} suits {others})" if others else "")
        )
    return suitable[name]
